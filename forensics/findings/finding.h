#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "forensics/facts/names.h"

namespace tfguard {

enum class Severity { kError, kWarning, kNote };
enum class Confidence { kProven, kLikely, kPossible };

constexpr auto names(Severity /*tag*/) { return words("error", "warning", "note"); }
constexpr auto names(Confidence /*tag*/) { return words("proven", "likely", "possible"); }

struct Fix {
  std::string text;                        // A line to paste, where one can do it.
  std::map<std::string, std::string> env;  // Whole new values.
  std::string note = {};
};

// A labelled line below the summary.
struct Detail {
  std::string label;
  std::string text;
};

struct Finding {
  std::string id;
  // Tells findings of one id apart, and stays the same while more facts come in.
  std::string subject;
  Severity severity = Severity::kError;
  Confidence confidence = Confidence::kProven;
  uint64_t count = 1;
  std::string summary;
  std::string cause;  // The id of the finding that explains this one, if any does.
  std::vector<Detail> details;
  nlohmann::ordered_json evidence = nlohmann::ordered_json::object();
  std::vector<Fix> fixes;
};

// An unknown value is null.
inline nlohmann::ordered_json text_or_null(const std::string& text) {
  return text.empty() ? nlohmann::ordered_json() : nlohmann::ordered_json(text);
}

template <class Enum>
nlohmann::ordered_json name_or_null(Enum value) {
  return value == Enum::kUnknown ? nlohmann::ordered_json()
                                 : nlohmann::ordered_json(name_of(value));
}

}  // namespace tfguard
