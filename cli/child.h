// Runs a job as a child process, so that it behaves as it would without a wrapper.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace tfguard {

struct ChildEnd {
  int pid = 0;
  int wait_status = 0;
  bool was_signalled = false;  // A user or a scheduler sent a signal to tfguard while the job ran.
};

// Runs the command, and sees that each signal reaches it once. If the command cannot be started,
// prints the reason on stderr and uses the shell's exit status: 127 or 126. Meanwhile, it calls
// `on_tick` once in each period, if there is one. All signals stay blocked afterwards.
ChildEnd run_child(std::vector<std::string> command, std::chrono::nanoseconds period = {},
                   const std::function<void()>& on_tick = {});

// If a signal killed the child, raises the same signal in this process. Otherwise returns the
// child's exit status.
int end_like_child(int wait_status);

}  // namespace tfguard
