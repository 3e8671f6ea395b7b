#include "forensics/trace/secrets.h"

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "base/overloaded.h"
#include "forensics/trace/secret_names.h"

namespace tfguard {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::string_view kQuotes = "'\"";
constexpr std::string_view kNumerals = "0123456789";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool is_in_name(char c) {
  return is_letter(c) || (c >= '0' && c <= '9') || c == '_' || c == '-' || c == '.';
}

bool is_any_of(std::string_view word, std::initializer_list<std::string_view> list) {
  return std::ranges::count(list, lower_case(std::string(word))) != 0;
}

// Goes through a text word by word. To stay linear, a search that passes the next few words either
// masks what it has passed, or stops where the next search of its kind would start.
class Masker {
 public:
  // If the text ends with one argument of a command, `argument` is where that starts.
  explicit Masker(std::string_view text, std::optional<size_t> argument = {},
                  PasswordOption password_option = {})
      : text_(text), argument_(argument), password_option_(password_option) {
    if (argument) argument_head_end_ = find(" \t\r\n'\"{", *argument);
  }

  // What a program named in the text still waits for. The next argument can hold it.
  PasswordOption password_option() const { return password_option_; }

  std::string masked() {
    std::string_view before;
    for (size_t at = 0; at < text_.size();) {
      at += rest_of_escape(at);
      const std::string_view word = word_at(at);
      const size_t end = at + word.size();
      if (is_issued_token(word)) {
        mask(at, at + word.find_last_not_of('.') + 1);
      } else if (word.ends_with("-----BEGIN")) {
        mask_private_key(end);
      } else if (text_.substr(end).starts_with("://")) {
        mask_url_credentials(end, "://");
      } else if (text_.substr(end).starts_with(":/") && is_scheme(word)) {
        // A URL that was taken for a path has lost a slash.
        mask_url_credentials(end, ":/");
      } else if (!word.empty() && !mask_webhook(at) && !mask_password_option(at, word) &&
                 !mask_value_of(at, word, before) && is(end, ":")) {
        // Python takes what follows a URL's colon for the port, and quotes it in its complaint.
        mask_password_before_host(word == "port" ? skip(" \\'\"", end + 1) : end + 1);
      }
      if (is(end, "\n")) password_option_ = {};
      if (end == text_.size() || is(end, " \\'\""))
        password_option_ = password_option_of(word).value_or(password_option_);
      before = is(end, " ") ? word : "";
      at = std::max(end + 1, copied_);
    }
    return std::move(result_ += text_.substr(copied_));
  }

 private:
  // How a name is joined to what follows it.
  enum class Joint { kNone, kSpace, kAssignment };

  // A position before or after the text holds no character.
  bool is(size_t at, std::string_view characters) const {
    return at < text_.size() && characters.find(text_[at]) != std::string_view::npos;
  }
  size_t find(std::string_view characters, size_t from) const {
    return std::min(text_.find_first_of(characters, from), text_.size());
  }
  size_t skip(std::string_view characters, size_t from) const {
    return std::min(text_.find_first_not_of(characters, from), text_.size());
  }
  std::string_view word_at(size_t at) const {
    const std::string_view rest = text_.substr(std::min(at, text_.size()));
    return {rest.begin(), std::ranges::find_if_not(rest, is_in_name)};
  }

  // The end of an escape such as \n, %20 or a colour code looks like the start of the next word.
  size_t rest_of_escape(size_t at) const {
    size_t length = 0;
    if (is(at - 1, "\\")) {
      length = is(at, "nrt") ? 1 : is(at, "x") ? 3 : is(at, "u") ? 5 : 0;
    } else if (is(at - 1, "%") && is(at, kNumerals)) {
      length = 2;
    } else if (is(at - 1, "[;") && (is(at, kNumerals) || is(at - 2, "\033b"))) {
      if (const size_t last = skip(kNumerals, at); is(last, "mK")) length = last + 1 - at;
    }
    if (length == 0) return 0;
    // In C:\token, the backslash starts no escape.
    const std::string_view word = word_at(at);
    return length <= word.size() && secrecy_of(word.substr(length), "") >= secrecy_of(word, "")
               ? length
               : 0;
  }

