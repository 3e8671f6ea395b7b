#include "cli/machine_options.h"

#include <CLI/CLI.hpp>
#include <regex>

#include "cli/doctor/gpu_names.h"
#include "forensics/knowledge/drivers.h"

namespace tfguard {
namespace {

// Parses a version with an optional label before it. Any other text gives an unknown version.
Version typed_version(const std::string& text) {
  static const std::regex kVersion(R"(\s*(?:glibc|driver)?[ _-]*[rv]?(\d{1,4}(\.\d{1,4}){0,2})\s*)",
                                   std::regex::icase);
  std::smatch match;
  return text.size() < 100 && std::regex_match(text, match, kVersion) ? Version::parse(match.str(1))
                                                                      : Version();
}

Version cuda_of_typed_driver(const std::string& text) {
  const Version driver = typed_version(text);
  if (!driver.known()) throw Refusal("--driver takes a version such as 470.82, not '" + text + "'");
  if (driver.major_part() < 100)
    throw Refusal(text +
                  " looks like a version of CUDA. --driver takes the driver's version as "
                  "nvidia-smi shows it, such as 470.82");
  if (driver.major_part() >= 1000)
    throw Refusal("there is no driver " + text + ". Is a dot missing?");
  Version cuda = cuda_of_driver(driver);
  if (!cuda.known())
    throw Refusal("driver " + text + " is older than CUDA 8, the oldest CUDA that tfguard knows");
  return cuda;
}

Version typed_glibc(const std::string& text) {
  const Version glibc = typed_version(text);
  if (glibc.major_part() != 2 || !glibc.has_minor())
    throw Refusal("--glibc takes a version such as 2.17, not '" + text + "'");
  return glibc.truncated(2);
}

}  // namespace

void add_machine_options(CLI::App& command, TargetMachine& machine) {
  command.add_option_function<std::string>(
      "--gpu", [&machine](const std::string& name) { machine.gpu = gpu_named(name); },
      "Assume this GPU, such as A100, 'rtx 3090' or compute capability 8.6 (default: this "
      "machine's)");
  command.add_option_function<std::string>(
      "--driver",
      [&machine](const std::string& text) { machine.driver_cuda = cuda_of_typed_driver(text); },
      "Assume this version of the NVIDIA driver, such as 470.82 (default: this machine's)");
  command.add_option_function<std::string>(
      "--glibc", [&machine](const std::string& text) { machine.glibc = typed_glibc(text); },
      "Assume this version of glibc, such as 2.17 (default: this machine's)");
}

}  // namespace tfguard
