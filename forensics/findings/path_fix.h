#pragma once

#include "forensics/facts/facts.h"
#include "forensics/findings/finding.h"

namespace tfguard {

// Why `copy`, one of those known to `request`, lost to `loaded`, which may be the same load.
std::string why_it_lost(const Library& loaded, const Library& request, const Copy& copy);

// Puts the folders in front of LD_LIBRARY_PATH.
Fix search_first(const Facts& facts, const std::vector<std::string>& folders);

// A change that makes the loader take `wanted` in place of `loaded`.
Fix make_it_win(const Facts& facts, const Library& loaded, const Copy& wanted);

}  // namespace tfguard
