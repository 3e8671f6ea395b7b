#include "forensics/rules/importance.h"

#include <algorithm>

#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

// For these kinds of fact, the importance depends on the fact's content.
Standing own_standing(const Library& library, const Facts& facts) {
  if (library.is_first_load()) return {Importance::kContext, static_cast<int>(library.family())};
  if (!library.damaged_file.empty()) return {Importance::kError};
  const bool is_needed =
      facts.framework &&
      std::count(facts.framework->needs.begin(), facts.framework->needs.end(), library.name) != 0;
  if (is_needed) return {Importance::kContext};
  return {library.state == LoadState::kLoaded ? Importance::kNote : Importance::kProbe};
}

Standing own_standing(const UnmetDependencies& unmet, const Facts& facts) {
  const int group = (unmet.versions.empty() ? 0 : 1) + (unmet.symbols.empty() ? 0 : 2);
  const bool is_probe = unmet.empty() || (group == 0 && is_optional(facts, unmet));
  return {is_probe ? Importance::kProbe : Importance::kError, group};
}

Standing own_standing(const FailedCall& call, const Facts& facts) {
  return {severity_of(facts, call) == Severity::kError ? Importance::kError : Importance::kNote,
          static_cast<int>(meaning_of(facts.library(call.library), call.status))};
}

Standing own_standing(const BadCall& bad, const Facts& /*facts*/) {
  const auto group = static_cast<int>(bad.outcome.index() * names(Verdict{}).size() +
                                      static_cast<size_t>(bad.element().verdict));
  return {is_excused(bad) ? Importance::kNote : Importance::kError, group};
}

}  // namespace

Standing standing_of(const Fact& fact, const Facts& facts) {
  return std::visit(
      [&](const auto& value) -> Standing {
        if constexpr (requires { own_standing(value, facts); }) return own_standing(value, facts);
        return {kFactKinds[fact.index()].importance};
      },
      fact);
}

}  // namespace tfguard
