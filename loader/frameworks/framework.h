// What a framework was built with, read from its files without importing it.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "loader/frameworks/framework_table.h"
#include "loader/frameworks/package_version.h"
#include "loader/frameworks/packages.h"

namespace tfguard {

struct Framework {
  FrameworkName name = {};
  PackageVersion version;  // Empty if unknown.
  std::string folder;      // The package's folder, with symlinks resolved.
  PythonEnvironment environment;
  std::string build_id;  // The fingerprint of the core library.
  Version cuda;          // Unknown for a CPU build.
  SourcedVersion cudnn;
  std::string toolkit;  // The CUDA Toolkit's folder at build time. XLA still searches it.
  bool is_cpu_build = false;
  // A GPU package that pip still lists, although a CPU build has overwritten its files.
  std::string displaced_package;
  // The files that hold the framework's own GPU code.
  std::vector<std::string> kernel_files;
  // The sonames that the framework opens with dlopen. If any is missing, it runs on the CPU.
  std::vector<std::string> needs;
  // This is looked for only on a processor that lacks AVX.
  bool needs_avx = false;
  // It refuses the GPU if a library is older than this. A key is a stem, such as "libcusparse".
  std::map<std::string, Version> minimums;

  bool is_tensorflow() const { return name == FrameworkName::kTensorFlow; }
  std::string_view title() const { return row_of(name).title; }
  std::string site_packages() const;
  // Returns where pip puts the toolkit that holds ptxas and libdevice for this CUDA.
  std::string nvcc_wheel_folder() const;
  bool holds(const std::string& path) const { return path.starts_with(folder + "/"); }
};

// Returns whether a column such as FrameworkRow::needs_avx_from includes this release.
bool is_since(std::string_view first, const PackageVersion& version);

// Takes a soname, file name or path. It allocates nothing, so it is safe in any process.
bool is_framework_library(std::string_view name);

// For each framework in a folder of Python packages, returns the file that an import loads first.
std::vector<std::string> frameworks_in(const std::string& site_packages);

// `library_path` must be a library that is_framework_library accepts.
Framework read_framework(const std::string& library_path);

}  // namespace tfguard