  bool is_host(size_t at) const {
    const std::string_view host = word_at(at);
    return host.size() > 1 && host != "sha256" &&
           (is_letter(host.front()) || std::ranges::count(host, '.') == 3);
  }

  void mask(size_t start, size_t end) {
    if (start >= end) return;
    result_.append(text_.substr(copied_, start - copied_)).append(kSecretMask);
    copied_ = end;
  }

  void mask_private_key(size_t title) {
    constexpr std::string_view kTitleEnd = "PRIVATE KEY-----";
    constexpr size_t kLongestTitle = 32;
    const size_t at = text_.substr(title, kLongestTitle).find(kTitleEnd);
    if (at == std::string_view::npos) return;
    const size_t start = title + at + kTitleEnd.size();
    mask(start, std::min(text_.find("-----END", start), text_.size()));
  }

  // The user's name goes too, because many services take a token in its place.
  void mask_url_credentials(size_t scheme_end, std::string_view separator) {
    constexpr size_t kAbsent = std::string_view::npos;
    const size_t start = scheme_end + separator.size();
    const std::string_view rest = text_.substr(start, text_.find(separator, start) - start);
    const std::string_view url = rest.substr(0, rest.find_first_of(" \t\r\n\""));
    const std::string_view head = url.substr(0, url.find_first_of("/?#"));
    size_t sign = head.rfind('@');
    // A password can hold an unescaped slash or the like. Then the head ends inside it.
    if (const size_t colon = head.find(':'), last = url.rfind('@');
        colon != kAbsent && last != kAbsent && !head.starts_with('[')) {
      const std::string_view host = word_at(sign == kAbsent ? start : start + sign + 1);
      const bool is_server = host == "localhost" || host.find('.') != kAbsent;
      const bool has_bad_port =
          sign == kAbsent && skip(kNumerals, start + colon + 1) < start + head.size();
      if (has_bad_port || (!is_server && is_host(start + last + 1))) sign = last;
    }
    // The @ in docker://image:tag@sha256:digest follows no credentials.
    if (sign != kAbsent && word_at(start + sign + 1) != "sha256") mask(start, start + sign);
  }

  // This is user:password@host without a scheme, but not image:tag@sha256 or metric:recall@10.
  void mask_password_before_host(size_t start) {
    const size_t sign = text_.substr(start, find(" \t\r\n'\":/", start) - start).rfind('@');
    if (sign != std::string_view::npos && is_host(start + sign + 1)) mask(start, start + sign);
  }

  bool mask_webhook(size_t at) {
    const std::string_view token = is(at - 1, "/") ? webhook_token_in(text_.substr(at - 1)) : "";
    if (token.empty()) return false;
    const size_t start = token.data() - text_.data();
    mask(start, start + token.size());
    return true;
  }

  // An option such as -p means a password only to some programs, and only once.
  bool mask_password_option(size_t at, std::string_view word) {
    const auto [name, is_joined] = password_option_;
    if (name.empty() || !word.starts_with(name)) return false;
    size_t start = at + name.size();
    if (size_t value = start; word == name && pass_joint(name, value) != Joint::kNone) {
      if (is_joined && !is(start, "=:")) return false;
      start = value;
    } else if (start == text_.size() || at < argument_.value_or(0) ||
               (is(at - 1, kQuotes) && is(start, kQuotes))) {
      return false;
    }
    mask_value(start, at);
    password_option_ = {};
    return true;
  }

  // A sentence can put a few words between a name and its secret, as in "key provided: X".
  bool mask_later_in_sentence(size_t at) {
    constexpr int kMostWords = 3;
    for (int i = 0; i < kMostWords; ++i) {
      const std::string_view word = word_at(at);
      const size_t end = at + word.size();
      if (word == kSecretMask || !std::ranges::all_of(word, is_letter) || !is(end, ": ")) break;
      // Another name decides about its own value.
      if (secrecy_of(word, "") != Secrecy::kNone) break;
      at = skip(": \\'\"", end);
      if (const std::string_view next = word_at(at); looks_random(next) && !next.starts_with('-')) {
        mask(at, at + next.find_last_not_of('.') + 1);
        return true;
      }
    }
    return false;
  }

