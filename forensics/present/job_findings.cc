// Findings about a job that has died, or that makes no progress.

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "base/durations.h"
#include "forensics/present/descriptions.h"
#include "forensics/present/message.h"

namespace tfguard {
namespace {

constexpr size_t kMessageLinesShown = 6;
constexpr size_t kMaxThreadsShown = 8;

void describe_exception(const Facts& facts, const UncaughtException& exception, Finding& finding) {
  const std::vector<std::string> lines = telling_lines(exception.message);
  const std::string gist = gist_of(exception.message);
  // A worker's traceback ends with the type that is then raised again.
  const std::string type = exception.type + ": ";
  finding.summary =
      fmt::format("the job raised {}{}{}{}", exception.type,
                  exception.source ? " at " + line_of(facts, *exception.source) : "",
                  gist.empty() ? "" : ": ", gist.substr(gist.starts_with(type) ? type.size() : 0));
  const size_t first = !lines.empty() && lines.front() == gist ? 1 : 0;
  for (size_t i = first; i < std::min(lines.size(), first + kMessageLinesShown); ++i)
    finding.details.push_back({i == first ? "message" : "", lines[i]});
}

void describe_ending(const Facts& facts, const Failure& failure, const CallSite& place,
                     Finding& finding) {
  if (!failure.status && !failure.signal) {
    finding.summary = "the process crashed or was killed: it is gone, and did not exit";
    return;
  }
  finding.summary = fmt::format(
      "{} {}", failure.is_commands ? "the job's command" : "the job",
      failure.signal == SIGABRT ? "aborted" : ending_phrase(failure.status, failure.signal));
  if (!failure.signal && failure.likely_signal() != 0)
    finding.summary +=
        ", which usually means that a process " + ending_phrase({}, failure.likely_signal());
  if (place.is_named()) finding.summary += " in " + site_phrase(facts, place);
  if (!place.caller.library.empty())
    finding.details.push_back({"caller", place.caller.library + " called abort()"});
}

// Returns an empty string where a command says it.
std::string what_to_do(const Facts& facts, const JobFailure& one) {
  const int signal = one.failure.likely_signal();
  if (facts.exception)
    return facts.exception->topic == Topic::kGpuMemory
               ? "use a smaller batch or a larger GPU, and check with nvidia-smi that no other "
                 "process uses the GPU"
               : "read Python's traceback in the job's own output, and start at the line above";
  if (one.was_told_to_stop())
    return "find out who stopped the job. A scheduler does so at the time limit, and a launcher "
           "when another rank fails";
  if (signal == SIGKILL) return "";
  if (!end_of(facts).is_silent || (signal == 0 && one.failure.status))
    return "read the last lines of the job's own output";
  return signal == 0 ? "look for the signal in the output of the job's shell or scheduler" : "";
}

std::optional<CallSite> latest_site(const Activity& activity, const std::vector<Call>& calls) {
  const auto call = std::find_if(calls.rbegin(), calls.rend(), [&](const Call& one) {
    return label_in(activity.labels, one.site);
  });
  if (call == calls.rend()) return std::nullopt;
  return label_in(activity.labels, call->site)->as_site(call->step);
}

void describe_threads(const Facts& facts, bool is_polling, Finding& finding) {
  const Activity& activity = facts.activity;
  // Queries are not recorded, so any thread may be the one that keeps asking.
  const char* const outside = is_polling ? "asking, or outside CUDA. Its last other call was"
                                         : "outside CUDA. Its last call was";
  OrderedJson& threads = finding.evidence["threads"] = OrderedJson::array();
  for (const std::vector<Call>& calls : activity.calls_by_thread()) {
    const Call& last = calls.back();
    const std::string& function = activity.functions[last.function].name;
    const std::optional<CallSite> site = latest_site(activity, calls);
    threads.push_back({{"thread", last.thread},
                       {"function", function},
                       {"is_inside", !last.duration_ns},
                       {"site", site ? site_json(*site) : OrderedJson()}});
    if (last.duration_ns && threads.size() > kMaxThreadsShown) continue;
    std::string text =
        fmt::format("{} is {} {}", last.thread, last.duration_ns ? outside : "inside", function);
    if (site && site->is_named())
      text += (label_in(activity.labels, last.site) ? ", for " : ", after ") +
              site_phrase(facts, *site);
    finding.details.push_back({"thread", text});
    if (finding.why.empty()) finding.why = "thread " + text;
    if (!site || finding.evidence.contains("site")) continue;
    finding.evidence["site"] = site_json(*site);
    if (site->sources.size() == 1) finding.source = site->sources.front();
  }
}

}  // namespace

void describe(const Facts& facts, const JobFailure& one, Finding& finding) {
  const std::optional<UncaughtException>& exception = facts.exception;
  const CallSite place = facts.activity.termination ? facts.activity.termination->site : CallSite();
  exception ? describe_exception(facts, *exception, finding)
            : describe_ending(facts, one.failure, place, finding);
  const std::optional<CallSite>& last_op = facts.activity.last_op;
  if (last_op) finding.details.push_back({"last GPU op", site_phrase(facts, *last_op)});
  std::optional<Frame>& source = finding.source;
  if (exception) source = exception->source;
  if (!exception && !place.sources.empty()) source = place.sources.front();
  finding.evidence = {{"exception", exception ? OrderedJson(exception->type) : OrderedJson()},
                      {"message", exception ? OrderedJson(exception->message) : OrderedJson()},
                      {"file", source ? OrderedJson(source->file) : OrderedJson()},
                      {"line", source ? OrderedJson(source->line) : OrderedJson()},
                      {"status", value_or_null(one.failure.status)},
                      {"signal", value_or_null(one.failure.signal)},
                      {"last_op", last_op ? site_json(*last_op) : OrderedJson()}};
  // The line of an unseen death is not known, so that of the last op stands in.
  if (!exception && end_of(facts).is_silent && last_op && last_op->sources.size() == 1)
    source = last_op->sources.front();

  if (finding.cause || !finding.suspects.empty()) return;
  finding.why = one.is_interrupted ? "the job was interrupted, as by Ctrl-C"
                : exception && exception->topic == Topic::kGpuMemory
                    ? "the framework could not get the memory that it asked for"
                    : "outside what tfguard sees. No other finding explains this";
  finding.details.push_back({"cause", finding.why});
  finding.next = one.is_interrupted ? "" : what_to_do(facts, one);
  if (!finding.next.empty()) finding.details.push_back({"next", finding.next});
}

void describe(const Facts& facts, const Stall& one, Finding& finding) {
  const Activity& activity = facts.activity;
  const std::vector<Call> open = activity.calls_in_flight();
  finding.summary =
      open.empty()
          ? "the job makes no progress, and keeps asking whether the GPU has finished"
          : "the job makes no progress inside " + activity.functions[open.back().function].name;
  finding.details.push_back({"for", duration_text(std::chrono::nanoseconds(one.duration_ns))});
  finding.evidence = {{"time_ns", value_or_null(finding.time_ns)}, {"stalled_ns", one.duration_ns}};
  describe_threads(facts, open.empty(), finding);
  if (one.may_be_compiling)
    finding.details.push_back({"note", "the driver may still be compiling GPU code. See gpu-jit"});
}

}  // namespace tfguard
