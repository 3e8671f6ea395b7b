#include "forensics/facts/process_end.h"

namespace tfguard {
namespace {

std::optional<Failure> failure_in(const Facts& facts, const ProcessEnd& end) {
  const std::optional<Termination>& own = facts.activity.termination;
  const std::optional<Exit>& command = facts.exit;
  const bool has_command_failed = command && command->status != 0;
  if (end.kind == ProcessEnd::Kind::kStopped) return std::nullopt;
  if (command && command->is_own)
    return has_command_failed ? std::optional(Failure{end.status, end.signal}) : std::nullopt;
  if (own && own->status != 0 && !facts.activity.has_exited_well)
    return Failure{end.status, end.signal};
  if (!own && facts.exception) return Failure();
  if (has_command_failed && (command->is_unexplained || (!own && !facts.ending)))
    return Failure{command->status, command->signal, true};
  return end.is_sudden ? std::optional(Failure()) : std::nullopt;
}

}  // namespace

int Failure::likely_signal() const {
  constexpr int kLastStandardSignal = 31;
  const int reported = status.value_or(0) - 128;
  return signal.value_or(reported > 0 && reported <= kLastStandardSignal ? reported : 0);
}

ProcessEnd end_of(const Facts& facts) {
  using enum ProcessEnd::Kind;
  const Activity& activity = facts.activity;
  const bool has_said_so = facts.ending || activity.termination;
  ProcessEnd end;
  // The parent saw the true end. A process can still crash after it has called exit.
  if (facts.exit && facts.exit->is_own) {
    end = {kKnown, facts.exit->status, facts.exit->signal};
  } else if (activity.termination) {
    end = {kKnown, activity.termination->status, activity.termination->signal};
  } else if (has_said_so || facts.exit || activity.is_gone) {
    end.kind = has_said_so ? kKnown : activity.is_let_go ? kLetGo : kVanished;
  }
  if (facts.ending && !facts.ending->stopped_on.empty()) end.kind = kStopped;
  end.is_silent = end.has_ended() && !has_said_so && !activity.is_let_go;
  if (end.is_silent) {
    const bool is_inside_a_call = !activity.calls_in_flight().empty();
    // Without an identity, the trace is from a release that could not tell a pool's worker from a
    // death.
    end.is_sudden = facts.process.identity ? is_inside_a_call || activity.has_computed()
                                           : is_inside_a_call && !facts.exit;
  }
  end.failure = failure_in(facts, end);
  return end;
}

}  // namespace tfguard
