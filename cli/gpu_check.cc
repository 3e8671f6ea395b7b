#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cerrno>

#include "base/files.h"
#include "cli/commands.h"

namespace tfguard {
namespace {

// A package has the script in libexec. A build has a link to it, or lies in the source tree.
std::string gpu_check_script() {
  const std::string folder = folder_of(this_executable());
  for (const char* relative :
       {"/../libexec/tfguard/gpu-check", "/gpu-check", "/../scripts/gpu-check"}) {
    if (std::string path = real_path(folder + relative); !path.empty()) return path;
  }
  throw Refusal("the test's files are missing from " + folder_of(folder) +
                "/libexec/tfguard. Install tfguard again");
}

// The script takes this process's place, so that it gets every signal itself.
[[noreturn]] void start_gpu_check(const std::optional<std::string>& archive) {
  const std::string script = gpu_check_script();
  const std::string self = this_executable();
  std::vector<const char*> words = {"bash", script.c_str(), "--tfguard", self.c_str()};
  if (archive) words.insert(words.end(), {"-o", archive->c_str()});
  words.push_back(nullptr);
  execvp(words.front(), const_cast<char* const*>(words.data()));
  throw Refusal("gpu-check needs bash, which cannot be run: " + errno_text(errno));
}

}  // namespace

void add_gpu_check_command(CLI::App& app) {
  const auto archive = std::make_shared<std::optional<std::string>>();
  CLI::App* command = app.add_subcommand(
      "gpu-check", "Test tfguard on this machine's GPU, and keep the evidence in one archive");
  command->add_option_function<std::string>(
      "-o,--output", [archive](const std::string& typed) { *archive = typed; },
      "The tar archive to write. It is compressed if its name ends in gz (default: "
      "gpu-check-DATE-TIME.tar.gz)");
  command->footer(
      "The test takes at most eight minutes, needs no network, and sends nothing.\n"
      "PYTHON=PROGRAM chooses the Python that has PyTorch or JAX, and CUBLAS=FILE the cuBLAS.\n"
      "The archive holds the logs, traces and figures of the test's own jobs. They show your\n"
      "user name, the host name and paths, but none of your files.\n"
      "Example:\n  PYTHON=~/envs/torch/bin/python tfguard gpu-check -o a100.tar.gz");
  command->callback([archive] { start_gpu_check(*archive); });
}

}  // namespace tfguard
