#include "forensics/plan/remedies.h"

#include "forensics/plan/advisers.h"

namespace tfguard {

Remedies remedies_for(const Facts& facts, const Problem& problem) {
  const bool is_explained =
      problem.cause || (problem.as<CallFailure>() && problem.suspects.size() == 1);
  const auto advise_on = [&](const auto& what) { return advise(facts, problem, what); };
  Remedies remedies = is_explained ? Remedies() : std::visit(advise_on, problem.what);
  // A cause that is only possible is worth a step if that finds out more.
  for (const Suspect& one : problem.suspects) {
    if (remedies.empty() &&
        (one.cause->cure == Cause::Cure::kExperiment || problem.suspects.size() == 1))
      remedies = cures_for(facts, *one.cause);
  }
  for (Remedy& remedy : remedies) remedy = past_python_path(facts, std::move(remedy));
  return remedies;
}

}  // namespace tfguard
