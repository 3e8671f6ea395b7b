// What a list of jobs, or a report on thousands of processes, needs to know about one of them.
#pragma once

#include "forensics/findings/rules.h"
#include "forensics/summary/aspects.h"

namespace tfguard {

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

  bool has_error() const;
};
TFGUARD_FIELDS(ProcessSummary, process, end_unix_ns, framework, stack, used_cards, findings,
               outputs, checked_outputs, collectives, launches, clean_peers)

ProcessSummary summarize(const Facts& facts, const Findings& findings);

}  // namespace tfguard
