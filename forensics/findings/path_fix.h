#pragma once

#include "forensics/facts/facts.h"
#include "forensics/findings/finding.h"

namespace tfguard {

// Adds to `finding` why `wanted` lost to the file that was loaded, and a change that makes it win.
void add_path_fix(const Facts& facts, const Library& loaded, const Copy& wanted, Finding& finding);

}  // namespace tfguard
