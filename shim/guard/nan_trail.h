// Follows a NaN or Inf from the op in which it first appears to the ops that it spreads to. Such a
// trail stays open until its first op gives a clean output again, or a whole step is clean.
#pragma once

#include "shim/guard/bad_calls.h"
#include "shim/guard/output_call.h"
#include "shim/session/session.h"

namespace tfguard {

// Adds the call to an open trail, or starts a trail and a finding with it. The call needs a site.
// Returns the finding's tally, which is new only if this call started it.
Tally follow_bad_output(Session& session, const OutputCall& call, const NonFinite& outcome);
// Later bad outputs no longer count for this finding.
void end_trail(const Session& locked, uint32_t tally);

// These two take no lock while no trail is open.
bool starts_open_trail(SiteNumber site);
void follow_clean_output(const OutputCall& call);

}  // namespace tfguard
