// Rules for outputs that are wrong or hold NaN or Inf, and for the origin of the bad value.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "forensics/advice/code_fix.h"
#include "forensics/advice/path_fix.h"
#include "forensics/findings/call_description.h"
#include "forensics/findings/call_kind.h"
#include "forensics/findings/rules.h"
#include "forensics/findings/site_description.h"

namespace tfguard {

namespace {

std::string as_text(Number x, ElementType type) {
  const int digits = type == ElementType::kF64 || type == ElementType::kComplex64 ? 15 : 7;
  return fmt::format("{:.{}g}", x.real, digits) +
         (is_complex(type) ? fmt::format("{:+.{}g}i", x.imaginary, digits) : "");
}

nlohmann::ordered_json as_json(Number x, ElementType type) {
  if (!is_finite(x)) return as_text(x, type);
  return is_complex(type) ? nlohmann::ordered_json{x.real, x.imaginary}
                          : nlohmann::ordered_json(x.real);
}

void advise_replay(Finding& finding) {
  if (finding.evidence.contains("capture")) {
    finding.fixes.push_back(as_experiment(
        {"tfguard replay " + shell_quoted(finding.evidence["capture"].get<std::string>()),
         "Run this with other versions of cuBLAS on LD_LIBRARY_PATH, or on other GPUs, to find one "
         "that is correct."}));
  } else {
    finding.fixes.push_back(
        as_experiment({"export TFGUARD_CAPTURE=1",
                       "This saves the call, so that tfguard replay can try it with another "
                       "cuBLAS or GPU. It does not cure the fault."}));
  }
}

Finding wrong_result(const Facts& facts, const BadCall& bad, const WrongValue& outcome) {
  const Element& element = outcome.element;
  const Gemm& gemm = *bad.operation.gemm();
  const ElementType type = gemm.c.type;
  Finding finding = about_bad_call(Id::kWrongResult, facts, bad);
  finding.summary = fmt::format("{} gave {} where the correct value is {}", bad.function,
                                as_text(element.found, type), as_text(element.expected, type));
  add_position(facts, bad.operation, element.index, finding);
  finding.details.push_back(
      {"bound",
       fmt::format("rounding, with {} inputs and {} sums, explains a difference of at most {:.2g}",
                   name_of(gemm.arithmetic.inputs), name_of(gemm.arithmetic.sums),
                   element.tolerance)});
  finding.details.push_back(
      {"wrong", fmt::format("{} of the {} that tfguard recomputed", outcome.wrong_samples,
                            counted(outcome.compared_samples, "element"))});
  finding.evidence.update({{"found", as_json(element.found, type)},
                           {"expected", as_json(element.expected, type)},
                           {"tolerance", element.tolerance},
                           {"wrong_samples", outcome.wrong_samples},
                           {"samples", outcome.compared_samples}});
  advise_replay(finding);
  return finding;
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
  const std::string expected = as_text(outcome.element.expected, type);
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

void add_origin(const ObservedCall& call, const NonFinite& outcome, Finding& finding) {
  const Operation& operation = call.operation;
  const std::string_view origin = origin_name(outcome.element.verdict);
  finding.evidence["origin"] = origin;
  finding.is_explained = origin == "overflow";
  if (outcome.element.verdict == Verdict::kMayOverflow) finding.confidence = Confidence::kLikely;
  if (operation.gemm() && (origin == "overflow" || origin == "library"))
    finding.evidence["expected"] = as_json(outcome.element.expected, operation.output_type());
  finding.details.push_back(describe_origin(call, outcome));
}

void advise_on_origin(const Facts& facts, const BadCall& bad, Finding& finding) {
  const std::string_view origin = origin_name(bad.element().verdict);
  if (origin == "library" && bad.operation.gemm()) return advise_replay(finding);
  if (origin == "library") {
    return finding.fixes.push_back(as_experiment(
        {"Run the job with another release of cuDNN, or on another GPU",
         "If the NaN goes away on another GPU of the same model, this GPU is faulty."}));
  }
  const char* wider = bad.operation.output_type() == ElementType::kF16 ? "float32" : "float64";
  finding.fixes.push_back(
      origin == "overflow"
          ? multiply_in(facts, wider, "Or scale the inputs down, or lower the learning rate.")
          : find_source_of_nan(facts, origin == "input"));
}

// The bad value may have come from a call that was not checked.
void mention_unchecked_calls(const NonFinite& outcome, Finding& finding) {
  const UncheckedCalls& before = outcome.unchecked_before;
  if (before.total == 0 || outcome.element.verdict == Verdict::kLibrary) return;
  finding.evidence["unchecked_before"] = before.total;
  finding.details.push_back(
      {"caution", fmt::format("tfguard did not check {} ({} skipped by sampling). One of those may "
                              "be the source, so a library fault is not ruled out",
                              counted(before.total, "earlier call"), before.sampled)});
  if (outcome.element.verdict != Verdict::kUnknown) finding.confidence = Confidence::kLikely;
  if (before.sampled == 0 || finding.severity == Severity::kNote) return;
  finding.fixes.push_back(as_experiment(
      set_variable("TFGUARD_EVERY", "1", "This checks every call, to find the first bad one.")));
}

bool is_lasting(const BadCall& bad) {
  return bad.as<NonFinite>() && bad.as<NonFinite>()->has_persisted;
}

// Without sites, a later output with a bad input is the only sign of what became of this one.
template <class Test>
bool has_symptom(const Facts& facts, const BadCall& source, Test test) {
  return !source.site.is_named() && origin_name(source.element().verdict) == "overflow" &&
         std::any_of(facts.bad_calls.begin(), facts.bad_calls.end(), [&](const BadCall& later) {
           return later.time_ns > source.time_ns &&
                  origin_name(later.element().verdict) == "input" && later.as<NonFinite>() &&
                  test(later);
         });
}

bool has_persisted(const Facts& facts, BadCall bad) {
  std::get<NonFinite>(bad.outcome).has_persisted = true;
  return has_symptom(facts, bad, is_lasting) ||
         std::any_of(
             facts.bad_calls.begin(), facts.bad_calls.end(),
             [kind = kind_of(bad)](const BadCall& other) { return kind_of(other) == kind; });
}

const Spread* spread_of(const Facts& facts, const BadCall& bad) {
  const auto found = std::find_if(facts.spreads.begin(), facts.spreads.end(),
                                  [&](const Spread& spread) { return spread.tally == bad.tally; });
  return found == facts.spreads.end() ? nullptr : &*found;
}

bool leads_to_nan(const Facts& facts, const BadCall& bad) {
  const Spread* const spread = spread_of(facts, bad);
  return (spread && spread->has_nan) || has_symptom(facts, bad, [](const BadCall& later) {
           return is_lasting(later) ||
                  (!is_excused(later) && later.as<NonFinite>()->non_finite.nan != 0);
         });
}

// A note about this call is replaced when it turns out that the job never recovered from it.
bool is_superseded(const Facts& facts, const BadCall& bad) {
  return std::any_of(facts.bad_calls.begin(), facts.bad_calls.end(), [&](const BadCall& other) {
    return &other != &bad && other.time_ns == bad.time_ns && other.thread == bad.thread &&
           other.as<NonFinite>() && other.as<NonFinite>()->never_recovered;
  });
}

void add_neighbours(const Facts& facts, const BadCall& bad, const NonFinite& outcome,
                    Finding& finding) {
  finding.evidence["last_clean"] = outcome.last_clean ? site_json(*outcome.last_clean) : nullptr;
  // The last clean op narrows the search for the source, which is over if this call made the value.
  if (outcome.last_clean && !is_library_fault(bad))
    finding.details.push_back({"last clean", site_phrase(facts, *outcome.last_clean)});
  finding.evidence["spread"] = nlohmann::ordered_json::array();
  const Spread* const spread = spread_of(facts, bad);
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

void set_severity(const Facts& facts, const Findings& causes, const BadCall& bad,
                  Finding& finding) {
  // Indexed by Excuse.
  constexpr std::array kExcuses = {
      "", ". All are -Inf, which is normal for a mask",
      ". The caller seems to be trying algorithms, so this is probably harmless",
      ". With fp16 loss scaling, this is normal on a few steps"};
  const auto& outcome = std::get<NonFinite>(bad.outcome);
  const Excuse excuse = excuse_for(outcome);
  const bool is_unexplained = outcome.element.verdict == Verdict::kUnknown;
  // A mask that a GEMM adds through beta appears at every step, so its persistence is harmless.
  const bool is_added_mask = excuse == Excuse::kMask && is_unexplained && bad.operation.gemm();
  const bool is_overflow = origin_name(outcome.element.verdict) == "overflow";
  if (outcome.never_recovered) {
    finding.severity = Severity::kError;
    finding.summary += ". The job never recovered from this";
  } else if (excuse == Excuse::kNone ||
             (is_unexplained && !is_added_mask && cause_among(causes, finding))) {
    const bool has_nan = outcome.non_finite.nan != 0 || leads_to_nan(facts, bad);
    finding.severity = has_nan || is_library_fault(bad) ? Severity::kError : Severity::kWarning;
  } else if (!is_added_mask && has_persisted(facts, bad)) {
    finding.severity =
        is_overflow && leads_to_nan(facts, bad) ? Severity::kError : Severity::kWarning;
    finding.summary += ". This has continued for too many calls to be harmless";
  } else {
    finding.severity = Severity::kNote;
    finding.summary += kExcuses.at(static_cast<size_t>(excuse));
  }
}

Finding nonfinite_output(const Facts& facts, const Findings& causes, const BadCall& bad,
                         const NonFinite& outcome) {
  const NonFiniteCounts& counts = outcome.non_finite;
  const uint64_t infinities = counts.total - counts.nan;
  const uint64_t elements = bad.operation.output_elements();
  Finding finding = about_bad_call(Id::kNonfiniteOutput, facts, bad);
  finding.summary = fmt::format("the output of {} holds {} NaN and {} Inf among {}", bad.function,
                                counts.nan, infinities, counted(elements, "element"));
  add_position(facts, bad.operation, counts.first, finding);
  finding.evidence.update({{"nan", counts.nan}, {"inf", infinities}, {"elements", elements}});
  add_origin(bad, outcome, finding);
  set_severity(facts, causes, bad, finding);
  add_neighbours(facts, bad, outcome, finding);
  mention_unchecked_calls(outcome, finding);
  if (finding.severity != Severity::kNote) advise_on_origin(facts, bad, finding);
  return finding;
}

}  // namespace

void find_bad_outputs(const Facts& facts, const Findings& causes, Findings& findings) {
  for (const BadCall& bad : facts.bad_calls) {
    // Only a damaged trace can describe an empty output.
    if (bad.operation.output_elements() == 0) continue;
    if (const auto* wrong = bad.as<WrongValue>(); wrong && bad.operation.gemm())
      findings.push_back(wrong_result(facts, bad, *wrong));
    if (const auto* outcome = bad.as<NonFinite>();
        outcome && !outcome->has_persisted && !is_superseded(facts, bad))
      findings.push_back(nonfinite_output(facts, causes, bad, *outcome));
  }
}

}  // namespace tfguard
