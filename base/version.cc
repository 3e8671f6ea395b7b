#include "base/version.h"

#include <algorithm>
#include <charconv>

namespace tfguard {

Version Version::parse(std::string_view text) {
  Version version;
  if (!text.empty()) version.parts.reserve(4);
  const char* next = text.data();
  const char* const end = next + text.size();
  while (next != end && *next != '-') {
    int part = 0;
    const auto [stop, error] = std::from_chars(next, end, part);
    if (error != std::errc()) break;
    version.parts.push_back(part);
    if (stop == end || *stop != '.') break;
    next = stop + 1;
  }
  return version;
}

Version Version::truncated(size_t count) const {
  Version shorter = *this;
  shorter.parts.resize(std::min(count, parts.size()));
  return shorter;
}

std::string Version::text() const {
  std::string text;
  for (const int part : parts) text += (text.empty() ? "" : ".") + std::to_string(part);
  return text;
}

Version version_after(std::string_view text, std::string_view key) {
  for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const size_t start = std::min(text.find_first_not_of(" '\",:=", at + key.size()), text.size());
    if (Version value = Version::parse(text.substr(start)); value.known()) return value;
  }
  return {};
}

}  // namespace tfguard
