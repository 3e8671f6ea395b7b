// What a list of jobs, or a report on thousands of processes, needs to know about one of them.
#pragma once

#include <algorithm>

#include "forensics/knowledge/finding_ids.h"

namespace tfguard {

// A property of a process that could explain why it works while another process fails.
struct Aspect {
  std::string identity;  // Equal for aspects that have the same effect, even if their paths differ.
  std::string text;
};
TFGUARD_FIELDS(Aspect, identity, text)

// The key is a name such as "libcudnn" or "driver".
using Aspects = std::map<std::string, Aspect>;

// A finding without its details.
struct Headline {
  Id id = Id::kNotChecked;
  Severity severity = Severity::kError;
  std::string summary;
  std::string subject;
  std::optional<Id> cause;
  std::string line;  // Such as "train.py:24".
  std::optional<Device> card;
  bool blames_card = false;
};
TFGUARD_FIELDS(Headline, id, severity, summary, subject, cause, line, card, blames_card)

struct ProcessSummary {
  Process process;  // Without its variables.
  std::optional<int64_t> end_unix_ns;
  std::string framework;
  Aspects stack;
  std::vector<Device> used_cards;
  std::vector<Headline> findings;
  uint64_t outputs = 0;
  uint64_t checked_outputs = 0;
  // The ranks of a job usually make equal numbers of these two kinds of call.
  uint64_t collectives = 0;
  uint64_t launches = 0;
  CleanPeers clean_peers = {};
  std::string death = {};  // The type of its exception, its signal or its bad status, if known.
  bool is_commands_death = false;  // That is how the command under `tfguard run` ended.

  bool has_error() const {
    return std::ranges::count(findings, Severity::kError, &Headline::severity) != 0;
  }
};
TFGUARD_FIELDS(ProcessSummary, process, end_unix_ns, framework, stack, used_cards, findings,
               outputs, checked_outputs, collectives, launches, clean_peers, death,
               is_commands_death)

// A packed trace starts with its summary, so that a list need not unpack it and apply the rules. It
// holds what the job's own tfguard concluded.
std::string encode_summary(ProcessSummary summary);
// Returns nullopt if the bytes are damaged.
std::optional<ProcessSummary> decode_summary(std::string_view bytes);
// Reads the layout of release 0.1.0.
std::optional<ProcessSummary> decode_first_summary(std::string_view bytes);

}  // namespace tfguard
