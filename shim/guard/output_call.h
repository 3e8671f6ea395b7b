#pragma once

#include <string_view>

#include "forensics/facts/facts.h"
#include "forensics/settings.h"
#include "shim/guard/shape_table.h"
#include "shim/sites/site_run.h"

namespace tfguard {

using OnScan = void (*)(uint64_t ticket, const NonFiniteCounts& found);

// Holds everything that a finding needs to know about a call, without allocating.
struct OutputCall {
  std::string_view function;  // Stays valid after the library is unloaded.
  uint32_t library = 0;
  int32_t thread = 0;
  uint64_t time_ns = 0;
  SiteRun site;
  uint64_t stream = 0;
  Route route = Route::kBatched;
  Operation operation;
  std::optional<Skip> obstacle;    // Why the output cannot be checked.
  uint64_t algorithm = 0;          // Any number that distinguishes one algorithm from another.
  bool is_algorithm_kept = false;  // The caller is known to have finished trying algorithms.
  // A call with several outputs is decoded and checked once for each.
  uint16_t output_index = 0;
  uint16_t outputs = 1;

  // The guard fills these in.
  ShapeTable::Entry entry;
  uint64_t ordinal = 0;
  uint32_t replay = 0;
  int16_t device = -1;
  uint32_t price_ns = 0;  // What the budget paid for the check.
  bool is_trial = false;
  bool skips_none = false;  // No call is being skipped by sampling at this time.
  bool shares_stream = false;
  bool scans_inputs = true;  // For a convolution whose output is bad.
  UncheckedCalls unchecked_before;
  // Set only for a plain scan of a tensor. It gets `ordinal` and the result.
  OnScan on_scan = nullptr;

  // Leaves the call site empty, because describing it is slow.
  ObservedCall observed() const {
    return {std::string(function),
            library,
            thread,
            time_ns,
            entry.is_reused ? 0 : ordinal,
            {},
            operation,
            replay,
            device < 0 ? std::nullopt : std::optional<int>(device)};
  }
};

}  // namespace tfguard
