// Reads lists of packages as people keep them: pip's requirements, conda's environment.yml, and the
// output of `pip list` or `conda list`.
#pragma once

#include <string>
#include <vector>

#include "loader/frameworks/requirement.h"

namespace tfguard {

struct Listed : Requirement {
  enum class Kind { kPip, kConda, kConstraint };
  std::string line;  // For pip, with the extras and the marker.
  Kind kind = Kind::kPip;
};

struct PackageList {
  std::vector<Listed> requirements;
  // The entries that are no plain requirement, each with where it stands.
  struct Unread {
    std::string text;
    std::string place;
  };
  std::vector<Unread> unread;
};

// These functions throw a std::runtime_error that names the cause if a file cannot be read.

std::string text_of_file(const std::string& path);
PackageList read_list_file(const std::string& path);
PackageList read_typed_list(const std::string& text);
// Reads lines that were taken from the file at `path`.
PackageList read_lines(const std::vector<std::string>& lines, const std::string& path);

}  // namespace tfguard
