#include "forensics/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/files.h"
#include "forensics/knowledge/finding_ids.h"

namespace tfguard {
namespace {

constexpr std::string_view kPrefix = "TFGUARD_";
constexpr std::string_view kSpaces = " \t\r\n";

// Returns the value in lower case, without spaces and with '-' for '_'. Ignores the job's locale.
std::string normalised(std::string_view value) {
  std::string word;
  for (const char c : value) {
    if (kSpaces.find(c) != std::string_view::npos) continue;
    word += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c == '_' ? '-' : c;
  }
  return word;
}

template <class Words>
bool is_one_of(std::string_view word, const Words& choices) {
  return std::find(choices.begin(), choices.end(), word) != choices.end();
}

bool is_no(std::string_view word) {
  return is_one_of(word, words("0", "false", "no", "off", "none"));
}
bool is_yes(std::string_view word) { return is_one_of(word, words("1", "true", "yes", "on")); }

std::set<std::string> items_of(std::string_view list) {
  std::set<std::string> items;
  for (const std::string& item : split(list, ",; \t")) items.insert(normalised(item));
  items.erase("");
  return items;
}

// Each reader takes the value as the user typed it. If the value is invalid, the reader leaves the
// setting unchanged and returns the valid choices.
using Choices = std::optional<std::string>;

Choices read_switch(bool& setting, std::string_view value) {
  const std::string word = normalised(value);
  if (!is_yes(word) && !is_no(word)) return "1, true, yes, on, 0, false, no or off";
  setting = is_yes(word);
  return {};
}

Choices read_log_level(LogLevel& setting, std::string_view value) {
  constexpr auto kLevels = words("off", "error", "warn", "info", "debug");
  std::string word = normalised(value);
  if (word == "warning") word = "warn";
  if (is_no(word)) word = "off";
  if (is_yes(word)) word = "info";
  const auto* const level = std::find(kLevels.begin(), kLevels.end(), word);
  if (level == kLevels.end()) return "off, error, warn, info or debug";
  setting = static_cast<LogLevel>(level - kLevels.begin());
  return {};
}

Choices read_text(std::string& setting, std::string_view value) {
  setting = value;
  return {};
}

// Removes a number such as 1.5 from the start of `text`. Avoids strtod, whose result depends on the
// job's locale.
std::optional<double> take_decimal(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  const std::vector<std::string> parts = split(digits, ".");
  if (parts.empty() || parts.size() > 2 || digits.size() > 15 || digits.empty() || digits == ".")
    return std::nullopt;
  double number = 0;
  for (const char digit : parts.front() + (parts.size() == 2 ? parts.back() : ""))
    number = number * 10 + (digit - '0');
  for (size_t i = 0; parts.size() == 2 && i < parts.back().size(); ++i) number /= 10;
  text.remove_prefix(digits.size());
  return number;
}

// The sign is required, because 0.5 alone could mean a half or half a percent.
Choices read_percentage(double& setting, std::string_view value) {
  std::string word = normalised(value);
  std::replace(word.begin(), word.end(), ',', '.');
  std::string_view sign = word;
  const std::optional<double> percent = take_decimal(sign);
  if (!percent || *percent > 100 ||
      !(sign == "%" || sign == "％" || (sign.empty() && percent == 0)))
    return "a percentage up to 100%, with its sign, such as 2% or 0.3%";
  setting = *percent / 100;
  return {};
}

Choices read_size(uint64_t& setting, std::string_view value) {
  constexpr const char* kChoices = "a size such as 500K, 100M or 2G";
  constexpr std::string_view kUnits = "kmgt";
  const std::string word = normalised(value);
  std::string_view unit = word;
  const std::optional<double> number = take_decimal(unit);
  if (!number) return kChoices;
  double size = *number;
  if (const size_t power = unit.empty() ? std::string::npos : kUnits.find(unit.front());
      power != std::string::npos) {
    size *= static_cast<double>(uint64_t{1} << (10 * (power + 1)));
    unit.remove_prefix(unit.ends_with("ib") ? 2 : 1);
  }
  if (!unit.empty() && unit != "b") return kChoices;
  setting = static_cast<uint64_t>(std::min(size, 1e18));
  return {};
}

Choices read_routes(RouteSet& setting, std::string_view value) {
  constexpr auto kRoutes = words("batched", "gemm", "conv");
  const std::string word = normalised(value);
  const std::set<std::string> kinds = items_of(value);
  const auto is_kind = [&](const std::string& kind) {
    return kind == "all" || is_one_of(kind, kRoutes);
  };
  if (!is_no(word) && !is_yes(word) && !std::all_of(kinds.begin(), kinds.end(), is_kind))
    return "all, off, or a list of batched, gemm and conv";
  for (size_t route = 0; route < kRoutes.size(); ++route)
    setting[route] =
        is_yes(word) || kinds.contains("all") || kinds.contains(std::string(kRoutes[route]));
  return {};
}

Choices read_sampling(Sampling& setting, std::string_view value) {
  const std::string word = normalised(value);
  if (word == "auto" || word == "budget") {
    setting = {0, word == "budget"};
    return {};
  }
  uint64_t every = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), every);
  if (error != std::errc() || end != word.data() + word.size() || every == 0)
    return "auto, budget, or a whole number from 1";
  setting = {every};
  return {};
}

