// `tfguard run` stands where the job would have stood, so signals and the terminal reach it in the
// job's place. This hides that from both sides. All signals must be blocked.
#pragma once

#include <deque>

#include "base/files.h"
#include "cli/signal_witness.h"

namespace tfguard {

class SignalRelay {
 public:
  using Clock = SignalWitness::Clock;

  // Called before the job starts, so that the job is the newest process with its command.
  explicit SignalRelay(const std::vector<std::string>& command);
  void serve(pid_t job);

  // Waits for one signal, at most until `limit`, and passes on those that are due. Returns whether
  // one came from outside the job.
  bool wait_until(Clock::time_point limit);
  // Called once the job has ended.
  void finish();

 private:
  struct Held {
    siginfo_t signal;
    Clock::time_point earliest;  // A witness may have seen it from then on.
    Clock::time_point due;
  };

  bool take_signal(Clock::time_point limit);
  void pass_on(const Held& held) const;
  void follow_stop();
  void take_terminal_back();

  SignalWitness in_group_;
  SignalWitness outside_group_;  // For a job that has left the group, as `timeout` does.
  FileDescriptor terminal_;
  pid_t parent_;
  pid_t job_ = 0;
  std::deque<Held> held_;
  Clock::time_point latest_wait_ = Clock::now();
  bool is_asked_to_stop_ = false;
  bool has_lent_terminal_ = false;
};

// Lets the signal do to this process what it does by default.
void take_default_action(int signal);

}  // namespace tfguard
