#pragma once

#include <array>
#include <chrono>
#include <csignal>

namespace tfguard {

// Blocks every signal in this thread, for a scope.
class NoSignals {
 public:
  NoSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous_);
  }
  NoSignals(const NoSignals&) = delete;
  NoSignals& operator=(const NoSignals&) = delete;
  ~NoSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

constexpr std::chrono::seconds kTimeToDie(3);

// How a process is about to end.
struct Fate {
  int status = 0;
  int signal = 0;  // If it is not 0, the status does not count.
};

// Ends the process in the way that it was going to, if a scope takes too long. Nothing else can end
// a wait for a file server, so this starts a bare thread. It is safe in a signal handler.
class Deadline {
 public:
  Deadline(std::chrono::seconds limit, Fate fate);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();

 private:
  static int watch(void* deadline);

  timespec end_{};
  Fate fate_;
  int is_met_ = 0;
  int is_watching_ = 1;  // The kernel clears this when the thread has ended.
  alignas(16) std::array<char, 2048> stack_;
};

}  // namespace tfguard
