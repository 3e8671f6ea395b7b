#include "shim/hooks/fail_on.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/files.h"
#include "base/process_status.h"
#include "shim/interpose/no_cancellation.h"
#include "shim/session/deadline.h"
#include "shim/session/start_up.h"
#include "shim/sites/python_flush.h"

namespace tfguard {
namespace {

// A forked child has copies of its parent's buffers, which the parent will write itself.
void disown_inherited_files() {
  const FileDescriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  for (int number = STDERR_FILENO + 1; number < FD_SETSIZE; ++number) {
    struct stat ours {};
    struct stat parents {};
    std::array<char, 16> name{};
    std::snprintf(name.data(), name.size(), "fd/%d", number);
    if (fstat(number, &ours) == 0 && S_ISREG(ours.st_mode) &&
        stat(proc_path(getppid(), name.data()).data(), &parents) == 0 &&
        ours.st_dev == parents.st_dev && ours.st_ino == parents.st_ino)
      dup2(nowhere.get(), number);
  }
}

}  // namespace

// Avoids exit(), whose handlers could wait for threads that are still inside CUDA.
void end_the_job(bool is_exiting) noexcept {
  constexpr std::chrono::seconds kForPython(3);
  constexpr std::chrono::seconds kForAll(5);
  const NoCancellation no_cancellation;
  const NoSignals no_signals;
  const Deadline deadline(kForAll, {kFailOnStatus});
  if (Session::trace_of_dying_process()) {
    if (getpid() != start_up_pid() && !is_exiting) disown_inherited_files();
    flush_python_files(kForPython);
    fcloseall();
  }
  _exit(kFailOnStatus);
}

}  // namespace tfguard
