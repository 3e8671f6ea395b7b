#include "shim/worker_end.h"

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
#include "shim/session/session.h"

namespace tfguard {
namespace {

using TextBuffer = std::array<char, 1024>;

// The files of the latest worker that this process has ended: its trace and any local copy.
constinit std::array<TextBuffer, 2> latest_files{};
constinit pid_t latest_parent = 0;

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
  TextBuffer buffer;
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

bool survives(pid_t pid, int signal) {
  return ProcessStatus::of(pid).value_or(ProcessStatus()).survives(signal);
}

// The worker's maps show its files.
void dismiss(pid_t pid, int signal) {
  std::array<char, 32> ending{};
  fmt::format_to(ending.data(), "-{}{}", pid, kTraceSuffix);
  const FileDescriptor maps(open(proc_path(pid, "maps").data(), O_RDONLY | O_CLOEXEC));
  size_t files = 0;
  for_each_line(maps, [&](std::string_view line) {
    const size_t path = line.find('/');
    if (path != std::string_view::npos && line.find(" ---s ") < path &&
        line.ends_with(ending.data()) && files < latest_files.size())
      std::memcpy(latest_files[files++].data(), &line[path], line.size() - path + 1);
  });
  if (files == 0) return;
  latest_parent = getpid();
  // This is asked last, because a handler that is already running can remove itself.
  const Dismissal dismissal = survives(pid, signal) ? Dismissal::kAsked : Dismissal::kEnded;
  for (size_t i = 0; i < files; ++i) mark_dismissal(latest_files[i].data(), dismissal);
}

// A handler often saves a checkpoint, and then sends its process the signal again.
void obey(int signal) {
  TraceWriter* const trace = Session::trace_of_dying_process();
  if (!trace || trace->image().header.dismissal != Dismissal::kAsked) return;
  const Deadline deadline(kTimeToDie, {0, signal});
  trace->mark_obedience();
  trace->try_to_save();
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): fmt throws only for a bad format.
void on_order_to_end(pid_t target, int signal) noexcept {
  const NoCancellation no_cancellation;
  const pid_t group = target == 0 ? getpgrp() : -target;
  const bool is_for_us = target == getpid() || group == getpgrp();
  const pid_t pid = is_for_us ? getpid() : std::abs(target);
  if (is_for_us && !survives(pid, signal)) return obey(signal);
  if (!is_for_us) {
    if (!is_our_worker(pid)) return;
    dismiss(pid, signal);
  }
  if (target > 0) return;
  for (const pid_t child : children_of(pid)) {
    if (child != 0 && getpgid(child) == group && runs_our_program(child)) dismiss(child, signal);
  }
}

bool has_ended_a_worker() { return latest_parent != 0 && latest_parent == getpid(); }

void note_parents_end(Fate fate) noexcept {
  const bool has_failed = fate.signal != 0 || (fate.status & 0xff) != 0;
  if (!has_failed || !has_ended_a_worker() || Session::trace_of_dying_process()) return;
  const NoCancellation no_cancellation;
  const Deadline deadline(kTimeToDie, fate);
  for (const TextBuffer& path : latest_files) mark_dismissal(path.data(), Dismissal::kNone);
}

}  // namespace tfguard
