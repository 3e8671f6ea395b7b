// The files with which a user enters the new environment, or builds it again.
#pragma once

#include "cli/fix/installer.h"

namespace tfguard {

// Returns the shell's lines that enter an environment at this place.
std::string activation_for(const Recipe& recipe, const std::string& prefix);

// Has the effect of `pip install -e`, which would run setup.py and write into the repository.
void link_repository(const Workshop& shop, const Recipe& recipe, const std::string& folder);
void install_redirect(const Workshop& shop, const Recipe& recipe);
// Writes the locks, and a Dockerfile and an Apptainer definition around them.
void write_locks(const Workshop& shop, const Recipe& recipe, const Installer& installer);

}  // namespace tfguard
