// Rules for a NaN or Inf that has reached a scalar that the job reads, or a weight.

#include <cmath>

#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

// A healthy loss is noisy too, but does not climb this far.
bool has_diverged(const std::vector<Reading>& readings) {
  constexpr double kLarge = 1e4;
  constexpr double kGrowth = 100;
  if (readings.size() < 3) return false;
  const auto size = [](const Reading& one) { return std::abs(one.value); };
  const double last = size(readings.end()[-2]);
  const auto lowest = std::ranges::min_element(readings.begin(), readings.end() - 1, {}, size);
  return last >= kLarge && last >= kGrowth * size(*lowest);
}

bool has_bad_product(const Problems& found) {
  return std::ranges::any_of(found, [](const Problem& one) {
    return one.as<NonFiniteOutput>() && one.severity == Severity::kError;
  });
}

// tfguard does not know which scalar is the loss. What became of the training decides.
Severity severity_of(const Facts& facts, const BadScalar& scalar, const Problems& found) {
  using enum Severity;
  const Sequel& sequel = scalar.sequel;
  const bool is_lasting = sequel.bad_reads >= kLastingReads;
  const bool was_finite = scalar.last_finite_step != 0;
  const bool is_alone = sequel.is_training && !sequel.has_finite_peer;
  const bool is_loss = scalar.has_gradient || (is_alone && scalar.is_of_every_step());
  if (sequel.bad_reads == 0)
    return is_loss && is_alone && !scalar.was_only_tested ? kWarning : kNote;
  if ((facts.exception && facts.exception->topic == Topic::kBadValue) || facts.bad_weights ||
      has_bad_product(found))
    return kError;
  if (!is_lasting && !scalar.is_final) return kNote;
  if (!sequel.is_training) return is_lasting && !sequel.has_finite_peer ? kWarning : kNote;
  const bool is_clean = sequel.gradients == Gradients::kClean;
  // The job knows of the value. It has left it out, or it has stopped.
  if (scalar.was_only_tested && sequel.gradients != Gradients::kBad)
    return end_of(facts).failure ? kError : is_clean ? kNote : kWarning;
  if (is_clean && sequel.has_finite_peer)
    return (is_loss || was_finite) && is_lasting && !sequel.has_other_loss ? kWarning : kNote;
  if (sequel.gradients == Gradients::kBad || is_loss || (was_finite && is_lasting)) return kError;
  if (is_clean) return was_finite || is_lasting ? kError : kNote;
  return sequel.has_moving_peer ? kNote : kError;
}

// The Inf is the real fault, and the op that turns it into NaN only meets it.
Hazard hazard_in(const Lineage& lineage, bool has_diverged) {
  const Birth& root = lineage.infinity ? *lineage.infinity : lineage.birth;
  const bool is_mask = root.counts.total == root.counts.negative_infinity() &&
                       (lineage.birth.hazard == Hazard::kMask || root.hazard == Hazard::kMask) &&
                       root.hazard != Hazard::kLog;
  if (is_mask) return Hazard::kMask;
  if (root.source == Source::kData) return Hazard::kData;
  if (root.source == Source::kWeights) return Hazard::kWeights;
  if (has_diverged) return Hazard::kOverflow;
  const bool is_overflow = root.counts.nan != root.counts.total && root.hazard != Hazard::kLog &&
                           root.hazard != Hazard::kDivision && root.hazard != Hazard::kRoot;
  if (root.source == Source::kOptimiser && !(is_overflow && root.hazard == Hazard::kOverflow))
    return Hazard::kOptimiser;
  if (is_overflow && root.type == ElementType::kF16) return Hazard::kHalfRange;
  return is_overflow && root.hazard == Hazard::kEmptyMean ? Hazard::kOverflow : root.hazard;
}

void add_bad_op(const Facts& facts, const std::optional<NonFiniteLoss>& loss, Severity severity,
                Problems& found) {
  // The loss has the forward op, where the weights may have only its gradient.
  const std::optional<BadWeights>& weights = facts.bad_weights;
  const bool is_from_loss = loss && loss->scalar->lineage;
  if (!is_from_loss && !weights) return;
  const Lineage& lineage = is_from_loss ? *loss->scalar->lineage : weights->lineage;
  // A product that the library got wrong is the cause, and one with a bad input is an effect.
  const auto is_product = [](const Problem& one, bool is_librarys) {
    const auto* output = one.as<NonFiniteOutput>();
    return output && is_library_fault(output->call) == is_librarys;
  };
  if (std::ranges::any_of(found, [&](const Problem& one) { return is_product(one, true); })) return;
  if (weights || severity == Severity::kError)
    std::erase_if(found, [&](const Problem& one) { return is_product(one, false); });
  Problem& problem = add(found, Id::kNonfiniteOutput,
                         BadOp{std::make_shared<Lineage>(lineage),
                               hazard_in(lineage, loss && loss->has_diverged), loss},
                         "op", weights ? Severity::kError : severity);
  problem.site = lineage.birth.site;
  problem.time_ns = is_from_loss ? loss->scalar->time_ns : weights->time_ns;
}

}  // namespace

void find_bad_values(const Facts& facts, const Problems& /*causes*/, Problems& found) {
  // Once the weights are bad, so is every scalar. The first that was finite before says most.
  const auto rank = [&](const BadScalar& one) {
    return std::tuple(severity_of(facts, one, found), one.last_finite_step == 0, !one.has_gradient,
                      one.time_ns);
  };
  const auto first = std::ranges::min_element(facts.bad_scalars, {}, rank);
  // Only a damaged trace has a scalar without readings.
  if (first == facts.bad_scalars.end() || first->readings.empty())
    return add_bad_op(facts, {}, Severity::kError, found);
  const Severity severity = severity_of(facts, *first, found);
  const NonFiniteLoss loss{std::make_shared<BadScalar>(*first), has_diverged(first->readings)};
  add_bad_op(facts, severity == Severity::kNote ? std::nullopt : std::optional(loss), severity,
             found);
  const bool is_born = !found.empty() && found.back().as<BadOp>() && severity != Severity::kNote;
  Problem& problem = add(found, Id::kNonfiniteLoss, loss, "", severity);
  if (is_born) problem.cause = Id::kNonfiniteOutput;
  problem.site = first->site;
  problem.time_ns = first->time_ns;
  problem.is_excused = severity == Severity::kNote;
}

}  // namespace tfguard
