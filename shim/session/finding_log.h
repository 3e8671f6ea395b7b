#pragma once

#include <map>
#include <string>
#include <vector>

#include "forensics/facts/facts.h"
#include "forensics/findings/lines.h"
#include "shim/session/log.h"

namespace tfguard {

// Logs each finding once, says when one no longer holds, and applies TFGUARD_IGNORE and
// TFGUARD_FAIL_ON.
class FindingLog {
 public:
  FindingLog(const Settings& settings, const Log& log) : settings_(settings), log_(log) {}

  bool is_changed_by(const std::vector<Finding>& findings) const;
  // Logs the changes since the previous update, and returns the new findings.
  std::vector<const Finding*> update(const std::vector<Finding>& findings);

  // Called when facts were removed without being disproved: they were dropped, or belong to the
  // parent process. The next update then does not log the missing findings as withdrawn.
  void note_facts_removed() { were_facts_removed_ = true; }

  // Returns the first finding for which TFGUARD_FAIL_ON ends the job, or null.
  const Finding* first_fatal(const std::vector<Finding>& findings, bool counts_provisional) const;
  const Finding* first_error(const std::vector<Finding>& findings) const;

  void write_closing_line(std::vector<Finding> findings, const Facts& facts,
                          const std::string& trace_path) const;

 private:
  struct Logged {
    Severity severity;
    std::string summary;
  };

  bool is_ignored(Id id) const;
  Lines lines_for(Finding finding);

  const Settings& settings_;
  const Log& log_;
  std::map<std::pair<Id, std::string>, Logged> logged_;  // Keyed by id and subject.
  std::map<std::string, Id> long_fixes_;  // The finding under which each was first logged.
  bool were_facts_removed_ = false;
};

}  // namespace tfguard
