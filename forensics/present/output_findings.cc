// Findings about outputs, and about the origin of a bad value.

#include <fmt/format.h>

#include "base/text.h"
#include "forensics/present/closing_line.h"
#include "forensics/present/descriptions.h"

namespace tfguard {
namespace {

std::string number_text(Number x, ElementType type) {
  const int digits = type == ElementType::kF64 || type == ElementType::kComplex64 ? 15 : 7;
  return fmt::format("{:.{}g}", x.real, digits) +
         (is_complex(type) ? fmt::format("{:+.{}g}i", x.imaginary, digits) : "");
}

OrderedJson number_json(Number x, ElementType type) {
  if (!is_finite(x)) return number_text(x, type);
  return is_complex(type) ? OrderedJson{x.real, x.imaginary} : OrderedJson(x.real);
}

std::string_view why_origin_is_unknown(const Operation& operation, const NonFinite& outcome) {
  if (outcome.shares_stream)
    return "another thread used the same stream, and may have changed the inputs before the check";
  return operation.visit(
      [](const Convolution&) { return "tfguard did not scan all the data that the call reads"; },
      [](const GraphOutput&) { return "tfguard does not read the inputs of this cuDNN graph"; },
      [](const Gemm& gemm) {
        if (gemm.has_epilogue)
          return "the call also applies an activation or another step that tfguard does not "
                 "recompute";
        if (!gemm.scalars.beta.is_zero())
          return "the call added to its old output (beta is not 0), which it has now overwritten";
        return gemm.scalars.beta_address != 0
                   ? "the call may have added to its old output, which it has now overwritten"
                   : "tfguard could not recompute this call from its inputs";
      });
}

std::string convolution_origin(const Convolution& convolution, Verdict verdict,
                               const CallSite& site) {
  if (verdict == Verdict::kLibrary)
    return "cuDNN produced it. The inputs are finite, and too small for any sum to overflow";
  if (verdict == Verdict::kMayOverflow)
    return fmt::format("overflow. The inputs are finite, but their sums can be too large for {}",
                       name_of(convolution.output.type));
  const Tensor* const bad = convolution.operands()[verdict == Verdict::kBadA ? 0 : 1];
  // A forward op that asks cuDNN for a gradient is a transposed convolution.
  const bool is_transposed =
      !site.op.empty() && !site.is_backward && convolution.written == Written::kInputGradient;
  return fmt::format("the {} already held NaN or Inf, so this call is not at fault",
                     bad == &convolution.filter ? "filter"
                     : bad == &convolution.input || is_transposed
                         ? "layer's input"
                         : "gradient of the layer's output");
}

Detail describe_origin(const ObservedCall& call, const NonFinite& outcome) {
  const Operation& operation = call.operation;
  const Verdict verdict = outcome.element.verdict;
  if (operation.convolution() && verdict != Verdict::kUnknown)
    return {"cause", convolution_origin(*operation.convolution(), verdict, call.site)};
  const ElementType type = operation.output_type();
  const std::string expected = number_text(outcome.element.expected, type);
  const bool is_row_major = operation.gemm() && operation.gemm()->c.is_row_major;
  switch (verdict) {
    case Verdict::kBadA:
    case Verdict::kBadB:
      return {"cause",
              fmt::format(
                  "input {} (cuBLAS's {}) already held NaN or Inf, so this call is not at fault",
                  (verdict == Verdict::kBadA) == is_row_major ? "a" : "b",
                  verdict == Verdict::kBadA ? "A" : "B")};
    case Verdict::kBadAlpha:
      return {"cause", "the scale factor alpha is NaN or Inf, so this call is not at fault"};
    case Verdict::kBadBias:
      return {"cause", "the bias already held NaN or Inf, so this call is not at fault"};
    case Verdict::kOverflow:
      return {"cause", fmt::format("overflow. The correct value, {}, is too large for {}", expected,
                                   name_of(type))};
    case Verdict::kMayOverflow:
      return {"cause", fmt::format("overflow. The correct value is {}, but an input or a partial "
                                   "sum can be too large for the precision of this call",
                                   expected)};
    case Verdict::kLibrary:
      return {"cause",
              fmt::format("cuBLAS produced it. The inputs are finite and the correct value is {}",
                          expected)};
    default:
      return {"origin",
              fmt::format("not known, because {}", why_origin_is_unknown(operation, outcome))};
  }
}

void add_neighbours(const Facts& facts, const NonFiniteOutput& output, Finding& finding) {
  const std::optional<CallSite>& clean = output.call.as<NonFinite>()->last_clean;
  finding.evidence["last_clean"] = clean ? site_json(*clean) : nullptr;
  // The last clean op narrows the search for the source, which is over if this call made the value.
  if (clean && !is_library_fault(output.call))
    finding.details.push_back({"last clean", site_phrase(facts, *clean)});
  finding.evidence["spread"] = OrderedJson::array();
  const std::optional<Spread>& spread = output.spread;
  if (!spread) return;
  if (const std::optional<CallSite>& first = spread->first_when_all_checked) {
    finding.details.push_back({"earlier op", earlier_op_phrase(facts, *first)});
    finding.evidence["first_when_all_checked"] = site_json(*first);
  }
  for (const CallSite& op : spread->ops) {
    finding.details.push_back({"spread to", site_phrase(facts, op)});
    finding.evidence["spread"].push_back(site_json(op));
  }
  if (spread->has_more_ops)
    finding.details.push_back({"spread to", "more ops, which are not listed"});
}

std::string_view outlook_of(const NonFiniteOutput& output) {
  // Indexed by Excuse.
  constexpr std::array kExcuses = {
      "", ". All are -Inf, which is normal for a mask",
      ". The caller seems to be trying algorithms, so this is probably harmless",
      ". With fp16 loss scaling, this is normal on a few steps",
      ". This was a warm-up before a CUDA graph's capture, which may run on unwritten memory"};
  if (output.call.as<NonFinite>()->never_recovered) return ". The job never recovered from this";
  return output.has_outlasted_excuse ? ". This has continued for too many calls to be harmless"
                                     : kExcuses.at(static_cast<size_t>(output.excuse));
}

}  // namespace

void describe(const Facts& facts, const WrongResult& one, Finding& finding) {
  const BadCall& bad = one.call;
  const auto& outcome = std::get<WrongValue>(bad.outcome);
  const Element& element = outcome.element;
  const Gemm& gemm = *bad.operation.gemm();
  const ElementType type = gemm.c.type;
  describe_call(facts, bad, finding);
  finding.summary =
      fmt::format("{} gave {} where the correct value is {}", bad.function,
                  number_text(element.found, type), number_text(element.expected, type));
  add_position(facts, bad.operation, element.index, finding);
  finding.details.push_back(
      {"bound",
       fmt::format("rounding, with {} inputs and {} sums, explains a difference of at most {:.2g}",
                   name_of(gemm.arithmetic.inputs), name_of(gemm.arithmetic.sums),
                   element.tolerance)});
  finding.details.push_back(
      {"wrong", fmt::format("{} of the {} that tfguard recomputed", outcome.wrong_samples,
                            counted(outcome.compared_samples, "element"))});
  finding.evidence.update({{"found", number_json(element.found, type)},
                           {"expected", number_json(element.expected, type)},
                           {"tolerance", element.tolerance},
                           {"wrong_samples", outcome.wrong_samples},
                           {"samples", outcome.compared_samples}});
  finding.gist = deed(facts, bad.function, bad.site, "gave a wrong result");
  finding.why = finding.summary + ". cuBLAS or the card is at fault, and not the job's code";
}

void describe(const Facts& facts, const NonFiniteOutput& one, Finding& finding) {
  const BadCall& bad = one.call;
  const auto& outcome = std::get<NonFinite>(bad.outcome);
  const NonFiniteCounts& counts = outcome.non_finite;
  const uint64_t infinities = counts.total - counts.nan;
  const uint64_t elements = bad.operation.output_elements();
  const Origin origin = origin_of(bad);
  describe_call(facts, bad, finding);
  finding.summary =
      fmt::format("the output of {} holds {} NaN and {} Inf among {}{}", bad.function, counts.nan,
                  infinities, counted(elements, "element"), outlook_of(one));
  add_position(facts, bad.operation, counts.first, finding);
  finding.evidence.update({{"nan", counts.nan},
                           {"inf", infinities},
                           {"elements", elements},
                           {"origin", name_of(origin)}});
  if (bad.operation.gemm() && (origin == Origin::kOverflow || origin == Origin::kLibrary))
    finding.evidence["expected"] =
        number_json(outcome.element.expected, bad.operation.output_type());
  finding.why = finding.details.emplace_back(describe_origin(bad, outcome)).text;
  finding.gist = deed(facts, bad.function, bad.site, counts.nan == 0 ? "gave Inf" : "gave NaN");
  if (one.follows_peer_copy) {
    const std::string text =
        "it first appears just after a copy between GPUs, which a machine's IOMMU can corrupt";
    finding.details.push_back({"copy", text});
    finding.why += "; " + text;
    finding.evidence["follows_peer_copy"] = true;
  }
  if (origin == Origin::kInput && !outcome.last_clean && outcome.unchecked_before.total == 0 &&
      bad.site.step.number == 1 && !one.follows_peer_copy)
    finding.why +=
        ". No checked op ran before it, so test the job's data with numpy.isfinite first";
  add_neighbours(facts, one, finding);

  const UncheckedCalls& before = outcome.unchecked_before;
  if (before.total == 0 || origin == Origin::kLibrary) return;
  finding.evidence["unchecked_before"] = before.total;
  finding.details.push_back(
      {"caution", fmt::format("tfguard did not check {} ({} skipped by sampling). One of those may "
                              "be the source, so a library fault is not ruled out",
                              counted(before.total, "earlier call"), before.sampled)});
}

void describe(const Facts& facts, const DefectiveCall& one, Finding& finding) {
  describe_call(facts, one.call, finding);
  finding.summary =
      one.defect == Defect::kLargeBatch
          ? fmt::format(
                "cuBLAS 10.0 is known to give wrong fp32 results for a batch above 65535, "
                "and {} has a batch of {}",
                one.call.function, one.call.operation.gemm()->batch)
          : fmt::format(
                "cuBLAS before 9.2 is known to give wrong results on this GPU for some "
                "sizes above 2^21, and {} has such a size",
                one.call.function);
}

void describe(const Facts& /*facts*/, const DefectiveConvolution& one, Finding& finding) {
  finding.summary = fmt::format("fp16 convolutions of cuDNN {} are known to give NaN on the {}",
                                one.cudnn.version.number.text(), one.device.name);
  finding.evidence = {{"path", one.cudnn.path}, {"time_ns", value_or_null(finding.time_ns)}};
}

void describe(const Facts& facts, const RoundedToTf32& /*one*/, Finding& finding) {
  const ReducedPrecision& first = *facts.reduced_precision;
  finding.summary =
      first.function +
      " may round its fp32 inputs to TF32, which has about 3 decimal digits instead of 7";
  finding.details = {
      {"effect",
       "this is normal on this GPU, but results differ from those on a CPU or an older GPU"}};
  finding.evidence = {{"function", first.function}, {"time_ns", first.time_ns}};
}

void describe(const Facts& /*facts*/, const ChecksStopped& one, Finding& finding) {
  finding.summary = one.obstacle.what;
}

void describe(const Facts& facts, const ChecksInconclusive& /*one*/, Finding& finding) {
  const uint64_t count = facts.activity.coverage.inconclusive;
  finding.summary = fmt::format(
      "the outputs of {} did not match their inputs, but tfguard cannot tell whether they are "
      "wrong",
      counted(count, "GEMM"));
  finding.why =
      "another thread used the same stream, and may have changed the inputs before the check";
  finding.details = {{"reason", finding.why}};
  finding.evidence["inconclusive"] = count;
}

void describe(const Facts& facts, const NothingChecked& /*one*/, Finding& finding) {
  const Coverage& coverage = facts.activity.coverage;
  finding.summary = fmt::format("tfguard saw {} with an output, and checked none",
                                counted(coverage.seen, "call"));
  for (const auto& [why, count] : coverage.unchecked) {
    finding.why = finding.details.emplace_back(Detail{"reason", skipped_phrase(why, count)}).text;
    finding.evidence["unchecked"][name_of(why).data()] = count;
  }
}

}  // namespace tfguard
