#include "loader/system_loader.h"

#include <gnu/libc-version.h>

#include "base/files.h"
#include "loader/processor.h"

namespace tfguard {
namespace {

// Adds every combination of `names` as nested folders, in the loader's order.
void add_combinations(const std::vector<std::string>& names, std::vector<std::string>& folders) {
  for (size_t chosen = (size_t{1} << names.size()) - 1; chosen != 0; --chosen) {
    std::string folder;
    for (size_t i = 0; i < names.size(); ++i) {
      if ((chosen >> (names.size() - 1 - i)) & 1) folder += (folder.empty() ? "" : "/") + names[i];
    }
    folders.push_back(folder);
  }
}

}  // namespace

Version glibc_version() { return Version::parse(gnu_get_libc_version()); }

Version kernel_module_version() {
  return Version::parse(read_file("/sys/module/nvidia/version").value_or(""));
}

SystemLoader SystemLoader::of_this_machine() {
  SystemLoader loader;
  if (is_readable("/lib/x86_64-linux-gnu/libc.so.6")) {
    loader.default_folders = {"/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib",
                              "/usr/lib"};
    loader.lib_token = "lib/x86_64-linux-gnu";
  } else {
    loader.default_folders = {"/lib64", "/usr/lib64"};
    loader.lib_token = "lib64";
  }

  const int level = processor_level();
  const Version glibc = glibc_version();
  const bool names_intel_models = glibc.at_least(2, 26) && is_intel_processor();
  loader.platform_token = names_intel_models && level >= 3 ? "haswell" : "x86_64";

  for (int i = level; i >= 2 && glibc.at_least(2, 33); --i) {
    loader.subfolders.push_back("glibc-hwcaps/x86-64-v" + std::to_string(i));
  }
  if (!glibc.at_least(2, 37)) {
    std::vector<std::string> legacy = {"tls", loader.platform_token};
    if (names_intel_models && level == 4) legacy.emplace_back("avx512_1");
    if (glibc.at_least(2, 26)) legacy.emplace_back("x86_64");
    add_combinations(legacy, loader.subfolders);
  }
  return loader;
}

}  // namespace tfguard
