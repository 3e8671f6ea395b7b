#include "cli/accounting.h"

#include <algorithm>

#include "base/durations.h"
#include "base/files.h"
#include "base/variables.h"
#include "cli/commands.h"
#include "cli/doctor/tool.h"

namespace tfguard {
namespace {

constexpr size_t kMaxAsked = 2000;

// Slurm writes a word for a time that has not come yet.
std::optional<int64_t> unix_ns_in(const std::string& seconds) {
  const bool is_number = seconds.size() == 10 && seconds < "4" &&
                         seconds.find_first_not_of("0123456789") == std::string::npos;
  return is_number ? std::optional(std::stoll(seconds) * kNsPerSecond) : std::nullopt;
}

}  // namespace

void settle_with_slurm(Jobs& jobs) {
  std::multimap<std::string, Job*> open;
  std::string ids;
  for (auto job = jobs.all().rbegin(); job != jobs.all().rend() && open.size() < kMaxAsked; ++job) {
    if (!job->has_open_end || job->id.empty() ||
        job->id.find_first_not_of("0123456789") != std::string::npos)
      continue;
    open.emplace(job->id, &*job);
    ids += (ids.empty() ? "" : ",") + job->id;
  }
  if (open.empty() || find_program(current_environment(), "sacct").empty()) return;
  const ToolEnd answer =
      run_tool({"env", "SLURM_TIME_FORMAT=%s", "timeout", "--signal=KILL", "5", "sacct",
                "--allusers", "--allocations", "--duplicates", "--noheader", "--parsable2",
                "--format=JobIDRaw,UID,Start,End,State", "--jobs=" + ids});
  if (!answer.is_success && answer.output.empty())
    complain("sacct did not answer within 5 seconds, so each state is only what the traces show");
  for (const std::string& line : split(answer.output, "\n")) {
    const std::vector<std::string> cells = split(line, "| ");
    if (cells.size() < 5) continue;
    const std::optional<int64_t> start = unix_ns_in(cells[2]);
    const std::optional<int64_t> end = unix_ns_in(cells[3]);
    // Ids repeat: after a requeue, on another cluster, and when the counter wraps.
    for (auto [one, last] = open.equal_range(cells[0]); one != last; ++one) {
      Job& job = *one->second;
      if (start && *start <= job.start_unix_ns &&
          (!end || job.start_unix_ns <= *end + kNsPerSecond) &&
          cells[1] == std::to_string(job.user_id))
        job.settle(cells[4], end.value_or(0));
    }
  }
}

}  // namespace tfguard
