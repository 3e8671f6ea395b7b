#include "shim/guard/warm_ups.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "forensics/rules/run/call_kind.h"
#include "shim/guard/nan_trail.h"
#include "shim/sites/key_index.h"

namespace tfguard {
namespace {

constexpr uint64_t kMaxWarmUpRuns = 16;

// Only `tally` needs the session's lock.
struct Candidate {
  std::atomic<uint64_t> key = 0;  // 0 while the entry is free.
  std::atomic<uint64_t> captured_ns = 0;
  uint32_t tally = 0;
};
constinit std::array<Candidate, 8> candidates;
constinit std::atomic<bool> has_had_candidates = false;

uint64_t key_of(const OutputCall& call) {
  return mixed(call.operation.shape_key(), call.site.site) | 1;
}

Candidate* candidate_with(uint64_t key) {
  auto* const found = std::ranges::find_if(candidates, [&](const Candidate& candidate) {
    return candidate.key.load(std::memory_order_relaxed) == key;
  });
  return found == candidates.end() ? nullptr : found;
}

Candidate* candidate_for(const OutputCall& call) {
  return has_had_candidates.load(std::memory_order_relaxed) ? candidate_with(key_of(call))
                                                            : nullptr;
}

bool follows_capture(const Candidate& candidate, const OutputCall& call) {
  const uint64_t captured_ns = candidate.captured_ns;
  return captured_ns != 0 && call.time_ns >= captured_ns;
}

uint64_t run_of(const OutputCall& call) {
  return call.site.step.number != 0 ? call.site.step.number : call.ordinal;
}

}  // namespace

void note_bad_output_for_warm_ups(const Session& /*locked*/, const OutputCall& call,
                                  const NonFinite& outcome, Tally tally) {
  for (Candidate& candidate : candidates) {
    if (candidate.tally == tally.number && follows_capture(candidate, call)) candidate.key = 0;
  }
  Candidate* const free = candidate_with(0);
  if (!free || !tally.is_new || call.replay != 0 || run_of(call) > kMaxWarmUpRuns ||
      origin_of(outcome.element.verdict) != Origin::kInput)
    return;
  free->tally = tally.number;
  free->captured_ns = 0;
  free->key = key_of(call);
  has_had_candidates = true;
}

void note_capture_for_warm_ups(const OutputCall& call) {
  Candidate* const candidate = candidate_for(call);
  if (candidate && candidate->captured_ns == 0) candidate->captured_ns = call.time_ns;
}

void note_clean_output_for_warm_ups(const OutputCall& call) {
  Candidate* const candidate = candidate_for(call);
  if (!candidate || !follows_capture(*candidate, call)) return;
  Session::with([&](Session& session) {
    if (candidate->key != key_of(call)) return;  // Another thread was first.
    candidate->key = 0;
    end_trail(session, candidate->tally);
    withdraw_bad_call(session, candidate->tally);
  });
}

}  // namespace tfguard
