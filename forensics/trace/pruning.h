// Deletes finished traces. Those without findings go first and those with errors last, and the
// oldest first within each group.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "forensics/facts/facts.h"

namespace tfguard {

// Brings the folder towards `max_bytes` before `new_process` writes its trace, and never deletes a
// trace of that process's job. It looks at no more than a fixed number of traces.
void make_room(const std::string& folder, uint64_t max_bytes, const Process& new_process);

struct Retention {
  uint64_t max_bytes = UINT64_MAX;
  int64_t oldest_unix_ns = INT64_MIN;  // A trace that was last written before this is deleted.
};

struct DoomedTrace {
  std::string path;
  uint64_t bytes = 0;
  bool has_errors = false;
};

struct PruningPlan {
  std::vector<DoomedTrace> doomed;
  uint64_t kept_bytes = 0;
  size_t running = 0;       // Traces that stay because their job may still be running.
  size_t closed_to_us = 0;  // Traces that stay because this user may not read them.
  size_t other_files = 0;   // Files that are named like traces, but cannot be read as one.
};

PruningPlan plan_pruning(const std::vector<std::string>& paths, const Retention& retention);

}  // namespace tfguard
