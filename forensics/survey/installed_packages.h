#pragma once

#include "base/variables.h"
#include "loader/frameworks/installed.h"

namespace tfguard {

// Reads the packages that a running job can import. `variables` is its environment.
Packages packages_beside(const Framework& framework, Variables variables);
std::vector<std::string> package_folders_of(const Framework& framework, Variables variables);

}  // namespace tfguard
