// Masks tokens, passwords and the credentials in URLs. This runs inside the job, so it uses no
// locale and takes linear time.
#pragma once

#include <string>
#include <string_view>

#include "forensics/facts/facts.h"

namespace tfguard {

// A plain word, so that a command, a URL or a JSON string keeps its form and needs no new quotes.
constexpr std::string_view kSecretMask = "MASKED";

// A secret is known by the name before it, by its place in a URL, or by its issuer's prefix. Call
// this before shortening a text, because a cut can separate a secret from its name.
std::string without_secrets(std::string_view text);

// Masks every text in the fact. In a command, a name and its secret can be separate arguments.
void mask_secrets(Fact& fact);
void mask_secrets(Process& process);

}  // namespace tfguard
