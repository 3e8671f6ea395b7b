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

  // Returns whether the same sender has sent it the same signal since that time.
  bool has_seen(const siginfo_t& signal, Clock::time_point since) const;

 private:
  struct Sighting {
    std::atomic<pid_t> sender;
    std::atomic<Clock::time_point> time;
  };
  using Sightings = std::array<Sighting, NSIG>;

  [[noreturn]] void watch();

  Sightings* latest_;  // Shared with the witness.
  pid_t pid_ = -1;
};

// Called in a child, so that a SIGKILL for `parent` ends the child too.
void die_with(pid_t parent);

}  // namespace tfguard
