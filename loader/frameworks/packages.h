// What pip's and conda's records say about installed files.
#pragma once

#include <string>
#include <vector>

#include "base/version.h"

namespace tfguard {

struct Distribution {
  std::string name;     // The normalised name, such as tensorflow_gpu.
  std::string version;  // The full version, such as 1.15.5+nv22.01.
  std::string folder;   // The folder of its records.
};

std::vector<Distribution> distributions_in(const std::string& site_packages);

// Returns an empty string if the package is not installed.
std::string installed_version(const std::string& site_packages, std::string_view name);

struct PythonEnvironment {
  std::string prefix;  // Empty unless this is a conda environment or a virtual environment.
  bool is_conda = false;
  Version python;

  // Needs a prefix.
  std::string site_packages() const {
    return prefix + "/lib/python" + python.text() + "/site-packages";
  }
};

PythonEnvironment environment_of(const std::string& site_packages);

// Returns the version of the wheel that installed a library in site-packages/nvidia/*/lib. It is
// unknown for any other library.
Version nvidia_wheel_version(const std::string& library_path);

// Returns the lowest cuDNN version that the conda package of TensorFlow `version` accepts.
Version conda_cudnn_bound(const std::string& site_packages, const std::string& version);

}  // namespace tfguard
