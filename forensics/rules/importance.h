// How much a fact matters to the rules, which decides what stays when a trace is full.
#pragma once

#include "forensics/facts/facts.h"

namespace tfguard {

struct Standing {
  Importance importance = Importance::kEssential;
  // Facts with the same kind, importance and group count as repeats of each other.
  int group = 0;
};

Standing standing_of(const Fact& fact, const Facts& facts);

}  // namespace tfguard