  // Moves `at` from the end of a name to the start of its value.
  Joint pass_joint(std::string_view name, size_t& at) const {
    const size_t end = at;
    const bool is_option = name.starts_with('-');
    const bool is_quoted = is(skip("\\", at), kQuotes);
    if (is_quoted) at = skip("]", skip("\\", at) + 1);
    at = skip(" \t", at);
    if (argument_ == end + 1) {
      // A script can take settings in pairs, as in DB.PASSWORD value.
      return is_option || find("._", 0) < end ? Joint::kAssignment : Joint::kSpace;
    }
    // Python prints a command as ['--password', 'value'], and a pair as ('name', 'value').
    if (is_quoted && is(at, ",")) {
      at = skip(" \t", at + 1);
      const size_t start = end - name.size();
      const bool is_variable = skip("ABCDEFGHIJKLMNOPQRSTUVWXYZ_", start) == end;
      const bool starts_pair = is(start - (is(start - 2, "bu") ? 3 : 2), "(");
      return is_option || is_variable || starts_pair ? Joint::kAssignment : Joint::kSpace;
    }
    if (is(at, "=:") && !(is(at + 1, "=:") && text_[at] == text_[at + 1])) {
      // In "name= word", the value is empty.
      at = at == end && is(at, "=") ? at + 1 : skip(" \t", at + 1);
      return Joint::kAssignment;
    }
    if (at == end || is_quoted) return Joint::kNone;
    return is_option ? Joint::kAssignment : Joint::kSpace;
  }

  // Returns whether the name, which starts at `at`, had a secret value.
  bool mask_value_of(size_t at, std::string_view name, std::string_view before) {
    const size_t end = at + name.size();
    const bool is_in_path = is(at - 1, "/");
    const bool is_in_url = is(at - 1, "?&") && is(end, "=");
    if (is_in_path && !is(end, "=")) return false;
    size_t start = end;
    const Joint joint = pass_joint(name, start);
    if (joint == Joint::kNone) return false;
    const size_t inside =
        skip("\\'\"", is(start, "bfru") && is(start + 1, kQuotes) ? start + 1 : start);
    const std::string_view first = word_at(inside);

    if (name == "-u" || name == "--user") {
      const size_t colon = inside + first.size();
      if (!is(colon, ":") || is(colon + 1, "/")) return false;
      mask_value(colon + 1, at);
    } else if (!(is_in_url && is_secret_in_url(name)) &&
               !is_secret(name, before, joint, start, first)) {
      return joint == Joint::kSpace && secrecy_of(name, before) != Secrecy::kNone &&
             mask_later_in_sentence(start);
    } else if (is_in_url || is_in_path) {
      mask(start, find(is_in_url ? " \t\r\n'\"&)" : " \t\r\n'\"/:", start));
    } else if (is_any_of(first, {"basic", "bearer", "token"}) && is(inside + first.size(), " ")) {
      mask_value(inside + first.size() + 1, at);
    } else if (is_any_of(name, {"cookie", "set-cookie", "authorization"}) && inside == start) {
      mask(start, find("\r\n'\"", start));
    } else {
      mask_value(start, at);
    }
    return true;
  }

