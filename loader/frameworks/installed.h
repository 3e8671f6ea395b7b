// The packages of an environment: what they require, and which files they own. Reading them all
// takes tens of milliseconds, so a job does it only after something has gone wrong.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "loader/frameworks/framework.h"
#include "loader/frameworks/requirement.h"

namespace tfguard {

struct Package {
  std::string name;  // Normalised, with hyphens.
  PackageVersion version;
  std::vector<Requirement> requirements = {};  // Those that apply here.
  bool is_from_conda = false;
  Version cuda = {};               // The CUDA that an add-on was built for.
  bool is_on_python_path = false;  // It then hides whatever pip installs into the environment.
};

// A library that two wheels list as their own.
struct SharedFile {
  std::string path;
  std::string written_by;  // The package whose copy is on disk.
  std::string overwritten;
};

struct Packages {
  std::vector<Package> installed;
  std::vector<SharedFile> shared_files;

  const Package* find(std::string_view name) const;
  // Returns the package that holds the framework's native code, or null.
  const Package* of(const Framework& framework) const;
};

struct BrokenRequirement {
  const Package* user;
  Requirement requirement;
  const Package* installed;
};

std::vector<BrokenRequirement> broken_requirements(const Packages& packages);

bool is_part_of(FrameworkName framework, std::string_view package);
bool depends_on(const Package& package, FrameworkName framework);

// Returns whether this is the name of TensorFlow, PyTorch or JAX, or of one of their builds.
bool is_framework_package(std::string_view name);
// Returns whether the package's version decides whether a framework can be imported and run.
bool is_close_to_framework(std::string_view name);

// Leaves out the packages and requirements that have no bearing on a framework. As in Python, a
// package in an earlier folder hides one in a later folder.
Packages read_packages(const std::vector<std::string>& folders,
                       const PythonEnvironment& environment, std::string_view python_path);

// Returns the name of the package that installed the file, or an empty string.
std::string owner_of(const std::string& site_packages, const std::string& path);

// Returns the lowest cuDNN that the package accepts as a wheel. `extra` is one of its extras.
Version required_cudnn(const std::string& site_packages, std::string_view package,
                       std::string_view extra = "");

}  // namespace tfguard
