// Other programs depend on these JSON keys. Keys may be added, but never renamed or removed.

#include "cli/report/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <span>
#include <utility>

#include "cli/report/overview.h"
#include "cli/report/process_state.h"
#include "cli/report/report.h"
#include "forensics/knowledge/gpu_fit.h"
#include "forensics/knowledge/releases.h"
#include "forensics/knowledge/status.h"
#include "forensics/present/closing_line.h"
#include "forensics/present/phrases.h"

namespace tfguard {
namespace {

using Json = OrderedJson;

constexpr size_t kMaxInFull = 64;
constexpr size_t kCallsInBrief = 4;

template <class Range, class Convert>
Json array_of(const Range& range, Convert convert) {
  Json array = Json::array();
  for (const auto& element : range) array.push_back(convert(element));
  return array;
}

Json copy_json(const Copy& copy) {
  return object_of({{"path", copy.path},
                    {"version", text_or_null(copy.version.number.text())},
                    {"found_by", name_or_null(copy.found_at.rule)}});
}

Json place_json(const Place& place) {
  return object_of(
      {{"path", place.path}, {"rule", name_or_null(place.rule)}, {"exists", place.exists}});
}

Json fix_json(const Fix& fix) {
  Json env;
  for (const auto& [name, value] : fix.env) env[name] = value_or_null(value);
  return object_of({{"kind", name_of(fix.kind)},
                    {"text", fix.text},
                    {"note", text_or_null(fix.note)},
                    {"needs_root", fix.needs_root},
                    {"env", env}});
}

Json details_json(const std::vector<Detail>& details) {
  return array_of(details, [](const Detail& detail) {
    return object_of({{"label", detail.label}, {"text", detail.text}});
  });
}

Json plan_json(const PrintedPlan& plan) {
  return object_of({{"cures", array_of(plan.cures, name_of<Id>)},
                    {"verified", plan.is_verified},
                    {"steps", array_of(plan.steps, fix_json)},
                    {"alternatives", array_of(plan.alternatives, fix_json)},
                    {"remarks", details_json(plan.remarks)}});
}

Json verdict_json(const JobVerdict& verdict) {
  return object_of({{"id", name_of(verdict.id)},
                    {"severity", name_of(verdict.severity)},
                    {"summary", verdict.headline},
                    {"details", details_json(verdict.details)}});
}

// Returns the time of the finding's call, or else the time when the job first reported the finding.
Json time_of(const Facts& facts, const Finding& finding) {
  if (finding.time_ns) return *finding.time_ns;
  Json time;
  for (const Announcement& one : facts.announcements) {
    if (one.finding == name_of(finding.id) && (time.is_null() || one.subject == finding.subject))
      time = one.time_ns;
  }
  return time;
}

Json process_json(const ProcessReport& report, bool is_brief) {
  const Facts& facts = report.trace.facts;
  const auto calls_json = [&](std::span<const Call> calls) {
    return array_of(calls, [&](const Call& call) { return call_json(facts, call); });
  };
  const std::span calls = facts.activity.calls;
  Json json = identity_json(report.trace);
  // An ordered JSON object copies all its members whenever it grows.
  json.get_ref<Json::object_t&>().reserve(2 * json.size());
  json["framework"] = facts.framework ? framework_json(*facts.framework) : Json();
  json["devices"] = array_of(facts.driver.devices, device_json);
  json["libraries"] = array_of(
      facts.libraries, [&](const Library& library) { return library_json(facts, library); });
  json["coverage"] = coverage_json(facts);
  json["verdict"] = report.verdict && !facts.prediction ? verdict_json(*report.verdict) : Json();
  json["findings"] = array_of(report.findings,
                              [&](const Finding& finding) { return finding_json(facts, finding); });
  json["plan"] = report.plan ? plan_json(*report.plan) : Json();
  json["functions"] = functions_json(facts);
  json["last_op"] = facts.activity.last_op ? site_json(*facts.activity.last_op) : Json();
  json["in_flight"] = calls_json(facts.activity.calls_in_flight());
  json["calls"] = calls_json(is_brief ? calls.last(std::min(calls.size(), kCallsInBrief)) : calls);
  if (!facts.prediction) return json;
  json["skipped"] = facts.prediction->skipped;
  json["wanted"] = text_or_null(facts.prediction->wanted);
  return json;
}

Json cost_json(const Coverage& coverage) {
  if (coverage.elapsed_ns == 0) return nullptr;
  return object_of({{"gpu_ns", coverage.gpu_ns},
                    {"estimated_launch_ns", coverage.cost_ns() - coverage.gpu_ns},
                    {"elapsed_ns", coverage.elapsed_ns}});
}

std::string opening() { return fmt::format("{{\"schema\": {}, \"processes\": [\n", kSchema); }

}  // namespace

std::string iso_time(int64_t unix_ns) {
  const time_t seconds = unix_ns / kNsPerSecond;
  tm utc{};
  std::array<char, 32> text{};
  strftime(text.data(), text.size(), "%FT%T", gmtime_r(&seconds, &utc));
  return fmt::format("{}.{:06}Z", text.data(), unix_ns % kNsPerSecond / 1000);
}

Json job_json(const Job& job) {
  const Job::Cause* cause = job.cause();
  const Headline finding = cause ? cause->finding : Headline();
  const JobState state = job.state();
  return object_of({{"job", text_or_null(job.id)},
                    {"task", text_or_null(job.task)},
                    {"command", job.command},
                    {"hosts", job.hosts},
                    {"death", text_or_null(cause ? job.death : "")},
                    {"user", job.user},
                    {"pid", job.pid},
                    {"start_time", iso_time(job.start_unix_ns)},
                    {"end_time", state == JobState::kOk || state == JobState::kFailed ||
                                         state == JobState::kStopped
                                     ? Json(iso_time(job.end_unix_ns))
                                     : Json()},
                    {"state", name_of(state)},
                    {"processes", job.processes},
                    {"ranks", job.rank_count()},
                    {"cause", cause ? Json(name_of(finding.id)) : Json()},
                    {"summary", text_or_null(finding.summary)},
                    {"line", text_or_null(finding.line)},
                    {"host", cause ? Json(cause->host) : Json()},
                    {"gpu", finding.card ? device_json(*finding.card) : Json()},
                    {"ranks_behind", array_of(job.ranks_behind(),
                                              [](const Job::Rank& rank) { return rank.number; })}});
}

Json suspects_json(const Cards& cards) {
  return array_of(cards.suspects(), [](const SuspectCard& suspect) {
    Json json = device_json(suspect.card);
    json.update({{"host", suspect.host},
                 {"jobs", suspect.jobs},
                 {"faulty_jobs", suspect.faulty_jobs},
                 {"clean_cards", suspect.clean_cards},
                 {"clean_jobs", suspect.clean_jobs}});
    return json;
  });
}

Json identity_json(const Trace& trace) {
  const Facts& facts = trace.facts;
  const Process& process = facts.process;
  const auto of_a_job = [&](Json value) { return facts.prediction ? Json() : std::move(value); };
  const auto exit_json = [](const Exit& exit) {
    return object_of({{"status", value_or_null(exit.status)},
                      {"signal", value_or_null(exit.signal)},
                      {"is_own", exit.is_own}});
  };
  return object_of({{"pid", of_a_job(process.pid)},
                    {"parent_pid", of_a_job(process.parent_pid)},
                    {"host", text_or_null(process.host)},
                    {"job", text_or_null(process.job)},
                    {"task", text_or_null(process.task)},
                    {"rank", value_or_null(process.rank)},
                    {"user", text_or_null(process.user)},
                    {"command", process.command},
                    {"command_cut", process.is_command_cut},
                    {"start_time", of_a_job(iso_time(process.start_unix_ns))},
                    {"working_directory", text_or_null(process.working_folder)},
                    {"environment", process.environment},
                    {"trace", of_a_job(trace.path)},
                    {"trace_gaps", trace.gaps},
                    {"dropped_records", facts.activity.dropped_facts},
                    {"complete", facts.ending || facts.prediction},
                    {"running", trace.running_for_ns.has_value()},
                    {"exit", facts.exit ? exit_json(*facts.exit) : Json()},
                    {"glibc", text_or_null(process.glibc.text())},
                    {"kernel_module", text_or_null(process.kernel_module.text())},
                    {"driver_cuda", text_or_null(facts.driver.cuda.text())}});
}

Json framework_json(const Framework& framework) {
  const SourcedVersion cudnn = compiled_cudnn(framework);
  return object_of({{"name", name_of(framework.name)},
                    {"version", text_or_null(framework.version.text())},
                    {"path", framework.folder},
                    {"build_id", text_or_null(framework.build_id)},
                    {"cuda", text_or_null(framework.cuda.text())},
                    {"cudnn", text_or_null(cudnn.number.text())},
                    {"cudnn_source", name_or_null(cudnn.source)}});
}

Json device_json(const Device& device) {
  return object_of({{"name", device.name},
                    {"compute_capability", text_or_null(device.compute_capability.text())},
                    {"uuid", text_or_null(device.uuid)},
                    {"pci", text_or_null(device.pci)}});
}

Json library_json(const Facts& facts, const Library& library) {
  return object_of({{"name", library.name},
                    {"path", text_or_null(library.path)},
                    {"state", name_of(library.state)},
                    {"build_id", text_or_null(library.build_id)},
                    {"time_ns", library.time_ns},
                    {"version", text_or_null(library.version.number.text())},
                    {"version_source", name_or_null(library.version.source)},
                    {"found_by", name_or_null(library.found_by)},
                    {"requested_by", text_or_null(library.requested_by)},
                    {"other_copies", array_of(library.other_copies, copy_json)},
                    {"gpu_fit", name_or_null(fit_of(facts, library.path))},
                    {"error", text_or_null(library.loader_message)},
                    {"searched_unlisted", library.unlisted_places},
                    {"searched", array_of(library.searched, place_json)}});
}

Json coverage_json(const Facts& facts) {
  const Activity& activity = facts.activity;
  Json unchecked = Json::object();
  for (const auto& [why, count] : activity.coverage.unchecked)
    unchecked[name_of(why).data()] = count;
  Json out_of_scope = Json::object();
  for (const FunctionTotals& function : calls_out_of_scope(activity)) {
    out_of_scope[function.name] = out_of_scope.value(function.name, uint64_t{0}) + function.calls;
  }
  return object_of(
      {{"seen", activity.coverage.seen + activity.coverage.scanned_ops},
       {"checked", activity.coverage.checked + activity.coverage.scanned_ops},
       {"ops", activity.coverage.scanned_ops},
       {"autotuning", activity.coverage.autotuning},
       {"own_gemm_kernel", text_or_null(facts.own_product.value_or(OwnProduct()).kernel)},
       {"recomputed", activity.coverage.recomputed},
       {"inconclusive", activity.coverage.inconclusive},
       {"unchecked", unchecked},
       {"out_of_scope", out_of_scope},
       {"cost", cost_json(activity.coverage)},
       {"may_hide_cublas", may_hide_cublas(facts)}});
}

Json finding_json(const Facts& facts, const Finding& finding) {
  return object_of({{"id", name_of(finding.id)},
                    {"severity", name_of(finding.severity)},
                    {"confidence", name_of(finding.confidence)},
                    {"count", finding.count},
                    {"time_ns", time_of(facts, finding)},
                    {"summary", finding.summary},
                    {"cause", finding.cause ? Json(name_of(*finding.cause)) : Json()},
                    {"details", details_json(finding.details)},
                    {"evidence", finding.evidence},
                    {"fixes", array_of(finding.fixes, fix_json)}});
}

Json functions_json(const Facts& facts) {
  Json functions = Json::array();
  for (const FunctionTotals& function : facts.activity.functions) {
    if (function.calls == 0) continue;
    const Library* library = facts.library(function.library);
    functions.push_back(
        object_of({{"function", function.name},
                   {"library", text_or_null(library ? library->path : "")},
                   {"calls", function.calls},
                   {"failures", function.failures},
                   {"last_failure", text_or_null(function.failures != 0
                                                     ? status_name(library, function.last_failure)
                                                     : "")}}));
  }
  return functions;
}

Json call_json(const Facts& facts, const Call& call) {
  const FunctionTotals& function = facts.activity.functions[call.function];
  const Library* library = facts.library(function.library);
  const bool has_status = call.duration_ns && function.returns_status;
  const Label* const kernel = label_in(facts.activity.labels, call.kernel);
  const Label* const site = label_in(facts.activity.labels, call.site);
  return object_of({{"function", function.name},
                    {"library", text_or_null(library ? library->path : "")},
                    {"thread", call.thread},
                    {"time_ns", call.start_ns},
                    {"duration_ns", value_or_null(call.duration_ns)},
                    {"status", has_status ? Json(status_name(library, call.status)) : Json()},
                    {"status_code", has_status ? Json(call.status) : Json()},
                    {"stream", value_or_null(call.stream)},
                    {"kernel", kernel ? Json(kernel->name) : Json()},
                    {"site", site ? site_json(site->as_site(call.step)) : Json()}});
}

std::string dumped(const Json& json, int indent) {
  std::string text = json.dump(indent, ' ', false, Json::error_handler_t::replace);
  // Escapes the control characters U+0080 to U+009F. JSON escapes only those below U+0020.
  for (size_t at = 0; (at = text.find('\xc2', at)) != std::string::npos; ++at) {
    if (const auto code = static_cast<uint8_t>(text[at + 1]); code < 0xa0)
      text.replace(at, 2, fmt::format("\\u{:04x}", code));
  }
  return text;
}

JsonReport::JsonReport(size_t processes) : is_brief_(processes > kMaxInFull) {}

std::string JsonReport::render(const ProcessReport& process) const {
  return dumped(process_json(process, is_brief_), is_brief_ ? -1 : 2);
}

std::string JsonReport::add(const std::string& rendered) {
  return (std::exchange(is_empty_, false) ? opening() : ",\n") + rendered;
}

std::string JsonReport::finish(const Overview& overview) const {
  std::string text = (is_empty_ ? opening() : "\n") +
                     fmt::format(R"(], "unread_folders": {}, "unread_traces": {})",
                                 overview.unread_folders, overview.unread_traces);
  Json settled = Json::array();
  for (const Job& job : overview.jobs().all()) {
    if (!job.recorded.empty()) settled.push_back(job_json(job));
  }
  if (!settled.empty()) text += ", \"settled_jobs\": " + dumped(settled);
  if (overview.size() <= 1) return text + "}\n";
  const Json causes = array_of(overview.causes(), [](const Overview::Cause& cause) {
    return object_of({{"id", name_of(cause.id)},
                      {"severity", name_of(cause.severity)},
                      {"summary", cause.summary},
                      {"cause", cause.cause ? Json(name_of(*cause.cause)) : Json()},
                      {"processes", cause.members}});
  });
  const Json oddities = array_of(overview.oddities(), [](const Overview::Oddity& oddity) {
    return object_of({{"aspect", oddity.aspect},
                      {"value", oddity.value},
                      {"usual", oddity.usual},
                      {"processes", oddity.members}});
  });
  const int indent = is_brief_ ? -1 : 2;
  return fmt::format("{}, \"causes\": {}, \"oddities\": {}, \"suspect_gpus\": {}}}\n", text,
                     dumped(causes, indent), dumped(oddities, indent),
                     dumped(suspects_json(overview.cards()), indent));
}

}  // namespace tfguard
