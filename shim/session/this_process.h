#pragma once

#include <string>
#include <vector>

#include "forensics/facts/facts.h"

namespace tfguard {

// NAME=value entries, as they are now.
std::vector<std::string> current_environment();

Process describe_this_process();

int32_t this_thread();

}  // namespace tfguard
