// Which names and which prefixes announce a secret.
#pragma once

#include <string_view>

namespace tfguard {

enum class Secrecy {
  kNone,
  kIfRandom,  // As in --label-key, the value is usually harmless.
  kAlways,
};

// Judges the name of an option, a variable or a key. `before` is the previous word of a sentence.
Secrecy secrecy_of(std::string_view name, std::string_view before);

// Returns whether the name carries a secret when it is a parameter of a URL.
bool is_secret_in_url(std::string_view name);

// Returns whether the word has the form of a well-known service's tokens.
bool is_issued_token(std::string_view word);

// Returns whether the word has a long run of letters and digits, with some of each.
bool looks_random(std::string_view word);

}  // namespace tfguard
