#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tfguard {

// What the dynamic loader knows about a program or library when it searches on its behalf.
struct SharedObject {
  // As the loader opened it. Symlinks are not resolved, because $ORIGIN does not resolve them.
  std::string path;
  std::string soname;
  std::vector<std::string> needed;
  std::optional<std::string> rpath;
  std::optional<std::string> runpath;
  bool skips_default_folders = false;  // Linked with -z nodefaultlib.
};

}  // namespace tfguard
