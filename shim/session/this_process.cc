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

// A worker of multiprocessing has its parent's command, or else a line that says what it is.
bool is_probe(const std::vector<std::string>& command) {
  const auto is_python = [](pid_t pid) {
    return file_name(real_path(proc_path(pid, "exe").data())).starts_with("python");
  };
  const auto has = [&](const char* word) { return std::ranges::count(command, word) != 0; };
  return is_python(getppid()) &&
         (!is_python(getpid()) ||
          (has("-c") && !has("--multiprocessing-fork") &&
           read_file("/proc/self/cmdline") != read_file(proc_path(getppid(), "cmdline").data())));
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
  process.rank = rank_in(environment);
  process.start_unix_ns = unix_now_ns();
  process.command = start_up_command();
  process.is_probe = is_probe(process.command);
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
