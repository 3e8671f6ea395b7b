#include "forensics/trace/presence.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>

#include "base/durations.h"
#include "base/files.h"
#include "base/process_status.h"

namespace tfguard {
namespace {

constexpr int64_t kClockSlackNs = 60 * kNsPerSecond;

uint64_t inode_of(const FileDescriptor& file) {
  struct stat status {};
  return fstat(file.get(), &status) == 0 ? status.st_ino : 0;
}

// A lock says nothing about a copy of the file.
Presence presence_by_lock(const std::string& path, uint64_t locked_inode) {
  const auto file = FileDescriptor::open_for_reading(path);
  if (locked_inode == 0 || inode_of(file) != locked_inode) return Presence::kUnknown;
  if (flock(file.get(), LOCK_SH | LOCK_NB) == 0) return Presence::kGone;
  return errno == EWOULDBLOCK ? Presence::kRunning : Presence::kUnknown;
}

int64_t boot_unix_ns() {
  timespec since_boot{};
  clock_gettime(CLOCK_BOOTTIME, &since_boot);
  return unix_now_ns() - since_boot.tv_sec * kNsPerSecond;
}

// Process ids are reused, so the start time must fit too.
bool is_pid_running(const Process& process) {
  const auto pid = static_cast<pid_t>(process.pid);
  const std::optional<ProcessStatus> status = ProcessStatus::of(pid);
  if (!status) return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
  if (status->has_ended()) return false;
  if (process.identity) return status->start_ticks == process.identity->start_ticks;
  const auto seconds = static_cast<int64_t>(status->start_ticks / sysconf(_SC_CLK_TCK));
  return boot_unix_ns() + seconds * kNsPerSecond <= process.start_unix_ns + kClockSlackNs;
}

const ProcessIdentity& first_identity() {
  // Never freed, because calls still arrive during exit.
  static const auto* const identity = new ProcessIdentity(identity_of_this_process());
  return *identity;
}

bool is_of_this_boot(const Process& process) {
  return process.identity && !process.identity->boot.empty()
             ? process.identity->boot == first_identity().boot
             : process.host == host_name();
}

Presence presence_of(const Process& process, const std::string& locked_path,
                     uint64_t locked_inode) {
  if (!is_of_this_boot(process)) {
    const bool has_rebooted =
        process.host == host_name() && process.start_unix_ns + kClockSlackNs < boot_unix_ns();
    return has_rebooted ? Presence::kGone : Presence::kUnknown;
  }
  const Presence by_lock = presence_by_lock(locked_path, locked_inode);
  if (by_lock != Presence::kUnknown || !has_our_pids(process)) return by_lock;
  return is_pid_running(process) ? Presence::kRunning : Presence::kGone;
}

// A process that has closed its trace since it was read was still running then.
Presence confirmed(Presence presence, const std::string& path, bool had_closed) {
  if (presence != Presence::kGone || had_closed || is_pipe(path)) return presence;
  const std::optional<TraceHead> now = read_trace_head(path);
  return now && now->has_said_how_it_ended ? Presence::kRunning : presence;
}

}  // namespace

ProcessIdentity identity_of_this_process() {
  return {trimmed(read_file("/proc/sys/kernel/random/boot_id").value_or("")),
          inode_of(FileDescriptor::open_for_reading("/proc/self/ns/pid")),
          ProcessStatus::of_this_process().value_or(ProcessStatus()).start_ticks};
}

bool has_our_pids(const Process& process) {
  return is_of_this_boot(process) &&
         (!process.identity || process.identity->pid_namespace == first_identity().pid_namespace);
}

Presence presence_of(const Trace& trace) {
  const Facts& facts = trace.facts;
  if (facts.activity.is_gone) return Presence::kGone;
  const std::string& locked_path = facts.local_copy ? facts.local_copy->path : trace.path;
  return confirmed(presence_of(facts.process, locked_path, trace.locked_inode), trace.path,
                   trace.is_closed || facts.activity.termination);
}

Presence presence_of(const std::string& path, const TraceHead& head) {
  return confirmed(presence_of(head.process, path, head.locked_inode), path,
                   head.has_said_how_it_ended);
}

// A mapping keeps the open file alive, and so its lock.
void HeldFile::hold(const std::string& path, Lock lock) {
  uint64_t inode = 0;
  if (const auto file = FileDescriptor::open_for_reading(path)) {
    void* const page = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, file.get(), 0);
    if (page == MAP_FAILED) return;
    madvise(page, 1, MADV_DONTFORK);
    page_ = page;
    if (lock == Lock::kYes && flock(file.get(), LOCK_EX | LOCK_NB) == 0) inode = inode_of(file);
  }
  // On some overlay file systems, the lock ends with the descriptor.
  if (presence_by_lock(path, inode) == Presence::kRunning) locked_inode_ = inode;
}

void HeldFile::release() {
  if (void* const page = page_.exchange(nullptr)) munmap(page, 1);
}

}  // namespace tfguard
