#include "shim/session/deadline.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <utility>

// This is glibc's clone, under the name that sanitizers leave alone.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* data, ...);

namespace tfguard {
namespace {

// Returns false if the time has come first. `end` may be null.
bool wait_while(int& word, int value, const timespec* end) {
  while (std::atomic_ref(word).load() == value) {
    timespec now{};
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    if (end && std::pair(now.tv_sec, now.tv_nsec) >= std::pair(end->tv_sec, end->tv_nsec))
      return false;
    syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, value, end, nullptr, FUTEX_BITSET_MATCH_ANY);
  }
  return true;
}

void die_of(int signal) {
  constexpr std::array<uint64_t, 4> kDefaultAction{};
  const uint64_t only = uint64_t{1} << (signal - 1);
  syscall(SYS_rt_sigaction, signal, kDefaultAction.data(), nullptr, sizeof only);
  syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &only, nullptr, sizeof only);
  syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), signal);
}

}  // namespace

Deadline::Deadline(std::chrono::seconds limit, Fate fate) : fate_(fate) {
  constexpr int kAsAThread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                             CLONE_SYSVSEM | CLONE_CHILD_CLEARTID;
  clock_gettime(CLOCK_MONOTONIC, &end_);
  end_.tv_sec += limit.count();
  const NoSignals inherited;
  if (__clone(watch, stack_.data() + stack_.size(), kAsAThread, this, nullptr, nullptr,
              &is_watching_) < 0)
    is_watching_ = 0;
}

Deadline::~Deadline() {
  std::atomic_ref(is_met_).store(1);
  syscall(SYS_futex, &is_met_, FUTEX_WAKE, 1);
  wait_while(is_watching_, 1, nullptr);
}

// libc does not know this thread, so it makes only system calls.
int Deadline::watch(void* deadline) {
  auto& self = *static_cast<Deadline*>(deadline);
  if (wait_while(self.is_met_, 0, &self.end_)) return 0;
  const auto [status, signal] = self.fate_;
  if (signal != 0) die_of(signal);
  // The first process of a container survives its own signals.
  return static_cast<int>(syscall(SYS_exit_group, signal != 0 ? 128 + signal : status));
}

}  // namespace tfguard
