#pragma once

#include "forensics/facts/facts.h"
#include "forensics/findings/finding.h"

namespace tfguard {

// Why the other copies that `request` would have found lost to `loaded`, which may be the same
// load.
std::string why_it_lost(const Library& loaded, const Library& request);

// A change that makes the loader take `wanted` in place of `loaded`.
Fix make_it_win(const Facts& facts, const Library& loaded, const Copy& wanted);

}  // namespace tfguard
