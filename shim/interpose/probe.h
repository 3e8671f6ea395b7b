#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

namespace tfguard {

constexpr uintptr_t kPageBytes = 4096;

// Whether 8 bytes at `address` can be read. The kernel reads the new signal mask before it finds
// the operation invalid, so nothing changes but errno.
inline bool can_read(uintptr_t address) {
  return address != 0 && syscall(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t)) != 0 &&
         errno == EINVAL;
}

}  // namespace tfguard
