// What `tfguard fix` is to build an environment for.
#pragma once

#include "cli/doctor/prediction.h"
#include "cli/doctor/wishes.h"

namespace tfguard {

struct FixTarget {
  std::string name;  // For the new folder.
  Wish wish;
  Facts machine;
  std::vector<std::string> sources;
  std::vector<std::string> left_out;
  Code code;
  std::vector<std::string> untouchable;  // The repository and the old environment.
  bool is_version_stated = true;
  std::vector<std::string> constraints = {};
  std::vector<std::string> conda = {};
  std::string own_package = {};  // The folder to import from, if the repository is to be installed.
};

// `given` is a repository, a list of packages, or a Python. `job` is the process to fix if none is
// given. Throws a std::runtime_error that names the cause.
FixTarget target_of(const std::string& given, const TargetMachine& machine,
                    const std::string& as_of);
FixTarget target_of(const Facts& job, const TargetMachine& machine, const std::string& as_of);

}  // namespace tfguard
