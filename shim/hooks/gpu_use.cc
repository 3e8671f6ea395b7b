// Notes when the job first takes GPU memory, which framework does so, and how much was free.

#include "shim/guard/gpu_state.h"
#include "shim/hooks/handlers.h"
#include "shim/loads/frameworks.h"
#include "shim/sites/callers.h"

namespace tfguard {
namespace {

constinit std::atomic<uint64_t> latest_free = 0;
constinit std::atomic<uint64_t> latest_total = 0;

std::vector<CallerNumber> callers() {
  constexpr size_t kMaxFrames = 24;
  const std::vector<uintptr_t> addresses = native_frames(kMaxFrames);
  std::vector<CallerNumber> numbers(addresses.size());
  std::ranges::transform(addresses, numbers.begin(), caller_at);
  return numbers;
}

void note_gpu_use() {
  static constinit std::atomic<uint32_t> noted_in = 0;
  if (noted_in.load(std::memory_order_relaxed) == Session::generation()) return;
  noted_in = Session::generation();
  bool has_several = false;
  Session::with([&](Session& session) { has_several = !session.facts().other_frameworks.empty(); });
  const std::vector<CallerNumber> numbers = has_several ? callers() : std::vector<CallerNumber>();
  Session::with([&](Session& session) {
    std::vector<std::string> files;
    files.reserve(numbers.size());
    for (const CallerNumber number : numbers) files.push_back(file_of_caller(session, number));
    note_gpu_user(session, files);
    session.record(latest_total == 0 ? GpuUse() : GpuUse{latest_free, latest_total});
    session.review();
  });
}

}  // namespace

void after_memory_query(const Hook& /*hook*/, const CallFrame& frame) {
  const auto* const free = frame.argument<const size_t*>(0);
  const auto* const total = frame.argument<const size_t*>(1);
  if (!free || !total) return;
  latest_free = *free;
  latest_total = *total;
}

void after_allocation(const Hook& hook, const CallFrame& frame) {
  count_allocation(hook.library->driver, frame.argument<size_t>(1));
  note_gpu_use();
}

void after_uncounted_allocation(const Hook& /*hook*/, const CallFrame& /*frame*/) {
  invalidate_memory_count();
  note_gpu_use();
}

}  // namespace tfguard
