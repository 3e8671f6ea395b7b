#include "forensics/trace/codec.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "forensics/facts/fields.h"
#include "forensics/facts/names.h"
#include "forensics/knowledge/symptoms.h"
#include "forensics/trace/summary.h"

namespace tfguard {
namespace {

using Json = nlohmann::ordered_json;
// Parses twice as fast as ordered_json, which copies its members whenever it grows.
using Parsed = nlohmann::json;

using Extents = std::array<int32_t, kMaxDimensions>;

// JSON cannot represent these values as numbers.
constexpr std::pair<std::string_view, double> kNonFinite[] = {
    {"nan", NAN}, {"inf", INFINITY}, {"-inf", -INFINITY}};

template <class T>
Json encode(T& value) {
  Json json;
  if constexpr (std::is_floating_point_v<T>) {
    json = std::isfinite(value) ? Json(value)
                                : Json(kNonFinite[std::isnan(value) ? 0
                                                  : value > 0       ? 1
                                                                    : 2]
                                           .first);
  } else if constexpr (std::is_integral_v<T> || std::is_same_v<T, Extents>) {
    json = value;
  } else if constexpr (std::is_enum_v<T>) {
    json = name_of(value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    json = percent_encoded(value);
  } else if constexpr (requires { value.text(); }) {
    json = percent_encoded(value.text());
  } else if constexpr (kIs<T, std::optional>) {
    if (value) json = encode(*value);
  } else if constexpr (kIs<T, std::vector>) {
    for (auto& element : value) json.push_back(encode(element));
  } else if constexpr (kIs<T, std::map>) {
    for (auto& [key, element] : value) json[percent_encoded(key)] = encode(element);
  } else {
    fields([&](const char* key, auto& member) { json[key] = encode(member); }, value);
  }
  return json;
}

// Signed values are clamped, so that adding or subtracting two of them cannot overflow.
template <class T>
T whole_number(const Parsed& json) {
  constexpr int64_t kLargest = (int64_t{1} << 62) - 1;
  const bool is_negative = json.is_number_integer() && !json.is_number_unsigned();
  const uint64_t bits =
      is_negative ? json.get<int64_t>() : json.get_ref<const Parsed::number_unsigned_t&>();
  return static_cast<T>(
      std::is_signed_v<T> ? std::clamp(static_cast<int64_t>(bits), -kLargest, kLargest) : bits);
}

// Throws a Parsed::exception for a value of the wrong type.
template <class T>
void decode(const Parsed& json, T& value) {
  if (json.is_null()) return;
  if constexpr (std::is_floating_point_v<T>) {
    if (!json.is_string()) value = json.get<T>();
    for (const auto& [name, number] : kNonFinite) {
      if (json == name) value = number;
    }
  } else if constexpr (std::is_same_v<T, bool>) {
    value = json.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    value = whole_number<T>(json);
  } else if constexpr (std::is_same_v<T, Extents>) {
    for (size_t i = 0; i < value.size(); ++i) decode(json.at(i), value[i]);
  } else if constexpr (std::is_enum_v<T>) {
    const auto known = names(value);
    const auto found = std::find(known.begin(), known.end(), json.get<std::string>());
    if (found != known.end()) value = static_cast<T>(found - known.begin());
  } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, PackageVersion>) {
    value = percent_decoded(json.get_ref<const std::string&>());
  } else if constexpr (std::is_same_v<T, Version>) {
    value = Version::parse(json.get<std::string>());
  } else if constexpr (std::is_same_v<T, Requirement>) {
    value = Requirement::parse(json.get<std::string>()).value_or(Requirement());
  } else if constexpr (kIs<T, std::optional>) {
    decode(json, value.emplace());
  } else if constexpr (kIs<T, std::vector>) {
    for (const Parsed& element : json) decode(element, value.emplace_back());
  } else if constexpr (kIs<T, std::map>) {
    for (const auto& item : json.items()) decode(item.value(), value[percent_decoded(item.key())]);
  } else {
    const auto decode_member = [&](std::string_view key, auto& member) {
      if (const auto found = json.find(key); found != json.end()) decode(*found, member);
    };
    fields(decode_member, value);
  }
}

template <size_t Index = 0>
std::optional<Fact> decode_kind(const Parsed& json) {
  if constexpr (Index == kFactKinds.size()) {
    return std::nullopt;
  } else {
    const auto body = json.find(kFactKinds[Index].stored_key);
    if (body == json.end()) return decode_kind<Index + 1>(json);
    std::variant_alternative_t<Index, Fact> value;
    decode(*body, value);
    if constexpr (std::is_same_v<decltype(value), UncaughtException>) {
      // Earlier releases stored only the message.
      if (!body->contains("symptoms")) value.symptoms = symptoms_of(value);
    }
    return value;
  }
}

}  // namespace

std::string encode_fact(Fact fact) {
  Json line;
  line[kFactKinds.at(fact.index()).stored_key] =
      std::visit([](auto& value) { return encode(value); }, fact);
  return line.dump();
}

std::optional<Fact> decode_fact(std::string_view line) {
  try {
    return decode_kind(Parsed::parse(line));
  } catch (const Parsed::exception&) {
    return std::nullopt;
  }
}

std::string encode_summary(ProcessSummary summary) { return encode(summary).dump(); }

std::optional<ProcessSummary> decode_summary(std::string_view bytes) try {
  if (!bytes.starts_with("{\"")) return decode_first_summary(bytes);
  ProcessSummary summary;
  decode(Parsed::parse(bytes), summary);
  return summary;
} catch (const Parsed::exception&) {
  return std::nullopt;
}

std::string_view library_key_of(std::string_view line) {
  return line.starts_with(R"({"library":{"id":)") ? line.substr(0, line.find(',')) : "";
}

bool is_of_unknown_kind(std::string_view line) {
  const Parsed json = Parsed::parse(line, nullptr, false);
  const auto is_it = [&](const FactKind& kind) { return json.contains(kind.stored_key); };
  return json.is_object() && json.size() == 1 &&
         std::none_of(kFactKinds.begin(), kFactKinds.end(), is_it);
}

}  // namespace tfguard
