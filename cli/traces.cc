#include "cli/traces.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <future>

#include "base/durations.h"
#include "base/files.h"
#include "cli/accounting.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "forensics/survey/surroundings.h"
#include "forensics/trace/outside_updates.h"
#include "forensics/trace/packing.h"
#include "forensics/trace/secrets.h"
#include "forensics/trace/summary.h"

namespace tfguard {
namespace {

// A batch has enough traces to keep the threads busy, and few enough to fit in memory.
constexpr size_t kWholeBatch = 64;
constexpr size_t kSummaryBatch = 512;
// The number of threads does not depend on the cores, because the threads also wait for the disk.
constexpr size_t kWorkerThreads = 5;

void in_parallel(size_t count, const std::function<void(size_t)>& work_on) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = 0; (i = next++) < count;) work_on(i);
  };
  // If no thread can be started, std::async defers the work until get().
  std::vector<std::future<void>> helpers(std::min(count - 1, kWorkerThreads));
  for (std::future<void>& helper : helpers) helper = std::async(work);
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

// Planning can take milliseconds, so it is left out for a process that is only counted.
ProcessReport judged(Trace trace, const PrivateFolders* hidden, bool needs_plan) {
  if (hidden) redact(trace, *hidden);
  const Facts& facts = trace.facts;
  return {present(facts, needs_plan ? diagnose(facts) : without_plan(find_problems(facts))),
          std::move(trace)};
}

// Returns the traces of the job of the newest process. Unreadable traces are included, because
// their job is unknown.
std::vector<std::string> traces_of_latest_job(const std::vector<std::string>& paths) {
  Jobs jobs;
  std::vector<std::optional<size_t>> job_of(paths.size());
  std::pair<int64_t, size_t> newest(INT64_MIN, 0);
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::optional<Sighting> sighting = sighting_at(paths[i]);
    if (!sighting) continue;
    job_of[i] = jobs.add(*sighting);
    newest = std::max(newest, {sighting->process.start_unix_ns, *job_of[i]});
  }
  std::vector<std::string> chosen;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (job_of[i].value_or(newest.second) == newest.second) chosen.push_back(paths[i]);
  }
  return chosen;
}

Assessment assess(const Trace& trace) {
  ProcessSummary summary = summarize(trace.facts);
  // A stored summary cannot say where a killed process stood.
  const bool is_whole = trace.gaps.empty() && (trace.is_closed || trace.facts.activity.termination);
  return {!summary.findings.empty(), summary.has_error(), is_whole ? encode_summary(summary) : ""};
}

}  // namespace

void add_to_trace(const std::string& path, const Fact& fact) {
  append_to_trace(path, fact, assess);
}

std::optional<Sighting> sighting_at(const std::string& path) try {
  if (std::optional<ProcessSummary> summary = decode_summary(read_stored_summary(path)))
    return Sighting{std::move(*summary)};
  Trace trace = open_trace(path);
  look_at_process(trace, kUsualStallLimit);
  return sighting_of(judged(std::move(trace), nullptr, false));
} catch (const UnreadableTrace&) {
  return std::nullopt;
}

void look_at_process(Trace& trace, std::chrono::nanoseconds stall_limit) {
  const Process& process = trace.facts.process;
  Activity& activity = trace.facts.activity;
  if (trace.is_closed || end_of(trace.facts).has_ended()) return;
  const Presence presence = presence_of(trace);
  if (presence == Presence::kGone || (presence == Presence::kUnknown && activity.is_let_go)) {
    activity.is_gone = true;
    trace.facts.settle();
  }
  if (presence != Presence::kRunning) return;
  const auto now_ns = static_cast<uint64_t>(unix_now_ns() - process.start_unix_ns);
  trace.running_for_ns = now_ns;
  // `tfguard run --stall` may have found this stall already, with a shorter limit.
  const std::optional<uint64_t> since = activity.waiting_since(now_ns);
  const bool is_stalled = since && (*since < activity.stall_seen_ns ||
                                    std::chrono::nanoseconds(now_ns - *since) >= stall_limit);
  activity.stall_seen_ns = is_stalled ? now_ns : 0;
  if (is_stalled && !trace.facts.surroundings)
    trace.facts.surroundings = look_around(trace.facts, current_environment());
}

