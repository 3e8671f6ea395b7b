// How far the job has come with its training. It takes no lock.
#pragma once

#include <atomic>

#include "forensics/facts/bad_value.h"

namespace tfguard {

// Threads may race on this. At worst, a step is miscounted.
struct Training {
  // A forked child has not trained, whatever its parent did.
  static Training& get();

  // Takes a look at the first few elements of one of the step's gradients.
  void note_gradient(uint32_t in_step, bool is_bad);
  Gradients gradients_since(uint32_t first_step) const;
  // Returns 0 unless the latest gradients are bad.
  uint32_t first_bad_step() const { return bad_until_ + 1 >= latest_look_ ? bad_from_.load() : 0; }

  // Returns whether the ops of this step are to be scanned.
  bool scans(uint32_t in_step);

  std::atomic<uint32_t> step = 0;  // The latest that has computed or applied gradients.
  std::atomic<Compiler> compiler = Compiler::kNone;
  std::atomic<uint32_t> bad_gradients = 0;  // How many have been seen.
  std::atomic<bool> is_scanning = false;
  std::atomic<uint32_t> last_scanned_step = UINT32_MAX;

 private:
  std::atomic<uint32_t> latest_look_ = 0;
  // Every step from the first of these to the second has had a bad gradient.
  std::atomic<uint32_t> bad_from_ = 0;
  std::atomic<uint32_t> bad_until_ = 0;
};

// Returns 0 unless TFGUARD_OPS asks for a scan.
uint32_t first_scanned_step();

}  // namespace tfguard
