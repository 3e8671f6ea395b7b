#include "cli/child.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/files.h"
#include "cli/commands.h"
#include "cli/signal_relay.h"

namespace tfguard {
namespace {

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

}  // namespace

ChildEnd run_child(std::vector<std::string> command, std::chrono::nanoseconds period,
                   const std::function<void()>& on_tick) {
  sigset_t all;
  sigset_t original_mask;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &original_mask);
  // If SIGCHLD were ignored, the kernel would discard the child's exit status.
  const auto original_action = std::signal(SIGCHLD, SIG_DFL);
  SignalRelay relay(command);
  const pid_t parent = getpid();
  ChildEnd end{fork()};
  if (end.pid < 0) throw Refusal("cannot start a process: " + errno_text(errno));
  if (end.pid == 0) {
    die_with(parent);
    std::signal(SIGCHLD, original_action);
    sigprocmask(SIG_SETMASK, &original_mask, nullptr);
    exec_command(command);
  }

  using Clock = SignalRelay::Clock;
  relay.serve(end.pid);
  Clock::time_point next_tick = on_tick ? Clock::now() + period : Clock::time_point::max();
  while (waitpid(end.pid, &end.wait_status, WNOHANG) != end.pid) {
    end.was_signalled |= relay.wait_until(next_tick);
    if (Clock::now() < next_tick) continue;
    on_tick();
    next_tick = Clock::now() + period;
  }
  relay.finish();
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
