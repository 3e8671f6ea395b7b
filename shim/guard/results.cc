#include "shim/guard/results.h"

#include "forensics/rules/run/call_kind.h"
#include "kernels/sampling.h"
#include "shim/guard/bad_calls.h"
#include "shim/guard/nan_trail.h"
#include "shim/guard/sampler.h"
#include "shim/guard/warm_ups.h"
#include "shim/session/session.h"
#include "shim/sites/site_table.h"

namespace tfguard {
namespace {

constinit ShapeTable shapes;
constinit std::atomic<bool> has_computed_in_half = false;
constinit std::atomic<bool> has_bad_output = false;
constinit std::atomic<uint64_t> missed_outputs = 0;

// Streams that share an entry replace each other. Only the ring's collector writes a stream's
// entry.
struct StreamProgress {
  std::atomic<uint64_t> stream = 0;
  std::atomic<uint64_t> latest_checked_ns = 0;
  std::atomic<SiteNumber> last_clean = 0;
  alignas(8) std::atomic<Step> last_clean_step = Step();
};
constinit std::array<StreamProgress, 256> streams;

StreamProgress& progress_of(uint64_t stream) { return streams[scrambled(stream) % streams.size()]; }

void note_progress(const OutputCall& call, bool is_clean) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  StreamProgress& progress = progress_of(call.stream);
  if (progress.stream.load(kRelaxed) != call.stream) progress.last_clean.store(0, kRelaxed);
  progress.stream.store(call.stream, kRelaxed);
  progress.latest_checked_ns.store(call.time_ns, kRelaxed);
  if (!is_clean) return;
  progress.last_clean.store(call.site.site, kRelaxed);
  progress.last_clean_step.store(call.site.step, kRelaxed);
}

std::optional<CallSite> last_clean_op(const Session& session, uint64_t stream) {
  const StreamProgress& progress = progress_of(stream);
  const CallSite site = describe_briefly(session, progress.last_clean, progress.last_clean_step);
  return site.is_named() ? std::optional(site) : std::nullopt;
}

void record_result(Session& session, const OutputCall& call, const BadValues& result,
                   bool has_persisted) {
  const uint64_t now_ns = Session::recorder()->now_ns();
  if (result.wrong_samples != 0 && !call.shares_stream) {
    escalate(now_ns, false);
    record_bad_call(session, call,
                    WrongValue{result.first_wrong, result.compared_samples, result.wrong_samples});
  }
  if (result.counts.total == 0) return;

  // Loss scaling explains bad gradients. A forward op in fp16 may overflow now and then too.
  const bool is_fp16_overflow =
      call.operation.output_type() == ElementType::kF16 &&
      (result.counts.nan == 0 || origin_of(result.first_non_finite.verdict) == Origin::kOverflow);
  const bool may_be_scaled = has_computed_in_half && (!call.site.is_forward || is_fp16_overflow);
  NonFinite outcome{result.counts, result.first_non_finite, call.is_trial, may_be_scaled};
  outcome.is_warm_up = call.site.is_warm_up && call.replay == 0;
  outcome.unchecked_before = call.unchecked_before;
  outcome.shares_stream = call.shares_stream && outcome.element.verdict == Verdict::kLibrary;
  if (outcome.shares_stream) outcome.element = {outcome.element.index, outcome.element.found};
  outcome.last_clean = last_clean_op(session, call.stream);
  // A mask or a trial is bad at every step, and its trail would hide a real NaN.
  const Excuse excuse = excuse_for(outcome);
  if (excuse == Excuse::kTrial && starts_open_trail(call.site.site)) return;
  const bool may_matter = excuse == Excuse::kNone || excuse == Excuse::kLossScaling;
  if (excuse == Excuse::kNone) has_bad_output = true;
  if (may_matter) escalate(now_ns, excuse == Excuse::kLossScaling);
  const bool is_followed = may_matter && call.site.site != 0;
  const Tally tally = is_followed ? follow_bad_output(session, call, outcome)
                                  : record_bad_call(session, call, outcome);
  if (excuse == Excuse::kNone) return note_bad_output_for_warm_ups(session, call, outcome, tally);
  outcome.has_persisted = true;
  if (has_persisted && !is_followed) record_bad_call(session, call, outcome);
}

}  // namespace

void count_in_shape(OutputCall& call) {
  call.entry = shapes.find(call.operation);
  call.ordinal = call.entry.shape->count_call();
  const bool starts_with_a_choice =
      call.ordinal == 1 && !call.entry.is_reused && call.operation.names_algorithm();
  call.is_trial = (call.entry.shape->changes_algorithm(call.site.site, call.algorithm) ||
                   starts_with_a_choice) &&
                  !call.is_algorithm_kept;
  if (call.operation.input_type() == ElementType::kF16 &&
      !has_computed_in_half.load(std::memory_order_relaxed))
    has_computed_in_half = true;
}

void count_skipped(Skip why) {
  Session::recorder()->count_skipped(why);
  if (why != Skip::kCallFailed && why != Skip::kEmpty && why != Skip::kIntermediate)
    missed_outputs.fetch_add(1, std::memory_order_relaxed);
}

bool has_seen_bad_output() { return has_bad_output; }

UncheckedCalls unchecked_so_far() {
  const Recorder& recorder = *Session::recorder();
  return {missed_outputs.load(std::memory_order_relaxed) + recorder.out_of_scope(),
          recorder.skipped(Skip::kSampled)};
}

void count_checks(const OutputCall& call, Summary latest, uint32_t runs) {
  const bool is_conclusive = latest.is_clean() || !call.shares_stream;
  Session::recorder()->count_checked(runs, latest.compared_samples() != 0 && is_conclusive,
                                     latest.duration_ns());
  Session::recorder()->note_elapsed(call.time_ns);
}

void on_clean_output(const OutputCall& call) {
  note_progress(call, true);
  call.entry.shape->note_clean_output();
  note_clean_output_for_warm_ups(call);
  follow_clean_output(call);
}

void on_bad_output(const OutputCall& call, BadValues bad) {
  const bool is_inconclusive = bad.wrong_samples != 0 && call.shares_stream;
  if (is_inconclusive) Session::recorder()->count_inconclusive();
  const bool is_finite = bad.counts.total == 0;
  is_finite ? on_clean_output(call) : note_progress(call, false);
  if (is_finite && is_inconclusive) return;
  if (const Convolution* convolution = call.operation.convolution();
      convolution && call.scans_inputs)
    bad.first_non_finite.verdict = origin_of(*convolution, bad);
  const bool has_persisted =
      !is_finite && call.entry.shape->note_bad_output(call.ordinal + call.replay);
  Session::with([&](Session& session) { record_result(session, call, bad, has_persisted); });
}

void on_result(const OutputCall& call, const ResultSlot& result) {
  const Summary summary(result.summary);
  note_check_finished(call, summary.duration_ns());
  count_checks(call, summary, 1);
  summary.is_clean() ? on_clean_output(call) : on_bad_output(call, result.bad);
}

uint64_t time_of_latest_checked_call(uint64_t stream) {
  const StreamProgress& progress = progress_of(stream);
  return progress.stream == stream ? progress.latest_checked_ns.load() : 0;
}

}  // namespace tfguard
