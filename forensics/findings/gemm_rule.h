#pragma once

#include <string>

#include "forensics/facts/facts.h"

namespace tfguard {

// Bad GEMMs with the same kind make one finding: the first in full, and a count.
std::string kind_of(const BadGemm& bad);

}  // namespace tfguard
