#include "cli/report/sighting.h"

#include "base/durations.h"
#include "cli/report/process_state.h"

namespace tfguard {
namespace {

Liveness liveness_of(const Trace& trace) {
  constexpr int64_t kRecentNs = 120'000'000'000;
  const Facts& facts = trace.facts;
  if (trace.running_for_ns) return Liveness::kRunning;
  if (const ProcessEnd end = end_of(facts); end.has_ended())
    return end.kind == ProcessEnd::Kind::kVanished ? Liveness::kVanished : Liveness::kEnded;
  const uint64_t latest_ns = std::max(facts.activity.last_work_ns, facts.activity.stall_seen_ns);
  const auto age_ns =
      static_cast<int64_t>(unix_now_ns() - (facts.process.start_unix_ns + latest_ns));
  return age_ns < kRecentNs ? Liveness::kRunning : Liveness::kUnknown;
}

}  // namespace

int64_t Sighting::last_seen_unix_ns() const {
  return std::max(
      {process.start_unix_ns, end_unix_ns.value_or(0), last_work_unix_ns, stall_seen_unix_ns});
}

Sighting sighting_of(const ProcessReport& process) {
  const Trace& trace = process.trace;
  const Activity& activity = trace.facts.activity;
  Sighting sighting{summarize(trace.facts, process.findings)};
  if (trace.is_closed || activity.termination || trace.facts.prediction) return sighting;
  const auto unix_ns = [&](uint64_t time_ns) {
    return static_cast<int64_t>(sighting.process.start_unix_ns + time_ns);
  };
  sighting.liveness = liveness_of(trace);
  sighting.state = state_of(trace);
  sighting.is_inside_a_call = !activity.calls_in_flight().empty();
  sighting.last_work_unix_ns = unix_ns(activity.last_work_ns);
  sighting.stall_seen_unix_ns = unix_ns(activity.stall_seen_ns);
  if (const std::optional<uint64_t> since = activity.waiting_since(activity.stall_seen_ns))
    sighting.stalled_unix_ns = unix_ns(*since + (activity.stall_seen_ns - *since) / 2);
  return sighting;
}

}  // namespace tfguard
