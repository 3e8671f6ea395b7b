#include "shim/guard/result_ring.h"

#include <algorithm>

#include "shim/session/bounded_wait.h"

namespace tfguard {
namespace {

// A full ring is searched only occasionally, because each search would add microseconds to a call.
constexpr uint64_t kRefusalsPerSweep = 256;

}  // namespace

constinit std::atomic<uint64_t> ResultRing::busy_rings = 0;

ResultRing::ResultRing(ResultSlot* results, OnResult on_result)
    : on_result_(std::move(on_result)), results_(results) {
  for (uint32_t slot = 0; slot < kCheckSlots; ++slot) idle_.emplace_back().slot = slot;
}

const ResultRing::Check* ResultRing::claim(const OutputCall& call) {
  const std::lock_guard lock(mutex_);
  if (idle_.empty() && refusals_in_a_row_++ % kRefusalsPerSweep == 0) sweep();
  if (idle_.empty()) return nullptr;
  refusals_in_a_row_ = 0;
  const auto ticket = idle_.begin();
  ticket->sequence = ++last_sequence_;
  ticket->call = call;
  std::atomic_ref(results_[ticket->slot].summary).store(0, std::memory_order_relaxed);
  results_[ticket->slot].bad_run = 0;
  in_flight_.splice(in_flight_.end(), idle_, ticket);
  if (in_flight_.size() == 1) ++busy_rings;
  // This saves taking the lock again after the launch.
  while (in_flight_.begin() != ticket && collect(in_flight_.begin())) {
  }
  note_oldest();
  return &*ticket;
}

void ResultRing::make_idle(Ticket ticket) {
  idle_.splice(idle_.begin(), in_flight_, ticket);
  if (in_flight_.empty()) --busy_rings;
  note_oldest();
}

void ResultRing::note_oldest() {
  oldest_.store(in_flight_.empty() ? 0 : 1 + in_flight_.front().slot, std::memory_order_relaxed);
}

bool ResultRing::is_published(uint32_t slot) const {
  return std::atomic_ref(results_[slot].summary).load(std::memory_order_acquire) != 0;
}

void ResultRing::release(const Check* check) {
  const std::lock_guard lock(mutex_);
  const auto ticket = std::find_if(in_flight_.begin(), in_flight_.end(),
                                   [check](const Check& one) { return &one == check; });
  // Another thread may have destroyed the context since.
  if (ticket != in_flight_.end()) make_idle(ticket);
}

// Reports the result while the lock is held. So when another thread finishes waiting for the GPU
// and collects results, the finding is already in the log.
bool ResultRing::collect(Ticket ticket) {
  const uint64_t seal = ticket->seal.load(std::memory_order_acquire);
  if (seal / 2 != ticket->sequence || !is_published(ticket->slot)) return false;
  ticket->call.shares_stream = seal % 2 != 0;
  make_idle(ticket);
  on_result_(ticket->call, results_[ticket->slot]);
  return true;
}

void ResultRing::sweep() {
  for (auto ticket = in_flight_.begin(); ticket != in_flight_.end();) collect(ticket++);
}

void ResultRing::collect_all() {
  const std::lock_guard lock(mutex_);
  sweep();
}

void ResultRing::collect_at_exit() {
  if (const std::unique_lock lock = lock_within(200, mutex_)) sweep();
}

void ResultRing::collect_oldest() {
  const uint32_t oldest = oldest_.load(std::memory_order_relaxed);
  if (oldest == 0 || !is_published(oldest - 1)) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  while (lock && !in_flight_.empty() && collect(in_flight_.begin())) {
  }
}

void ResultRing::collect_oldest_if_bad() {
  const uint32_t oldest = oldest_.load(std::memory_order_relaxed);
  if (oldest != 0 &&
      std::atomic_ref(results_[oldest - 1].bad_run).load(std::memory_order_relaxed) != 0)
    collect_oldest();
}

void ResultRing::abandon_all() {
  const std::lock_guard lock(mutex_);
  while (!in_flight_.empty()) {
    if (!collect(in_flight_.begin())) make_idle(in_flight_.begin());
  }
}

}  // namespace tfguard
