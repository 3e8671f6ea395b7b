#include "loader/ld_cache.h"

#include <cstdint>
#include <cstring>

namespace tfguard {
namespace {

// Up to glibc 2.31, ldconfig writes a table in the old format in front of the current one.
constexpr std::string_view kOldMagic = "ld.so-1.7.0";
constexpr size_t kOldCountOffset = 12;
constexpr size_t kOldHeaderBytes = 16;
constexpr size_t kOldEntryBytes = 12;

constexpr std::string_view kMagic = "glibc-ld.so.cache1.1";
constexpr size_t kHeaderBytes = 48;
constexpr int32_t kGlibcX8664 = 0x0303;

struct Entry {
  int32_t flags;
  uint32_t name;
  uint32_t path;
  uint32_t kernel_version;
  uint64_t hwcaps;
};

template <class T>
T read_at(std::string_view bytes, size_t offset) {
  T value{};
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

std::string_view from(std::string_view bytes, size_t offset) {
  return offset < bytes.size() ? bytes.substr(offset) : std::string_view();
}

std::string_view string_at(std::string_view bytes, size_t offset) {
  const std::string_view rest = from(bytes, offset);
  return rest.substr(0, rest.find('\0'));
}

}  // namespace

std::vector<std::string> cached_paths(std::string_view cache, std::string_view name) {
  if (cache.starts_with(kOldMagic)) {
    const size_t end = kOldHeaderBytes + kOldEntryBytes * read_at<uint32_t>(cache, kOldCountOffset);
    cache = from(cache, (end + 7) & ~size_t{7});
  }
  if (!cache.starts_with(kMagic)) return {};
  const size_t end = kHeaderBytes + sizeof(Entry) * read_at<uint32_t>(cache, kMagic.size());
  if (end > cache.size()) return {};

  std::vector<std::string> paths;
  for (size_t offset = kHeaderBytes; offset < end; offset += sizeof(Entry)) {
    const auto entry = read_at<Entry>(cache, offset);
    if (entry.flags == kGlibcX8664 && entry.hwcaps == 0 && string_at(cache, entry.name) == name) {
      paths.emplace_back(string_at(cache, entry.path));
    }
  }
  return paths;
}

}  // namespace tfguard
