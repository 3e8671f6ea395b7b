#pragma once

#include <map>
#include <optional>
#include <type_traits>
#include <vector>

#include "forensics/facts/fields.h"

namespace tfguard {

// Calls `visit` on the outermost parts of `value` that it accepts, at any depth.
template <class T, class Visit>
void visit_parts(T& value, Visit& visit) {
  if constexpr (std::is_invocable_v<Visit, T&>) {
    visit(value);
  } else if constexpr (kIs<T, std::optional>) {
    if (value) visit_parts(*value, visit);
  } else if constexpr (kIs<T, std::vector>) {
    for (auto& element : value) visit_parts(element, visit);
  } else if constexpr (kIs<T, std::map>) {
    for (auto& entry : value) visit_parts(entry.second, visit);
  } else if constexpr (requires { fields([](const char*, auto&) {}, value); }) {
    fields([&](const char* /*key*/, auto& member) { visit_parts(member, visit); }, value);
  }
}

}  // namespace tfguard
