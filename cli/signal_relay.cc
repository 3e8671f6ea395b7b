#include "cli/signal_relay.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/durations.h"
#include "base/process_status.h"

namespace tfguard {
namespace {

// A scheduler that signals each process of a job in turn may need this long to reach the next one.
constexpr std::chrono::milliseconds kSendersTime(250);
// `timeout` signals its child and at once the group. The kernel would merge the two as well.
constexpr std::chrono::milliseconds kMergingTime(50);

bool is_from_terminal_control(int signal) {
  return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

bool has_stopped_child(pid_t pid) {
  return std::ranges::any_of(children_of(pid), [](pid_t child) {
    return child != 0 && ProcessStatus::of(child).value_or(ProcessStatus()).state == 'T';
  });
}

// Without tfguard, the job would have led our group, and so would never have left it.
bool has_left_our_place(pid_t job) { return getpgrp() == getpid() && getpgid(job) == job; }

}  // namespace

SignalRelay::SignalRelay(const std::vector<std::string>& command)
    : in_group_(SignalWitness::Group::kOurs, command),
      outside_group_(SignalWitness::Group::kItsOwn, command),
      terminal_(open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK)),
      parent_(getppid()) {}

// What has come so far may have come before the job existed.
void SignalRelay::serve(pid_t job) {
  job_ = job;
  while (take_signal({})) {
  }
  for (Held& held : held_) held.earliest = Clock::time_point::max();
}

// Returns false if the time has come first.
bool SignalRelay::take_signal(Clock::time_point limit) {
  const Clock::time_point start = Clock::now();
  const std::chrono::nanoseconds time = std::max(limit, start) - start;
  const timespec timeout{time.count() / kNsPerSecond, time.count() % kNsPerSecond};
  sigset_t all;
  sigfillset(&all);
  siginfo_t signal{};
  const int number = sigtimedwait(&all, &signal, &timeout);
  const Clock::time_point now = Clock::now();
  // A signal that was already pending may have come at any time since the previous wait.
  const Clock::time_point came = now - start < kMergingTime ? latest_wait_ : now;
  latest_wait_ = now;
  if (number <= 0) return false;
  // tfguard's own writes can raise SIGPIPE.
  if ((number == SIGCHLD && signal.si_code > 0) || signal.si_pid == getpid()) return true;

  if (is_from_terminal_control(number) || number == SIGCONT) is_asked_to_stop_ = number != SIGCONT;
  const Held held{signal, came - kSendersTime, now + kSendersTime};
  const auto is_twin = [&](const Held& other) {
    return other.signal.si_signo == number && other.signal.si_pid == signal.si_pid &&
           held.due - other.due < kMergingTime;
  };
  if (number >= SIGRTMIN || std::ranges::none_of(held_, is_twin)) held_.push_back(held);
  return true;
}

bool SignalRelay::wait_until(Clock::time_point limit) {
  if (held_.empty()) follow_stop();
  // No signal says that a grandchild has stopped.
  if (terminal_) limit = std::min(limit, Clock::now() + kSendersTime);
  take_signal(held_.empty() ? limit : std::min(limit, held_.front().due));
  const bool is_signalled =
      std::ranges::any_of(held_, [&](const Held& held) { return held.signal.si_pid != job_; });
  for (; !held_.empty() && held_.front().due <= Clock::now(); held_.pop_front())
    pass_on(held_.front());
  return is_signalled;
}

void SignalRelay::pass_on(const Held& held) const {
  const int number = held.signal.si_signo;
  const bool is_for_group = in_group_.has_seen(number, held.earliest);
  pid_t target = job_;
  if (held.signal.si_pid == job_) {
    // The job has meant its parent.
    if (is_for_group || getppid() != parent_ || parent_ == 0) return;
    target = parent_;
  } else if (getpgid(job_) == getpgrp() ? is_for_group
                                        : outside_group_.has_seen(number, held.earliest)) {
    return;
  } else if (is_for_group && has_left_our_place(job_)) {
    target = -job_;
  }
  held.signal.si_code == SI_QUEUE ? sigqueue(target, number, held.signal.si_value)
                                  : kill(target, number);
}

// The shell waits for tfguard, so the job's stop must stop tfguard too. But without a terminal,
// whoever stops only the job will continue only the job.
void SignalRelay::follow_stop() {
  sigset_t pending;
  sigpending(&pending);
  if (sigismember(&pending, SIGCONT) != 0) return;
  siginfo_t stop{};
  waitid(P_PID, job_, &stop, WSTOPPED | WNOHANG | WNOWAIT);
  const bool is_stopped = stop.si_pid != 0;
  const bool is_in_front = tcgetpgrp(terminal_.get()) == getpgrp();
  // `timeout` itself does not stop when its child wants the terminal.
  const bool wants_terminal = !is_asked_to_stop_ && has_left_our_place(job_) &&
                              (is_stopped ? stop.si_status == SIGTTIN || stop.si_status == SIGTTOU
                                          : is_in_front && has_stopped_child(job_));
  if (wants_terminal && is_in_front) {
    has_lent_terminal_ = tcsetpgrp(terminal_.get(), job_) == 0;
    kill(-job_, SIGCONT);
  } else if (is_stopped && (std::exchange(is_asked_to_stop_, false) || wants_terminal ||
                            is_in_front || has_lent_terminal_)) {
    const int signal = is_from_terminal_control(stop.si_status) ? stop.si_status : SIGTSTP;
    // The terminal has not signalled the rest of our pipeline.
    if (has_lent_terminal_) kill(0, signal);
    take_terminal_back();
    take_default_action(signal);
  }
}

void SignalRelay::take_terminal_back() {
  if (std::exchange(has_lent_terminal_, false)) tcsetpgrp(terminal_.get(), getpgrp());
}

void SignalRelay::finish() {
  take_terminal_back();
  while (take_signal({})) {
  }
  for (const Held& held : held_) {
    if (held.signal.si_pid != job_) continue;
    std::this_thread::sleep_until(held.due);
    pass_on(held);
  }
}

void take_default_action(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace tfguard
