// What /proc says about a process. Reading it allocates nothing, so a signal handler may do it.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>

namespace tfguard {

// Returns a path such as /proc/12/maps.
std::array<char, 32> proc_path(pid_t pid, const char* name);

// Returns the first children of a process's main thread, followed by zeros.
std::array<pid_t, 64> children_of(pid_t pid);

struct ProcessStatus {
  char state = 0;
  pid_t parent = 0;
  uint64_t cpu_ticks = 0;  // With those of the children that it has waited for.
  uint64_t threads = 0;
  uint64_t start_ticks = 0;  // Since the boot.
  uint64_t ignored = 0;      // These two have a bit for each signal.
  uint64_t caught = 0;

  static std::optional<ProcessStatus> of(pid_t pid);
  static std::optional<ProcessStatus> of_this_process();

  bool survives(int signal) const { return ((ignored | caught) >> (signal - 1) & 1) != 0; }
  // The state is that of the first thread, which can end before the others.
  bool has_ended() const { return state == 'Z' && threads <= 1; }
};

}  // namespace tfguard
