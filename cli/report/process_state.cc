#include "cli/report/process_state.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "forensics/facts/process_end.h"
#include "forensics/knowledge/status.h"

namespace tfguard {
namespace {

constexpr size_t kCallsShown = 6;
constexpr size_t kIdleThreadsShown = 3;

double seconds(uint64_t ns) { return static_cast<double>(ns) / 1e9; }

}  // namespace

std::string state_of(const Trace& trace) {
  const Facts& facts = trace.facts;
  const std::optional<Exit>& exit = facts.exit;
  const std::string job =
      exit && !exit->is_own ? "; the job " + ending_phrase(exit->status, exit->signal) : "";
  const std::vector<Call> open =
      trace.is_closed ? std::vector<Call>() : facts.activity.calls_in_flight();
  const std::string where =
      open.empty() ? "" : " inside " + facts.activity.functions[open.front().function].name;
  const ProcessEnd end = end_of(facts);
  if (end.kind == ProcessEnd::Kind::kStopped)
    return "stopped by TFGUARD_FAIL_ON because of " + facts.ending->stopped_on;
  if (end.status || end.signal) return ending_phrase(end.status, end.signal) + where + job;
  if (end.is_known() || trace.is_closed) return "exited" + job;
  if (end.kind == ProcessEnd::Kind::kLetGo)
    return "was ended by its parent, or handed over to another program" + job;
  if (end.has_ended()) return "did not exit normally: it was killed or crashed" + where + job;
  return trace.running_for_ns ? "still running" + where
                              : "has not exited: it may still be running on another node or in a "
                                "container, or it was killed" +
                                    where;
}

Lines state_lines(const Trace& trace) {
  Lines lines = {state_of(trace)};
  if (const std::optional<CallSite>& op = trace.facts.activity.last_op; op && !trace.is_closed) {
    lines.push_back((trace.running_for_ns ? "its latest GPU work is " : "it stopped after ") +
                    site_phrase(trace.facts, *op));
  }
  const Activity& activity = trace.facts.activity;
  const ProcessEnd end = end_of(trace.facts);
  if (end.is_silent && end.signal.value_or(SIGSEGV) == SIGSEGV && !trace.facts.has_used_gpu() &&
      !activity.latest_load.empty())
    lines.push_back("it stopped after loading " + activity.latest_load +
                    ". If it crashed there, try importing that package first");
  return lines;
}

std::string outcome_of(const Facts& facts, const Call& call) {
  const FunctionTotals& function = facts.activity.functions[call.function];
  if (!call.duration_ns) return "did not return";
  return function.returns_status ? status_name(facts.library(function.library), call.status)
                                 : "returned";
}

Lines last_calls(const Trace& trace) {
  const Facts& facts = trace.facts;
  Lines lines;
  size_t idle = 0;
  for (const std::vector<Call>& calls : facts.activity.calls_by_thread()) {
    const Call& last = calls.back();
    if (last.duration_ns && ++idle > kIdleThreadsShown) continue;
    lines.push_back(fmt::format("thread {}", last.thread));
    if (!last.duration_ns && trace.running_for_ns > last.start_ns) {
      lines.back().text += fmt::format(", which has been in its last call for {:.1f} s",
                                       seconds(trace.running_for_ns.value_or(0) - last.start_ns));
    }
    for (auto call = calls.end() - std::min(calls.size(), kCallsShown); call != calls.end();
         ++call) {
      lines.push_back(fmt::format("{:>12.6f} s  {}: {}", seconds(call->start_ns),
                                  facts.activity.functions[call->function].name,
                                  outcome_of(facts, *call)));
      if (const Label* kernel = label_in(facts.activity.labels, call->kernel))
        lines.back().text += ", kernel " + kernel->name;
      if (const Label* site = label_in(facts.activity.labels, call->site))
        lines.back().text += ", for " + site_phrase(facts, site->as_site(call->step));
    }
  }
  if (idle > kIdleThreadsShown)
    lines.push_back(fmt::format("and {} not inside a CUDA call",
                                counted(idle - kIdleThreadsShown, "more thread")));
  if (const auto& unchecked = facts.activity.coverage.unchecked;
      unchecked.contains(Skip::kPending)) {
    lines.push_back(fmt::format("{} still pending: the GPU may not have finished those calls",
                                counted(unchecked.at(Skip::kPending), "check")));
  }
  return lines;
}

}  // namespace tfguard
