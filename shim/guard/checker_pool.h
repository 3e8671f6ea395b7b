#pragma once

#include <atomic>
#include <mutex>

#include "shim/guard/checker.h"

namespace tfguard {

// A checker for each live context. Checkers are reused but never freed, so finding one needs no
// lock.
class CheckerPool {
 public:
  constexpr explicit CheckerPool(ResultRing::OnResult on_result) : on_result_(on_result) {}

  // `context` must be current. The first time it sets one up, and `error` says if that failed.
  Checker& checker_for(const DriverApi& driver, CUcontext context, DriverError& error);

  // A context's address may be reused once it is gone. Forgetting a live one costs only a
  // question to the driver.
  void forget(CUcontext context);
  void forget_all(CUdevice device);

  template <class Action>
  void for_each_ring(Action action) {
    for (Entry* entry = first_; entry; entry = entry->next) action(entry->checker.ring());
  }

 private:
  struct Entry {
    Checker checker;
    Entry* next = nullptr;
    std::atomic<bool> is_being_attached = true;
    std::atomic<CUcontext> context = nullptr;      // Null while it is spare.
    std::atomic<CUcontext> attached_to = nullptr;  // The latest that it served.
    std::atomic<CUdevice> device = kAnyDevice;
    std::atomic<uint64_t> context_id = 0;
  };

  Entry* find(CUcontext context, uint64_t id);
  [[gnu::noinline]] Entry& attach_spare(const DriverApi& driver, CUcontext context,
                                        DriverError& error);

  const ResultRing::OnResult on_result_;
  std::atomic<Entry*> first_ = nullptr;
  std::mutex attaching_;
};

}  // namespace tfguard
