#pragma once

#include <cstdint>
#include <string>

#include "forensics/facts/facts.h"

namespace tfguard {

// The name that this version of the library gives `status`, or "status N" if it is not known.
// From tables, because asking cudart for a name can make it load the driver.
std::string status_name(const Library* library, int32_t status);

// What a query of an event or stream returns while the work is still running.
int32_t not_ready_status(const Library& library);

}  // namespace tfguard
