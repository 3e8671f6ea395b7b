#pragma once

#include <cstdint>

#include "forensics/facts/call_site.h"

namespace tfguard {

// For both numbers, 0 means unknown.
using SiteNumber = uint32_t;
using CallerNumber = uint16_t;

// Says who made one call. A pending check holds this, so that a finding never needs Python or the
// framework.
struct SiteRun {
  SiteNumber site = 0;
  CallerNumber caller = 0;
  // Both are false if the direction is unknown.
  bool is_forward = false;
  bool is_backward = false;
  bool is_warm_up = false;  // The framework runs the op on buffers that nobody has written.
  Step step;
  // Each of these is equal for calls that belong to one computation, and 0 if it does not apply.
  uint32_t training_step = 0;  // Of an eager job.
  uint64_t graph_run = 0;
  uint64_t burst = 0;  // The calls of one notebook cell between two reads of a result.

  uint64_t previous_ns = 0;  // When the site's previous step or burst began, or 0.
};

}  // namespace tfguard
