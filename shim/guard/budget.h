#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>

namespace tfguard {

// Keeps the cost of checks within a share of wall time, and divides that share fairly among
// accounts. docs/reference/checks.md describes the method. It takes no lock. Threads may lose each
// other's updates to an account's demand, but never to the credit.
class Budget {
 public:
  struct Request {
    uint64_t account = 0;  // A hash. Accounts that collide share one allowance.
    uint32_t estimate_ns = 0;
    uint64_t now_ns = 0;
    uint64_t dice = 0;  // A hash that differs from call to call.
  };

  // Returns the price that was taken from the credit, or 0 if the call must not be checked.
  uint32_t charge(double share, const Request& request);
  // Replaces a price with what the check really cost.
  void settle(uint32_t estimate_ns, uint32_t price_ns, uint32_t cost_ns);
  void refund(uint32_t price_ns) { credit_ns_ += price_ns; }

  // Returns whether no call is being refused at this time.
  bool covers_everything() const { return level_ns_.load(std::memory_order_relaxed) == kNoLimit; }

 private:
  static constexpr float kNoLimit = std::numeric_limits<float>::infinity();
  // The most credit that can be saved, and also the credit at the start, as a length of wall time.
  static constexpr int64_t kMostSavedNs = 10'000'000'000;

  void start_round(double share, int64_t now_ns);
  float fair_level(float credit_ns) const;

  std::atomic<int64_t> credit_ns_ = 0;
  // No account may spend more than this out of its demand.
  std::atomic<float> level_ns_ = kNoLimit;
  std::atomic<float> cost_per_estimate_ = 1;
  // A round ends at this time, or when the credit falls below the floor.
  std::atomic<int64_t> round_end_ns_ = 0;
  std::atomic<int64_t> round_floor_ns_ = 0;
  // What it would have cost to check all the recent calls of each account.
  std::array<std::atomic<float>, 2048> demands_ns_{};

  std::atomic<bool> is_starting_round_ = false;  // Guards the members below.
  int64_t earned_until_ns_ = -kMostSavedNs;
  bool has_run_low_ = false;
};

}  // namespace tfguard
