#include "cli/child.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <deque>
#include <utility>

#include "base/files.h"
#include "cli/commands.h"
#include "cli/signal_witness.h"

namespace tfguard {
namespace {

using Clock = SignalWitness::Clock;

// A scheduler that signals each process of a job in turn may need this long to reach the next one.
constexpr std::chrono::milliseconds kSendersTime(250);

[[noreturn]] void exec_command(std::vector<std::string>& command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  const int error = errno;
  complain("cannot run " + command.front() + ": " + errno_text(error) +
           (command.front().ends_with(".py") ? ". Put python before the name of a script" : ""));
  _exit(error == ENOENT ? 127 : 126);
}

pid_t start(std::vector<std::string>& command) {
  sigset_t all;
  sigset_t original_mask;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &original_mask);
  // If SIGCHLD were ignored, the kernel would discard the child's exit status.
  const auto original_action = std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw Refusal("cannot start a process: " + errno_text(errno));
  if (child != 0) return child;
  die_with(parent);
  std::signal(SIGCHLD, original_action);
  sigprocmask(SIG_SETMASK, &original_mask, nullptr);
  exec_command(command);
}

void take_default_action(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  std::signal(number, SIG_DFL);
  std::raise(number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

// Passes a signal on to the job, unless its sender has reached the job too.
class Relay {
 public:
  Relay(pid_t job, const std::vector<std::string>& command)
      : job_(job),
        in_group_(SignalWitness::Group::kOurs, command),
        outside_group_(SignalWitness::Group::kItsOwn, command) {}

  // Waits for one signal, at most until `limit`. Returns whether one came from outside.
  bool wait_until(Clock::time_point limit) {
    const Clock::time_point start = Clock::now();
    if (!held_.empty()) limit = std::min(limit, held_.front().due);
    const std::chrono::nanoseconds time = std::max(limit, start) - start;
    const timespec timeout{time.count() / 1'000'000'000, time.count() % 1'000'000'000};
    sigset_t all;
    sigfillset(&all);
    siginfo_t signal{};
    const bool is_news = sigtimedwait(&all, &signal, &timeout) > 0 && is_from_outside(signal);
    const Clock::time_point now = Clock::now();
    // A signal that was already pending may have come at any time since the previous wait.
    const Clock::time_point earliest = now - start < kSendersTime ? latest_wait_ : now;
    latest_wait_ = now;
    if (is_news) hold(signal, earliest - kSendersTime, now + kSendersTime);
    for (; !held_.empty() && held_.front().due <= now; held_.pop_front()) pass_on(held_.front());
    return is_news;
  }

  // The shell waits for tfguard, so Ctrl-Z must stop tfguard too.
  void stop_like_job() {
    sigset_t pending;
    sigpending(&pending);
    if (stop_signal_ != 0 && sigismember(&pending, SIGCONT) == 0 && is_job_stopped())
      take_default_action(std::exchange(stop_signal_, 0));
  }

 private:
  struct Held {
    siginfo_t signal;
    Clock::time_point earliest;  // A witness may have seen it from then on.
    Clock::time_point due;
  };

  // tfguard's own writes can raise SIGPIPE. A signal that the job sends up must not bounce back.
  bool is_from_outside(const siginfo_t& signal) const {
    const bool is_about_a_child = signal.si_signo == SIGCHLD && signal.si_code > 0;
    return !is_about_a_child && signal.si_pid != getpid() && signal.si_pid != job_;
  }

  bool is_job_stopped() const {
    siginfo_t state{};
    return waitid(P_PID, job_, &state, WSTOPPED | WNOHANG | WNOWAIT) == 0 && state.si_pid != 0;
  }

  void hold(const siginfo_t& signal, Clock::time_point earliest, Clock::time_point due) {
    const int number = signal.si_signo;
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) stop_signal_ = number;
    if (number == SIGCONT) stop_signal_ = 0;
    // `timeout` signals its child and then the group. The kernel would merge the two as well.
    const bool is_repeat =
        number < SIGRTMIN && std::ranges::any_of(held_, [&](const Held& one) {
          return one.signal.si_signo == number && one.signal.si_pid == signal.si_pid;
        });
    if (!is_repeat) held_.push_back({signal, earliest, due});
  }

  void pass_on(const Held& held) const {
    const siginfo_t& signal = held.signal;
    const SignalWitness& witness = getpgid(job_) == getpgrp() ? in_group_ : outside_group_;
    if (witness.has_seen(signal, held.earliest)) return;
    signal.si_code == SI_QUEUE ? sigqueue(job_, signal.si_signo, signal.si_value)
                               : kill(job_, signal.si_signo);
  }

  pid_t job_;
  SignalWitness in_group_;
  SignalWitness outside_group_;  // For a job that has left the group, as `timeout` does.
  std::deque<Held> held_;
  Clock::time_point latest_wait_ = Clock::now();
  int stop_signal_ = 0;
};

}  // namespace

ChildEnd run_child(std::vector<std::string> command, std::chrono::nanoseconds period,
                   const std::function<void()>& on_tick) {
  ChildEnd end{start(command)};
  Relay relay(end.pid, command);
  Clock::time_point next_tick = on_tick ? Clock::now() + period : Clock::time_point::max();
  while (waitpid(end.pid, &end.wait_status, WNOHANG) != end.pid) {
    relay.stop_like_job();
    end.was_signalled |= relay.wait_until(next_tick);
    if (Clock::now() < next_tick) continue;
    on_tick();
    next_tick = Clock::now() + period;
  }
  return end;
}

int end_like_child(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return WEXITSTATUS(wait_status);
  const int number = WTERMSIG(wait_status);
  // Our core file would overwrite the job's.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  take_default_action(number);
  return 128 + number;
}

}  // namespace tfguard
