// The ways to cure each problem. Installs pin their versions, because an unpinned package can
// change others, and they never modify the system's CUDA.
#pragma once

#include "forensics/plan/action.h"
#include "forensics/rules/problem.h"

namespace tfguard {

// The smallest change comes first. A problem that has a cause has none.
Remedies remedies_for(const Facts& facts, const Problem& problem);

// Puts a folder that the plan fills first in LD_LIBRARY_PATH.
SearchFirst search_first(const Facts& facts, const std::string& folder);
Preload preload(const Facts& facts, const std::string& soname, const std::string& file);

Remedies cures_for(const Facts& facts, const Cause& cause);

// Adds a step if a package on PYTHONPATH would hide one that the remedy installs.
Remedy past_python_path(const Facts& facts, Remedy remedy);
Remedies install_missing(const Facts& facts, const std::vector<std::string>& sonames);
// Installs a library that fits, and gives it priority over `loser`.
Remedies replace_library(const Facts& facts, const Library& loser);

// These need facts that have a framework and its packages.

// Installs a version that `wanted` accepts and, if possible, that all other packages accept too.
Remedy pin_package(const Facts& facts, const Requirement& wanted);
// Installs the add-on again, in a version and a build that fit the framework.
Remedy refit_add_on(const Facts& facts, const Package& add_on);
// Gives jaxlib and its CUDA plugins one version, which the installed jax accepts.
Remedy align_jax(const Facts& facts, const Package& jaxlib);
Remedy restore_file(const Facts& facts, const SharedFile& file);

// Narrows the request to the versions with which the framework is known to work.
Requirement within_pins(const Framework& framework, const Requirement& request);

}  // namespace tfguard
