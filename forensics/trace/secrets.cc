#include "forensics/trace/secrets.h"

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "base/overloaded.h"
#include "forensics/trace/secret_names.h"
#include "forensics/trace/visit_parts.h"

namespace tfguard {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::string_view kQuotes = "'\"";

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
  explicit Masker(std::string_view text, std::optional<size_t> argument = {})
      : text_(text), argument_(argument) {
    if (argument) argument_head_end_ = find(" \t\r\n'\"{", *argument);
  }

  std::string masked() && {
    std::string_view before;
    for (size_t at = 0; at < text_.size();) {
      const std::string_view word = word_at(at);
      const size_t end = at + word.size();
      if (is_issued_token(word)) {
        mask(at, at + word.find_last_not_of('.') + 1);
      } else if (word.ends_with("-----BEGIN")) {
        mask_private_key(end);
      } else if (text_.substr(end).starts_with("://")) {
        mask_url_credentials(end + 3);
      } else if (!word.empty() && !mask_value_of(at, word, before)) {
        mask_password_before_host(end);
      }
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
  void mask_url_credentials(size_t start) {
    const std::string_view rest = text_.substr(start, text_.find("://", start) - start);
    const std::string_view url = rest.substr(0, rest.find_first_of(" \t\r\n\""));
    const std::string_view host = url.substr(0, url.find_first_of("/?#"));
    size_t sign = host.rfind('@');
    // If what follows the colon is no port, it is a password with an unescaped slash or the like.
    if (const size_t colon = host.find(':');
        sign == std::string_view::npos && colon != std::string_view::npos &&
        !host.starts_with('[') && skip("0123456789", start + colon + 1) < start + host.size())
      sign = url.rfind('@');
    // The @ in docker://image:tag@sha256:digest follows no credentials.
    if (sign != std::string_view::npos && word_at(start + sign + 1) != "sha256")
      mask(start, start + sign);
  }

  // This is user:password@host without a scheme, but not image:tag@sha256 or metric:recall@10.
  void mask_password_before_host(size_t colon) {
    if (!is(colon, ":")) return;
    const std::string_view rest =
        text_.substr(colon + 1, find(" \t\r\n'\":/", colon + 1) - colon - 1);
    const size_t sign = rest.rfind('@');
    if (sign == std::string_view::npos) return;
    const std::string_view host = word_at(colon + sign + 2);
    if (host.size() > 1 && host != "sha256" &&
        (is_letter(host.front()) || std::ranges::count(host, '.') == 3))
      mask(colon + 1, colon + 1 + sign);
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
    // Python prints a command as ['--password', 'value'], and sets variables by ('NAME', 'value').
    const bool is_listed =
        is_quoted && is(at, ",") &&
        (is_option || skip("ABCDEFGHIJKLMNOPQRSTUVWXYZ_", end - name.size()) == end);
    if (is_listed || (is(at, "=:") && !(is(at + 1, "=:") && text_[at] == text_[at + 1]))) {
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
      return false;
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
    const Secrecy secrecy = secrecy_of(name, before);
    if (secrecy == Secrecy::kNone) return false;
    if (joint == Joint::kSpace && is_any_of(name, {"bearer"}))
      return first.find_first_not_of("abcdefghijklmnopqrstuvwxyz.") != std::string_view::npos;
    if (joint == Joint::kSpace && is_any_of(name, {"password"}) && is(start, kQuotes)) return true;
    if (joint == Joint::kSpace || secrecy == Secrecy::kIfRandom) return looks_random(first);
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
  size_t argument_head_end_ = 0;  // Where the argument starts to look like code or prose.
  std::string result_;
  size_t copied_ = 0;  // `result_` stands for the text up to here.
};

std::string masked_argument(const std::string& before, const std::string& argument) {
  // This follows python -c or bash -lc, so a value in it ends as it does in a text.
  if (before.size() <= 4 && before.starts_with('-') && before.ends_with('c'))
    return without_secrets(argument);
  const bool is_name = std::ranges::all_of(before, is_in_name) && before == without_secrets(before);
  const std::string lead = is_name ? before + " " : "";
  return Masker(lead + argument, lead.size()).masked().substr(lead.size());
}

}  // namespace

std::string without_secrets(std::string_view text) { return Masker(text).masked(); }

void mask_secrets(Process& process) {
  std::vector<std::string> command;
  for (const std::string& argument : std::exchange(process.command, {}))
    command.push_back(masked_argument(command.empty() ? "" : command.back(), argument));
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
