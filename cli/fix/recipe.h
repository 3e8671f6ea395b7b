// The ways to an environment, each made from the planner's actions.
#pragma once

#include "cli/fix/target.h"
#include "forensics/present/presentation.h"

namespace tfguard {

enum class FixRoute { kAuto, kNative, kNvidia, kCompat, kCpu };

constexpr auto names(FixRoute /*tag*/) {
  return words("auto", "native", "nvidia", "compat", "cpu");
}

struct Recipe {
  FixRoute route;
  Build build;
  std::string title;
  std::vector<std::string> conda = {};      // Python and CUDA.
  std::vector<std::string> framework = {};  // With the wheels that CUDA needs.
  std::vector<std::string> index = {};      // pip's options, if the framework is not on PyPI.
  std::vector<std::string> packages = {};   // The job's.
  std::vector<Action> variables = {};
  std::string planned_prefix = {};  // The place of the environment in `variables`.
  PrintedPlan printed;
  std::vector<std::string> remarks = {};

  std::string site_packages(const std::string& prefix) const {
    return PythonEnvironment{prefix, true, build.python}.site_packages();
  }
};

struct Routes {
  std::vector<Recipe> open;                              // In the order in which to try them.
  std::vector<std::pair<FixRoute, std::string>> closed;  // Each with the reason.
};

Routes routes_for(const FixTarget& target, FixRoute wanted);

}  // namespace tfguard
