#include "forensics/trace/secret_names.h"

#include <algorithm>
#include <string>

#include "base/files.h"

namespace tfguard {
namespace {

constexpr std::string_view kSecretEndings[] = {
    "password",  "passwd",    "passphrase", "secret",      "credential", "credentials",
    "apikey",    "accesskey", "secretkey",  "authkey",     "privatekey", "authorization",
    "authtoken", "apitoken",  "hftoken",    "accesstoken", "passcode",   "webhook"};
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
    "access", "account",  "admin",    "api",    "app",          "auth",  "aws",   "client",
    "comet",  "database", "db",       "deploy", "encryption",   "ftp",   "hf",    "license",
    "mail",   "master",   "mysql",    "openai", "private",      "proxy", "redis", "root",
    "secret", "service",  "signing",  "smtp",   "subscription", "user",  "wandb", "email",
    "mongo",  "pg",       "postgres", "sftp",   "ssh"};

// A name that ends in one of these says something about a secret, and does not hold it.
constexpr std::string_view kAboutSecrets[] = {"dir",    "env",   "file", "format", "id",
                                              "method", "mode",  "name", "path",   "provider",
                                              "source", "stdin", "type"};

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

// Judges one part of a name as if it were the last. `kind` is the part before it.
Secrecy secrecy_of_part(std::string_view part, std::string_view kind) {
  if (is_among(part, kSecretWords)) return Secrecy::kIfRandom;
  const bool is_plural = part.ends_with('s') && !part.ends_with("ss");
  if (is_plural) part.remove_suffix(1);
  const auto ends_it = [&](std::string_view ending) { return part.ends_with(ending); };
  if (std::ranges::any_of(kSecretEndings, ends_it)) return Secrecy::kAlways;
  for (const std::string_view word : {"key", "pass", "pw", "token"}) {
    if (!ends_it(word)) continue;
    // The kind can be joined to the word, as in dbpass.
    if (part != word) kind = part.substr(0, part.size() - word.size());
    if (is_among(kind, kKeysToServices))
      return is_plural ? Secrecy::kUnlessNumber : Secrecy::kAlways;
    return word.starts_with('p') ? Secrecy::kIfLikePassword : Secrecy::kIfRandom;
  }
  return Secrecy::kNone;
}

// Judges a name by the parts before its last, as in api_key_openai. These are weaker signs, because
// of names such as key_dim.
Secrecy secrecy_of_earlier_parts(std::string_view name, bool is_setting) {
  const std::string last = take_last_part(name);
  // What follows KeyError or NoCredentialsError is a message.
  if (last == "error" || last == "exception") return Secrecy::kNone;
  const bool is_for_service = is_among(last, kKeysToServices) && !name.ends_with('.');
  Secrecy most = Secrecy::kNone;
  for (std::string part = take_last_part(name); !part.empty();) {
    std::string kind = take_last_part(name);
    most = std::max(most, secrecy_of_part(part, kind));
    part = std::move(kind);
  }
  if (most == Secrecy::kNone) return most;
  if (is_for_service) return Secrecy::kUnlessNumber;
  if (most < Secrecy::kUnlessNumber) return Secrecy::kIfRandom;
  return is_setting && !is_among(last, kAboutSecrets) ? Secrecy::kUnlessNumber
                                                      : Secrecy::kIfLikePassword;
}

}  // namespace

Secrecy secrecy_of(std::string_view name, std::string_view before) {
  const bool is_option = name.starts_with('-');
  const bool is_variable = std::ranges::none_of(name, is_lower);
  const Secrecy earlier = secrecy_of_earlier_parts(name, is_option || is_variable);
  std::string last = take_last_part(name);
  if (last == "value" || last == "string" || last == "str") last = take_last_part(name);
  const std::string kind = take_last_part(name);
  if (is_among(last, kSecretWords)) return Secrecy::kAlways;
  // In a sentence, the kind is a word of its own, as in "API key".
  const std::string any_kind = kind.empty() && !is_option ? take_last_part(before) : kind;
  if (last == "token" && !is_among(any_kind, kTokensOfText)) return Secrecy::kAlways;
  if ((last == "key" || last == "pass") &&
      (is_variable || (kind.empty() && (is_option || last == "pass"))))
    return Secrecy::kAlways;
  return std::max(earlier, last == "login" ? Secrecy::kIfRandom : secrecy_of_part(last, any_kind));
}

