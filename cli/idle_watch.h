// Notices a job that uses no CPU time. It may be meant to wait, so that is never a finding.
#pragma once

#include <chrono>

#include "forensics/facts/facts.h"
#include "forensics/present/lines.h"

namespace tfguard {

class IdleWatch {
 public:
  explicit IdleWatch(std::chrono::nanoseconds limit) : limit_(limit) {}

  // Returns true once each time that the descendants of this process have idled for the limit.
  bool has_become_idle(bool has_used_gpu);

 private:
  std::chrono::nanoseconds limit_;
  std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
  uint64_t ticks_ = 0;
  bool has_told_ = false;
};

// Says what the process may be waiting for.
Lines idle_lines(Facts facts);

}  // namespace tfguard
