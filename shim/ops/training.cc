#include "shim/ops/training.h"

#include "shim/session/per_process.h"

namespace tfguard {

Training& Training::get() { return per_process<Training>(); }

void Training::note_gradient(uint32_t in_step, bool is_bad) {
  latest_look_.store(in_step, std::memory_order_relaxed);
  if (is_bad) ++bad_gradients;
  if (is_bad && (bad_until_.exchange(in_step) + 1 < in_step || bad_from_ == 0)) bad_from_ = in_step;
}

Gradients Training::gradients_since(uint32_t first_step) const {
  const uint32_t latest = latest_look_;
  if (latest == 0 || latest < first_step) return Gradients::kUnknown;
  // The latest step may have only begun its updates.
  const bool is_bad = bad_until_ != 0 && bad_until_ + 1 >= latest && bad_until_ >= first_step &&
                      bad_from_ <= first_step + 2;
  return is_bad ? Gradients::kBad : Gradients::kClean;
}

bool Training::scans(uint32_t in_step) {
  if (!is_scanning.load(std::memory_order_relaxed)) {
    const uint32_t first = first_scanned_step();
    if (first == 0 || std::max(in_step, 1U) < first) return false;
    is_scanning = true;
  }
  return in_step <= last_scanned_step.load(std::memory_order_relaxed);
}

uint32_t first_scanned_step() { return Session::started()->settings().ops.first_scanned_step; }

}  // namespace tfguard
