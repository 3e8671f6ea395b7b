#pragma once

#include "forensics/facts/exception.h"
#include "forensics/facts/surroundings.h"

namespace tfguard {

// If the exception says that an installed package lacks a name, this searches the package's files
// for it.
std::optional<MissingName> find_missing_name(const UncaughtException& exception,
                                             const std::vector<std::string>& package_folders);

}  // namespace tfguard
