// Which names and which prefixes announce a secret.
#pragma once

#include <optional>
#include <string_view>

namespace tfguard {

// Each level masks more values than the one before.
enum class Secrecy {
  kNone,
  kIfRandom,        // As in --label-key, the value is usually harmless.
  kIfLikePassword,  // As in --first-pass, a plain word is harmless.
  kUnlessNumber,    // As in --secret-base, a number is a setting.
  kAlways,
};

// The short option by which a program takes a password.
struct PasswordOption {
  std::string_view name;
  bool is_joined = false;  // As in mysql -pX. The word after a bare -p is something else.
};

// Judges the name of an option, a variable or a key. `before` is the previous word of a sentence.
Secrecy secrecy_of(std::string_view name, std::string_view before);

// Returns whether the name carries a secret when it is a parameter of a URL.
bool is_secret_in_url(std::string_view name);

std::optional<PasswordOption> password_option_of(std::string_view program);

// Returns whether the word starts a URL even if only one slash follows it.
bool is_scheme(std::string_view word);

// Returns the token of the webhook whose path starts the text, as a part of the text, if any.
std::string_view webhook_token_in(std::string_view text);

// Returns whether the word has the form of a well-known service's tokens.
bool is_issued_token(std::string_view word);

// Returns whether the word is a UUID, or has a long run of letters and digits that is no name.
bool looks_random(std::string_view word);

// Returns whether the word mixes letters and digits as a chosen password does.
bool looks_like_password(std::string_view word);

}  // namespace tfguard
