// The versions of other packages that fit a framework, whatever its metadata allows.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "loader/frameworks/framework_table.h"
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
std::vector<Pin> pins_for(FrameworkName framework, const PackageVersion& version);

// Returns the symptoms of all pins that the message holds. Traces store them, so a symptom's text
// must not change.
std::vector<std::string> pin_symptoms_in(std::string_view message);

// A companion, such as torchvision, has a release for each release of the framework. Keras does not
// count, since TensorFlow requires it and not the other way round.
bool is_companion(std::string_view package, FrameworkName framework);

// Returns the releases of a companion, or of Keras, that fit this version of its framework, or
// nullopt if its makers have published none.
std::optional<Requirement> companion_for(std::string_view package, const PackageVersion& version);

// Returns whether tfguard knows how the package's version depends on the framework's.
bool must_fit(std::string_view package, FrameworkName framework);

// Returns false only if the package is known to have no such wheel. pip would then try to compile
// it.
bool has_wheel(const Requirement& wanted, const Version& python);

}  // namespace tfguard