Choices read_ops(OpWatch& setting, std::string_view value) {
  const std::string word = normalised(value);
  uint32_t step = word == "all" ? 1 : 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), step);
  const bool is_number = error == std::errc() && end == word.data() + word.size();
  if (!is_number && !is_no(word) && word != "all" && word != "loss")
    return "loss, all, off, or the number of the first step to scan";
  setting = {!is_no(word), step};
  return {};
}

Choices read_list(FindingIds& setting, std::string_view value,
                  std::vector<std::string_view> allowed) {
  if (is_no(normalised(value))) value = "";
  for (const std::string_view id : names(Id{})) allowed.push_back(id);
  const std::set<std::string> items = items_of(value);
  for (const std::string& item : items) {
    if (!is_one_of(item, allowed)) return fmt::format("a list of {}", fmt::join(allowed, ", "));
  }
  setting = items;
  return {};
}

Choices read_ids(FindingIds& setting, std::string_view value) {
  return read_list(setting, value, {});
}

Choices read_ids_or_error(FindingIds& setting, std::string_view value) {
  return read_list(setting, value, {"error"});
}

struct Variable {
  std::string_view name;
  Choices (*read)(Settings&, std::string_view);
};

#define TFGUARD_VARIABLE(Type, member, initial, name, read, help) \
  {name, [](Settings& settings, std::string_view value) { return read(settings.member, value); }},
constexpr Variable kVariables[] = {TFGUARD_SETTINGS(TFGUARD_VARIABLE)};
#undef TFGUARD_VARIABLE

std::string known_names() {
  std::vector<std::string_view> known;
  for (const Variable& variable : kVariables) known.push_back(variable.name);
  return fmt::format("{}{}", kPrefix, fmt::join(known, ", " + std::string(kPrefix)));
}

const Variable* variable_named(std::string_view name) {
  for (const Variable& variable : kVariables) {
    if (variable.name == name.substr(kPrefix.size())) return &variable;
  }
  return nullptr;
}

Choices apply(const Variable& variable, std::string_view value, Settings& settings) {
  return normalised(value).empty() ? Choices() : variable.read(settings, value);
}

}  // namespace

std::optional<std::string> Settings::choices_if_invalid(std::string_view name,
                                                        std::string_view value) {
  Settings unused;
  return apply(*variable_named(name), value, unused);
}

Settings Settings::parse(std::span<const std::string> environment) {
  Settings settings;
  for (const std::string_view entry : environment) {
    const size_t equals = entry.find('=');
    if (!entry.starts_with(kPrefix) || equals == std::string_view::npos) continue;
    const std::string_view name = entry.substr(0, equals);
    const std::string_view value = entry.substr(equals + 1);
    const Variable* const variable = variable_named(name);
    if (!variable) {
      settings.warnings.push_back(fmt::format(
          "{} is not a setting, so it is ignored. The settings are {}", name, known_names()));
    } else if (const auto choices = apply(*variable, value, settings)) {
      settings.warnings.push_back(fmt::format(
          "{}={} is ignored, because that value is not valid. Use {}", name, value, *choices));
    }
  }
  return settings;
}

}  // namespace tfguard
