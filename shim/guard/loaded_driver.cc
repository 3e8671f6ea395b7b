#include "shim/guard/loaded_driver.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "shim/session/bounded_wait.h"

namespace tfguard {
namespace {

// The wait for leases is limited, because a lease never ends if the job leaves its scope by
// longjmp.
constexpr int kMaxLeaseWaitMs = 2000;

constinit std::atomic<const DriverApi*> current_driver = nullptr;
constinit std::atomic<int> reported_version = 0;

// The first threads have a count each, so they share no cache line, and end a lease by a plain
// store. All later threads share the last.
struct alignas(64) Leases {
  std::atomic<uint32_t> count = 0;
};
constinit std::array<Leases, 64> leases;
constinit std::atomic<size_t> leasing_threads = 0;
constinit thread_local Leases* own_leases = nullptr;

}  // namespace

DriverLease::DriverLease() {
  if (!own_leases) own_leases = &leases[std::min(leasing_threads++, leases.size() - 1)];
  ++own_leases->count;
  driver_ = current_driver;
}

DriverLease::~DriverLease() {
  std::atomic<uint32_t>& count = own_leases->count;
  own_leases == &leases.back()
      ? void(--count)
      : count.store(count.load(std::memory_order_relaxed) - 1, std::memory_order_release);
}

void offer_driver(const DriverApi& driver) {
  const DriverApi* none = nullptr;
  current_driver.compare_exchange_strong(none, &driver);
}

bool choose_driver(const DriverApi& driver) { return current_driver.exchange(&driver) != &driver; }

bool retire_driver(const DriverApi& driver) {
  const DriverApi* expected = &driver;
  const bool was_in_use = current_driver.compare_exchange_strong(expected, nullptr);
  wait_at_most(kMaxLeaseWaitMs, [] {
    return std::ranges::all_of(leases, [](const Leases& one) { return one.count == 0; });
  });
  return was_in_use;
}

void note_driver_version(int number) { reported_version = number; }

Version driver_cuda_version() {
  if (const DriverLease driver; driver) return driver->cuda_version();
  return reported_version == 0 ? Version() : cuda_version_from_number(reported_version);
}

}  // namespace tfguard
