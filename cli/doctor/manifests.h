// Takes the requirements out of the files that are more than a list: setup.py, pyproject.toml, lock
// files, a Dockerfile and a README. Nothing in them is run.
#pragma once

#include "cli/doctor/package_lists.h"

namespace tfguard {

// Reads any kind of file by its name. Throws a std::runtime_error that names the cause.
PackageList read_any_list(const std::string& path);
// Takes each requirement on a framework that stands anywhere in the file, as in a script's
// variable.
PackageList framework_mentions_in(const std::string& path);

}  // namespace tfguard
