#pragma once

#include <string>
#include <vector>

#include "forensics/facts/facts.h"
#include "forensics/rules/importance.h"
#include "forensics/trace/writer.h"

namespace tfguard {

// Holds the facts of one process. Memory and the trace hold the same facts, so that the log and a
// later report agree. When there are too many, the least important are dropped and counted.
class FactStore {
 public:
  // `trace` must already contain `process`.
  FactStore(TraceWriter& trace, const Process& process);

  const Facts& facts() const { return facts_; }

  // Returns whether other facts were dropped to make room.
  bool add(Fact fact);
  // Returns the facts that are still true in a forked child.
  std::vector<Fact> inherited_by_child() const;
  // Makes the facts what a reader of the trace would find if the process ended now.
  void note_end();

 private:
  struct Record {
    Fact fact;
    std::string line;
  };

  std::vector<std::pair<Importance, size_t>> order_of_dropping() const;
  Facts kept_facts() const;
  size_t drop_least_important(size_t newest);

  TraceWriter& trace_;
  std::vector<Record> records_;
  Facts facts_;
  bool has_ended_ = false;
};

}  // namespace tfguard
