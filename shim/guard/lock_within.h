#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>
#include <mutex>

namespace tfguard {

// For a lock whose holder might be waiting for us. The result says whether it was taken.
inline std::unique_lock<std::mutex> lock_within(int milliseconds, std::mutex& mutex) {
  constexpr timespec kMillisecond{0, 1'000'000};
  std::unique_lock lock(mutex, std::defer_lock);
  // glibc's own sleep would be a cancellation point of the job's.
  while (!lock.try_lock() && milliseconds-- > 0) syscall(SYS_nanosleep, &kMillisecond, nullptr);
  return lock;
}

}  // namespace tfguard
