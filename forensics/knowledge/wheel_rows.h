// The rows of wheel_table.h, and of the tables for builds that PyPI does not serve.
#pragma once

#include <string_view>

namespace tfguard {

// Consecutive releases whose wheels are alike in all of this.
struct FrameworkWheel {
  std::string_view package;
  std::string_view versions;  // Each with its range of Pythons, such as "2.6.5:3.7-3.9".
  std::string_view cuda;
  std::string_view cudnn;
  std::string_view glibc;
  std::string_view code;  // See gpu_code_from.
  std::string_view generated_code = {};
  std::string_view requirements = {};
};

// It stands for this release and for the later ones, up to the next row.
struct LibraryWheel {
  std::string_view package;
  std::string_view version;
  std::string_view glibc;
  std::string_view code;
};

}  // namespace tfguard
