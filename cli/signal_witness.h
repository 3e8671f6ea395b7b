// A signal does not say whether it was sent to one process, to its group or to a whole job. An idle
// child process can tell: it gets the last two kinds as well.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <string>
#include <vector>

namespace tfguard {

class SignalWitness {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Group { kOurs, kItsOwn };

  // All signals must be blocked. If no process can be started, the witness sees nothing.
  SignalWitness(Group group, const std::vector<std::string>& command);
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  bool has_seen(int signal, Clock::time_point since) const {
    return pid_ > 0 && (*latest_)[signal].load() >= since;
  }

 private:
  using Sightings = std::array<std::atomic<Clock::time_point>, NSIG>;

  [[noreturn]] void watch();

  Sightings* latest_;  // Shared with the witness.
  pid_t pid_ = -1;
};

// Called in a child, so that a SIGKILL for `parent` ends the child too.
void die_with(pid_t parent);

}  // namespace tfguard
