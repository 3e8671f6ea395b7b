#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "forensics/facts/facts.h"

namespace tfguard {

// Returns one line of JSON, without the newline.
std::string encode_fact(Fact fact);

// Returns nullopt if the line is damaged. Unknown fields are ignored and missing fields keep their
// defaults, so adding a field needs no new format.
std::optional<Fact> decode_fact(std::string_view line);

// Returns the start that all the lines about one library share, or nothing for another kind of
// fact.
std::string_view library_key_of(std::string_view line);

// Returns whether the line is an undamaged fact of a kind that a later release has added.
bool is_of_unknown_kind(std::string_view line);

}  // namespace tfguard
