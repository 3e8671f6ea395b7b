#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "kernels/check.h"
#include "shim/guard/output_call.h"

namespace tfguard {

// The checks that were captured into CUDA graphs in one context. The job can launch or copy a graph
// at any later time, so each check keeps its slot for as long as the context lives.
class GraphChecks {
 public:
  // `results` has kGraphSlots slots.
  explicit GraphChecks(ResultSlot* results) : results_(results) {}

  // Returns the index of the call's slot, or nullopt if all are taken.
  std::optional<uint32_t> add(const OutputCall& call);
  // Every check that has been captured so far does nothing from its next run on.
  void switch_off();

  // These three wait only briefly for the lock, because a signal handler may have called exit while
  // its thread holds it. Returns the highest BadValues::order that is not reported yet, or 0.
  uint32_t latest_bad_order();
  void report_bad_runs(uint32_t up_to_order);
  // Counts the runs that have finished since the last time.
  void count_runs();
  // Frees all slots. Call this when the context has been destroyed.
  void clear();

  static void note_new_capture() { ++captures; }
  static bool any_exist() { return has_any.load(std::memory_order_relaxed); }

 private:
  struct Check {
    OutputCall call;
    uint32_t capture = 0;  // The latest that has this check.
    uint32_t counted_runs = 0;
  };

  uint32_t bad_order_in(size_t slot) const;

  static std::atomic<bool> has_any;
  static std::atomic<uint32_t> captures;

  ResultSlot* const results_;
  std::mutex mutex_;
  std::deque<Check> checks_;
  std::unordered_map<uint64_t, uint32_t> slots_by_call_;
};

}  // namespace tfguard
