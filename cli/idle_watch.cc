#include "cli/idle_watch.h"

#include <fmt/format.h>
#include <unistd.h>

#include <map>

#include "base/files.h"
#include "base/process_status.h"
#include "forensics/rules/problem.h"
#include "forensics/survey/surroundings.h"

namespace tfguard {
namespace {

uint64_t ticks_of_descendants() {
  std::multimap<pid_t, std::pair<pid_t, uint64_t>> by_parent;
  for (const std::string& name : list_folder("/proc")) {
    const pid_t pid = Version::parse(name).major_part();
    if (const auto status = pid > 0 ? ProcessStatus::of(pid) : std::nullopt)
      by_parent.emplace(status->parent, std::pair(pid, status->cpu_ticks));
  }
  uint64_t ticks = 0;
  for (std::vector<pid_t> open = {getpid()}; !open.empty();) {
    if (const auto child = by_parent.extract(open.back())) {
      open.push_back(child.mapped().first);
      ticks += child.mapped().second;
    } else {
      open.pop_back();
    }
  }
  return ticks;
}

}  // namespace

bool IdleWatch::has_become_idle(bool has_used_gpu) {
  const auto now = std::chrono::steady_clock::now();
  if (now - since_ < limit_) return false;
  const double seconds = std::chrono::duration<double>(now - std::exchange(since_, now)).count();
  const uint64_t before = std::exchange(ticks_, ticks_of_descendants());
  // A wait that polls uses a little.
  constexpr double kIdleShare = 0.02;
  const bool is_idle =
      !has_used_gpu && static_cast<double>(ticks_ - before) <=
                           kIdleShare * seconds * static_cast<double>(sysconf(_SC_CLK_TCK));
  return !std::exchange(has_told_, is_idle) && is_idle;
}

Lines idle_lines(Facts facts) {
  facts.surroundings = look_around(facts, current_environment());
  Lines lines;
  for (const Suspect& one : suspects_for(facts, "idle-hang")) {
    lines.push_back(detail_line({lines.empty() ? "maybe" : "or",
                                 fmt::format("{}. {}", one.cause->statement, one.cause->note)}));
  }
  lines.push_back(
      detail_line({"next", fmt::format("py-spy dump --pid {}", facts.process.pid), true}));
  return lines;
}

}  // namespace tfguard
