#pragma once

#include <optional>

#include "shim/guard/output_call.h"
#include "shim/session/session.h"

namespace tfguard {

struct Tally {
  uint32_t number = 0;
  bool is_new = false;
};

BadCall describe_bad_call(const Session& locked, const OutputCall& call, const Outcome& outcome);

// Records the first bad call of its kind at its site, and counts the others.
Tally record_bad_call(Session& session, const OutputCall& call, const Outcome& outcome);

// Takes back the error with this tally, which must have been new. The next bad call of its kind is
// then a new finding.
void withdraw_bad_call(Session& session, uint32_t tally);

// Returns the CallSite::site_id under which a fault at this site is reported. `fault` stands for
// what went wrong, and `distinction` splits one site further.
uint32_t site_id_for(const Session& locked, const std::string& fault, const SiteRun& run,
                     uint32_t distinction = 0);

// A review can end the job. With TFGUARD_CAPTURE, the calling thread reviews later, after it has
// saved the operands.
void review_unless_capturing(Session& session);

}  // namespace tfguard
