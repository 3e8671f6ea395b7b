#include "forensics/rules/run/call_kind.h"

#include <cublas_v2.h>
#include <fmt/format.h>

namespace tfguard {

// One faulty card must not hide another.
std::string kind_of(const BadCall& bad) {
  const bool is_of_other_card =
      bad.device.value_or(0) != 0 && !bad.as<Failed>() && is_library_fault(bad);
  return fault_of(bad) + site_suffix(bad.site) +
         (is_of_other_card ? fmt::format(" on {}", bad.device.value_or(0)) : "");
}

std::string site_suffix(const CallSite& site) {
  return site.site_id == 0 ? "" : fmt::format(" at {:08x}", site.site_id);
}

std::string fault_of(const BadCall& bad) {
  const auto of_non_finite = [&](const NonFinite& outcome) {
    const Excuse excuse = excuse_for(outcome);
    // NaN is more serious than Inf, so it is reported even after an Inf of the same origin.
    const bool is_nan =
        excuse == Excuse::kNone && !is_library_fault(bad) && outcome.non_finite.nan != 0;
    return fmt::format("{} {} {}{}{}", bad.function, name_of(origin_of(bad)),
                       static_cast<int>(excuse), is_nan ? " nan" : "",
                       outcome.has_persisted ? " persists" : "");
  };
  return std::visit(
      Overloaded{[&](const Failed& failed) {
                   return fmt::format("{} status {} {}", bad.function, failed.status,
                                      is_refused_trial(bad));
                 },
                 [&](KnownDefect) { return fmt::format("defect in {}", bad.library); },
                 [&](const WrongValue&) { return bad.function + " wrong"; }, of_non_finite},
      bad.outcome);
}

bool is_refused_trial(const Operation& operation, int32_t status) {
  return operation.gemm() && operation.gemm()->chosen_algorithm &&
         (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH ||
          status == CUBLAS_STATUS_INVALID_VALUE);
}

bool is_refused_trial(const BadCall& bad) {
  return bad.as<Failed>() && is_refused_trial(bad.operation, bad.as<Failed>()->status);
}

bool is_library_fault(const BadCall& bad) {
  return bad.as<Failed>() || bad.as<WrongValue>() || bad.element().verdict == Verdict::kLibrary;
}

Origin origin_of(Verdict verdict) {
  if (verdict == Verdict::kBadA || verdict == Verdict::kBadB || verdict == Verdict::kBadAlpha ||
      verdict == Verdict::kBadBias)
    return Origin::kInput;
  if (verdict == Verdict::kOverflow || verdict == Verdict::kMayOverflow) return Origin::kOverflow;
  return verdict == Verdict::kLibrary ? Origin::kLibrary : Origin::kUnknown;
}

Excuse excuse_for(const NonFinite& outcome) {
  const Verdict verdict = outcome.element.verdict;
  if (verdict == Verdict::kLibrary || outcome.never_recovered) return Excuse::kNone;
  if (outcome.non_finite.negative_infinity() == outcome.non_finite.total &&
      origin_of(verdict) != Origin::kOverflow)
    return Excuse::kMask;
  if (outcome.is_warm_up) return Excuse::kWarmUp;
  if (outcome.is_trial) return Excuse::kTrial;
  return outcome.in_mixed_precision ? Excuse::kLossScaling : Excuse::kNone;
}

bool is_excused(const BadCall& bad) {
  return is_refused_trial(bad) ||
         (bad.as<NonFinite>() && excuse_for(*bad.as<NonFinite>()) != Excuse::kNone);
}

}  // namespace tfguard
