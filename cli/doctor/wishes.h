// Picks from a project what a plan for a new environment must consider.
#pragma once

#include <string>
#include <vector>

#include "cli/doctor/project.h"
#include "forensics/plan/plan.h"

namespace tfguard {

struct Wishes {
  std::vector<Wish> frameworks;               // Never empty.
  std::vector<std::string> left_out;          // The entries that no plan installs.
  std::vector<std::string> constraints = {};  // On packages that only other packages bring.
  std::vector<std::string> conda = {};        // The entries of which only conda knows.
  bool is_version_stated = false;             // For the first framework.
};

// `as_of` outranks the date of the code. If the project names no framework, or its entry for a
// package that matters is not understood, throws a std::runtime_error that names the cause.
Wishes wishes_of(const Project& project, const std::string& as_of = "");

}  // namespace tfguard
