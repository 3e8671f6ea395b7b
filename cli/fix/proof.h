// Tests a new environment. It runs none of the job's own code.
#pragma once

#include "cli/fix/installer.h"

namespace tfguard {

struct Check {
  enum class Result { kPassed, kFailed, kNotRun };

  std::string name;
  Result result;
  std::vector<std::string> details;
  bool blames_framework = false;  // Another route may do better.
};

constexpr auto names(Check::Result /*tag*/) { return words("passed", "failed", "not run"); }

struct Trial {
  Workshop& shop;
  const Recipe& recipe;
  const FixTarget& target;
  std::string activation;  // The shell's lines that enter the environment.
  std::string shim;
};

// If an import fails, this tries other releases of its package.
std::vector<Check> prove(const Trial& trial, Installer& installer);

}  // namespace tfguard
