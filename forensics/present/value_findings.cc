// Findings about a NaN or Inf in the loss or the weights, and about the op that made it.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "base/text.h"
#include "forensics/present/descriptions.h"

namespace tfguard {
namespace {

std::string_view kind_of(double value) {
  return std::isnan(value) ? "NaN" : value > 0 ? "Inf" : "-Inf";
}

std::string_view kind_of(const NonFiniteCounts& counts) {
  return counts.nan != 0 ? "NaN" : counts.positive_infinity != 0 ? "Inf" : "-Inf";
}

std::string became(std::string_view what, const BadScalar& scalar) {
  const Reading& bad = scalar.readings.back();
  return fmt::format("{} {} {} {} {}", what, scalar.last_finite_step != 0 ? "became" : "was",
                     scalar.was_only_tested ? "NaN or Inf" : kind_of(bad.value),
                     scalar.sequel.is_training ? "in step" : "on its read", bad.step);
}

std::string course_of(const NonFiniteLoss& loss) {
  const std::vector<Reading>& readings = loss.scalar->readings;
  if (const uint32_t step = loss.scalar->last_finite_step; step != 0 && readings.size() < 2)
    return fmt::format("in step {} it was still finite", step);
  if (readings.size() < 2) return "it was never finite when the job read it";
  const Reading& last = readings.end()[-2];
  if (!loss.has_diverged)
    return fmt::format("it broke at once: in step {} it was still {:.4g}", last.step,
                       last.value + 0.0);
  const Reading& lowest =
      *std::ranges::min_element(readings.begin(), readings.end() - 1, {},
                                [](const Reading& one) { return std::abs(one.value); });
  return fmt::format("the run diverged: the loss grew from {:.4g} in step {} to {:.4g} in step {}",
                     lowest.value, lowest.step, last.value, last.step);
}

std::string op_of(const Birth& birth) {
  const CallSite& site = birth.site;
  std::string op = site.op_type.empty() ? site.op : site.op_type;
  for (const std::string_view builds_own : {"_MklNative", "_Mkl"}) {
    if (op.starts_with(builds_own)) op.erase(0, builds_own.size());
  }
  if (!birth.forward_op.empty()) return "the gradient of " + birth.forward_op;
  if (op.empty()) return "an op";
  return birth.source == Source::kOptimiser ? "the optimiser's " + op
         : site.is_backward                 ? "the backward op " + op
                                            : op;
}

// Returns text such as "sample 21 of the data that MatMul got".
std::string holder_of(const Birth& birth) {
  if (birth.source == Source::kWeights)
    return fmt::format("the weights of {}, of shape [{}],", birth.site.op,
                       fmt::join(birth.shape, ", "));
  if (birth.source == Source::kEarlier) return "an input of " + op_of(birth);
  return birth.row ? fmt::format("sample {} (counting from 0) of the {} that {} got", *birth.row,
                                 birth.shape.empty() ? 0 : birth.shape.front(), op_of(birth))
                   : "an input of " + op_of(birth);
}

bool is_made(const Birth& birth) {
  return birth.source == Source::kOp || birth.source == Source::kOptimiser;
}

// Returns text such as "train.py:12 in loss_of, where Mul made NaN from the -Inf of Log".
std::string story_of(const Facts& facts, const Lineage& lineage) {
  const Birth& birth = lineage.birth;
  const std::vector<Frame>& sources = birth.site.sources;
  std::string text;
  if (sources.size() == 1)
    text = fmt::format("{} in {}, where ", line_of(facts, sources[0]), sources[0].function);
  text += is_made(birth)
              ? fmt::format("{} made {}", op_of(birth), kind_of(birth.counts))
              : fmt::format("{} already held {}", holder_of(birth), kind_of(birth.counts));
  if (const std::optional<Birth>& inf = lineage.infinity) {
    text += fmt::format(" from the {} {}", kind_of(inf->counts),
                        is_made(*inf) ? "of " + op_of(*inf) : "in " + holder_of(*inf));
    std::vector<std::string> lines;
    for (const Frame& source : inf->site.sources) lines.push_back(line_of(facts, source));
    if (!lines.empty() && inf->site.sources != sources)
      text += fmt::format(" at {}", fmt::join(lines, " or "));
  }
  const bool is_late = lineage.infinity.value_or(birth).source == Source::kEarlier;
  return text + (is_late ? ", when the scan began" : "");
}

OrderedJson birth_json(const Birth& birth) {
  return {{"source", name_of(birth.source)},
          {"nan", birth.counts.nan},
          {"inf", birth.counts.total - birth.counts.nan},
          {"type", name_of(birth.type)},
          {"shape", birth.shape},
          {"sample", birth.source == Source::kData ? value_or_null(birth.row) : OrderedJson()},
          {"forward_op", text_or_null(birth.forward_op)},
          {"site", site_json(birth.site)}};
}

}  // namespace

void describe(const Facts& facts, const NonFiniteLoss& one, Finding& finding) {
  const BadScalar& scalar = *one.scalar;
  finding.summary =
      became(finding.is_complaint() ? "the loss" : "a scalar that the job read", scalar);
  finding.why = finding.details.emplace_back(Detail{"before", course_of(one)}).text;
  if (const uint32_t step = scalar.bad_gradients_from;
      step != 0 && step < scalar.readings.back().step)
    finding.why += fmt::format("; the gradients have been bad since step {}", step);
  if (scalar.sequel.bad_reads == 0) finding.why += ", and later it was finite again";
  if (scalar.lineage) finding.details.push_back({"born", story_of(facts, *scalar.lineage)});
  if (scalar.was_scanned && !scalar.lineage && !finding.cause) {
    const std::string unseen = scalar.compiler == Compiler::kXla ? "inside XLA"
                               : scalar.compiler == Compiler::kTorchCompile
                                   ? "inside the code of torch.compile"
                                   : "in a CUDA graph, in a custom op, or outside the framework";
    const Detail detail{"unseen",
                        "no scanned op made the value. tfguard cannot see the ops " + unseen};
    finding.why += "; " + finding.details.emplace_back(detail).text;
  }
  if (one.has_diverged) finding.next = "lower the learning rate, or clip the gradients";
  OrderedJson values = OrderedJson::array();
  for (const auto& [step, value] : scalar.readings)
    values.push_back(
        {{"step", step},
         {"value", std::isfinite(value) ? OrderedJson(value)
                                        : OrderedJson(lower_case(std::string(kind_of(value))))}});
  finding.evidence = {{"step", scalar.readings.back().step},
                      {"diverged", one.has_diverged},
                      {"recovered", scalar.sequel.bad_reads == 0},
                      {"values", std::move(values)}};
}

void describe(const Facts& facts, const BadOp& one, Finding& finding) {
  const bool is_read_late =
      one.loss && facts.bad_weights &&
      one.loss->scalar->readings.back().step > facts.bad_weights->update.step.number + 1;
  finding.gist = one.loss && !is_read_late ? became("the loss", *one.loss->scalar)
                                           : fmt::format("the weights became {} in step {}",
                                                         facts.bad_weights->has_nan ? "NaN" : "Inf",
                                                         facts.bad_weights->update.step.number);
  finding.summary = finding.gist;
  finding.why = finding.details.emplace_back(Detail{"born", story_of(facts, *one.lineage)}).text;
  const auto add = [&](const std::string& text) {
    finding.why += "; " + finding.details.emplace_back(Detail{"cause", text}).text;
  };
  if (one.loss && one.loss->has_diverged) add(course_of(*one.loss));
  if (one.hazard == Hazard::kHalfRange) add("fp16 holds no value above 65,504");
  finding.evidence = birth_json(one.lineage->birth);
  finding.evidence.update(
      {{"origin", "op"},
       {"hazard", name_of(one.hazard)},
       {"reached", one.loss ? "loss" : "weights"},
       {"infinity", one.lineage->infinity ? birth_json(*one.lineage->infinity) : OrderedJson()}});
}

}  // namespace tfguard
