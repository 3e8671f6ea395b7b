#include "shim/guard/graph_checks.h"

#include <algorithm>
#include <map>
#include <utility>

#include "shim/guard/results.h"
#include "shim/session/bounded_wait.h"
#include "shim/session/session.h"
#include "shim/sites/key_index.h"

namespace tfguard {
namespace {

constexpr int kLongestWaitMs = 200;

// Describes one run of a captured call. All calls in one run of a graph form one step.
OutputCall replay_of(OutputCall call, uint32_t run) {
  call.replay = run;
  call.site.step = {};
  call.unchecked_before = unchecked_so_far();
  call.site.graph_run = call.site.burst = uint64_t{1} << 63 | run;
  call.site.previous_ns = call.time_ns;
  call.time_ns = Session::recorder()->now_ns();
  return call;
}

}  // namespace

constinit std::atomic<bool> GraphChecks::has_any = false;

constinit std::atomic<uint32_t> GraphChecks::captures = 0;

// XLA captures a call again whenever its buffers move, and they soon move back. Two graphs that
// write the same output cannot run at once, so they can share a slot.
std::optional<uint32_t> GraphChecks::add(const OutputCall& call) {
  const Operation& operation = call.operation;
  const uint64_t key =
      mixed(mixed(operation.shape_key(), operation.output_address()), call.site.site);
  const std::lock_guard lock(mutex_);
  if (const auto known = slots_by_call_.find(key);
      known != slots_by_call_.end() && checks_[known->second].capture != captures) {
    checks_[known->second].capture = captures;
    return known->second;
  }
  if (checks_.size() == kGraphSlots) return std::nullopt;
  checks_.push_back({call, captures});
  has_any = true;
  return slots_by_call_[key] = checks_.size() - 1;
}

void GraphChecks::switch_off() {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < checks_.size(); ++i) {
    if (std::atomic_ref(results_[i].is_switched_off).exchange(1) != 0) continue;
    Session::recorder()->count_seen();
    count_skipped(Skip::kGraphEdited);
  }
  slots_by_call_.clear();
}

uint32_t GraphChecks::bad_order_in(size_t slot) const {
  const bool is_bad = std::atomic_ref(results_[slot].bad_run).load(std::memory_order_acquire) != 0;
  return is_bad ? results_[slot].bad.order : 0;
}

uint32_t GraphChecks::latest_bad_order() {
  const std::unique_lock lock = lock_within(kLongestWaitMs, mutex_);
  uint32_t latest = 0;
  for (size_t i = 0; lock && i < checks_.size(); ++i) latest = std::max(latest, bad_order_in(i));
  return latest;
}

void GraphChecks::report_bad_runs(uint32_t up_to_order) {
  const std::unique_lock lock = lock_within(kLongestWaitMs, mutex_);
  std::map<uint32_t, size_t> slots_in_order;
  for (size_t i = 0; lock && i < checks_.size(); ++i) {
    if (const uint32_t order = bad_order_in(i); order != 0 && order <= up_to_order)
      slots_in_order[order] = i;
  }
  for (const auto& [order, i] : slots_in_order) {
    const BadValues bad = results_[i].bad;
    const uint32_t run = std::atomic_ref(results_[i].bad_run).exchange(0);
    on_bad_output(replay_of(checks_[i].call, run), bad);
  }
}

void GraphChecks::count_runs() {
  const std::unique_lock lock = lock_within(kLongestWaitMs, mutex_);
  for (size_t i = 0; lock && i < checks_.size(); ++i) {
    const Summary latest(std::atomic_ref(results_[i].summary).load(std::memory_order_acquire));
    const uint32_t runs = latest.run() - std::exchange(checks_[i].counted_runs, latest.run());
    if (runs == 0) continue;
    const OutputCall replay = replay_of(checks_[i].call, latest.run());
    Session::recorder()->count_seen(runs);
    count_checks(replay, latest, runs);
    if (latest.is_clean()) on_clean_output(replay);
  }
}

void GraphChecks::clear() {
  report_bad_runs(UINT32_MAX);
  count_runs();
  const std::lock_guard lock(mutex_);
  std::fill_n(results_, checks_.size(), ResultSlot());
  checks_.clear();
  slots_by_call_.clear();
}

}  // namespace tfguard