struct TraceSet::Reading {
  bool is_readable = false;
  std::optional<Sighting> sighting;  // Empty if the trace is unreadable or not selected.
  std::unique_ptr<ProcessReport> process;
  std::string rendered;
  std::vector<std::string> complaints;
};

TraceSet::TraceSet(Selection selection) : selection_(std::move(selection)) {
  FoundTraces found = find_traces(selection_.paths, selection_.redacts);
  if (found.paths.empty() && (!selection_.wants_every_job || found.unread_folders != 0))
    throw ExplainedRefusal();
  const bool wants_latest_job = selection_.paths.empty() && !selection_.names_an_owner() &&
                                !selection_.since_unix_ns && !selection_.wants_every_job;
  selection_.is_latest_job |= wants_latest_job;
  has_source_ = !found.paths.empty() || !found.folders.empty();
  paths_ = wants_latest_job ? traces_of_latest_job(found.paths) : std::move(found.paths);
  overview_.unread_folders = found.unread_folders;

  for (const std::string& path : selection_.paths) {
    if (is_pipe(path) && !piped_.contains(path)) piped_[path] = gunzipped(path);
  }
  if (selection_.redacts) find_private_folders();
}

void TraceSet::find_private_folders() {
  if (!selection_.hidden) selection_.hidden = std::make_shared<PrivateFolders>();
  for (const std::string& path : paths_) {
    try {
      const std::optional<ProcessSummary> summary =
          piped_.contains(path) ? std::nullopt : decode_summary(read_stored_summary(path));
      selection_.hidden->add(summary ? summary->process : load(path).facts.process);
    } catch (const UnreadableTrace&) {
      continue;  // The complaint comes when the trace is read for the report.
    }
  }
}

bool TraceSet::is_selected(const Process& process) const {
  const std::string& user = selection_.user;
  return (selection_.job.empty() || is_job_meant(selection_.job, process.job, process.task)) &&
         selection_.pid.value_or(process.pid) == process.pid &&
         (user.empty() || user == std::to_string(process.user_id) || user == user_of(process));
}

bool TraceSet::is_on_host(const Process& process) const {
  return selection_.host.empty() || (process.host + ".").starts_with(selection_.host + ".");
}

bool TraceSet::is_recent(const Sighting& sighting) const {
  return sighting.has_run_since(selection_.since_unix_ns.value_or(INT64_MIN));
}

Trace TraceSet::load(const std::string& path) const {
  const auto piped = piped_.find(path);
  Trace trace = piped == piped_.end() ? open_trace(path) : trace_from_bytes(path, piped->second);
  look_at_process(trace, selection_.stall_limit);
  return trace;
}

TraceSet::Reading TraceSet::read_one(const std::string& path, bool is_whole,
                                     const Render& render) const {
  Reading reading;
  // A few traces are read whole, so that any damage in them is named.
  const bool may_skim = !selection_.redacts && paths_.size() > kWholeBatch &&
                        !piped_.contains(path) && (!is_whole || selection_.names_an_owner());
  if (std::optional<ProcessSummary> summary =
          !may_skim ? std::nullopt : decode_summary(read_stored_summary(path))) {
    reading.is_readable = true;
    if (!is_selected(summary->process)) return reading;
    reading.sighting = {std::move(*summary)};
    reading.sighting->is_chosen = is_on_host(reading.sighting->process);
    if (!is_whole) return reading;
  }
  try {
    Trace trace = load(path);
    reading.is_readable = true;
    if (!is_selected(trace.facts.process)) return reading;
    const bool is_chosen = is_on_host(trace.facts.process);
    ProcessReport process = judged(std::move(trace), selection_.hidden.get(), is_whole);
    for (const std::string& gap : process.trace.gaps)
      reading.complaints.push_back(process.trace.path + ": " + gap);
    reading.sighting = sighting_of(process);
    reading.sighting->is_chosen = is_chosen;
    if (render) {
      reading.rendered = render(process);
    } else if (is_whole) {
      reading.process = std::make_unique<ProcessReport>(std::move(process));
    }
  } catch (const UnreadableTrace& error) {
    reading = {};
    reading.complaints.emplace_back(
        selection_.redacts ? "a trace cannot be read. Run without --redact to see which"
                           : error.what());
  }
  return reading;
}

