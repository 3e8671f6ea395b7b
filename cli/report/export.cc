// Exports every event of a trace for other tools.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "cli/report/json.h"
#include "cli/report/process_state.h"

namespace tfguard {
namespace {

struct Event {
  const char* kind;
  uint64_t time_ns;
  OrderedJson fields;
};

uint64_t last_moment(const Trace& trace) {
  const Facts& facts = trace.facts;
  uint64_t last =
      std::max(facts.ending ? facts.ending->time_ns : 0, trace.running_for_ns.value_or(0));
  last = std::max(last, facts.activity.stall_seen_ns);
  for (const Call& call : facts.activity.calls)
    last = std::max(last, call.start_ns + call.duration_ns.value_or(0));
  for (const Library& library : facts.libraries) last = std::max(last, library.time_ns);
  for (const Announcement& one : facts.announcements) last = std::max(last, one.time_ns);
  return last;
}

// Adds the calls that were saved around findings to the latest calls.
ProcessReport with_nearby_calls(ProcessReport process) {
  Activity& activity = process.trace.facts.activity;
  std::set<std::pair<int64_t, uint64_t>> known;
  for (const Call& call : activity.calls) known.emplace(call.thread, call.start_ns);
  for (const NearbyCalls& nearby : process.trace.facts.nearby_calls) {
    activity.labels.insert(activity.labels.end(), nearby.labels.begin(), nearby.labels.end());
    for (const Call& call : nearby.calls) {
      if (call.function < activity.functions.size() &&
          known.emplace(call.thread, call.start_ns).second)
        activity.calls.push_back(call);
    }
  }
  return process;
}

std::vector<Event> events_of(const ProcessReport& process) {
  const Facts& facts = process.trace.facts;
  const uint64_t end = last_moment(process.trace);
  std::vector<Event> events = {{"process", 0, identity_json(process.trace)}};
  if (facts.framework) events.push_back({"framework", 0, framework_json(*facts.framework)});
  for (const Device& device : facts.driver.devices)
    events.push_back({"device", 0, device_json(device)});
  for (const Library& library : facts.libraries)
    events.push_back({"library", library.time_ns, library_json(facts, library)});
  for (const Call& call : facts.activity.calls)
    events.push_back({"call", call.start_ns, call_json(facts, call)});
  for (const Finding& finding : process.findings) {
    const OrderedJson json = finding_json(facts, finding);
    events.push_back(
        {"finding", json["time_ns"].is_null() ? end : json["time_ns"].get<uint64_t>(), json});
  }
  for (const OrderedJson& totals : functions_json(facts)) events.push_back({"totals", end, totals});
  events.push_back(
      {"end", end, {{"state", state_of(process.trace)}, {"coverage", coverage_json(facts)}}});
  std::stable_sort(events.begin(), events.end(),
                   [](const Event& a, const Event& b) { return a.time_ns < b.time_ns; });
  return events;
}

// Library loads and findings each get their own track. No real thread has these ids.
constexpr int64_t kLoadTrack = 1 << 30;
constexpr int64_t kFindingTrack = kLoadTrack + 1;

OrderedJson track_name(const char* kind, int64_t track, const std::string& name) {
  return {{"ph", "M"}, {"name", kind}, {"tid", track}, {"args", {{"name", name}}}};
}

// Returns null for an event that the timeline does not show.
OrderedJson timeline_event(const Event& event, uint64_t end_ns) {
  const std::string_view kind = event.kind;
  const OrderedJson& fields = event.fields;
  const auto instant = [&](int64_t track, const OrderedJson& name) {
    return OrderedJson{{"ph", "i"}, {"s", "t"}, {"name", name}, {"tid", track}, {"args", fields}};
  };
  if (kind == "library") return instant(kLoadTrack, fields["name"]);
  if (kind == "finding") return instant(kFindingTrack, fields["id"]);
  if (kind == "end") return instant(kFindingTrack, fields["state"]);
  if (kind != "call") return nullptr;
  const bool has_returned = !fields["duration_ns"].is_null();
  const uint64_t duration_ns =
      has_returned ? fields["duration_ns"].get<uint64_t>() : end_ns - event.time_ns;
  return {{"ph", "X"},
          {"name", fields["function"]},
          {"tid", fields["thread"]},
          {"dur", static_cast<double>(duration_ns) / 1e3},
          {"args",
           {{"status", fields["status"]},
            {"returned", has_returned},
            {"kernel", fields["kernel"]},
            {"site", fields["site"]}}}};
}

}  // namespace

std::string event_lines(const ProcessReport& process) {
  const Process& identity = process.trace.facts.process;
  std::string text;
  for (const Event& event : events_of(with_nearby_calls(process))) {
    OrderedJson line = {{"event", event.kind},
                        {"host", identity.host},
                        {"pid", identity.pid},
                        {"rank", value_or_null(identity.rank)}};
    line.update(event.fields);
    line["time_ns"] = event.time_ns;
    text += dumped(line) + "\n";
  }
  return text;
}

std::string Timeline::add(const ProcessReport& report) {
  const ProcessReport process = with_nearby_calls(report);
  const Facts& facts = process.trace.facts;
  const Process& identity = facts.process;
  // Processes arrive oldest first. They are renumbered, because pids can repeat across hosts.
  if (++processes_ == 1) origin_unix_ns_ = identity.start_unix_ns;
  const double start_ns =
      std::max(static_cast<double>(identity.start_unix_ns - origin_unix_ns_), 0.0);
  const std::string name = fmt::format(
      "{} {} on {}{}", identity.command.empty() ? "process" : file_name(identity.command.front()),
      identity.pid, identity.host, identity.rank ? fmt::format(", rank {}", *identity.rank) : "");
  std::vector<OrderedJson> entries = {track_name("process_name", kLoadTrack, name),
                                      track_name("thread_name", kLoadTrack, "loads"),
                                      track_name("thread_name", kFindingTrack, "findings")};
  std::set<int64_t> threads;
  for (const Call& call : facts.activity.calls) {
    if (threads.insert(call.thread).second)
      entries.push_back(
          track_name("thread_name", call.thread, fmt::format("thread {}", call.thread)));
  }
  const uint64_t end_ns = last_moment(process.trace);
  for (const Event& event : events_of(process)) {
    OrderedJson entry = timeline_event(event, end_ns);
    if (entry.is_null()) continue;
    entry["cat"] = event.kind;
    entry["ts"] = (start_ns + static_cast<double>(event.time_ns)) / 1e3;
    entries.push_back(std::move(entry));
  }

  std::string text;
  for (OrderedJson& entry : entries) {
    entry["pid"] = processes_;
    text += (processes_ == 1 && text.empty() ? "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"
                                             : ",\n") +
            dumped(entry);
  }
  return text;
}

std::string Timeline::finish() { return "\n]}\n"; }

}  // namespace tfguard
