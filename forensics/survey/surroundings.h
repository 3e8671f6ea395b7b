#pragma once

#include "base/variables.h"
#include "forensics/facts/facts.h"

namespace tfguard {

// Runs the probes of all causes. It starts no program, and calls nothing of CUDA.
Surroundings look_around(const Facts& facts, Variables environment);

}  // namespace tfguard
