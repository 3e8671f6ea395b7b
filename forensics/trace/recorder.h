#pragma once

#include <array>
#include <atomic>
#include <cstring>

#include "forensics/facts/activity.h"
#include "forensics/trace/clock.h"
#include "forensics/trace/format.h"

namespace tfguard {

// Writes calls and counters into a trace's image, from any thread, with no lock or system call.
class Recorder {
 public:
  // The ring and counters that a thread writes to. Each of the first few lanes belongs to one
  // thread at a time, so it needs no atomic additions. Additional threads share the other lanes.
  struct Lane {
    int32_t thread = 0;
    bool is_shared = false;
    uint64_t* counts = nullptr;
    RingHead* head = nullptr;
    CallRecord* ring = nullptr;
    CallContext* contexts = nullptr;
  };
  struct OpenCall {
    CallRecord* record = nullptr;
    uint64_t start_ns = 0;
  };

  explicit Recorder(TraceImage& image) : image_(image), origin_(FastClock::read()) {}

  // Returns the time since the trace began, which is never 0.
  uint64_t now_ns() const { return since_origin(own_clock.now_ns(origin_)); }
  // Returns this thread's last result of now_ns(), such as the end time of its latest call.
  uint64_t latest_ns() const { return since_origin(own_clock.latest_ns()); }

  // Uses `has_ended` to find a thread that has exited, and reuses the lane of that thread.
  Lane new_lane(int32_t thread, bool (*has_ended)(int32_t thread)) {
    const uint32_t number = add(image_.header.threads, 1U);
    if (number < kOwnLanes) {
      owners_[number] = thread;
      return lane_at(thread, number, number);
    }
    for (uint32_t i = 0; i < kOwnLanes; ++i) {
      int32_t owner = owners_[i];
      if (owner != 0 && has_ended(owner) && owners_[i].compare_exchange_strong(owner, thread))
        return lane_at(thread, i, i);
    }
    const auto among = [&](uint32_t all) {
      return kOwnLanes + (number - kOwnLanes) % (all - kOwnLanes);
    };
    return lane_at(thread, among(kRings), among(kCountShards));
  }

  uint32_t threads() const {
    return std::atomic_ref(image_.header.threads).load(std::memory_order_relaxed);
  }

  static void count_call(const Lane& lane, uint32_t function) {
    increment(lane.counts[function], lane);
  }

  void count_failure(uint32_t function, int32_t status) {
    store(image_.functions[function].last_failure, status);
    increment(image_.functions[function].failures);
  }

  // Written on entry, so that a call that never returns is in the trace.
  static OpenCall open_call(const Lane& lane, uint32_t function, uint64_t start_ns,
                            const CallContext* context) {
    const size_t index = increment(lane.head->calls, lane) % kRingCalls;
    CallRecord& record = lane.ring[index];
    store(record.start_ns, uint64_t{0});
    store(record.duration_ns, CallRecord::kInFlight);
    store(record.thread, lane.thread);
    store(record.function, function);
    store(record.has_context, context ? 1U : 0U);
    if (context) store_context(lane.contexts[index], *context);
    store(record.start_ns, start_ns);
    return {&record, start_ns};
  }

  // Used when a library launches a kernel during the call.
  static void update_context(const Lane& lane, OpenCall call, const CallContext& context) {
    if (!is_overwritten(call)) store_context(lane.contexts[call.record - lane.ring], context);
  }

  static void note_work(const Lane& lane, uint64_t time_ns) {
    store(lane.head->last_work_ns, time_ns);
  }
  static void note_unready(const Lane& lane, uint64_t time_ns) {
    store(lane.head->last_unready_ns, time_ns);
  }

  static void note_last_op(const Lane& lane, uint32_t site, Step step, uint64_t time_ns) {
    store(lane.head->last_op, site);
    store(lane.head->last_step.number, step.number);
    store(lane.head->last_step.call, step.call);
    store(lane.head->last_op_ns, time_ns);
  }

  // These two make sure that the trace has the label, before a call refers to it.
  void show_site(const LabelRecord& label) {
    show(label, image_.site_labels, image_.header.site_labels);
  }
  void show_kernel(const LabelRecord& label) {
    show(label, image_.kernel_labels, image_.header.kernel_labels);
  }

  void close_call(OpenCall call, int32_t status) const {
    if (is_overwritten(call)) return;
    store(call.record->status, status);
    store(call.record->duration_ns, now_ns() - call.start_ns);
  }

