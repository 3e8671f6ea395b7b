#include "forensics/trace/pruning.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/durations.h"
#include "base/files.h"
#include "forensics/facts/process_end.h"
#include "forensics/trace/folder.h"
#include "forensics/trace/outside_updates.h"

namespace tfguard {
namespace {

constexpr int64_t kHourNs = 3600 * kNsPerSecond;
// A working process on another node writes to its trace every few seconds.
constexpr int64_t kPackedAfterNs = kHourNs;
constexpr int64_t kLongestIdleNs = 48 * kHourNs;
constexpr size_t kMaxReadAtStart = 32;
constexpr size_t kMaxDeletedFromSample = 8;

// Traces are deleted in this order.
enum class Priority { kNoFindings, kFindings, kVanished, kErrors };

struct Candidate {
  std::string path;
  uint64_t bytes = 0;
  int64_t written_unix_ns = 0;
  TraceHead head = {};
  Presence presence = Presence::kGone;
  Priority priority = Priority::kErrors;

  bool has_been_idle_for(int64_t ns) const {
    return presence == Presence::kGone ||
           (presence == Presence::kUnknown && unix_now_ns() - written_unix_ns > ns);
  }
};

// A process that did not end by itself could not record its error.
Priority priority_of(const Candidate& trace) try {
  const TraceHead& head = trace.head;
  if (head.may_have_errors) return Priority::kErrors;
  const Priority own = head.has_findings ? Priority::kFindings : Priority::kNoFindings;
  if (head.has_said_how_it_ended) return own;
  Facts facts = read_trace(trace.path).facts;
  facts.activity.is_gone = true;
  const ProcessEnd end = end_of(facts);
  if (end.is_sudden || facts.activity.stall_seen_ns != 0) return Priority::kErrors;
  return end.is_silent ? Priority::kVanished : own;
} catch (const UnreadableTrace&) {
  return Priority::kVanished;
}

// Finds in logarithmic time whether a process belongs to the same job as any of a set.
class JobIndex {
 public:
  void add(const Process& process) {
    if (!process.job.empty()) return void(ids_.insert(process.job));
    const std::string space = process.pid_space();
    pids_.emplace(space, process.pid);
    for (const int64_t pid : process.parent_and_ancestors()) ancestors_.emplace(space, pid);
    if (process.rank) launchers_.emplace(space, process.parent_pid);
  }

  bool has_job_of(const Process& process) const {
    if (!process.job.empty()) return ids_.contains(process.job);
    const std::string space = process.pid_space();
    return ancestors_.contains({space, process.pid}) ||
           (process.rank && launchers_.contains({space, process.parent_pid})) ||
           std::ranges::any_of(process.parent_and_ancestors(), [&](int64_t pid) {
             return pids_.contains({space, pid});
           });
  }

 private:
  using Pids = std::set<std::pair<std::string, int64_t>>;

