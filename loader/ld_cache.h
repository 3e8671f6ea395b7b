#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tfguard {

// The x86-64 files that the bytes of an ld.so.cache list for `name`, the loader's choice first.
// Entries for glibc-hwcaps folders are left out. A damaged cache lists nothing.
std::vector<std::string> cached_paths(std::string_view cache, std::string_view name);

}  // namespace tfguard
