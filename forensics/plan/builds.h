// Gives the job another build of its framework: the one nearest to the user's that fits the
// machine.
#pragma once

#include "forensics/plan/repair.h"

namespace tfguard {

// What the user wants from a new environment.
struct Wish {
  FrameworkName framework;
  Requirement version = {};
  Requirement python = {};
  std::vector<Requirement> packages = {};  // Those whose versions must fit the framework.
  std::vector<std::string> others = {};    // The job's other packages, as its list has them.
  std::string date = {};                   // Of the job's code, if known.

  // PyPI's build stands for any label such as +cu118.
  bool accepts(const Release& release) const;
};

struct Build {
  const Release* release = nullptr;
  LibrarySet libraries;
  Version python;
  // The user's own requirements on other packages. Those that do not fit the release are left out.
  std::vector<Requirement> packages = {};
  std::vector<std::string> others = {};
  std::string as_of = {};  // The day whose releases the job gets, where it names no version.
};

// Returns one request for each package that the release's pins or the user limit.
std::vector<Requirement> limits_for(const Build& build);
// Counts the requirements on other packages that contradict what the release needs.
int count_conflicts(const Release& release, const std::vector<Requirement>& packages);

// Returns nullopt if the job's environment cannot take the build without harm to its other
// packages.
std::optional<Remedy> install_in_place(const Facts& facts, const Build& build);
Remedy install_in_new_environment(const Facts& facts, const Build& build);

struct RuledOut {
  enum class Reason { kFlaw, kFailingXla, kOrphansAddOn, kNoCode, kNoLibraries, kBlocked };

  const Release* release;
  Reason reason;
  std::string subject = {};  // The add-on's name, or the GPU's compute capability.
  std::shared_ptr<const Blocker> blocker = {};
};

struct BuildChoice {
  // The first change of the repair installs the build. The rest cure what then remains.
  std::optional<Repair> repair;
  Build build;
  std::vector<RuledOut> ruled_out;  // The nearer builds, or all if none fits.
};

struct BuildSearch {
  PackageVersion near;       // The version to stay close to.
  std::optional<Wish> wish;  // Without it, the setup must have a framework.
  bool may_keep_release;
  LastResorts last_resorts;
};

BuildChoice choose_build(const Repair& unchanged, const BuildSearch& search);

}  // namespace tfguard
