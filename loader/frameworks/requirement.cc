#include "loader/frameworks/requirement.h"

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"

namespace tfguard {
namespace {

constexpr std::string_view kComparisonLetters = "=!<>~";
constexpr int kHighestPart = 999;

// Indexed by Comparison.
constexpr std::array<std::string_view, 7> kComparisons = {"==", "!=", "<=", ">=", "<", ">", "~="};

// For pip, 1.14 and 1.14.0 are the same release.
bool starts_with(const PackageVersion& own, const PackageVersion& limit, size_t parts) {
  for (size_t i = 0; i < parts; ++i) {
    if (own.release().part(i) != limit.release().part(i)) return false;
  }
  return own.epoch() == limit.epoch();
}

// Old metadata has forms such as ">=3.6.*", which the pip of its time accepted.
std::optional<Requirement::Bound> parse_bound(std::string_view text) {
  const size_t end = std::min(text.find_first_not_of(kComparisonLetters), text.size());
  const auto* const comparison = std::ranges::find(
      kComparisons, text.starts_with("===") && end == 3 ? "==" : text.substr(0, end));
  const bool is_prefix = text.ends_with('*');
  text.remove_prefix(end);
  text.remove_suffix(text.ends_with(".*") ? 2 : is_prefix ? 1 : 0);
  PackageVersion version{std::string(text)};
  if (comparison == kComparisons.end() || !version.release().known() ||
      has_any(text, {"=", "<", ">", "~"}))
    return std::nullopt;
  return Requirement::Bound{static_cast<Comparison>(comparison - kComparisons.begin()),
                            std::move(version),
                            is_prefix && (*comparison == "==" || *comparison == "!=")};
}

// Evaluates a marker by recursive descent. "and" binds more tightly than "or".
class Marker {
 public:
  Marker(std::string_view text, const Version& python, std::string_view extra)
      : rest_(text), python_(python), extra_(extra) {}

  bool any_of_alternatives(int depth = 0) {
    bool holds = all_of_terms(depth);
    while (take("or")) holds |= all_of_terms(depth);
    return holds;
  }

 private:
  bool all_of_terms(int depth) {
    bool holds = term(depth);
    while (take("and")) holds &= term(depth);
    return holds;
  }

  bool term(int depth) {
    constexpr int kDeepest = 8;
    if (depth < kDeepest && take("(")) {
      const bool holds = any_of_alternatives(depth + 1);
      take(")");
      return holds;
    }
    const std::string variable = take_until(" =!<>~");
    const bool is_negated = take("not");
    const bool is_membership = take("in");
    const std::string comparison = is_membership ? "in" : take_until(" '\"");
    const std::string value = take("'") ? take_until("'") : take("\"") ? take_until("\"") : "";
    if (!take("'")) take("\"");
    if (variable.starts_with("python_") && !python_.known()) return true;
    if (is_membership) return has_any(value, {value_of(variable)}) != is_negated;
    if (variable.starts_with("python_")) {
      const std::optional<Requirement::Bound> bound = parse_bound(comparison + value);
      return bound && bound->accepts(python_.text());
    }
    return (value_of(variable) == normalized_package_name(value)) == (comparison == "==");
  }

  std::string value_of(std::string_view variable) const {
    if (variable == "extra") return normalized_package_name(extra_);
    if (variable == "os_name") return "posix";
    if (variable == "platform_machine") return "x86-64";
    if (variable.ends_with("implementation") || variable == "implementation_name") return "cpython";
    return variable.starts_with("python_") ? python_.text() : "linux";
  }

  bool take(std::string_view word) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    const bool is_next = rest_.starts_with(word);
    if (is_next) rest_.remove_prefix(word.size());
    return is_next;
  }

  std::string take_until(std::string_view stops) {
    take("");
    std::string word(rest_.substr(0, rest_.find_first_of(stops)));
    rest_.remove_prefix(word.size());
    return word;
  }

  std::string_view rest_;
  const Version& python_;
  std::string_view extra_;
};

// Returns a version just below `limit`: 3.20.999 for 3.21, and 1.999 for 2.0.
Version just_below(Version limit) {
  while (limit.has_minor() && limit.parts.back() == 0) limit.parts.pop_back();
  limit.parts.back() = std::max(limit.parts.back() - 1, 0);
  limit.parts.push_back(kHighestPart);
  return limit;
}

// Returns the first version after a bound such as ==1.2.* or ~=1.2.3.
PackageVersion end_of_series(const Requirement::Bound& bound) {
  Version end = bound.version.release();
  if (!bound.is_prefix) end.parts.pop_back();
  end.parts.back() += end.parts.back() < INT32_MAX ? 1 : 0;
  const int64_t epoch = bound.version.epoch();
  return (epoch == 0 ? "" : std::to_string(epoch) + "!") + end.text();
}

bool is_series(const Requirement::Bound& bound) {
  return bound.is_prefix || bound.comparison == Comparison::kCompatible;
}

}  // namespace

std::string normalized_package_name(std::string_view name) {
  std::string normalized = lower_case(std::string(name));
  std::ranges::replace_if(
      normalized, [](char letter) { return letter == '_' || letter == '.'; }, '-');
  return normalized;
}

