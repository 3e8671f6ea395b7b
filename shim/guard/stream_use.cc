#include "shim/guard/stream_use.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <optional>

namespace tfguard {
namespace {

// Slot 0 stands for every stream. Streams that find no slot of their own use it too.
constexpr uint32_t kEveryStream = 0;
constexpr uint32_t kStreamSlots = 256;

// A counter's low bits count the active uses. Its high bits count all uses that have begun.
constexpr uint64_t kOneBegun = uint64_t{1} << 20;

// Each counter has its own cache line, so that threads on different streams do not slow each other.
// The stream's first thread has a part of its own, which needs no atomic addition. The driver's
// locks make its store visible before its work is queued.
struct alignas(64) UseCounter {
  void add(const StreamUse* user, uint64_t amount) {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    const StreamUse* first = first_user.load(kRelaxed);
    if (first == user || (!first && first_user.compare_exchange_strong(first, user))) {
      by_first.store(by_first.load(kRelaxed) + amount, std::memory_order_release);
    } else {
      by_others += amount;
    }
  }
  uint64_t value() const { return by_first + by_others; }

  std::atomic<const StreamUse*> first_user = nullptr;
  std::atomic<uint64_t> by_first = 0;
  std::atomic<uint64_t> by_others = 0;
};

constinit std::array<std::atomic<CUstream>, kStreamSlots> slot_owners{};
constinit std::array<UseCounter, kStreamSlots> use_counters{};

uint32_t slot_of(CUstream stream) {
  if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) return kEveryStream;
  for (uint32_t slot = 1; slot < kStreamSlots; ++slot) {
    CUstream owner = slot_owners[slot];
    if ((!owner && slot_owners[slot].compare_exchange_strong(owner, stream)) || owner == stream)
      return slot;
  }
  return kEveryStream;
}

}  // namespace

// A thread that is cancelled during a call, or leaves it by longjmp, never calls end() itself.
void StreamUse::end_at_thread_exit() {
  static const std::optional<pthread_key_t> key = [] {
    pthread_key_t created = 0;
    const auto end_use = [](void* use) { static_cast<StreamUse*>(use)->end(); };
    return pthread_key_create(&created, end_use) == 0 ? std::optional(created) : std::nullopt;
  }();
  if (key) pthread_setspecific(*key, this);
  ends_at_thread_exit_ = true;
}

void StreamUse::begin(CUstream stream) {
  if (!ends_at_thread_exit_) [[unlikely]]
    end_at_thread_exit();
  slot_ = slot_of(stream);
  use_counters[slot_].add(this, kOneBegun + 1);
  sum_at_start_ = sum_of_counters();
}

void StreamUse::end() {
  if (is_active()) use_counters[slot_].add(this, ~uint64_t{0});
  slot_ = kInactive;
}

bool StreamUse::was_shared() const {
  return !is_active() || sum_at_start_ % kOneBegun != 1 ||
         sum_of_counters() / kOneBegun != sum_at_start_ / kOneBegun;
}

uint64_t StreamUse::sum_of_counters() const {
  uint64_t sum = use_counters[kEveryStream].value();
  if (slot_ != kEveryStream) return sum + use_counters[slot_].value();
  for (uint32_t slot = 1; slot < kStreamSlots && slot_owners[slot]; ++slot)
    sum += use_counters[slot].value();
  return sum;
}

}  // namespace tfguard
