// Rules are pure functions from facts to problems. A problem has no words and no fix.
#pragma once

#include "forensics/knowledge/finding_ids.h"
#include "forensics/rules/run/problems.h"
#include "forensics/rules/setup/problems.h"

namespace tfguard {

using ProblemKey = std::pair<Id, std::string>;

struct Problem {
  Id id;
  std::variant<SetupProblem, RunProblem> what;
  // Tells apart problems with the same id. It does not change when more facts arrive.
  std::string subject = {};
  Severity severity = Severity::kError;
  Confidence confidence = Confidence::kProven;
  uint64_t count = 1;
  std::optional<Id> cause = {};
  std::vector<Problem> later = {};     // The first few further failed calls with the same cause.
  std::vector<Suspect> suspects = {};  // What may be behind it, the most likely first.

  // A problem of one library family cannot be the cause of a failed call into another.
  Family family = Family::kNone;
  std::optional<CallSite> site = {};
  std::optional<uint64_t> time_ns = {};
  std::optional<int> device = {};                   // An index into Driver::devices.
  std::optional<StartFailure> failed_start = {};    // The call in which a driver's fault showed.
  std::optional<std::string> orphaned_add_on = {};  // It has no release for this framework.
  bool blames_card = false;                         // The job's own code could not cause it.
  bool is_explained = false;                        // It needs no `cause`.
  bool is_excused = false;                          // It is a note only because of the outcome.
  bool is_provisional = false;                      // It is a failed load, which may be retried.
  bool may_need_another_build = false;              // Of the framework, if nothing else helps.

  ProblemKey key() const { return {id, subject}; }
  bool is_complaint() const { return severity != Severity::kNote; }
  bool is_about_setup() const { return std::holds_alternative<SetupProblem>(what); }

  // `visitor` must accept every kind, so a new kind does not compile until it is handled.
  auto visit(const auto& visitor) const {
    return std::visit([&](const auto& group) { return std::visit(visitor, group); }, what);
  }

  // Returns null unless the problem is a T.
  template <class T>
  const T* as() const {
    using Group =
        std::conditional_t<std::is_constructible_v<RunProblem, T>, RunProblem, SetupProblem>;
    return std::get_if<T>(std::get_if<Group>(&what));
  }
};

using Problems = std::vector<Problem>;

// Applies every rule. A cause comes before its consequences, and notes come last.
Problems find_problems(const Facts& facts);

// Returns the causes of a symptom that their probes do not rule out, the most frequent first.
std::vector<Suspect> suspects_for(const Facts& facts, std::string_view symptom_key);

// Returns the GPU on which the problem happened, or null if it is unknown or none is concerned.
const Device* card_of(const Facts& facts, const Problem& problem);

// Returns whether the file is the framework's. A bare name or an empty path is what it opens.
bool is_frameworks_file(const Facts& facts, const std::string& path);

// Returns how bad the failure is by itself. Healthy jobs, too, have allocations refused.
Severity severity_of(const Facts& facts, const FailedCall& call);

}  // namespace tfguard
