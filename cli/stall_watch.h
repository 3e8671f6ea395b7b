// Watches the traces of a running job, and says when it makes no progress.
#pragma once

#include <chrono>

#include "cli/idle_watch.h"
#include "cli/report/jobs.h"

namespace tfguard {

class StallWatch {
 public:
  explicit StallWatch(std::chrono::nanoseconds limit) : limit_(limit), idle_(limit) {}

  // How often `look_at` should be called.
  std::chrono::nanoseconds period() const;
  // Prints on stderr when a stall begins, and when it ends.
  void look_at(const std::vector<std::string>& traces);

 private:
  std::chrono::nanoseconds limit_;
  IdleWatch idle_;
  bool has_reported_ = false;
};

// Says which rank fell behind, and where the threads of these processes stand.
Lines stall_lines(const Job& job, const ShownProcesses& processes);

}  // namespace tfguard
