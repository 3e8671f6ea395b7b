#include "forensics/facts/activity.h"

#include <algorithm>

#include "base/text.h"

namespace tfguard {

bool Activity::has_computed() const {
  return std::ranges::any_of(functions, [](const FunctionTotals& function) {
    const bool computes = function.output > OutputKind::kNone || has_any(function.name, {"Launch"});
    return computes && function.calls > function.failures;
  });
}

std::vector<std::vector<Call>> Activity::calls_by_thread() const {
  std::map<int64_t, std::vector<Call>> by_id;
  for (const Call& call : calls) by_id[call.thread].push_back(call);
  std::vector<std::vector<Call>> threads;
  threads.reserve(by_id.size());
  for (auto& entry : by_id) threads.push_back(std::move(entry.second));
  const auto weight = [](const std::vector<Call>& own) {
    return std::pair(!own.back().duration_ns, own.back().start_ns);
  };
  std::sort(threads.begin(), threads.end(),
            [&](const auto& a, const auto& b) { return weight(a) > weight(b); });
  return threads;
}

// Only a thread's last call can be in flight. An earlier unfinished call ended with an exception.
std::vector<Call> Activity::calls_in_flight() const {
  std::vector<Call> open;
  for (const std::vector<Call>& thread : calls_by_thread()) {
    if (!thread.back().duration_ns) open.push_back(thread.back());
  }
  return open;
}

std::optional<uint64_t> Activity::waiting_since(uint64_t now_ns) const {
  if (last_work_ns >= now_ns) return std::nullopt;
  if (const std::vector<Call> open = calls_in_flight();
      !open.empty() && open.back().start_ns < now_ns)
    return std::max(last_work_ns, open.back().start_ns);
  // TensorFlow waits by asking again and again. A single question long ago does not count.
  const bool is_polling = last_unready_ns > last_work_ns + (now_ns - last_work_ns) / 2;
  return is_polling ? std::optional(last_work_ns) : std::nullopt;
}

}  // namespace tfguard
