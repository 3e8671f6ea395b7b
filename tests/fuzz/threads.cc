// For ThreadSanitizer: what the job's threads share without the session's lock. Each thread
// also plays the GPU.

#include <cstdio>
#include <thread>

#include "forensics/trace/recorder.h"
#include "shim/guard/budget.h"
#include "shim/guard/result_ring.h"
#include "shim/sites/key_index.h"

namespace tfguard {
namespace {

constexpr int kThreads = 40;
constexpr uint64_t kCalls = 1000;

TraceImage image;
Recorder recorder(image);
ShapeTable shapes;
KeyIndex keys;
Budget budget;
std::array<ResultSlot, kCheckSlots> results;
std::array<std::atomic<bool>, kThreads + 1> has_ended;

void take_result(const OutputCall& call, const ResultSlot& result) {
  recorder.count_checked(1, true, 0);
  budget.settle(1000, 1000, 2000);
  Summary(result.summary).is_clean() ? call.entry.shape->note_clean_output()
                                     : void(call.entry.shape->note_bad_output(call.ordinal));
}

void work(ResultRing& ring, int32_t thread) {
  const Recorder::Lane lane =
      recorder.new_lane(thread, [](int32_t other) { return has_ended[other].load(); });
  for (uint64_t i = 0; i < kCalls; ++i) {
    Recorder::count_call(lane, 1);
    // More labels than places, so that threads replace each other's.
    const auto site = static_cast<SiteNumber>(1 + (i * kSiteLabels + thread) % 1000);
    recorder.show_site({site, 1, 8, 0, {}});
    keys.set(site, site);
    const CallContext context{0, keys.find(site), 0, 1, 0, 0};
    recorder.close_call(Recorder::open_call(lane, 1, recorder.now_ns(), &context), 0);
    Recorder::note_last_op(lane, site, {}, recorder.latest_ns());
    Gemm gemm;
    gemm.m = static_cast<int64_t>(i % 7);
    OutputCall call;
    call.entry = shapes.find(gemm);
    call.ordinal = call.entry.shape->count_call();
    call.entry.shape->changes_algorithm(1, i % 3);
    const ResultRing::Check* const check = ring.claim(call);
    if (!check) continue;
    budget.charge(0.02, {site, 1000, recorder.latest_ns(), i * site});
    const uint64_t sequence = check->sequence;
    std::atomic_ref(results[check->slot].summary)
        .store(Summary(1, 0, 0, i % 2 == 0).word(), std::memory_order_release);
    ResultRing::seal(check, sequence, false);
    i % 5 == 0 ? ring.collect_all() : ring.collect_oldest();
  }
  has_ended[thread] = true;
}

}  // namespace
}  // namespace tfguard

int main() {
  using namespace tfguard;
  ResultRing ring(results.data(), take_result);
  std::vector<std::thread> threads(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads[i] = std::thread(work, std::ref(ring), i + 1);
    // So that later threads find a lane to take over.
    while (i == kThreads / 2 && !has_ended[1]) std::this_thread::yield();
  }
  for (std::thread& thread : threads) thread.join();
  ring.collect_all();
  uint64_t calls = 0;
  for (const auto& shard : image.call_counts) calls += shard[1];
  std::printf("%lu calls counted and %lu checked, of %lu\n", calls,
              all_checks_in(image.header).checked, kThreads * kCalls);
  return calls == kThreads * kCalls && all_checks_in(image.header).checked == calls ? 0 : 1;
}
