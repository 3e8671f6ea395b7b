#include "cli/arguments.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <ctime>

#include "base/durations.h"
#include "base/files.h"
#include "forensics/settings.h"

namespace tfguard {
namespace {

[[noreturn]] void refuse_value(const std::string& option, const std::string& typed,
                               std::string_view choices) {
  throw Refusal(fmt::format("{} does not take '{}'. Use {}", option, typed, choices));
}

// Any start of a unit's name will do.
std::optional<double> seconds_in(std::string_view unit) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"seconds", 1},   {"secs", 1},    {"minutes", kMinute}, {"mins", kMinute},
      {"hours", kHour}, {"hrs", kHour}, {"days", kDay},       {"weeks", 7 * kDay}};
  for (const auto& [name, seconds] : kUnits) {
    if (name.starts_with(unit)) return seconds;
  }
  return std::nullopt;
}

// Reads 90, 30s, 10 min, 1.5h, 7d or 1h30m. A bare number is seconds.
std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text) {
  constexpr double kLongest = 36500 * kDay;
  std::string word = lower_case(std::string(text));
  std::erase(word, ' ');
  double total = 0;
  for (std::string_view rest = word; !rest.empty();) {
    double number = 0;
    const auto [end, error] =
        std::from_chars(rest.data(), rest.data() + rest.size(), number, std::chars_format::fixed);
    const bool is_first = rest.size() == word.size();
    rest.remove_prefix(static_cast<size_t>(end - rest.data()));
    const std::string_view unit = rest.substr(0, rest.find_first_of("0123456789"));
    const std::optional<double> seconds = seconds_in(unit);
    if (error != std::errc() || !seconds || !(number >= 0) || (unit.empty() && !is_first))
      return std::nullopt;
    total += number * *seconds;
    rest.remove_prefix(unit.size());
  }
  if (word.empty() || total > kLongest) return std::nullopt;
  return std::chrono::nanoseconds(static_cast<int64_t>(total * 1e9));
}

std::optional<time_t> parse_date(const std::string& text) {
  for (const char* format : {"%F", "%F %R", "%F %T", "%FT%R", "%FT%T", "%FT%TZ"}) {
    tm date{};
    date.tm_isdst = -1;
    const char* const end = strptime(text.c_str(), format, &date);
    if (!end || *end != '\0' || date.tm_year < 70 || date.tm_year >= 300) continue;
    // These take February 31 for a day in March.
    const int day = date.tm_mday;
    const time_t moment = text.ends_with('Z') ? timegm(&date) : mktime(&date);
    if (date.tm_mday == day) return moment;
  }
  if (lower_case(text) != "today" && lower_case(text) != "yesterday") return std::nullopt;
  const time_t now = time(nullptr);
  tm date{};
  localtime_r(&now, &date);
  date.tm_hour = date.tm_min = date.tm_sec = 0;
  if (lower_case(text) == "yesterday") --date.tm_mday;
  return mktime(&date);
}

}  // namespace

std::chrono::nanoseconds duration_for(const std::string& option, const std::string& typed) {
  const std::optional<std::chrono::nanoseconds> duration = parse_duration(typed);
  if (!duration || duration->count() == 0)
    refuse_value(option, typed, "a length of time such as 90s, 10m or 2h");
  return *duration;
}

// A bare number is refused, because 30 could be meant as days and would be taken as seconds.
int64_t moment_for(const std::string& option, const std::string& typed) {
  const std::string text = trimmed(typed);
  if (const std::optional<time_t> date = parse_date(text)) return *date * kNsPerSecond;
  if (text.ends_with('M') && text.find_first_not_of("0123456789. ") == text.size() - 1)
    refuse_value(option, typed, "min for minutes, or days instead of months, as in 180d");
  const std::optional<std::chrono::nanoseconds> age = parse_duration(text);
  if (!age || (text != "0" && text.find_first_not_of("0123456789.") == std::string::npos))
    refuse_value(option, typed,
                 "an age with its unit, such as 2h or 30d, or a date such as 2026-03-01");
  return unix_now_ns() - age->count();
}

uint64_t size_for(const std::string& option, const std::string& typed) {
  if (trimmed(typed).empty() || Settings::choices_if_invalid("TFGUARD_KEEP", typed))
    refuse_value(option, typed, "a size such as 500K, 100M or 2G");
  const std::string entry = "TFGUARD_KEEP=" + typed;
  return Settings::parse({&entry, 1}).keep_bytes;
}

void add_since_option(CLI::App& command, std::optional<int64_t>& unix_ns, const std::string& help) {
  command.add_option_function<std::string>(
      "--since", [&unix_ns](const std::string& typed) { unix_ns = moment_for("--since", typed); },
      help);
}

}  // namespace tfguard
