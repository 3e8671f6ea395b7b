#pragma once

#include <string_view>

namespace tfguard {

// The text of a large table. The loader relocates each pointer in a constant, in every process that
// preloads tfguard. This is not constexpr, so a table in a function is filled only when it is used.
struct Literal : std::string_view {
  Literal(const char* text = "");
};

}  // namespace tfguard
