#include "shim/session/job_stderr.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>

#include "base/process_status.h"
#include "shim/interpose/process_events.h"
#include "shim/session/start_up.h"

namespace tfguard {
namespace {

// What the job has made its stderr on purpose. A child of vfork shares this memory, so children use
// the second place.
constinit std::array<std::optional<FileIdentity>, 2> chosen{};

bool is_writable(int descriptor) {
  const int flags = fcntl(descriptor, F_GETFL);
  return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

// A named pipe does not count, because the job could have opened it as a data file.
bool is_unnamed_pipe(int descriptor) {
  struct statfs system {};
  return fstatfs(descriptor, &system) == 0 && system.f_type == PIPEFS_MAGIC;
}

// Returns the highest writable descriptor that refers to `file`, or -1. Listing the descriptors
// would need a free one.
int descriptor_of(const FileIdentity& file) {
  constexpr int kHighestTried = 1023;
  int descriptor = kHighestTried;
  while (descriptor >= 0 && !(is_writable(descriptor) && FileIdentity::of(descriptor) == file))
    --descriptor;
  return descriptor;
}

}  // namespace

void on_new_stderr() noexcept {
  chosen[getpid() == start_up_pid() ? 0 : 1] = FileIdentity::of(STDERR_FILENO);
}

// Descriptor 2 may not be stderr: if the job closes it, the job's next file gets that number and
// may hold the job's data.
int find_stderr() {
  const std::optional<FileIdentity> original = start_up_stderr();
  const std::optional<FileIdentity> current = FileIdentity::of(STDERR_FILENO);
  if (current && current == original) return STDERR_FILENO;

  const int saved_copy = original ? descriptor_of(*original) : -1;
  if (!current || !is_writable(STDERR_FILENO)) return saved_copy;
  const bool is_chosen = current == chosen[0] || current == chosen[1];
  // A daemon may close both streams, and open its log in their place.
  const bool shares_stdout = FileIdentity::of(STDOUT_FILENO) == current &&
                             is_writable(STDOUT_FILENO) && fcntl(STDERR_FILENO, F_GETFD) == 0;
  // A job that saves its stderr usually reads what it has put in its place. Only Jupyter's pipe is
  // there to be shown.
  const bool is_shown =
      saved_copy < 0 || (saved_copy > STDERR_FILENO && is_unnamed_pipe(STDERR_FILENO));
  return shares_stdout || (is_chosen && is_shown) ? STDERR_FILENO : saved_copy;
}

bool is_nowhere(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) != 0 ||
         (S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3));
}

FileDescriptor reopen_original_stderr() {
  const std::optional<FileIdentity> original = start_up_stderr();
  const std::array<char, 32> of_parent = proc_path(getppid(), "fd/2");
  for (const char* path : {start_up_stderr_path(), of_parent.data()}) {
    struct stat status {};
    if (!original || stat(path, &status) != 0 || status.st_dev != original->device ||
        status.st_ino != original->inode)
      continue;
    const int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (FileIdentity::of(file) == original) return FileDescriptor(file);
    if (file >= 0) close(file);
  }
  return FileDescriptor(-1);
}

}  // namespace tfguard