bool is_secret_in_url(std::string_view name) {
  constexpr std::string_view kParameters[] = {"code", "hmac", "key", "sig", "signature"};
  const std::string last = take_last_part(name);
  return is_among(last, kParameters) || (last == "id" && take_last_part(name) == "key");
}

std::optional<PasswordOption> password_option_of(std::string_view program) {
  constexpr std::string_view kJoined[] = {"mariadb",    "mariadb-dump", "mysql",
                                          "mysqladmin", "mysqldump",    "mysqlimport"};
  // Docker, Podman and the Azure client have "login" as a command.
  constexpr std::string_view kOthers[] = {"login", "mongodump", "mongorestore", "mongosh",
                                          "sshpass"};
  if (is_among(program, kJoined)) return PasswordOption{"-p", true};
  if (is_among(program, kOthers)) return PasswordOption{"-p"};
  if (program == "redis-cli") return PasswordOption{"-a"};
  return std::nullopt;
}

bool is_scheme(std::string_view word) {
  constexpr std::string_view kSchemes[] = {"amqp",    "ftp",   "gs",       "http",       "https",
                                           "mongodb", "mysql", "postgres", "postgresql", "redis",
                                           "rtsp",    "s3",    "sftp",     "ssh"};
  return is_among(word, kSchemes);
}

// The host is no sign, because a message about a failed request gives the path alone.
std::string_view webhook_token_in(std::string_view text) {
  // Slack, Discord and Telegram put ids after these, and then the token.
  constexpr std::string_view kStarts[] = {"/services/T", "/triggers/T", "/workflows/T",
                                          "/webhooks/", "/bot"};
  constexpr size_t kLongestIds = 64;
  constexpr size_t kShortestToken = 20;
  for (const std::string_view start : kStarts) {
    if (!text.starts_with(start)) continue;
    text.remove_prefix(start.size());
    std::string_view ids = text.substr(0, kLongestIds);
    ids = ids.substr(0, ids.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/:"));
    const size_t end = ids.find_last_of(start == "/bot" ? ":" : "/");
    if (end == std::string_view::npos) break;
    text.remove_prefix(end + 1);
    const std::string_view token(text.begin(), std::ranges::find_if_not(text, [](char c) {
                                   return is_upper(c) || is_lower(c) || is_decimal(c) || c == '_' ||
                                          c == '-';
                                 }));
    return token.size() >= kShortestToken ? token : "";
  }
  return "";
}

bool is_issued_token(std::string_view word) {
  return std::ranges::any_of(kIssuedTokens, [&](const IssuedToken& token) {
    return word.starts_with(token.prefix) &&
           longest_run_in(word.substr(token.prefix.size())).size() >= token.shortest_run;
  });
}

bool looks_random(std::string_view word) {
  constexpr size_t kShortestRun = 12;
  constexpr size_t kUuidLength = 36;
  if (std::min(word.find_first_not_of("0123456789abcdefABCDEF-"), word.size()) >= kUuidLength)
    return true;
  const std::string_view run = longest_run_in(word);
  if (run.size() < kShortestRun || std::ranges::all_of(run, is_decimal)) return false;
  // A name such as InceptionResnetV2 has a digit or two, and is made of longer pieces.
  size_t breaks = 0;
  for (size_t i = 1; i < run.size(); ++i)
    breaks +=
        is_decimal(run[i - 1]) != is_decimal(run[i]) || (is_lower(run[i - 1]) && is_upper(run[i]));
  return std::ranges::count_if(run, is_decimal) > 2 || 4 * breaks > run.size();
}

bool looks_like_password(std::string_view word) {
  constexpr size_t kShortestRun = 6;
  const std::string_view run = longest_run_in(word);
  return looks_random(word) ||
         (run.size() >= kShortestRun && std::ranges::any_of(run, is_decimal) &&
          !std::ranges::all_of(run, is_decimal));
}

}  // namespace tfguard
