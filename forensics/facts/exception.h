#pragma once

#include <optional>
#include <string>
#include <vector>

#include "forensics/facts/call_site.h"

namespace tfguard {

// What an exception is about. It is stored, because redaction removes the message.
enum class Topic { kOther, kLoading, kGpu, kGpuMemory, kBadValue, kPackages, kXlaTools };

// The last exception that Python printed because nothing caught it.
struct UncaughtException {
  std::string type;
  std::string message;
  std::optional<Frame> source;
  Topic topic = Topic::kOther;
  // The installed packages whose import it has ended, innermost first.
  std::vector<std::string> imports = {};
};
TFGUARD_FIELDS(UncaughtException, type, message, source, topic, imports)

}  // namespace tfguard
