#pragma once

#include <optional>

#include "forensics/facts/exception.h"

namespace tfguard {

// Returns the exception that has ended the main script, if there is one. It needs the GIL, and runs
// none of the job's code.
std::optional<UncaughtException> read_uncaught_exception();

}  // namespace tfguard
