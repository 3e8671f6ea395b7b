// Rules for outputs that are wrong or hold NaN or Inf, or that a known defect can affect.

#include <set>

#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

bool is_lasting(const BadCall& bad) {
  return bad.as<NonFinite>() && bad.as<NonFinite>()->has_persisted;
}

// Without sites, a later output with a bad input is the only sign of what became of this one.
bool has_symptom(const Facts& facts, const BadCall& source, bool (*test)(const BadCall&)) {
  return !source.site.is_named() && origin_of(source) == Origin::kOverflow &&
         std::ranges::any_of(facts.bad_calls, [&](const BadCall& later) {
           return later.time_ns > source.time_ns && origin_of(later) == Origin::kInput &&
                  later.as<NonFinite>() && test(later);
         });
}

bool has_persisted(const Facts& facts, BadCall bad) {
  std::get<NonFinite>(bad.outcome).has_persisted = true;
  return has_symptom(facts, bad, is_lasting) ||
         std::ranges::count(facts.bad_calls, kind_of(bad), kind_of) != 0;
}

bool leads_to_nan(const Facts& facts, const NonFiniteOutput& output) {
  return (output.spread && output.spread->has_nan) ||
         has_symptom(facts, output.call, [](const BadCall& later) {
           return is_lasting(later) ||
                  (!is_excused(later) && later.as<NonFinite>()->non_finite.nan != 0);
         });
}

bool is_withdrawn(const Facts& facts, const BadCall& bad) {
  return std::ranges::any_of(facts.spreads, [&](const Spread& spread) {
    return spread.tally == bad.tally && spread.is_withdrawn;
  });
}

// A note about this call is replaced for as long as the job has not recovered from it.
bool is_superseded(const Facts& facts, const BadCall& bad) {
  if (bad.as<NonFinite>()->never_recovered) return is_withdrawn(facts, bad);
  return std::ranges::any_of(facts.bad_calls, [&](const BadCall& other) {
    return &other != &bad && other.time_ns == bad.time_ns && other.thread == bad.thread &&
           other.as<NonFinite>() && other.as<NonFinite>()->never_recovered &&
           !is_withdrawn(facts, other);
  });
}

// Returns whether data came from another GPU, and no product or convolution has run since.
bool follows_peer_copy(const Facts& facts, const BadCall& bad) {
  uint64_t copied_ns = 0;
  std::set<uint64_t> products_ns;
  const auto consider = [&](const Call& call) {
    if (call.start_ns > bad.time_ns || call.function >= facts.activity.functions.size()) return;
    const FunctionTotals& function = facts.activity.functions[call.function];
    if (is_for(Purpose::kPeerCopy, function.name)) copied_ns = std::max(copied_ns, call.start_ns);
    if (function.output == OutputKind::kGemm || function.output == OutputKind::kConvolution)
      products_ns.insert(call.start_ns);
  };
  std::ranges::for_each(facts.activity.calls, consider);
  for (const NearbyCalls& nearby : facts.nearby_calls)
    std::ranges::for_each(nearby.calls, consider);
  // The one product is the bad call itself.
  return copied_ns != 0 &&
         std::distance(products_ns.upper_bound(copied_ns), products_ns.end()) <= 1;
}

void add_nonfinite_output(const Facts& facts, const Problems& causes, const BadCall& bad,
                          Problems& found) {
  const auto& outcome = std::get<NonFinite>(bad.outcome);
  const Verdict verdict = outcome.element.verdict;
  const Origin origin = origin_of(bad);
  NonFiniteOutput output{bad, {}};
  output.follows_peer_copy = origin == Origin::kInput && follows_peer_copy(facts, bad);
  if (const auto spread = std::ranges::find(facts.spreads, bad.tally, &Spread::tally);
      spread != facts.spreads.end())
    output.spread = *spread;
  Problem& problem = add_about_bad_call(found, facts, Id::kNonfiniteOutput, output, bad);
  problem.is_explained = origin == Origin::kOverflow;
  // The bad value may have come from a call that was not checked.
  if (verdict == Verdict::kMayOverflow ||
      (outcome.unchecked_before.total != 0 && verdict != Verdict::kLibrary &&
       verdict != Verdict::kUnknown))
    problem.confidence = Confidence::kLikely;
  if (outcome.never_recovered) return;
  // A later NaN at the same site is another problem.
  if (is_withdrawn(facts, bad)) problem.subject += " in a warm-up";

  const Excuse excuse = is_withdrawn(facts, bad) ? Excuse::kWarmUp : excuse_for(outcome);
  const bool is_unexplained = verdict == Verdict::kUnknown;
  // A mask that a GEMM adds through beta appears at every step, so its persistence is harmless.
  const bool is_added_mask = excuse == Excuse::kMask && is_unexplained && bad.operation.gemm();
  if (excuse == Excuse::kNone ||
      (is_unexplained && !is_added_mask && cause_among(causes, problem))) {
    const bool has_nan = outcome.non_finite.nan != 0 || leads_to_nan(facts, output);
    problem.severity = has_nan || is_library_fault(bad) ? Severity::kError : Severity::kWarning;
  } else if (!is_added_mask && excuse != Excuse::kWarmUp && has_persisted(facts, bad)) {
    problem.severity = origin == Origin::kOverflow && leads_to_nan(facts, output)
                           ? Severity::kError
                           : Severity::kWarning;
    output.has_outlasted_excuse = true;
  } else {
    problem.severity = Severity::kNote;
    output.excuse = excuse;
  }
  problem.what = std::move(output);
}