  std::set<std::string> ids_;
  Pids pids_;
  Pids ancestors_;
  Pids launchers_;
};

std::vector<Candidate> files_at(const std::vector<std::string>& paths) {
  std::vector<Candidate> files;
  for (const std::string& path : paths) {
    if (struct stat status{}; lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode))
      files.push_back(
          {path, static_cast<uint64_t>(status.st_size), status.st_mtime * kNsPerSecond});
  }
  return files;
}

// A name proves nothing, so this leaves out each file that cannot be read as a trace.
std::vector<Candidate> traces_among(std::vector<Candidate> files) {
  std::vector<Candidate> traces;
  for (Candidate& file : files) {
    std::optional<TraceHead> head = read_trace_head(file.path);
    if (!head) continue;
    file.head = std::move(*head);
    file.head.process.environment.clear();
    if (!file.head.has_ended()) file.presence = presence_of(file.path, file.head);
    traces.push_back(std::move(file));
  }
  return traces;
}

// Returns the traces that may be deleted, in the order of their deletion. `new_process` may be
// null.
std::vector<Candidate> deletable(std::vector<Candidate> traces, const Process* new_process) {
  JobIndex running_jobs;
  JobIndex own_job;
  if (new_process) own_job.add(*new_process);
  std::vector<Candidate> finished;
  for (Candidate& trace : traces) {
    const Process& process = trace.head.process;
    if (trace.has_been_idle_for(kLongestIdleNs)) {
      trace.priority = priority_of(trace);
      finished.push_back(std::move(trace));
      continue;
    }
    running_jobs.add(process);
    // Workers without a job id belong to the same job if they share a parent that is still running.
    if (new_process && process.pid_space() == new_process->pid_space() &&
        std::ranges::count(new_process->parent_and_ancestors(), process.pid) != 0)
      own_job.add(process);
  }
  // For other running jobs, only finished traces without findings may be deleted.
  std::erase_if(finished, [&](const Candidate& trace) {
    return own_job.has_job_of(trace.head.process) ||
           (trace.priority != Priority::kNoFindings && running_jobs.has_job_of(trace.head.process));
  });
  std::ranges::stable_sort(finished, {}, [](const Candidate& trace) {
    return std::pair(trace.priority, trace.head.process.start_unix_ns);
  });
  return finished;
}

uint64_t bytes_of(const std::vector<Candidate>& traces) {
  uint64_t bytes = 0;
  for (const Candidate& trace : traces) bytes += trace.bytes;
  return bytes;
}

// Returns how many of the first `traces` must go. `total` also counts those that may not be
// deleted.
size_t count_excess(const std::vector<Candidate>& traces, uint64_t total, uint64_t max_bytes) {
  uint64_t remaining = bytes_of(traces);
  const uint64_t in_use = total - remaining;
  size_t count = 0;
  // Traces in use are not counted against traces with errors, so that a large running job cannot
  // cause the errors of earlier jobs to be deleted.
  while (count < traces.size() &&
         remaining + (traces[count].priority == Priority::kErrors ? 0 : in_use) > max_bytes)
    remaining -= traces[count++].bytes;
  return count;
}

// Each process takes another sample, so together they cover the folder.
std::vector<std::string> sample_of(const std::vector<std::string>& paths, const Process& process) {
  std::vector<std::string> sample(kMaxReadAtStart);
  const auto first = static_cast<size_t>(process.start_unix_ns / 1000);
  for (size_t i = 0; i < sample.size(); ++i)
    sample[i] = paths[(first + i * paths.size() / sample.size()) % paths.size()];
  return sample;
}

// The trace of a killed process is hundreds of times as large as it need be.
void pack_what_was_left_large(std::vector<Candidate>& traces) {
  for (Candidate& trace : traces) {
    if (trace.head.is_packed || !trace.has_been_idle_for(kPackedAfterNs)) continue;
    pack_abandoned(trace.path, trace.presence);
    trace.bytes = file_size(trace.path);
  }
}

}  // namespace

void make_room(const std::string& folder, uint64_t max_bytes, const Process& new_process) {
  const std::vector<std::string> paths = traces_in(folder);
  uint64_t new_bytes = sizeof(TraceImage);
  if ((paths.size() + 1) * new_bytes <= max_bytes) return;
  // A sample gets its share of the limit.
  const bool is_sample = paths.size() > kMaxReadAtStart;
  if (is_sample) {
    max_bytes = max_bytes / paths.size() * kMaxReadAtStart;
    new_bytes = new_bytes / paths.size() * kMaxReadAtStart;
  }
  std::vector<Candidate> traces = files_at(is_sample ? sample_of(paths, new_process) : paths);
  if (bytes_of(traces) + new_bytes <= max_bytes) return;
  traces = traces_among(std::move(traces));
  pack_what_was_left_large(traces);
  const uint64_t total = bytes_of(traces) + new_bytes;
  if (total <= max_bytes) return;

  traces = deletable(std::move(traces), &new_process);
  // Only a whole sample of errors shows that little else is left in the folder.
  const bool spares_errors = is_sample && (traces.size() < kMaxReadAtStart / 2 ||
                                           traces.front().priority != Priority::kErrors);
  traces.resize(std::min(count_excess(traces, total, max_bytes),
                         is_sample ? kMaxDeletedFromSample : SIZE_MAX));
  for (const Candidate& trace : traces) {
    if (!spares_errors || trace.priority != Priority::kErrors) unlink(trace.path.c_str());
  }
}

PruningPlan plan_pruning(const std::vector<std::string>& paths, const Retention& retention) {
  std::vector<Candidate> traces = files_at(paths);
  PruningPlan plan;
  plan.closed_to_us =
      std::erase_if(traces, [](const Candidate& trace) { return !is_readable(trace.path); });
  const size_t files = traces.size();
  traces = traces_among(std::move(traces));
  plan.other_files = files - traces.size();
  plan.kept_bytes = bytes_of(traces);
  traces = deletable(std::move(traces), nullptr);
  plan.running = files - plan.other_files - traces.size();

  const auto doom = [&](const Candidate& trace) {
    plan.doomed.push_back({trace.path, trace.bytes, trace.priority == Priority::kErrors});
    plan.kept_bytes -= trace.bytes;
  };
  const auto is_old = [&](const Candidate& trace) {
    return trace.written_unix_ns < retention.oldest_unix_ns;
  };
  for (const Candidate& trace : traces) {
    if (is_old(trace)) doom(trace);
  }
  std::erase_if(traces, is_old);
  traces.resize(count_excess(traces, plan.kept_bytes, retention.max_bytes));
  std::ranges::for_each(traces, doom);
  return plan;
}

}  // namespace tfguard
