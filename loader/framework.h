// What a TensorFlow installation was built with, read from its files without importing it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "loader/version.h"

namespace tfguard {

struct Framework {
  std::string name;
  std::string version;  // Empty if unknown.
  std::string folder;   // The package, with symlinks resolved.
  Version cuda;         // Unknown for a CPU build.
  SourcedVersion cudnn;
  // The files that hold its own GPU code.
  std::vector<std::string> kernel_files;
  // The sonames that it opens itself, and without any of which it runs on the CPU.
  std::vector<std::string> needs;
};

// Takes a soname, file name or path. It allocates nothing, so it is safe in any process.
bool is_framework_library(std::string_view name);

Framework read_framework(const std::string& library_path);

}  // namespace tfguard