  // `first` is the first word of the value, which starts at `start`.
  bool is_secret(std::string_view name, std::string_view before, Joint joint, size_t start,
                 std::string_view first) const {
    constexpr size_t kLongestSetting = 6;
    const Secrecy secrecy = secrecy_of(name, before);
    if (secrecy == Secrecy::kNone) return false;
    if (joint == Joint::kSpace && is_any_of(name, {"bearer"}))
      return first.find_first_not_of("abcdefghijklmnopqrstuvwxyz.") != std::string_view::npos;
    if (joint == Joint::kSpace && is_any_of(name, {"password"}) && is(start, kQuotes)) return true;
    if (joint == Joint::kSpace || secrecy == Secrecy::kIfRandom) return looks_random(first);
    if (secrecy == Secrecy::kIfLikePassword)
      return looks_like_password(first) || is(first.data() - text_.data() + first.size(), "!#$*@^");
    if (secrecy == Secrecy::kUnlessNumber && !first.empty() && first.size() <= kLongestSetting &&
        first.find_first_not_of("0123456789.e-") == std::string_view::npos)
      return false;
    // A switch such as --use_auth_token is followed by the next option.
    const bool is_switch =
        name.starts_with('-') && !is(start - 1, "=") &&
        (first.starts_with("--") || (first.starts_with('-') && first.size() == 2));
    const bool is_tensor = is(start - 1, ":") && first == "0";
    const bool is_folder = name.ends_with("PWD") && is(start, "/");
    const bool is_object = is(start, "{") && is(skip(" \\", start + 1), kQuotes);
    return !is_switch && !is_tensor && !is_folder && !is_object &&
           !(is_any_of(first, {"true", "false", "none", "null"}) &&
             !is(start + first.size(), "!#$%*+@^~"));
  }

  // Where the end is in doubt, this masks too much.
  void mask_value(size_t start, size_t name) {
    // The shell has removed the quotes around an argument, so its value can hold anything.
    if (argument_ && start >= *argument_ && start <= argument_head_end_)
      return mask(start, text_.size());
    const size_t prefix = is(start, "bfru") && is(start + 1, kQuotes) ? start + 1 : start;
    if (const size_t quote = skip("\\", prefix); is(quote, kQuotes))
      return mask(quote + 1, end_of_string(quote + 1, text_[quote], quote - prefix));
    // The whole option is quoted, as in '--password=two words'.
    if (is(name - 1, kQuotes) && is(name, "-") && is(start - 1, "="))
      return mask(start, end_of_string(start, text_[name - 1], 0));
    const bool is_bracketed = is(start, "([");
    const size_t least = is_bracketed ? std::min(find(")]", start) + 1, text_.size()) : start;
    size_t end = find(kSpaces, least);
    while (end > least && is(end - 1, "'\"\\,;)]}")) --end;
    mask(start, end);
  }

  // In a string inside a string, backslashes stand before both quotes.
  size_t end_of_string(size_t at, char quote, size_t backslashes) const {
    for (; at < text_.size(); ++at) {
      const size_t next = skip("\\", at);
      if (is(next, {&quote, 1}) && (next - at) % (2 * backslashes + 2) == backslashes)
        return next - backslashes;
      at = next;
    }
    return text_.size();
  }

  std::string_view text_;
  std::optional<size_t> argument_;
  PasswordOption password_option_;
  size_t argument_head_end_ = 0;  // Where the argument starts to look like code or prose.
  std::string result_;
  size_t copied_ = 0;  // `result_` stands for the text up to here.
};

std::string masked_argument(const std::string& before, const std::string& argument,
                            PasswordOption& password_option) {
  // This follows python -c or bash -lc, so a value in it ends as it does in a text.
  if (before.size() <= 4 && before.starts_with('-') && before.ends_with('c'))
    return without_secrets(argument);
  const bool is_name = std::ranges::all_of(before, is_in_name) && before == without_secrets(before);
  const std::string lead = is_name ? before + " " : "";
  const std::string text = lead + argument;
  Masker masker(text, lead.size(), password_option);
  const std::string masked = masker.masked();
  password_option = masker.password_option();
  return masked.substr(lead.size());
}

}  // namespace

std::string without_secrets(std::string_view text) { return Masker(text).masked(); }

void mask_secrets(Process& process) {
  std::vector<std::string> command;
  PasswordOption password_option;
  for (const std::string& argument : std::exchange(process.command, {}))
    command.push_back(
        masked_argument(command.empty() ? "" : command.back(), argument, password_option));
  auto mask = [](std::string& text) { text = without_secrets(text); };
  visit_parts(process, mask);
  process.command = std::move(command);
}

void mask_secrets(Fact& fact) {
  Overloaded mask{[](std::string& text) { text = without_secrets(text); },
                  [](Process& process) { mask_secrets(process); }};
  std::visit([&](auto& value) { visit_parts(value, mask); }, fact);
}

}  // namespace tfguard
