// Facts that are slow to collect, and that only a job in trouble needs.
#pragma once

#include <vector>

#include "forensics/facts/facts.h"

namespace tfguard {

// Returns the facts that would help to explain the findings, and that `facts` still lacks.
std::vector<Fact> further_evidence(const Facts& facts);

}  // namespace tfguard