void TraceSet::read_all(bool is_whole, const Render& render,
                        const std::function<void(const Reading&)>& take) {
  const size_t batch = is_whole ? kWholeBatch : kSummaryBatch;
  Progress progress(paths_.size());
  for (size_t first = 0; first < paths_.size(); first += batch) {
    std::vector<Reading> readings(std::min(batch, paths_.size() - first));
    in_parallel(readings.size(),
                [&](size_t i) { readings[i] = read_one(paths_[first + i], is_whole, render); });
    for (size_t i = 0; i < readings.size(); ++i) {
      const Reading& reading = readings[i];
      progress.advance();
      if (!reading.is_readable) ++overview_.unread_traces;
      if (!reading.complaints.empty()) progress.clear();
      for (const std::string& complaint : reading.complaints) complain(complaint);
      if (!reading.sighting || !is_recent(*reading.sighting)) continue;
      visited_.push_back(first + i);
      take(reading);
    }
  }
  if (!paths_.empty() && overview_.unread_traces == paths_.size()) throw ExplainedRefusal();
  if (!visited_.empty() || selection_.wants_every_job) return;
  std::vector<std::string> owners;
  if (selection_.pid) owners.push_back(fmt::format("process {}", *selection_.pid));
  if (!selection_.job.empty()) owners.push_back("job " + selection_.job);
  if (!selection_.user.empty()) owners.push_back("user " + selection_.user);
  const std::optional<int64_t> since = selection_.since_unix_ns;
  throw Refusal(fmt::format("no trace belongs to {}{}{}", owners.empty() ? "a job" : "",
                            fmt::join(owners, " of "),
                            since ? " since " + local_time(*since) : ""));
}

void TraceSet::for_each(const Visit& visit) {
  read_all(true, {}, [&](const Reading& reading) {
    overview_.add(*reading.sighting);
    visit(*reading.process);
  });
  settle_with_slurm(overview_.jobs());
}

void TraceSet::render_each(const Render& render,
                           const std::function<void(const std::string&)>& take) {
  read_all(true, render, [&](const Reading& reading) {
    overview_.add(*reading.sighting);
    take(reading.rendered);
  });
  settle_with_slurm(overview_.jobs());
}

void TraceSet::skim(const Glance& glance) {
  read_all(false, {}, [&](const Reading& reading) { glance(*reading.sighting); });
}

void TraceSet::build_overview() {
  skim([&](const Sighting& sighting) { overview_.add(sighting); });
  settle_with_slurm(overview_.jobs());
}

ShownProcesses TraceSet::read_again(const std::vector<size_t>& indices) const {
  ShownProcesses shown;
  for (const size_t index : indices) {
    try {
      shown.emplace_back(index,
                         judged(load(paths_[visited_[index]]), selection_.hidden.get(), true));
    } catch (const UnreadableTrace& error) {
      // The trace has just been pruned, or only its summary is whole.
      if (!selection_.redacts) complain(error.what());
    }
  }
  return shown;
}

std::vector<ProcessReport> diagnose(std::vector<Facts> predictions, const PrivateFolders* hidden) {
  std::vector<ProcessReport> reports;
  for (Facts& facts : predictions) {
    Trace trace;
    trace.facts = std::move(facts);
    mask_secrets(trace.facts.process);
    reports.push_back(judged(std::move(trace), hidden, true));
  }
  return reports;
}

}  // namespace tfguard
