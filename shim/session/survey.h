// Facts that take a look at more files than the loader did.
#pragma once

#include <string>
#include <vector>

#include "shim/session/session.h"

namespace tfguard {

// Lists the GPU code of the framework and each loaded library, once a device is known.
void survey_gpu_code(Session& session);

// Adds what the files and the environment say about it.
void survey_start_failure(const Facts& facts, StartFailure& failure);

// Files called `name` in the usual places.
std::vector<Copy> copies_in_usual_places(const Facts& facts, const std::string& name);

// `library` could not be found: says where it lies instead, and what other versions there are.
MissingLibrary survey_missing(const Facts& facts, const Library& library);

}  // namespace tfguard
