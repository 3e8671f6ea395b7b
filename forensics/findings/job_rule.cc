// The rule for a job that raised an exception, aborted, crashed or exited with a bad status.

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "forensics/advice/path_fix.h"
#include "forensics/findings/lines.h"
#include "forensics/findings/rules.h"
#include "forensics/findings/site_description.h"

namespace tfguard {
namespace {

constexpr size_t kLongestHeadline = 200;
constexpr size_t kLastLinesShown = 6;

struct Failure {
  std::optional<int> status;
  std::optional<int> signal;
  const char* who = "the job";
};

// Returns nullopt if the job ended well, or if nothing says how it ended.
std::optional<Failure> failure_of(const Facts& facts) {
  if (facts.ending && !facts.ending->stopped_on.empty()) return std::nullopt;
  const std::optional<Termination>& own = facts.activity.termination;
  const std::optional<Exit>& command = facts.exit;
  const bool has_command_failed = command && command->status != 0;
  // The parent saw the true end. A process can still crash after it has called exit.
  if (command && command->is_own)
    return has_command_failed ? std::optional(Failure{command->status, command->signal})
                              : std::nullopt;
  if (own && own->status != 0 && !facts.activity.has_exited_well)
    return Failure{own->status, own->signal};
  if (!own && facts.exception) return Failure();
  if (has_command_failed && (command->is_unexplained || (!own && !facts.ending)))
    return Failure{command->status, command->signal, "the job's command"};
  if (facts.has_died_unseen()) return Failure();
  return std::nullopt;
}

// Shells and launchers report a signal as 128 plus its number.
int signal_of(const Failure& failure) {
  constexpr int kLastStandardSignal = 31;
  const int reported = failure.status.value_or(0) - 128;
  return failure.signal.value_or(reported > 0 && reported <= kLastStandardSignal ? reported : 0);
}

// Leaves out empty lines, and the frames that TensorFlow quotes.
std::vector<std::string> lines_of(const std::string& message) {
  std::vector<std::string> lines;
  bool follows_frame = false;
  for (const std::string& line : split(message, "\n")) {
    const bool is_frame = trimmed(line).starts_with("File \"");
    const bool is_code = std::exchange(follows_frame, is_frame) && line.starts_with("  ");
    if (!is_frame && !is_code && !trimmed(line).empty()) lines.push_back(trimmed(line));
  }
  return lines;
}

void describe_exception(const Facts& facts, const UncaughtException& exception, Finding& finding) {
  const std::vector<std::string> lines = lines_of(exception.message);
  const bool fits = !lines.empty() && lines.front().size() <= kLongestHeadline;
  finding.summary = fmt::format("the job raised {}{}{}", exception.type,
                                exception.source ? " at " + line_of(facts, *exception.source) : "",
                                fits ? ": " + lines.front() : "");
  // TensorFlow's messages give the real error at their end.
  const size_t first =
      std::max<size_t>(fits ? 1 : 0, lines.size() - std::min(lines.size(), kLastLinesShown));
  for (size_t i = first; i < lines.size(); ++i)
    finding.details.push_back({i == first ? "message" : "", lines[i]});
}

void describe_ending(const Facts& facts, const Failure& failure, const CallSite& place,
                     Finding& finding) {
  if (!failure.status && !failure.signal) {
    finding.summary = "the process crashed or was killed: it is gone, and did not exit";
    return;
  }
  finding.summary = fmt::format(
      "{} {}", failure.who,
      failure.signal == SIGABRT ? "aborted" : ending_phrase(failure.status, failure.signal));
  if (!failure.signal && signal_of(failure) != 0)
    finding.summary +=
        ", which usually means that a process " + ending_phrase({}, signal_of(failure));
  if (place.is_named()) finding.summary += " in " + site_phrase(facts, place);
  if (!place.caller.library.empty())
    finding.details.push_back({"caller", place.caller.library + " called abort()"});
}

// Returns whether the job went on computing after a fault that happened only once.
bool has_got_over(const Facts& facts, const Finding& fault) {
  constexpr int kManyCalls = 32;
  if (fault.count > 1 || !fault.evidence.contains("time_ns")) return false;
  const auto is_later_product =
      [&, time_ns = fault.evidence["time_ns"].get<uint64_t>()](const Call& call) {
        const OutputKind output = facts.activity.functions[call.function].output;
        return call.start_ns > time_ns && call.status == 0 &&
               (output == OutputKind::kGemm || output == OutputKind::kConvolution);
      };
  return std::ranges::count_if(facts.activity.calls, is_later_product) >= kManyCalls;
}

// A finding explains an exception only if the exception is about the same thing. The job's death
// can show that a note or a warning was not harmless.
bool explains(const Facts& facts, const Finding& cause) {
  const bool is_error = cause.severity == Severity::kError;
  const bool is_bad_value = cause.id == Id::kNonfiniteOutput || cause.id == Id::kWrongResult ||
                            cause.id == Id::kKnownDefect;
  const bool is_failure =
      is_error || (cause.id == Id::kCallFailed && cause.severity == Severity::kWarning);
  if (!facts.exception)
    return is_failure && cause.id != Id::kCpuFallback && !has_got_over(facts, cause);
  if (!facts.exception->imports.empty() && is_error && cause.id == Id::kPackageConflict)
    return true;
  switch (facts.exception->topic) {
    case Topic::kLoading:
      return is_error ? cause.is_provisional || cause.id == Id::kPackageConflict
                      : cause.id == Id::kLibraryMissing || cause.id == Id::kLibraryOffPath;
    case Topic::kGpu:
      return is_failure && !is_bad_value;
    case Topic::kGpuMemory:
      return cause.id == Id::kGpuMemory;
    case Topic::kPackages:
      return is_error && cause.id == Id::kPackageConflict;
    case Topic::kXlaTools:
      return is_error && (cause.id == Id::kXlaToolsMissing || cause.id == Id::kGpuUnsupported);
    case Topic::kBadValue:
      return is_error && (is_bad_value || cause.id == Id::kGpuUnsupported);
    default:
      return false;
  }
}

void add_next_step(const Facts& facts, const Failure& failure, Finding& finding) {
  const int signal = signal_of(failure);
  const auto say = [&](const char* label, const char* text) {
    finding.details.push_back({label, text});
  };
  const auto try_this = [&](Fix fix) { finding.fixes.push_back(as_experiment(std::move(fix))); };
  if (signal == SIGINT || (facts.exception && facts.exception->type == "KeyboardInterrupt"))
    return say("cause", "the job was interrupted, as by Ctrl-C");
  if (finding.cause) return;
  if (facts.exception && facts.exception->topic == Topic::kGpuMemory) {
    say("cause", "the framework could not get the memory that it asked for");
    return say("next",
               "use a smaller batch or a larger GPU, and check with nvidia-smi that no other "
               "process uses the GPU");
  }
  say("cause", "outside what tfguard sees. No other finding explains this");
  if (facts.exception) {
    say("next", "read Python's traceback in the job's own output, and start at the line above");
  } else if (signal == SIGKILL) {
    try_this({"dmesg -T | grep -i 'killed process'",
              "This shows whether the kernel ended the job for lack of memory. Under a scheduler, "
              "also check the job's limits on memory and time.",
              {},
              true});
  } else if (signal == SIGTERM || signal == SIGHUP || signal == SIGXCPU) {
    say("next",
        "find out who stopped the job. A scheduler does so at the time limit, and a launcher when "
        "another rank fails");
  } else if (facts.has_vanished() && (signal != 0 || !failure.status)) {
    if (signal == 0)
      say("next", "look for the signal in the output of the job's shell or scheduler");
    try_this(set_variable("TFGUARD_SIGNALS", "1",
                          "tfguard then records the op and the line at which the job crashes."));
  } else {
    say("next", "read the last lines of the job's own output");
    if (failure.signal)
      try_this({"gdb -ex run -ex backtrace --args " + command_line(facts.process),
                "This shows the native functions in which the job dies."});
  }
}

}  // namespace

void find_job_failure(const Facts& facts, const Findings& causes, Findings& findings) {
  const std::optional<Failure> failure = failure_of(facts);
  if (!failure) return;
  const std::optional<UncaughtException>& exception = facts.exception;
  const CallSite place = facts.activity.termination ? facts.activity.termination->site : CallSite();
  Finding finding(Id::kJobFailed);
  exception ? describe_exception(facts, *exception, finding)
            : describe_ending(facts, *failure, place, finding);

  const std::optional<CallSite>& last_op = facts.activity.last_op;
  if (last_op) finding.details.push_back({"last GPU op", site_phrase(facts, *last_op)});
  const std::optional<Frame> source = exception ? exception->source
                                      : place.sources.empty()
                                          ? std::nullopt
                                          : std::optional(place.sources.front());
  using Json = nlohmann::ordered_json;
  finding.evidence = {{"exception", exception ? Json(exception->type) : Json()},
                      {"message", exception ? Json(exception->message) : Json()},
                      {"file", source ? Json(source->file) : Json()},
                      {"line", source ? Json(source->line) : Json()},
                      {"status", value_or_null(failure->status)},
                      {"signal", value_or_null(failure->signal)},
                      {"last_op", last_op ? site_json(*last_op) : Json()}};

  // Something outside the process sends these signals.
  const bool was_stopped = std::ranges::count(std::array{SIGKILL, SIGTERM, SIGINT, SIGHUP},
                                              failure->signal.value_or(0)) != 0;
  const Finding* cause = nullptr;
  for (const Finding& other : causes) {
    if (!was_stopped && explains(facts, other) &&
        (!cause || std::pair(other.severity, other.id) < std::pair(cause->severity, cause->id)))
      cause = &other;
  }
  if (cause) finding.cause = cause->id;
  add_next_step(facts, *failure, finding);
  findings.push_back(std::move(finding));
}

}  // namespace tfguard
