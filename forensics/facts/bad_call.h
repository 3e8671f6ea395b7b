// A call has a site (who made it), an operation (what it computed) and, if it went wrong, an
// outcome.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "forensics/facts/call_site.h"
#include "forensics/facts/fields.h"
#include "forensics/facts/operation.h"

namespace tfguard {

struct ObservedCall {
  std::string function;
  uint32_t library = 0;
  int64_t thread = 0;
  uint64_t time_ns = 0;
  uint64_t ordinal = 0;  // The call's number among calls of its shape, from 1. 0 means unknown.
  CallSite site;
  Operation operation;
  uint32_t replay = 0;  // For a captured call, counts the launches of its CUDA graph from 1.
  std::optional<int> device = {};  // An index into Driver::devices.
};

// The state of the current device and context, just after a call has failed.
struct GpuState {
  std::optional<uint64_t> free_bytes;
  std::optional<uint64_t> total_bytes;
  std::optional<uint64_t> own_bytes;  // What this process has allocated.
  bool is_faulted = false;
};
TFGUARD_FIELDS(GpuState, free_bytes, total_bytes, own_bytes, is_faulted)

// The call returned an error status.
struct Failed {
  int32_t status = 0;
  GpuState gpu;
};
TFGUARD_FIELDS(Failed, status, gpu)

// This release of the library is known to compute such a call wrongly.
struct KnownDefect {};

// A recomputed element differs from the output by more than rounding can explain.
struct WrongValue {
  Element element;
  uint32_t compared_samples = 0;
  uint32_t wrong_samples = 0;
};
TFGUARD_FIELDS(WrongValue, element, compared_samples, wrong_samples)

struct UncheckedCalls {
  uint64_t total = 0;
  uint64_t sampled = 0;  // The part of `total` that sampling skipped.
};
TFGUARD_FIELDS(UncheckedCalls, total, sampled)

// The output holds NaN or Inf.
struct NonFinite {
  NonFiniteCounts non_finite;
  Element element;                  // The first NaN or Inf element.
  bool is_trial = false;            // The caller seems to be trying one algorithm after another.
  bool in_mixed_precision = false;  // The process computes in fp16, which may explain the value.
  bool shares_stream = false;       // Another thread may have changed the inputs before the check.
  bool has_persisted = false;       // The shape has been bad for longer than loss scaling explains.
  UncheckedCalls unchecked_before = {};
  bool never_recovered = false;  // Loss scaling might explain this output, but it kept coming back.
  std::optional<CallSite> last_clean = {};  // The previous checked op on the stream that was clean.
  bool is_warm_up = false;  // The call only prepared a CUDA graph, and its inputs may be unwritten.
};
TFGUARD_FIELDS(NonFinite, non_finite, element, is_trial, in_mixed_precision, shares_stream,
               has_persisted, unchecked_before, never_recovered, last_clean, is_warm_up)

// The ops that held NaN or Inf after the one in which it first appeared.
struct Spread {
  uint32_t tally = 0;         // That of the first op's BadCall.
  std::vector<CallSite> ops;  // In the order in which they ran.
  bool has_more_ops = false;
  bool has_nan = false;
  // If sampling skipped calls before the finding, this is the first bad op of a later, whole step.
  std::optional<CallSite> first_when_all_checked = {};
  bool is_withdrawn = false;  // The job recovered after all, or the op was only warming up.

  uint32_t key() const { return tally; }
};
TFGUARD_FIELDS(Spread, tally, ops, has_more_ops, has_nan, first_when_all_checked, is_withdrawn)

using Outcome = std::variant<Failed, KnownDefect, WrongValue, NonFinite>;

// The first call that went wrong in one way. Later calls like it are only counted.
struct BadCall : ObservedCall {
  Outcome outcome;
  uint32_t tally = 0;  // An index into Activity::tallies.

  // Returns null unless the outcome is a T.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&outcome);
  }

  // Returns the first bad element of the output, or an empty Element if the outcome has none.
  Element element() const {
    if (const auto* wrong = as<WrongValue>()) return wrong->element;
    return as<NonFinite>() ? as<NonFinite>()->element : Element{};
  }
};

// Format 1 stores a call as one flat record, with the keys of every operation and every outcome.
// The reader infers the operation and the outcome from the values that are set.

void fields(auto visit, ObservedCall& call) {
  auto& [function, library, thread, time_ns, ordinal, site, operation, replay, device] = call;
  visit("function", function);
  visit("library", library);
  visit("thread", thread);
  visit("time_ns", time_ns);
  visit("ordinal", ordinal);
  visit("replay", replay);
  visit("device", device);
  fields(visit, site);

  Gemm gemm;
  std::optional<Convolution> convolution;
  std::optional<GraphOutput> graph_output;
  operation.visit([&](const Gemm& held) { gemm = held; },
                  [&](const Convolution& held) { convolution = held; },
                  [&](const GraphOutput& held) { graph_output = held; });
  visit("gemm", gemm);
  visit("convolution", convolution);
  visit("graph_output", graph_output);
  operation = convolution    ? Operation(*convolution)
              : graph_output ? Operation(*graph_output)
                             : Operation(gemm);
}

void fields(auto visit, BadCall& bad) {
  fields(visit, static_cast<ObservedCall&>(bad));
  visit("tally", bad.tally);

  Failed failed;
  bool meets_known_defect = false;
  WrongValue wrong{bad.element()};
  NonFinite non_finite{{}, bad.element()};
  std::visit(Overloaded{[&](const Failed& held) { failed = held; },
                        [&](KnownDefect) { meets_known_defect = true; },
                        [&](const WrongValue& held) { wrong = held; },
                        [&](const NonFinite& held) { non_finite = held; }},
             bad.outcome);
  fields(visit, failed);
  visit("meets_known_defect", meets_known_defect);
  fields(visit, wrong);
  fields(visit, non_finite);

  bad.outcome = meets_known_defect                         ? Outcome(KnownDefect())
                : failed.status != 0                       ? Outcome(failed)
                : wrong.element.verdict == Verdict::kWrong ? Outcome(wrong)
                                                           : Outcome(non_finite);
}

}  // namespace tfguard
