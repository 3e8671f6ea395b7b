#include "forensics/trace/secret_names.h"

#include <algorithm>
#include <string>

#include "base/files.h"

namespace tfguard {
namespace {

constexpr std::string_view kSecretEndings[] = {
    "password",  "passwd",    "passphrase", "secret",     "credential", "credentials",
    "apikey",    "accesskey", "secretkey",  "authkey",    "privatekey", "authorization",
    "authtoken", "apitoken",  "hftoken",    "accesstoken"};
constexpr std::string_view kSecretWords[] = {"auth", "bearer", "cookie", "creds",
                                             "jwt",  "pat",    "pw",     "pwd"};

// A token is a secret, unless it is a language model's or a parser's.
constexpr std::string_view kTokensOfText[] = {
    "audio",   "blank",   "bos",    "class",       "cls",     "delimiter",  "end",
    "eod",     "eoi",     "eol",    "eos",         "eot",     "expected",   "first",
    "go",      "illegal", "image",  "initializer", "input",   "instance",   "last",
    "mask",    "max",     "min",    "modifier",    "n",       "newline",    "next",
    "num",     "oov",     "output", "pad",         "padding", "per",        "placeholder",
    "prefix",  "prompt",  "sep",    "separator",   "sos",     "space",      "special",
    "start",   "stop",    "suffix", "target",      "text",    "unexpected", "unk",
    "unknown", "video",   "vocab",  "word"};

// A key or a pass is harmless, unless it is one of these.
constexpr std::string_view kKeysToServices[] = {
    "access", "account",  "admin",   "api",    "app",          "auth",  "aws",   "client",
    "comet",  "database", "db",      "deploy", "encryption",   "ftp",   "hf",    "license",
    "mail",   "master",   "mysql",   "openai", "private",      "proxy", "redis", "root",
    "secret", "service",  "signing", "smtp",   "subscription", "user",  "wandb"};

struct IssuedToken {
  std::string_view prefix;
  size_t shortest_run;  // Longer if the prefix also starts ordinary names, as in hf_Bert.
};

constexpr IssuedToken kIssuedTokens[] = {
    {"hf_", 20},   {"sk-", 20},     {"sk_live_", 8}, {"gsk_", 20},  {"ghp_", 8},
    {"gho_", 8},   {"ghu_", 8},     {"ghs_", 8},     {"ghr_", 8},   {"github_pat_", 8},
    {"glpat-", 5}, {"xoxb-", 8},    {"xoxp-", 8},    {"nvapi-", 8}, {"wandb_v1_", 8},
    {"AKIA", 12},  {"ASIA", 16},    {"AIza", 8},     {"ya29.", 8},  {"pypi-AgE", 8},
    {"eyJ", 12},   {"dckr_pat_", 8}};

constexpr std::string_view kNameSeparators = "_-.";

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_decimal(char c) { return c >= '0' && c <= '9'; }

bool is_among(std::string_view word, const auto& list) {
  return std::ranges::find(list, word) != std::end(list);
}

// Removes the last part of a name such as db.api_key2 or dbApiKey, and returns it in lower case.
std::string take_last_part(std::string_view& name) {
  name = name.substr(0, name.find_last_not_of("_-.0123456789") + 1);
  size_t start = name.size();
  while (start > 0 && kNameSeparators.find(name[start - 1]) == std::string_view::npos) {
    --start;
    if (start > 0 && is_upper(name[start]) && is_lower(name[start - 1])) break;
  }
  const std::string_view part = name.substr(start);
  name.remove_suffix(part.size());
  return lower_case(std::string(part));
}

std::string_view longest_run_in(std::string_view word) {
  std::string_view longest;
  for (size_t at = 0; at < word.size(); ++at) {
    const std::string_view run = word.substr(at, word.find_first_of(kNameSeparators, at) - at);
    if (run.size() > longest.size()) longest = run;
    at += run.size();
  }
  return longest;
}

}  // namespace

Secrecy secrecy_of(std::string_view name, std::string_view before) {
  const bool is_option = name.starts_with('-');
  const bool is_variable = std::ranges::none_of(name, is_lower);
  std::string last = take_last_part(name);
  if (last == "value" || last == "string" || last == "str") last = take_last_part(name);
  const auto ends_it = [&](std::string_view ending) { return last.ends_with(ending); };
  if (std::ranges::any_of(kSecretEndings, ends_it) || is_among(last, kSecretWords))
    return Secrecy::kAlways;

  const std::string kind = take_last_part(name);
  if (last == "token") {
    return is_among(kind.empty() && !is_option ? take_last_part(before) : kind, kTokensOfText)
               ? Secrecy::kIfRandom
               : Secrecy::kAlways;
  }
  if (last == "key" || last == "pass") {
    const bool is_secret = is_variable || is_among(kind, kKeysToServices) ||
                           (kind.empty() && (is_option || last == "pass"));
    return is_secret ? Secrecy::kAlways : Secrecy::kIfRandom;
  }
  return last == "login" || last.ends_with("token") ? Secrecy::kIfRandom : Secrecy::kNone;
}

bool is_secret_in_url(std::string_view name) {
  constexpr std::string_view kParameters[] = {"code", "hmac", "key", "sig", "signature"};
  const std::string last = take_last_part(name);
  return is_among(last, kParameters) || (last == "id" && take_last_part(name) == "key");
}

bool is_issued_token(std::string_view word) {
  return std::ranges::any_of(kIssuedTokens, [&](const IssuedToken& token) {
    return word.starts_with(token.prefix) &&
           longest_run_in(word.substr(token.prefix.size())).size() >= token.shortest_run;
  });
}

bool looks_random(std::string_view word) {
  constexpr size_t kShortestRun = 12;
  const std::string_view run = longest_run_in(word);
  // A name such as InceptionResnetV2 has a digit or two.
  return run.size() >= kShortestRun && std::ranges::count_if(run, is_decimal) > 2 &&
         !std::ranges::all_of(run, is_decimal);
}

}  // namespace tfguard
