// A job warms its calls up before it captures them into a CUDA graph, often on unwritten memory. A
// NaN in the input of a call's first runs is withdrawn if the call is then captured, and is clean
// the next time that it is checked.
#pragma once

#include "shim/guard/bad_calls.h"

namespace tfguard {

// Takes an output without an excuse, and the tally of the finding that it counts for.
void note_bad_output_for_warm_ups(const Session& locked, const OutputCall& call,
                                  const NonFinite& outcome, Tally tally);

// These two take no lock, except to withdraw a finding.
void note_capture_for_warm_ups(const OutputCall& call);
void note_clean_output_for_warm_ups(const OutputCall& call);

}  // namespace tfguard
