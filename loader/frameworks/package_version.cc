#include "loader/frameworks/package_version.h"

#include <algorithm>
#include <charconv>

#include "base/files.h"
#include "base/text.h"

namespace tfguard {
namespace {

class VersionReader {
 public:
  explicit VersionReader(std::string_view text) : rest(text) {}

  bool take(std::string_view word) {
    const bool is_next = rest.starts_with(word);
    if (is_next) rest.remove_prefix(word.size());
    return is_next;
  }

  // Takes a number after one of the separators, or nothing.
  std::optional<int64_t> number_after(std::initializer_list<std::string_view> separators) {
    for (const std::string_view separator : separators) {
      VersionReader ahead = *this;
      int64_t number = 0;
      if (!ahead.take(separator) || ahead.rest.starts_with('-')) continue;
      const auto [end, error] = std::from_chars(ahead.rest.begin(), rest.end(), number);
      if (error != std::errc()) continue;
      rest = {end, rest.end()};
      return number;
    }
    return std::nullopt;
  }

  // Takes a part such as ".post1", "-rc.2" or "a", and returns its number.
  std::optional<int64_t> suffix(std::initializer_list<std::string_view> words) {
    VersionReader ahead = *this;
    ahead.skip_separator();
    if (std::ranges::none_of(words, [&](std::string_view word) { return ahead.take(word); }))
      return std::nullopt;
    ahead.skip_separator();
    *this = ahead;
    return number_after({""}).value_or(0);
  }

  std::string_view rest;

 private:
  void skip_separator() {
    if (!take(".") && !take("-")) take("_");
  }
};

// 1.14 and 1.14.0 are the same release.
std::strong_ordering compare_releases(const Version& one, const Version& other) {
  for (size_t i = 0; i < std::max(one.parts.size(), other.parts.size()); ++i) {
    if (one.part(i) != other.part(i)) return one.part(i) <=> other.part(i);
  }
  return std::strong_ordering::equal;
}

}  // namespace

PackageVersion::PackageVersion(std::string text) : text_(std::move(text)) {
  const std::string lower = lower_case(trimmed(text_));
  VersionReader reader(lower);
  reader.take("v");
  std::optional<int64_t> part = reader.number_after({""});
  if (part && reader.take("!")) {
    epoch_ = *part;
    part = reader.number_after({""});
  }
  release_.parts.reserve(4);
  for (; part && *part <= INT32_MAX; part = reader.number_after({"."}))
    release_.parts.push_back(static_cast<int>(*part));
  int phase = 0;
  for (const auto& words : {std::initializer_list<std::string_view>{"alpha", "a"},
                            {"beta", "b"},
                            {"rc", "c", "preview", "pre"}}) {
    if (const auto number = pre_ ? std::nullopt : reader.suffix(words)) pre_ = {phase, *number};
    ++phase;
  }
  post_ = reader.number_after({"-"});
  if (!post_) post_ = reader.suffix({"post", "rev", "r"});
  dev_ = reader.suffix({"dev"});
  is_valid_ = release_.known() && !part && reader.rest.empty();
  if (!release_.known() || !reader.take("+") || reader.rest.empty()) return;
  is_valid_ = !part;
  for (const std::string& word : split(reader.rest, ".-_")) {
    VersionReader digits(word);
    const std::optional<int64_t> number = digits.number_after({""});
    local_.push_back(number && digits.rest.empty() ? std::pair(*number, std::string())
                                                   : std::pair(int64_t{-1}, word));
    is_valid_ &= !word.empty() && letters_and_digits(word) == word;
  }
}

PackageVersion::PackageVersion(Version release)
    : text_(release.text()), is_valid_(release.known()), release_(std::move(release)) {}

std::string_view PackageVersion::label() const {
  return std::string_view(text_).substr(std::min(text_.find('+'), text_.size()));
}

PackageVersion PackageVersion::without_label() const {
  PackageVersion plain = *this;
  plain.text_.resize(text_.size() - label().size());
  plain.local_.clear();
  return plain;
}

bool PackageVersion::has_same_base(const PackageVersion& other) const {
  return epoch_ == other.epoch_ && std::is_eq(compare_releases(release_, other.release_));
}

std::strong_ordering PackageVersion::compare_without_labels(const PackageVersion& other) const {
  if (epoch_ != other.epoch_) return epoch_ <=> other.epoch_;
  if (const auto order = compare_releases(release_, other.release_); std::is_neq(order))
    return order;
  const auto rank = [](const PackageVersion& one) {
    // 1.0.dev1 comes before 1.0a1, and 1.0 after 1.0rc1.
    const std::pair<int, int64_t> no_pre(one.dev_ && !one.post_ ? -1 : 3, 0);
    return std::tuple(one.pre_.value_or(no_pre), one.post_.value_or(-1),
                      one.dev_.value_or(INT64_MAX));
  };
  return rank(*this) <=> rank(other);
}

std::strong_ordering PackageVersion::operator<=>(const PackageVersion& other) const {
  const std::strong_ordering order = compare_without_labels(other);
  return std::is_neq(order) ? order : local_ <=> other.local_;
}

}  // namespace tfguard
