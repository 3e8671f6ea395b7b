#include "cli/stall_watch.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/durations.h"
#include "cli/commands.h"
#include "cli/report/process_state.h"
#include "cli/terminal.h"
#include "cli/traces.h"
#include "forensics/trace/outside_updates.h"

namespace tfguard {
namespace {

constexpr size_t kMaxProcessesShown = 4;

// The ranks that fell behind come first, and then the processes that wait.
void keep_most_telling(const Job& job, ShownProcesses& processes) {
  const std::vector<Job::Rank> behind = job.ranks_behind();
  const auto is_behind = [&](const ProcessReport& process) {
    return std::ranges::count(behind, process.trace.facts.process.rank, &Job::Rank::number) != 0;
  };
  std::erase_if(processes, [&](const auto& one) {
    return !is_behind(one.second) && one.second.trace.facts.activity.stall_seen_ns == 0;
  });
  std::stable_partition(processes.begin(), processes.end(),
                        [&](const auto& one) { return is_behind(one.second); });
  processes.resize(std::min(processes.size(), kMaxProcessesShown));
}

}  // namespace

Lines stall_lines(const Job& job, const ShownProcesses& processes) {
  Lines lines;
  if (const std::string who = job.who_is_behind(); !who.empty()) lines.push_back(who);
  for (const auto& [index, process] : processes) {
    lines.push_back(process_title(process.trace.facts.process));
    const auto stall = std::ranges::find(process.findings, Id::kJobStalled, &Finding::id);
    append(lines, indented(stall == process.findings.end() ? state_lines(process.trace)
                                                           : finding_lines(*stall)));
  }
  return indented(lines);
}

std::chrono::nanoseconds StallWatch::period() const {
  using std::chrono::nanoseconds;
  return std::clamp<nanoseconds>(limit_ / 4, std::chrono::milliseconds(50),
                                 std::chrono::seconds(30));
}

void StallWatch::look_at(const std::vector<std::string>& traces) {
  Jobs jobs;
  ShownProcesses processes;
  for (const std::string& path : traces) {
    try {
      Trace trace = read_latest_of_trace(path);
      const bool was_marked = trace.facts.activity.stall_seen_ns != 0;
      look_at_process(trace, limit_);
      const uint64_t seen_ns = trace.facts.activity.stall_seen_ns;
      if (trace.running_for_ns && (was_marked || seen_ns != 0))
        publish_stall(trace, was_marked != (seen_ns != 0));
      ProcessReport process{present(trace.facts, diagnose(trace.facts)), std::move(trace)};
      Sighting sighting = sighting_of(process);
      // One command is one job, however many launchers and users it involves.
      sighting.process.job = sighting.process.user = "run";
      jobs.add(sighting);
      processes.emplace_back(processes.size(), std::move(process));
    } catch (const UnreadableTrace&) {
      continue;  // The trace has been deleted.
    }
  }
  const bool is_stalled = !processes.empty() && jobs.all().front().state() == JobState::kStalled;
  // A launcher waits for the others, and they start later. A forked child has its parent's command.
  const auto waiter = std::find_if(processes.rbegin(), processes.rend(), [&](const auto& one) {
    const Facts& facts = one.second.trace.facts;
    const auto has_forked_it = [&](const auto& other) {
      const Process& parent = other.second.trace.facts.process;
      return parent.pid == facts.process.parent_pid && parent.command == facts.process.command;
    };
    return one.second.trace.running_for_ns && facts.framework &&
           std::ranges::none_of(processes, has_forked_it);
  });
  const bool has_worked =
      !processes.empty() &&
      std::chrono::nanoseconds(unix_now_ns() - jobs.all().front().last_work_unix_ns) < limit_;
  if (idle_.has_become_idle(has_worked) && waiter != processes.rend() &&
      waiter->second.trace.facts.activity.calls_in_flight().empty() && !is_stalled) {
    complain(fmt::format("the job has used no CPU time for {}. If it is not meant to wait:",
                         duration_text(limit_)));
    std::fputs(styled_for(STDERR_FILENO, idle_lines(waiter->second.trace.facts)).c_str(), stderr);
  }
  if (std::exchange(has_reported_, is_stalled) == is_stalled) return;
  if (!is_stalled) return complain("the job is no longer stalled");
  keep_most_telling(jobs.all().front(), processes);
  complain(fmt::format("the job has made no progress for {}. It is left running",
                       duration_text(limit_)));
  std::fputs(styled_for(STDERR_FILENO, stall_lines(jobs.all().front(), processes)).c_str(), stderr);
}

}  // namespace tfguard
