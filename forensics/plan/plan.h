// The planner tries each problem's remedies on paper, from the smallest change up: variables and
// single packages, another build of the framework, and last a container or a newer driver.
#pragma once

#include "forensics/plan/builds.h"

namespace tfguard {

struct Plan {
  Remedies remedies = {};      // In the order in which to carry them out.
  Remedies alternatives = {};  // Larger changes that would do instead.
  std::vector<Id> cures = {};
  bool is_verified = false;  // The rules find no error in the setup that the remedies lead to.
  bool nothing_fits = false;
  std::vector<Id> unproven = {};                   // Only a run can show whether these are cured.
  std::vector<Id> remaining = {};                  // These have no known cure.
  std::vector<std::string> unlisted_folders = {};  // They may hold libraries that get in the way.

  std::optional<Repair> repair = {};
  bool installs_cuda = false;
  std::optional<Build> build = {};  // Set if the first remedy installs it.
  PackageVersion near = {};         // The version that the build should be close to.
  std::optional<Wish> wish = {};
  std::vector<Requirement> unmet_wishes = {};
  std::vector<Requirement> kept_wishes = {};
  std::vector<RuledOut> ruled_out = {};
  std::vector<Rejection> rejections = {};
};

// A problem, with those of its remedies that agree with the plan.
struct Advice {
  Problem problem;
  Remedies remedies = {};
  bool needs_another_build = false;  // The plan has one, unless nothing fits.
};

struct Diagnosis {
  std::vector<Advice> problems;
  std::optional<Plan> plan = {};  // Empty if there is no error and no warning.
};

Diagnosis diagnose(const Facts& facts);
// Leaves out the remedies and the plan, which can take milliseconds.
Diagnosis without_plan(Problems problems);

// Returns the newest release that the wish accepts, and that fits its other packages. Code that
// asks for tensorflow>=1.4 was written for that major version, so it comes first.
PackageVersion release_meant_by(const Wish& wish);

// Plans an environment for a machine, whose facts have no framework.
Plan plan_environment(const Facts& machine, const Wish& wish);

// Returns the folders that a remedy would put first, and that are not listed in the facts yet.
std::vector<std::string> folders_to_list(const Facts& facts, const Problem& problem);

}  // namespace tfguard
