// Sorts bad calls into kinds. The job and the rules must agree on these.
#pragma once

#include "forensics/facts/names.h"

namespace tfguard {

// Bad calls of the same kind make one finding, which describes the first and counts the others.
std::string kind_of(const BadCall& bad);
// The part of a kind that does not depend on the site.
std::string fault_of(const BadCall& bad);
// Returns the part of a finding's subject that stands for the site.
std::string site_suffix(const CallSite& site);

// Returns whether the library refused an algorithm that the caller chose. That is normal in
// autotuning.
bool is_refused_trial(const Operation& operation, int32_t status);
bool is_refused_trial(const BadCall& bad);

// Returns whether the library refused the call, or is proven to have computed it wrongly.
bool is_library_fault(const BadCall& bad);

// Where a NaN or Inf came from.
enum class Origin { kUnknown, kInput, kOverflow, kLibrary };
constexpr auto names(Origin /*tag*/) { return words("unknown", "input", "overflow", "library"); }
Origin origin_of(Verdict verdict);
inline Origin origin_of(const BadCall& bad) { return origin_of(bad.element().verdict); }

// Why a healthy job might have NaN or Inf in an output.
enum class Excuse { kNone, kMask, kTrial, kLossScaling, kWarmUp };
Excuse excuse_for(const NonFinite& outcome);
// Returns whether healthy jobs also make such calls.
bool is_excused(const BadCall& bad);

}  // namespace tfguard