std::optional<Requirement> Requirement::parse(std::string_view text) {
  const size_t marker = std::min(text.find(';'), text.size());
  const std::string head = trimmed(text.substr(0, marker));
  const size_t name_end = std::min(head.find_first_of(" \t[(=!<>~@"), head.size());
  Requirement requirement{normalized_package_name(head.substr(0, name_end)),
                          {},
                          trimmed(text.substr(std::min(marker + 1, text.size())))};
  const std::string& name = requirement.name;
  if (name.empty() || name.starts_with('-') ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    return std::nullopt;

  const size_t extras_end = head.find(']');
  std::string bounds = head.substr(extras_end == std::string::npos ? name_end : extras_end + 1);
  std::erase_if(bounds, [](char letter) { return has_any(" \t()", {{&letter, 1}}); });
  if (bounds.starts_with('@')) return requirement;  // A URL follows.
  for (const std::string& part : split(bounds, ",")) {
    if (part.empty()) continue;
    const std::optional<Bound> bound = parse_bound(part);
    if (!bound ||
        (bound->comparison == Comparison::kCompatible && !bound->version.release().has_minor()))
      return std::nullopt;
    requirement.bounds.push_back(*bound);
  }
  return requirement;
}

bool Requirement::Bound::accepts(const PackageVersion& own) const {
  const std::strong_ordering plain = own.compare_without_labels(version);
  const size_t parts = version.release().parts.size();
  switch (comparison) {
    case Comparison::kEqual:
    case Comparison::kNotEqual:
      return (is_prefix                 ? starts_with(own, version, parts)
              : version.label().empty() ? std::is_eq(plain)
                                        : own == version) == (comparison == Comparison::kEqual);
    case Comparison::kAtMost:
      return std::is_lteq(plain);
    case Comparison::kAtLeast:
      return std::is_gteq(plain);
    case Comparison::kBelow:
      // <2.0 keeps out 2.0rc1 too.
      return own < version &&
             !(own.has_same_base(version) && own.is_prerelease() && !version.is_prerelease());
    case Comparison::kAbove:
      return own > version &&
             !(own.has_same_base(version) &&
               (!own.label().empty() || (own.is_postrelease() && !version.is_postrelease())));
    case Comparison::kCompatible:
      return std::is_gteq(plain) && starts_with(own, version, parts - 1);
  }
  return false;
}

bool Requirement::accepts(const PackageVersion& version) const {
  return std::ranges::all_of(bounds, [&](const Bound& bound) { return bound.accepts(version); });
}

Requirement Requirement::without_labels() const {
  Requirement plain = *this;
  for (Bound& bound : plain.bounds) bound.version = bound.version.without_label();
  return plain;
}

bool Requirement::applies(const Version& python, std::string_view extra) const {
  return marker.empty() || Marker(marker, python, extra).any_of_alternatives();
}

std::string Requirement::text() const {
  std::string text = name;
  for (const Bound& bound : bounds) {
    text.append(&bound == bounds.data() ? "" : ",")
        .append(kComparisons.at(static_cast<size_t>(bound.comparison)))
        .append(bound.version.text())
        .append(bound.is_prefix ? ".*" : "");
  }
  return text;
}

Requirement requirement(std::string_view text) { return Requirement::parse(text).value(); }

Requirement exactly(const std::string& name, const PackageVersion& version) {
  return {name, {{Comparison::kEqual, version}}, ""};
}

std::vector<Requirement> requirements_in(std::string_view list) {
  std::vector<Requirement> requirements;
  for (const std::string& text : split(list, " ")) {
    if (std::optional<Requirement> one = Requirement::parse(text))
      requirements.push_back(std::move(*one));
  }
  return requirements;
}

// If any version is accepted, then so is one at a bound, just below a bound, or above all bounds.
std::optional<PackageVersion> version_accepted_by(const std::vector<Requirement>& requirements) {
  std::optional<PackageVersion> best;
  const auto consider = [&](const PackageVersion& version) {
    if ((!best || *best < version) &&
        std::ranges::all_of(requirements, [&](const auto& one) { return one.accepts(version); }))
      best = version;
  };
  consider(PackageVersion(Version{{kHighestPart}}));
  for (const Requirement& one : requirements) {
    for (const Requirement::Bound& bound : one.bounds) {
      const Version& release = bound.version.release();
      if (!release.known()) continue;
      consider(bound.version);
      consider(PackageVersion(just_below(release)));
      if (is_series(bound)) consider(PackageVersion(just_below(end_of_series(bound).release())));
      if (release.major_part() >= kHighestPart) consider(release.text() + ".1");
    }
  }
  return best;
}

Requirement tightest(const std::vector<Requirement>& requirements) {
  using enum Comparison;
  Requirement joined{requirements.front().name, {}, ""};
  std::optional<Requirement::Bound> lower;
  std::optional<Requirement::Bound> upper;
  std::optional<Requirement::Bound> exact;
  const auto narrow = [](std::optional<Requirement::Bound>& side, const Requirement::Bound& bound) {
    const bool is_lower = bound.comparison == kAtLeast || bound.comparison == kAbove;
    const bool is_strict = bound.comparison == kAbove || bound.comparison == kBelow;
    if (!side ||
        (bound.version == side->version ? is_strict : (bound.version > side->version) == is_lower))
      side = bound;
  };
  for (const Requirement& one : requirements) {
    for (const Requirement::Bound& bound : one.bounds) {
      const Comparison comparison = bound.comparison;
      if (comparison == kNotEqual) {
        joined.bounds.push_back(bound);
      } else if (is_series(bound)) {
        narrow(lower, {kAtLeast, bound.version});
        narrow(upper, {kBelow, end_of_series(bound)});
      } else if (comparison == kEqual) {
        if (!exact || exact->version.label().empty()) exact = bound;
      } else {
        narrow(comparison == kAtLeast || comparison == kAbove ? lower : upper, bound);
      }
    }
  }
  if (exact) return {joined.name, {*exact}, ""};
  // The lower limit makes pip replace an installed version that is too old.
  if (lower) joined.bounds.insert(joined.bounds.begin(), *lower);
  if (upper) joined.bounds.push_back(*upper);
  return joined;
}

}  // namespace tfguard