bool is_maxwell_or_pascal(const Device& device) {
  return device.compute_capability.major_part() == 5 || device.compute_capability.major_part() == 6;
}

}  // namespace

void find_bad_outputs(const Facts& facts, const Problems& causes, Problems& found) {
  for (const BadCall& bad : facts.bad_calls) {
    // Only a damaged trace can describe an empty output.
    if (bad.operation.output_elements() == 0) continue;
    if (bad.as<WrongValue>() && bad.operation.gemm())
      add_about_bad_call(found, facts, Id::kWrongResult, WrongResult{bad}, bad);
    if (bad.as<NonFinite>() && !is_lasting(bad) && !is_superseded(facts, bad))
      add_nonfinite_output(facts, causes, bad, found);
  }
}

void find_defective_calls(const Facts& facts, Problems& found) {
  for (const BadCall& bad : facts.bad_calls) {
    const Library* cublas = facts.library(bad.library);
    if (!bad.as<KnownDefect>() || !cublas || !bad.operation.gemm()) continue;
    const Defect defect = defect_for(cublas->version.number, *bad.operation.gemm());
    const bool is_size = defect == Defect::kLargeSize;
    if (defect == Defect::kNone ||
        (is_size && std::ranges::none_of(facts.driver.devices, is_maxwell_or_pascal)))
      continue;
    Problem& problem =
        add_about_bad_call(found, facts, Id::kKnownDefect, DefectiveCall{bad, defect}, bad);
    problem.severity = is_size ? Severity::kWarning : Severity::kError;
    problem.confidence = is_size ? Confidence::kPossible : Confidence::kLikely;
  }
}

// Loss scaling overflows in the gradients, but this defect shows in the forward pass.
void find_defective_convolutions(const Facts& facts, Problems& found) {
  for (const BadCall& bad : facts.bad_calls) {
    const Library* cudnn = facts.library(bad.library);
    const NonFinite* outcome = bad.as<NonFinite>();
    if (!cudnn || !outcome || outcome->non_finite.nan == 0 || outcome->is_trial ||
        bad.site.is_backward || bad.operation.family() != Family::kCudnn ||
        bad.operation.output_type() != ElementType::kF16 || origin_of(bad) == Origin::kInput)
      continue;
    for (const Device& device : facts.driver.devices) {
      if (has_fp16_convolution_defect(device.name, cudnn->version.number))
        add(found, Id::kKnownDefect, DefectiveConvolution{*cudnn, device}, "fp16 convolution",
            Severity::kError, Confidence::kLikely)
            .time_ns = bad.time_ns;
    }
  }
}

void find_reduced_precision(const Facts& facts, Problems& found) {
  const auto has_tf32 = [](const Device& device) {
    return device.compute_capability.at_least(8, 0);
  };
  if (facts.reduced_precision && std::ranges::any_of(facts.driver.devices, has_tf32) &&
      facts.variable("NVIDIA_TF32_OVERRIDE") != "0")
    add(found, Id::kReducedPrecision, RoundedToTf32(), "", Severity::kNote).time_ns =
        facts.reduced_precision->time_ns;
}

// Unchecked calls must never look as if they had passed.
void find_unchecked(const Facts& facts, Problems& found) {
  for (const Obstacle& obstacle : facts.obstacles)
    add(found, Id::kNotChecked, ChecksStopped{obstacle}, obstacle.what, Severity::kWarning);
  const Coverage& coverage = facts.activity.coverage;
  // A race invalidates a few comparisons. If most are invalid, a real fault could be hidden.
  constexpr uint64_t kManyMismatches = 8;
  if (coverage.inconclusive >= kManyMismatches && coverage.inconclusive > coverage.recomputed)
    add(found, Id::kNotChecked, ChecksInconclusive(), "inconclusive", Severity::kWarning);

  bool is_worth_reporting = false;
  bool lacks_driver = false;
  for (const auto& [why, count] : coverage.unchecked) {
    // These reasons mean that there was nothing to check, or are already reported as obstacles.
    is_worth_reporting |= why != Skip::kCallFailed && why != Skip::kEmpty &&
                          why != Skip::kSetupFailed && why != Skip::kLaunchError;
    lacks_driver |= why == Skip::kNoDriver || why == Skip::kNoContext || why == Skip::kNoStream;
  }
  if (coverage.checked == 0 && is_worth_reporting)
    add(found, Id::kNotChecked, NothingChecked(), "",
        lacks_driver ? Severity::kWarning : Severity::kNote);
}

}  // namespace tfguard
