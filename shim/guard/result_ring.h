#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>

#include "kernels/check.h"
#include "shim/guard/output_call.h"

namespace tfguard {

// The slots that checks write their results to, and the call that each slot belongs to.
class ResultRing {
 public:
  struct Check {
    uint32_t slot = 0;
    uint64_t sequence = 0;
    OutputCall call;
    // Holds 2 * sequence, plus 1 if the stream was shared. It is set after the check is launched.
    mutable std::atomic<uint64_t> seal = 0;
  };
  using OnResult = std::function<void(const OutputCall&, const ResultSlot&)>;

  // `results` has kCheckSlots slots.
  ResultRing(ResultSlot* results, OnResult on_result);

  // Reserves a slot for a check of `call`, and reports the oldest finished results. Returns null if
  // every slot is waiting for the GPU.
  const Check* claim(const OutputCall& call);
  // Allows the check's result to be read. `sequence` is the number that claim gave the check.
  static void seal(const Check* check, uint64_t sequence, bool shares_stream) {
    check->seal.store(2 * sequence + (shares_stream ? 1 : 0), std::memory_order_release);
  }
  // Frees the slot of a check that was never launched.
  void release(const Check* check);

  // Reports every finished result. Streams finish in any order, so this looks at all checks in
  // flight.
  void collect_all();
  // Like collect_all, but waits only briefly for the lock. A signal handler may have called exit
  // while its thread holds the lock.
  void collect_at_exit();
  // Reports results in order up to the first unfinished check, unless another thread holds the
  // lock. Every hooked call runs this, so it writes no memory until a result is ready.
  void collect_oldest();
  void collect_oldest_if_bad();
  // Frees all slots. Call this when the checks in flight can never finish. Unfinished checks are
  // still counted as pending.
  void abandon_all();

  // Returns whether any ring has a check in flight.
  static bool any_in_flight() { return busy_rings.load(std::memory_order_relaxed) != 0; }

 private:
  using Ticket = std::list<Check>::iterator;

  bool collect(Ticket ticket);
  void sweep();
  void make_idle(Ticket ticket);
  void note_oldest();
  bool is_published(uint32_t slot) const;

  static std::atomic<uint64_t> busy_rings;

  const OnResult on_result_;
  ResultSlot* const results_;
  // Holds 1 + the slot of the oldest check in flight, or 0 if there is none.
  std::atomic<uint32_t> oldest_ = 0;
  std::mutex mutex_;
  uint64_t last_sequence_ = 0;
  uint64_t refusals_in_a_row_ = 0;
  // Checks move between these two lists by splicing, which does not allocate.
  std::list<Check> idle_;
  std::list<Check> in_flight_;
};

}  // namespace tfguard
