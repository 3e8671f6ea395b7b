// The rows of wheel_table.h, and of the tables for builds that PyPI does not serve.
#pragma once

#include <span>

#include "base/literal.h"

namespace tfguard {

// Consecutive releases whose wheels are alike in all of this.
struct FrameworkWheel {
  Literal package;
  Literal versions;  // Each with its range of Pythons, such as "2.6.5:3.7-3.9".
  Literal cuda;
  Literal cudnn;
  Literal glibc;
  Literal code;  // See gpu_code_from.
  Literal generated_code = {};
  Literal requirements = {};
};

// It stands for this release and for the later ones, up to the next row.
struct LibraryWheel {
  Literal package;
  Literal version;
  Literal glibc;
  Literal code;
};

}  // namespace tfguard
