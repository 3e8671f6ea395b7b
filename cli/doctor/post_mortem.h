#pragma once

#include "forensics/facts/facts.h"

namespace tfguard {

// Returns what a process that has died could not record, and what its diagnosis depends on.
std::vector<Fact> post_mortem(Facts facts);

}  // namespace tfguard