  // Every output is first seen, and later either checked or skipped.
  void count_seen(uint64_t outputs = 1) { add_to(&CheckCounts::seen, image_.header.seen, outputs); }
  // An output whose check went into a CUDA graph is seen at each run of the graph instead.
  void count_as_captured() {
    count_seen(~uint64_t{0});
    increment(image_.header.captured_checks);
  }
  void count_checked(uint64_t outputs, bool were_recomputed, uint64_t gpu_ns_each) {
    add_to(&CheckCounts::checked, image_.header.checked, outputs);
    if (were_recomputed) add_to(&CheckCounts::recomputed, image_.header.recomputed, outputs);
    add_to(&CheckCounts::gpu_ns, image_.header.gpu_ns, outputs * gpu_ns_each);
  }
  uint64_t checked() const { return all_checks_in(image_.header).checked; }
  void count_scanned_op() { increment(image_.header.scanned_ops); }
  void count_autotuning(uint64_t checks) { add(image_.header.autotuning, checks); }
  void note_elapsed(uint64_t time_ns) { store(image_.header.elapsed_ns, time_ns); }
  void count_inconclusive() { increment(image_.header.inconclusive); }
  uint64_t skipped(Skip why) const {
    return std::atomic_ref(image_.header.skipped[static_cast<size_t>(why)])
        .load(std::memory_order_relaxed);
  }
  void count_skipped(Skip why) { increment(image_.header.skipped[static_cast<size_t>(why)]); }
  void count_out_of_scope() { increment(image_.header.out_of_scope); }
  uint64_t out_of_scope() const {
    return std::atomic_ref(image_.header.out_of_scope).load(std::memory_order_relaxed);
  }
  void raise_tally(uint32_t tally) {
    if (tally < kTallies) increment(image_.header.tallies[tally]);
  }

 private:
  struct OwnCounts {
    const Recorder* recorder;  // A forked child has another.
    CheckCounts* counts;
  };
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local OwnCounts own{};
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local FastClock own_clock;

  uint64_t since_origin(uint64_t ns) const { return std::max(ns, origin_.ns + 1) - origin_.ns; }

  Lane lane_at(int32_t thread, uint32_t ring, uint32_t shard) {
    if (ring < kOwnLanes) own = {this, &image_.header.lane_counts[ring]};
    return {thread,
            ring >= kOwnLanes,
            image_.call_counts[shard].data(),
            &image_.header.ring_heads[ring],
            image_.rings[ring].data(),
            image_.contexts[ring].data()};
  }

  // During a long call, another thread on this ring may have taken the record.
  static bool is_overwritten(OpenCall call) {
    return std::atomic_ref(call.record->start_ns).load() != call.start_ns;
  }

  static void store_context(CallContext& stored, const CallContext& context) {
    store(stored.stream, context.stream);
    store(stored.site, context.site);
    store(stored.kernel, context.kernel);
    store(stored.step, context.step);
    store(stored.call_in_step, context.call_in_step);
    store(stored.caller, context.caller);
  }

  template <size_t Places>
  void show(const LabelRecord& label, std::array<LabelRecord, Places>& places, uint32_t& used) {
    const uint32_t number = label.number;
    LabelRecord& place = places[number % Places];
    const std::atomic_ref owner(place.number);
    if (owner.load(std::memory_order_relaxed) == number ||
        owner.exchange(LabelRecord::kBeingWritten) == LabelRecord::kBeingWritten)
      return;
    const std::atomic_ref end(used);
    const uint32_t needed = number % Places + 1;
    for (uint32_t old = end.load(std::memory_order_relaxed);
         old < needed && !end.compare_exchange_weak(old, needed);) {
    }
    place.line = label.line;
    place.is_backward = label.is_backward;
    place.text_bytes = label.text_bytes;
    std::memcpy(place.text.data(), label.text.data(), place.text_bytes);
    store(place.number, number);
  }

  void add_to(uint64_t CheckCounts::*member, uint64_t& shared, uint64_t amount) const {
    own.recorder == this ? store(own.counts->*member, own.counts->*member + amount)
                         : void(add(shared, amount));
  }
  template <class T>
  static T add(T& counter, T amount) {
    return std::atomic_ref(counter).fetch_add(amount, std::memory_order_relaxed);
  }
  static uint64_t increment(uint64_t& counter) { return add(counter, uint64_t{1}); }
  static uint64_t increment(uint64_t& counter, const Lane& lane) {
    if (lane.is_shared) [[unlikely]]
      return increment(counter);
    const uint64_t old = std::atomic_ref(counter).load(std::memory_order_relaxed);
    store(counter, old + 1);
    return old;
  }
  template <class T>
  static void store(T& field, T value) {
    std::atomic_ref(field).store(value, std::memory_order_release);
  }

  TraceImage& image_;
  FastClock::Reading origin_;
  std::array<std::atomic<int32_t>, kOwnLanes> owners_{};
};

}  // namespace tfguard
