// A pool ends its workers with SIGTERM, even in a healthy job, and a worker cannot record why it
// died. So the parent says so in the worker's trace. The parent may never have used CUDA, and may
// be in a signal handler, so nothing here allocates or uses the session.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/files.h"
#include "base/process_status.h"
#include "forensics/trace/outside_updates.h"
#include "shim/interpose/no_cancellation.h"
#include "shim/interpose/process_events.h"

namespace tfguard {
namespace {

// A worker runs its parent's program. So the job under `timeout`, a shell or mpirun is none.
bool runs_our_program(pid_t pid) {
  struct stat ours {};
  struct stat its {};
  return stat("/proc/self/exe", &ours) == 0 && stat(proc_path(pid, "exe").data(), &its) == 0 &&
         ours.st_dev == its.st_dev && ours.st_ino == its.st_ino;
}

// A fork server stands between a pool and its workers.
bool is_our_worker(pid_t pid) {
  if (!runs_our_program(pid)) return false;
  const ProcessStatus worker = ProcessStatus::of(pid).value_or(ProcessStatus());
  return worker.parent == getpid() ||
         (ProcessStatus::of(worker.parent).value_or(ProcessStatus()).parent == getpid() &&
          runs_our_program(worker.parent));
}

// Calls `visit(line)` with each line as a C string. A line that is too long arrives in pieces.
void for_each_line(const FileDescriptor& file, auto visit) {
  std::array<char, 1536> buffer;
  for (size_t filled = 0;;) {
    const ssize_t got = read(file.get(), buffer.data() + filled, buffer.size() - filled);
    if (got <= 0) return;
    char* const end = buffer.data() + filled + got;
    char* line = buffer.data();
    for (char* stop = nullptr; (stop = std::find(line, end, '\n')) != end; line = stop + 1) {
      *stop = '\0';
      visit(std::string_view(line, stop));
    }
    filled = static_cast<size_t>(end - line) % buffer.size();
    std::memmove(buffer.data(), line, filled);
  }
}

}  // namespace

// The worker's maps show its trace, and its local copy if it has one.
void on_sigterm_for(pid_t pid) noexcept {
  const NoCancellation no_cancellation;
  if (!is_our_worker(pid)) return;
  std::array<char, 32> ending{};
  fmt::format_to(ending.data(), "-{}{}", pid, kTraceSuffix);
  const FileDescriptor maps(open(proc_path(pid, "maps").data(), O_RDONLY | O_CLOEXEC));
  for_each_line(maps, [&](std::string_view line) {
    const size_t path = line.find('/');
    if (path != std::string_view::npos && line.find(" ---s ") < path &&
        line.ends_with(ending.data()))
      mark_ended_by_parent(&line[path]);
  });
}

}  // namespace tfguard
