// What a running job's log says, and whether the job must stop. The shim sees only this class.
#pragma once

#include <map>

#include "forensics/present/lines.h"
#include "forensics/rules/problem.h"
#include "forensics/settings.h"
#include "forensics/trace/summary.h"

namespace tfguard {

struct Finding;
struct Presentation;

class Commentary {
 public:
  enum class Moment {
    kAnyTime,
    kBeforeCall,  // The job is using CUDA now, so it will not retry a failed load.
    kAtExit,
  };

  struct Message {
    LogLevel level;
    Lines lines;
  };

  // What would be true if the process ended now. A dying process cannot apply the rules.
  struct Outlook {
    bool has_findings = false;
    bool has_errors = false;
    std::optional<Id> error;  // These leave out what TFGUARD_IGNORE names.
    std::optional<Id> fatal;
    Lines verdict;
  };

  struct Review {
    std::vector<Message> messages;
    Problems added;
    Outlook outlook;
    bool may_stop = false;   // TFGUARD_FAIL_ON names a finding, which a retry may still withdraw.
    std::optional<Id> stop;  // It ends the job now.
  };

  explicit Commentary(const Settings& settings) : settings_(settings) {}

  // Tells each finding once, and says when one no longer holds or its fix has changed.
  Review review(const Facts& facts, Moment moment);
  // Returns the closing line and the verdict.
  Message close(const Facts& facts, const std::string& trace_path) const;

  // Facts were dropped without being disproved, so the next review withdraws nothing.
  void note_facts_removed() { were_facts_removed_ = true; }
  // What has been told so far is the parent's to sum up.
  void note_fork();

 private:
  struct Told {
    Severity severity;
    std::string summary;
    std::optional<std::string> fix = {};  // Set if the finding was told in full.
  };

  bool is_ignored(Id id) const;
  Presentation present_unignored(const Facts& facts, Problems problems) const;
  const Problem* first_fatal(const Problems& problems, bool counts_provisional) const;
  Outlook outlook_for(const Facts& facts, const Problems& problems, const Presentation& now) const;
  Lines tell(Finding finding, Told& told);
  Lines tell_fixes(const Finding& finding);

  const Settings& settings_;
  std::map<ProblemKey, Told> told_;
  std::map<std::string, Id> long_fixes_;         // The finding under which each was first told.
  std::map<std::pair<Id, Id>, size_t> effects_;  // How many of each kind every cause has had.
  bool were_facts_removed_ = false;
  bool is_original_ = true;  // The process is no forked child.
  bool has_own_complaint_ = false;
};

// Returns what a list of jobs needs to know about the process.
ProcessSummary summarize(const Facts& facts, const std::vector<Finding>& findings);
ProcessSummary summarize(const Facts& facts);

}  // namespace tfguard
