// What the remedies for setups and those for runs share.
#pragma once

#include "forensics/plan/remedies.h"

namespace tfguard {

using Probe = Investigate::Probe;
using Task = Administer::Task;

// `what` is that of the problem. Each kind needs an overload, or the adviser does not compile.
Remedies advise(const Facts& facts, const Problem& problem, const SetupProblem& what);
Remedies advise(const Facts& facts, const Problem& problem, const RunProblem& what);

inline Remedy guess(Action action) { return {{std::move(action)}, true}; }
inline Remedy investigate(Probe probe, std::string target = {}) {
  return guess(Investigate{probe, std::move(target)});
}
inline SetVariables set_variable(const std::string& name, std::optional<std::string> value) {
  return {{{name, std::move(value)}}};
}

inline Remedies operator+(Remedies first, const Remedies& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace tfguard
