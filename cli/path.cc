#include <CLI/CLI.hpp>

#include "base/files.h"
#include "cli/commands.h"

namespace tfguard {

std::string shim_path() {
  const std::string folder = folder_of(this_executable());
  for (const char* relative : {"/libtfguard.so", "/../" TFGUARD_LIBRARY_FOLDER "/libtfguard.so"}) {
    if (std::string path = real_path(folder + relative); !path.empty()) return path;
  }
  throw Refusal("libtfguard.so is neither in " + folder + " nor in ../" TFGUARD_LIBRARY_FOLDER);
}

void add_path_command(CLI::App& app) {
  app.add_subcommand("path", "Print the library's path, for LD_PRELOAD=$(tfguard path)")
      ->callback([] { print(shim_path() + "\n"); });
}

}  // namespace tfguard
