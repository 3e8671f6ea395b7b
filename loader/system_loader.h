#pragma once

#include <string>
#include <vector>

namespace tfguard {

// The parts of a library search that are built into a machine's loader.
struct SystemLoader {
  std::string cache_path = "/etc/ld.so.cache";
  std::vector<std::string> default_folders;
  // Tried in this order within each folder, before the folder itself.
  std::vector<std::string> subfolders;
  std::string lib_token;       // $LIB
  std::string platform_token;  // $PLATFORM

  static SystemLoader of_this_machine();
};

}  // namespace tfguard
