// The messages that jobs die with: what each means, and which findings can be behind it.
#pragma once

#include <string>
#include <vector>

#include "base/literal.h"
#include "forensics/knowledge/causes.h"

namespace tfguard {

struct Symptom {
  Literal key;  // Traces store it.
  // Separated by "|". In one of them, "..." stands for any text, and '{a b}' for 'a' or 'b'.
  Literal wordings;
  Literal meaning;
  Literal causes;  // Finding ids and keys of causes, the most frequent first.
  // Set if this decides what an exception is about.
  std::optional<Topic> topic = {};
};

// Returns null if only another release knows the key.
const Symptom* symptom_named(std::string_view key);

// Returns null unless a row has this name of a status as its first wording.
const Symptom* symptom_of_status(std::string_view name);

struct KnownMessage {
  std::string text;
  std::string meaning;
  std::vector<std::string> causes;
  const Symptom* symptom = nullptr;  // Null for the name of a status.
};

// Letter case, punctuation and line breaks do not matter. The most telling match comes first.
std::vector<KnownMessage> known_messages_in(std::string_view pasted);

// A message is read once, when it is recorded, with these two.
Topic topic_of(std::string_view exception_type, std::string_view message);
// Call this once the exception has its masked message, its topic and its imports.
Symptoms symptoms_of(const UncaughtException& exception);

}  // namespace tfguard
