#pragma once

#include <optional>
#include <string>
#include <vector>

#include "forensics/facts/call_site.h"

namespace tfguard {

// What an exception is about. It is stored, because redaction removes the message.
enum class Topic { kOther, kLoading, kGpu, kGpuMemory, kBadValue, kPackages, kXlaTools };

// What the rules need to know of a message. They never read the message itself.
struct Symptoms {
  bool lacks_file = false;  // A package or a library is absent, or lacks a symbol version.
  std::vector<std::string> phrases = {};  // The symptoms of pins that the message holds.
  // The words of a failed import or load, normalised like package names. The installed packages
  // are read later, so it is not yet known which words name one. No output may show these.
  std::vector<std::string> names = {};
  std::vector<std::string> known = {};  // The keys of its rows in the table of symptoms.
};
TFGUARD_FIELDS(Symptoms, lacks_file, phrases, names, known)

// The last exception that Python printed because nothing caught it.
struct UncaughtException {
  std::string type;
  std::string message;
  std::optional<Frame> source;
  Topic topic = Topic::kOther;
  // The installed packages whose import it has ended, innermost first.
  std::vector<std::string> imports = {};
  Symptoms symptoms = {};
};
TFGUARD_FIELDS(UncaughtException, type, message, source, topic, imports, symptoms)

}  // namespace tfguard
