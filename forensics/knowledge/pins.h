// Packages that are too new for a framework, although its metadata may allow them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "loader/frameworks/requirement.h"

namespace tfguard {

// What a version beyond the limit breaks. kNothing stands for warnings, or for other packages.
enum class Breaks { kImport, kMostJobs, kSomeJobs, kNothing };

struct Pin {
  Requirement limit;
  Breaks breaks;
  std::string_view symptom;  // A part of the message that the job then dies with.
};

// Returns the limits for a release, the strictest for each package first.
std::vector<Pin> pins_for(std::string_view framework, std::string_view version);

// Returns the symptoms of all pins that the message holds. Traces store them, so a symptom's text
// must not change.
std::vector<std::string> pin_symptoms_in(std::string_view message);

// Returns whether tfguard knows how the package's version depends on the framework's.
bool must_fit(std::string_view package, std::string_view framework);

// Returns false only if the package is known to have no such wheel. pip would then try to compile
// it.
bool has_wheel(const Requirement& wanted, const Version& python);

}  // namespace tfguard
