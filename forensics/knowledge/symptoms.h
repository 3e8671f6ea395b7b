// The messages that jobs die with: what each means, and which findings can be behind it.
#pragma once

#include <string>
#include <vector>

#include "forensics/knowledge/finding_ids.h"

namespace tfguard {

struct KnownMessage {
  std::string text;
  std::string meaning;
  std::vector<Id> causes;  // The most likely first.
};

// Letter case, punctuation and line breaks do not matter. The most telling match comes first.
std::vector<KnownMessage> known_messages_in(std::string_view pasted);

// A message is read once, when it is recorded, with these two.
Topic topic_of(std::string_view exception_type, std::string_view message);
// Call this once the exception has its masked message, its topic and its imports.
Symptoms symptoms_of(const UncaughtException& exception);

}  // namespace tfguard
