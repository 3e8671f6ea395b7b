// Paths and arguments can hold any bytes. These functions make them safe to store, show and paste.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace tfguard {

// Returns valid UTF-8, from which `percent_decoded` restores the original bytes.
std::string percent_encoded(std::string_view bytes);
std::string percent_decoded(std::string_view text);

// Returns one line that is safe for a terminal: control characters and invalid UTF-8 become \xNN.
std::string printable(std::string_view bytes);

// Returns `bytes` as one printable word for bash or zsh, quoted if necessary.
std::string shell_quoted(std::string_view bytes);

// Returns only the ASCII letters and digits of `text`, in lower case.
std::string letters_and_digits(std::string_view text);

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts);

// The patterns are separated by spaces, and a star stands for any text. It does not allocate.
bool matches_any(std::string_view patterns, std::string_view name);

// Formats a size, such as "1.5 GiB" or "300 MiB".
std::string in_binary_units(uint64_t bytes);

// Formats a count with its noun, such as "1 error" or "2 errors".
std::string counted(uint64_t count, std::string_view noun);

// How many letters must be added, removed or changed to turn `a` into `b`.
size_t edit_distance(std::string_view a, std::string_view b);

}  // namespace tfguard
