#pragma once

#include "cli/report/report.h"
#include "forensics/present/commentary.h"

namespace tfguard {

enum class Liveness {
  kEnded,
  kRunning,
  kVanished,  // It has ended without saying how.
  kUnknown,   // It may be running on another node.
};

// The summary of a process, with what was true of it when its trace was read.
struct Sighting : ProcessSummary {
  Liveness liveness = Liveness::kEnded;
  bool is_chosen = true;  // It is of the host that was asked for.
  // The rest is set only if the trace does not say how the process ended.
  std::string state = {};
  bool is_inside_a_call = false;
  int64_t last_work_unix_ns = 0;
  int64_t stall_seen_unix_ns = 0;
  // For a stalled process, the middle of its wait. The job is stalled if no process has worked
  // since.
  std::optional<int64_t> stalled_unix_ns = {};

  bool has_ended() const { return liveness == Liveness::kEnded || liveness == Liveness::kVanished; }
  bool has_ended_by_itself() const { return state.empty(); }
  // The latest time at which the process is known to have run.
  int64_t last_seen_unix_ns() const;
  bool has_run_since(int64_t unix_ns) const {
    return liveness == Liveness::kRunning || last_seen_unix_ns() >= unix_ns;
  }
};

Sighting sighting_of(const ProcessReport& process);

}  // namespace tfguard
