// A whole diagnosis in words.
#pragma once

#include "forensics/present/finding.h"

namespace tfguard {

struct PrintedPlan {
  std::vector<Id> cures;
  std::vector<Fix> steps;  // Each is one command. There are none if nothing fits.
  std::vector<Fix> alternatives;
  bool is_verified = false;
  std::vector<Detail> remarks;   // What was ruled out, what remains, and what is not verified.
  std::vector<Detail> warnings;  // Those of the remarks that a user must not miss.
  std::string new_build = {};    // Set if the steps make a new environment, which then has this.
};

// The few lines with which a broken job's log ends, and its report and its page begin.
struct JobVerdict {
  Id id;
  Severity severity;
  std::string headline;
  std::vector<Detail> details;
  std::optional<Frame> source = {};
  // The job failed for a reason that has nothing to do with CUDA, so its own error must stay in
  // view.
  bool is_beside_the_point = false;
};

struct Presentation {
  Findings findings;
  std::optional<PrintedPlan> plan = {};
  std::optional<JobVerdict> verdict = {};

  bool has_error() const;
};

Presentation present(const Facts& facts, const Diagnosis& diagnosis);
PrintedPlan present(const Facts& facts, const Plan& plan);

// Follows the causes back to the finding that has none.
const Finding& root_of(const Findings& findings, const Finding& finding);

// Returns nullopt if no finding is an error or a warning.
std::optional<JobVerdict> verdict_on(const Facts& facts, const Findings& findings,
                                     const PrintedPlan& plan);
Lines verdict_lines(const JobVerdict& verdict, bool offers_more = true);
// Returns text such as "3 errors; gpu-unsupported led to launch-failed, job-failed".
std::string tally_and_effects(const Findings& findings);
// Returns a line for each finding that the verdict does not tell, with its consequences folded in.
Lines other_lines(const Presentation& all);

// Returns the lines that stand below the heading "Plan".
Lines plan_lines(const PrintedPlan& plan);
std::string plan_headline(const PrintedPlan& plan);
// Returns the finding, with a pointer to the plan's steps in place of each fix that the plan has.
Finding beside_plan(Finding finding, const std::optional<PrintedPlan>& plan);

}  // namespace tfguard
