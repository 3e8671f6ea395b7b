#pragma once

// Describes how far a process got and how it ended.

#include "forensics/present/phrases.h"
#include "forensics/trace/reader.h"

namespace tfguard {

// Returns a phrase such as "exited" or "still running inside cublasSgemm_v2".
std::string state_of(const Trace& trace);
// The state, and for a trace without a closing record also the last op.
Lines state_lines(const Trace& trace);

// Lists the latest calls of each thread, and then the number of pending checks.
Lines last_calls(const Trace& trace);

// Returns the name of the call's status, or else "returned" or "did not return".
std::string outcome_of(const Facts& facts, const Call& call);

}  // namespace tfguard
