// Requirements as pip writes them, such as "numpy (>=1.16, <2); python_version < '3.9'".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "loader/frameworks/package_version.h"

namespace tfguard {

// Returns the name in the form that pip compares: lower case, with hyphens.
std::string normalized_package_name(std::string_view name);

enum class Comparison { kEqual, kNotEqual, kAtMost, kAtLeast, kBelow, kAbove, kCompatible };

struct Requirement {
  struct Bound {
    Comparison comparison;
    PackageVersion version;
    bool is_prefix = false;  // The version was followed by ".*".

    bool accepts(const PackageVersion& own) const;
  };

  std::string name;  // Normalised.
  std::vector<Bound> bounds;
  std::string marker;

  // Returns nullopt unless the text starts with a package's name and has only valid bounds.
  static std::optional<Requirement> parse(std::string_view text);

  // As for an installed package, a pre-release counts too.
  bool accepts(const PackageVersion& version) const;
  Requirement without_labels() const;
  // Evaluates the marker for Linux on x86-64. A test of an unknown Python version passes.
  bool applies(const Version& python, std::string_view extra = "") const;
  // Returns the name and the bounds, without the marker.
  std::string text() const;
};

// For text that is known to be valid.
Requirement requirement(std::string_view text);
Requirement exactly(const std::string& name, const PackageVersion& version);
// Parses requirements that are separated by spaces.
std::vector<Requirement> requirements_in(std::string_view list);

// Returns a version that all the requirements accept, as high as their bounds suggest. It need not
// be a published one. Returns nullopt if the requirements contradict each other.
std::optional<PackageVersion> version_accepted_by(const std::vector<Requirement>& requirements);

// Joins requirements on one package into one, which keeps only the limits that matter. They must
// not contradict each other.
Requirement tightest(const std::vector<Requirement>& requirements);

}  // namespace tfguard
