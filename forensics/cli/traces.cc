#include "forensics/cli/traces.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <future>

#include "forensics/cli/commands.h"
#include "forensics/cli/terminal.h"
#include "forensics/findings/rules.h"
#include "forensics/trace/folder.h"
#include "forensics/trace/redaction.h"
#include "loader/files.h"

namespace tfguard {
namespace {

// Enough to keep the threads busy, and few enough to hold in memory.
constexpr size_t kBatch = 64;
// Whatever the cores, since they also wait for the disk.
constexpr size_t kHelpers = 5;

struct Kin {
  std::string path;
  Process process;
  std::optional<Ending> ending;
};

// Process ids are reused, so a parent must also not have ended before its child began.
bool is_parent(const Kin& parent, const Process& child) {
  const int64_t start = parent.process.start_unix_ns;
  return parent.process.host == child.host && parent.process.pid == child.parent_pid &&
         (!parent.ending ||
          start + static_cast<int64_t>(parent.ending->time_ns) >= child.start_unix_ns);
}

bool belong_together(const Kin& a, const Kin& b) {
  if (!a.process.job.empty() || !b.process.job.empty()) return a.process.job == b.process.job;
  return is_parent(a, b.process) || is_parent(b, a.process);
}

// The newest process, those of the same job or the same family, and any that cannot be told.
std::vector<std::string> of_latest_job(const std::vector<std::string>& paths) {
  std::vector<Kin> all;
  std::vector<std::string> chosen;
  for (const std::string& path : paths) {
    try {
      Facts facts = read_trace(path).facts;
      facts.process.environment.clear();
      all.push_back({path, std::move(facts.process), facts.ending});
    } catch (const UnreadableTrace&) {
      chosen.push_back(path);
    }
  }
  if (all.empty()) return chosen;
  std::sort(all.begin(), all.end(), [](const Kin& a, const Kin& b) {
    return a.process.start_unix_ns > b.process.start_unix_ns;
  });
  auto others = all.begin() + 1;
  for (auto member = all.begin(); member != others; ++member) {
    others = std::partition(others, all.end(),
                            [&](const Kin& other) { return belong_together(*member, other); });
    chosen.push_back(member->path);
  }
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

std::vector<std::string> traces_of_folder(const std::string& folder) {
  std::vector<std::string> paths;
  const std::string within = folder + "/";
  for (const std::string& name : list_folder(folder)) {
    // Each user or each job may have a folder of its own.
    const std::vector<std::string> below =
        name.ends_with(kTraceSuffix) ? std::vector{within + name} : traces_in(within + name);
    paths.insert(paths.end(), below.begin(), below.end());
  }
  if (!paths.empty()) return paths;
  if (is_folder(folder) && !is_readable(folder)) throw Refusal("cannot read the folder " + folder);
  throw Refusal("no traces in " + folder + "; a job leaves one once it loads CUDA or TensorFlow");
}

std::vector<std::string> paths_of(const Selection& selection) {
  if (selection.paths.empty()) {
    const std::string folder = TraceFolder::from_environment().path;
    if (folder.empty()) throw Refusal("neither TFGUARD_DIR nor HOME is set; name a trace");
    return selection.job.empty() ? of_latest_job(traces_of_folder(folder))
                                 : traces_of_folder(folder);
  }
  std::vector<std::string> paths;
  for (const std::string& path : selection.paths) {
    const auto found = is_folder(path) ? traces_of_folder(path) : std::vector{path};
    paths.insert(paths.end(), found.begin(), found.end());
  }
  return paths;
}

// Unlike read_file, this waits for the writer.
std::string drain(const std::string& pipe) {
  std::ifstream stream(pipe, std::ios::binary);
  if (!stream) throw Refusal("cannot read " + pipe + ": " + errno_text(errno));
  std::string bytes(sizeof(TraceImage), '\0');
  stream.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  bytes.resize(static_cast<size_t>(stream.gcount()));
  return bytes;
}

ProcessReport judged(Trace trace, bool redacts) {
  const Process& process = trace.facts.process;
  if (!trace.is_closed && !trace.facts.exit && is_running_here(process)) {
    const int64_t now =
        std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
    trace.running_for_ns = static_cast<uint64_t>(now - process.start_unix_ns);
  }
  if (redacts) redact(trace);
  std::vector<Finding> findings = find_all(trace.facts);
  return {std::move(trace), std::move(findings)};
}

}  // namespace

struct TraceSet::Reading {
  std::string path;
  bool is_readable = false;
  std::optional<ProcessReport> process;  // Unless it is of another job.
  std::string rendered;
  std::vector<std::string> complaints;
};

TraceSet::TraceSet(Selection selection)
    : selection_(std::move(selection)), paths_(paths_of(selection_)) {
  for (const std::string& path : selection_.paths) {
    if (is_pipe(path) && !piped_.contains(path)) piped_[path] = drain(path);
  }
}

Trace TraceSet::load(const std::string& path) const {
  const auto piped = piped_.find(path);
  return piped == piped_.end() ? read_latest_of_trace(path) : parse_trace(path, piped->second);
}

TraceSet::Reading TraceSet::read_one(const std::string& path, const Render& render) const {
  Reading reading;
  reading.path = path;
  try {
    Trace trace = load(path);
    reading.is_readable = true;
    if (!selection_.job.empty() && trace.facts.process.job != selection_.job) return reading;
    const ProcessReport& process =
        reading.process.emplace(judged(std::move(trace), selection_.redacts));
    for (const std::string& gap : process.trace.gaps)
      reading.complaints.push_back(process.trace.path + ": " + gap);
    if (render) reading.rendered = render(process);
  } catch (const UnreadableTrace& error) {
    reading.complaints.emplace_back(selection_.redacts
                                        ? "a trace cannot be read; without --redact, this names it"
                                        : error.what());
  }
  return reading;
}

std::vector<TraceSet::Reading> TraceSet::read_together(std::span<const std::string> paths,
                                                       const Render& render) const {
  std::vector<Reading> readings(paths.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = 0; (i = next++) < paths.size();) readings[i] = read_one(paths[i], render);
  };
  // Deferred if no thread can be had.
  std::vector<std::future<void>> helpers(std::min(paths.size() - 1, kHelpers));
  for (std::future<void>& helper : helpers) helper = std::async(work);
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return readings;
}

void TraceSet::for_each(const Visit& visit, const Render& render) {
  Progress progress(paths_.size());
  bool has_read_one = false;
  for (size_t first = 0; first < paths_.size(); first += kBatch) {
    for (const Reading& reading : read_together(
             std::span(paths_).subspan(first, std::min(kBatch, paths_.size() - first)), render)) {
      progress.advance();
      has_read_one |= reading.is_readable;
      if (!reading.complaints.empty()) progress.clear();
      for (const std::string& complaint : reading.complaints) complain(complaint);
      if (!reading.process) continue;
      overview_.add(*reading.process);
      visited_.push_back(reading.path);
      if (visit) visit(*reading.process, reading.rendered);
    }
  }
  if (!has_read_one) throw ExplainedRefusal();
  if (visited_.empty()) throw Refusal("no trace belongs to job " + selection_.job);
}

std::vector<ProcessReport> TraceSet::worth_showing() const {
  std::vector<ProcessReport> shown;
  for (const size_t index : overview_.worth_showing()) {
    try {
      shown.push_back(judged(load(visited_[index]), selection_.redacts));
    } catch (const UnreadableTrace&) {
      continue;  // Pruned since. The overview still has it.
    }
  }
  return shown;
}

std::string report_text(const TraceSet& traces) {
  const size_t all = traces.overview().size();
  const std::vector<ProcessReport> shown = traces.worth_showing();
  std::string text = all > 1 ? overview_text(traces.overview()) : "";
  for (const ProcessReport& process : shown)
    text += (text.empty() ? "" : "\n") + process_text(process);
  if (shown.size() < all)
    text += fmt::format("\n{} of {} are shown; for another, name its trace or its --job\n",
                        shown.size(), all);
  return text;
}

bool is_trace(const std::string& path) {
  return path.ends_with(kTraceSuffix) ||
         (file_size(path) != 0 && read_file(path, kTraceMagic.size()) ==
                                      std::string_view(kTraceMagic.data(), kTraceMagic.size()));
}

void refuse_to_overwrite_a_trace(const std::string& output) {
  if (is_trace(output)) throw Refusal(output + " is a trace; name another file for the output");
}

std::vector<ProcessReport> diagnose(std::vector<Facts> predictions, bool redacts) {
  std::vector<ProcessReport> reports;
  for (Facts& facts : predictions) {
    Trace trace;
    trace.facts = std::move(facts);
    reports.push_back(judged(std::move(trace), redacts));
  }
  return reports;
}

}  // namespace tfguard
