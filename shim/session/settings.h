// The TFGUARD_ variables, which docs/settings.md describes.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace tfguard {

enum class LogLevel { kOff, kError, kWarn, kInfo, kDebug };

struct Settings {
  bool disabled = false;
  LogLevel log_level = LogLevel::kInfo;
  std::string log_file;
  uint64_t keep_bytes = uint64_t{100} << 20;
  bool check_batched = true;
  uint64_t every = 1;
  std::set<std::string> fail_on;  // Finding ids, or "error".
  std::set<std::string> ignore;

  // One for each variable that was not understood, and so left at its default.
  std::vector<std::string> warnings;

  // Takes NAME=value entries. TFGUARD_DIR is TraceFolder's, which the command shares.
  static Settings parse(std::span<const std::string> environment);
};

}  // namespace tfguard
