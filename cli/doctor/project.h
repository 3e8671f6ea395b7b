// Everything that a repository, a list or a typed requirement says about a job's packages.
#pragma once

#include <optional>

#include "cli/doctor/code_scan.h"
#include "cli/doctor/package_lists.h"

namespace tfguard {

struct Project {
  std::string source;  // As the user gave it.
  PackageList list;
  std::vector<std::string> files;  // Those that the list is from.
  std::optional<Code> code = {};
};

// Throws a std::runtime_error that names the cause if a file cannot be read.
Project read_project(const std::string& source);

// Returns whether this is one of the names that lists have for TensorFlow, PyTorch or JAX.
bool is_framework_alias(std::string_view name);

}  // namespace tfguard
