#include "shim/session/this_process.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/durations.h"
#include "base/files.h"
#include "base/process_status.h"
#include "forensics/launcher.h"
#include "forensics/survey/machine.h"
#include "forensics/trace/presence.h"
#include "forensics/trace/secrets.h"
#include "shim/session/start_up.h"

namespace tfguard {
namespace {

// A launcher or a forked worker may have no trace, so the parent's pid alone cannot link a job's
// processes.
std::vector<int64_t> ancestors_of(int64_t pid) {
  constexpr size_t kMaxAncestors = 4;
  std::vector<int64_t> ancestors;
  while (ancestors.size() < kMaxAncestors) {
    pid = ProcessStatus::of(static_cast<pid_t>(pid)).value_or(ProcessStatus()).parent;
    if (pid == 0) break;
    ancestors.push_back(pid);
  }
  return ancestors;
}

bool is_python(pid_t pid) {
  return file_name(real_path(proc_path(pid, "exe").data())).starts_with("python");
}

std::vector<std::string> command_of(pid_t pid) {
  return split(read_file(proc_path(pid, "cmdline").data()).value_or(""), std::string_view("\0", 1));
}

// After a script or a module, -c is an option of that program.
bool runs_a_line(const std::vector<std::string>& command) {
  for (size_t i = 1; i < command.size() && command[i].starts_with('-') && command[i] != "-m"; ++i) {
    if (command[i] == "-c") return true;
  }
  return false;
}

// A worker of multiprocessing has its parent's command, or else a line that says what it is.
bool is_probe() {
  pid_t starter = getppid();
  if (!is_python(starter) && runs_a_line(command_of(starter)))
    starter = ProcessStatus::of(starter).value_or(ProcessStatus()).parent;
  if (!is_python(starter)) return false;
  const std::vector<std::string> own = command_of(getpid());
  return !is_python(getpid()) || (runs_a_line(own) && own != command_of(starter) &&
                                  std::ranges::count(own, "--multiprocessing-fork") == 0);
}

}  // namespace

Process describe_this_process(Variables environment) {
  Process process;
  process.pid = getpid();
  process.parent_pid = getppid();
  process.ancestors = ancestors_of(process.parent_pid);
  process.identity = identity_of_this_process();

  process.run = value_in(environment, "TFGUARD_RUN").value_or("");
  process.job = job_in(environment);
  process.task = task_in(environment);
  process.rank = rank_in(environment);
  process.start_unix_ns = unix_now_ns();
  Command command = start_up_command();
  process.command = std::move(command.words);
  process.is_command_cut = command.is_cut;
  process.is_probe = is_probe();
  // The loader read its variables at start-up, and never looks at them again.
  describe_machine_and_user(start_up_environment(), process);
  mask_secrets(process);
  return process;
}

int32_t this_thread() { return static_cast<int32_t>(syscall(SYS_gettid)); }

bool has_thread_ended(int32_t thread) {
  const int saved_errno = errno;
  const bool has_ended = syscall(SYS_tgkill, getpid(), thread, 0) != 0 && errno == ESRCH;
  errno = saved_errno;
  return has_ended;
}

}  // namespace tfguard
