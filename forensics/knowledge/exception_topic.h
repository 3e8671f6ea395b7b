#pragma once

#include <string_view>

#include "forensics/facts/observations.h"

namespace tfguard {

Topic topic_of(std::string_view exception_type, std::string_view message);

// Call this once the exception has its masked message, its topic and its imports.
Symptoms symptoms_of(const UncaughtException& exception);

}  // namespace tfguard
