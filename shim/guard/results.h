#pragma once

// Tracks each shape of call, and turns check results into facts.

#include "kernels/check.h"
#include "shim/guard/output_call.h"

namespace tfguard {

// Counts the call under its shape, and sets the fields of `call` that depend on the shape's
// history.
void count_in_shape(OutputCall& call);

void count_skipped(Skip why);
// Returns whether any checked output has held NaN or Inf that nothing excuses.
bool has_seen_bad_output();
// Returns the calls that could have made a NaN unnoticed.
UncheckedCalls unchecked_so_far();

// Counts `runs` finished checks of the call, of which `latest` describes the last.
void count_checks(const OutputCall& call, Summary latest, uint32_t runs);
void on_clean_output(const OutputCall& call);
void on_bad_output(const OutputCall& call, BadValues bad);

// Does all of the above that applies to a check that runs once.
void on_result(const OutputCall& call, const ResultSlot& result);

// Returns the time of the latest call whose check has finished, or 0. That call has also finished
// on the GPU.
uint64_t time_of_latest_checked_call(uint64_t stream);

}  // namespace tfguard
