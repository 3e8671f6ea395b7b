#include "forensics/trace/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <forward_list>
#include <set>
#include <span>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "forensics/facts/names.h"
#include "forensics/facts/process_end.h"
#include "forensics/trace/codec.h"
#include "forensics/trace/folder.h"
#include "forensics/trace/label.h"

namespace tfguard {
namespace {

Coverage read_coverage(const TraceHeader& header) {
  Coverage coverage;
  const CheckCounts all = all_checks_in(header);
  coverage.checked = all.checked;
  coverage.recomputed = std::min(all.recomputed, all.checked);
  coverage.inconclusive = header.inconclusive;
  coverage.captured_checks = header.captured_checks;
  coverage.scanned_ops = header.scanned_ops;
  coverage.gpu_ns = all.gpu_ns;
  coverage.elapsed_ns = header.elapsed_ns;
  uint64_t settled = all.checked;
  for (size_t why = 0; why < names(Skip{}).size(); ++why) {
    if (const uint64_t count = header.skipped[why]) {
      coverage.unchecked[static_cast<Skip>(why)] = count;
      settled += count;
    }
  }
  // A running job can change the counters while they are read, so they may disagree.
  coverage.seen = std::max(all.seen, settled);
  if (coverage.seen > settled) coverage.unchecked[Skip::kPending] = coverage.seen - settled;
  coverage.autotuning = std::min(header.autotuning, coverage.checked);
  coverage.seen -= coverage.autotuning;
  coverage.checked -= coverage.autotuning;
  coverage.recomputed = std::min(coverage.recomputed, coverage.checked);
  return coverage;
}

// Release 0.1.0 did not record the OutputKind, so it is derived from what that release could check.
OutputKind output_kind_in_first_release(std::string_view function) {
  if (function.starts_with("cudnnConvolution")) return OutputKind::kConvolution;
  if (has_any(function, {"GraphLaunch", "BackendExecute", "FusedOpsExecute", "RNNForward",
                         "RNNBackward", "AttnForward", "AttnBackward"}))
    return OutputKind::kOutOfScope;
  if (!has_any(function, {"gemm", "Gemm", "gemv"})) return OutputKind::kNone;
  const bool is_legacy =
      (function.ends_with("gemm") || function.ends_with("gemv")) && function != "cublasHgemm";
  return is_legacy ||
                 has_any(function, {"3m", "Grouped", "Xt", "Uint8", "HSH", "HSS", "TST", "TSS"})
             ? OutputKind::kOutOfScope
             : OutputKind::kGemm;
}

std::vector<FunctionTotals> read_functions(const TraceImage& image) {
  std::vector<FunctionTotals> functions;
  for (uint32_t number = 0; number < std::min(image.header.functions, kFunctions); ++number) {
    const FunctionRecord& record = image.functions[number];
    uint64_t calls = 0;
    for (const auto& shard :
         std::span(image.call_counts).first(std::min(image.header.threads, kCountShards)))
      calls += shard[number];
    functions.push_back({{record.name.data(), strnlen(record.name.data(), record.name.size())},
                         record.library,
                         record.returns_status != 0,
                         calls,
                         record.failures,
                         record.last_failure,
                         record.output});
    if (record.output == OutputKind::kNotRecorded)
      functions.back().output = output_kind_in_first_release(functions.back().name);
  }
  return functions;
}

std::vector<Call> read_calls(const TraceImage& image, size_t functions) {
  std::vector<Call> calls;
  for (uint32_t ring = 0; ring < std::min(image.header.threads, kRings); ++ring) {
    for (uint32_t i = 0; i < kRingCalls; ++i) {
      if (const auto call = read_call(image.rings[ring][i], &image.contexts[ring][i], functions))
        calls.push_back(*call);
    }
  }
  std::sort(calls.begin(), calls.end(),
            [](const Call& a, const Call& b) { return a.start_ns < b.start_ns; });
  return calls;
}

std::vector<Label> read_labels(const TraceImage& image) {
  std::vector<Label> labels;
  const TraceHeader& header = image.header;
  for (const std::span<const LabelRecord> records :
       {std::span(image.site_labels).first(std::min(header.site_labels, kSiteLabels)),
        std::span(image.kernel_labels).first(std::min(header.kernel_labels, kKernelLabels))}) {
    for (const LabelRecord& record : records) {
      if (record.number != 0 && record.number != LabelRecord::kBeingWritten)
        labels.push_back(read_label(record));
    }
  }
  return labels;
}

std::optional<CallSite> read_last_op(const TraceHeader& header, const std::vector<Label>& labels) {
  const RingHead& latest = *std::max_element(
      header.ring_heads.begin(), header.ring_heads.end(),
      [](const RingHead& a, const RingHead& b) { return a.last_op_ns < b.last_op_ns; });
  const Label* const label = label_in(labels, latest.last_op);
  return label ? std::optional(label->as_site(latest.last_step)) : std::nullopt;
}

std::optional<Termination> read_termination(const TraceHeader& header) {
  if (header.ended_by == EndedBy::kExit) return Termination{header.ending_code, {}, {}};
  if (header.ended_by != EndedBy::kSignal) return std::nullopt;
  CallSite site = read_label(header.ending_place).as_site(header.ending_step);
  site.caller.library = std::exchange(site.op_type, "");
  return Termination{{}, header.ending_code, site};
}

struct UnreadLines {
  size_t damaged = 0;
  size_t of_unknown_kind = 0;
};

// A library's last record replaces its earlier ones, which are often half of the bytes. So the
// lines are decoded from the end, and those are skipped.
UnreadLines read_facts(const TraceImage& image, Facts& facts) {
  std::string_view area(image.facts.data(), image.facts.size());
  area = area.substr(0, image.header.fact_bytes);
  UnreadLines unread;
  std::set<std::string_view> libraries;
  std::forward_list<Fact> decoded;
  while (!area.empty()) {
    const std::string_view line = area.substr(area.rfind('\n') + 1);
    area.remove_suffix(std::min(line.size() + 1, area.size()));
    const std::string_view library = library_key_of(line);
    if (line.empty() || libraries.contains(library)) continue;
    if (std::optional<Fact> fact = decode_fact(line)) {
      decoded.push_front(std::move(*fact));
      if (!library.empty()) libraries.insert(library);
    } else {
      ++(is_of_unknown_kind(line) ? unread.of_unknown_kind : unread.damaged);
    }
  }
  for (Fact& fact : decoded) facts.add(std::move(fact));
  std::ranges::sort(facts.libraries, {}, &Library::id);
  return unread;
}

void read_progress(const TraceImage& image, Activity& activity) {
  const TraceHeader& header = image.header;
  activity.stall_seen_ns = header.stall_seen_ns;
  for (uint32_t ring = 0; ring < std::min(header.threads, kRings); ++ring) {
    const RingHead& head = header.ring_heads[ring];
    activity.last_work_ns = std::max(activity.last_work_ns, head.last_work_ns);
    activity.last_unready_ns = std::max(activity.last_unready_ns, head.last_unready_ns);
    for (const CallRecord& call : image.rings[ring]) {
      if (call.has_context != 0 && call.duration_ns != CallRecord::kInFlight)
        activity.last_work_ns = std::max(activity.last_work_ns, call.start_ns + call.duration_ns);
    }
  }
}

std::optional<TraceHead> head_of(const TraceHeader& header, std::string_view facts,
                                 bool is_packed) {
  std::optional<Fact> fact = decode_fact(facts.substr(0, facts.find('\n')));
  if (header.magic != kTraceMagic || !fact || !std::holds_alternative<Process>(*fact))
    return std::nullopt;
  return TraceHead{std::get<Process>(std::move(*fact)),
                   header.is_closed != 0 || header.ended_by != EndedBy::kNothingYet,
                   header.is_gone != 0,
                   header.has_findings != 0,
                   header.has_findings != 0 && header.is_free_of_errors == 0,
                   is_packed,
                   header.locked_inode};
}

}  // namespace

Trace interpret(const std::string& path, const StoredImage& stored) {
  const TraceImage& image = *stored.image;
  const TraceHeader& header = image.header;
  Trace trace{path, {}, header.is_closed != 0, header.has_findings != 0, {}};
  const auto [damaged, of_unknown_kind] = read_facts(image, trace.facts);
  trace.facts.activity = read_activity(image);
  trace.facts.activity.latest_load = {
      header.latest_load.data(), strnlen(header.latest_load.data(), header.latest_load.size())};
  trace.facts.activity.latest_load_ns = header.latest_load_ns;
  trace.locked_inode = header.locked_inode;
  if (const auto& id = header.stopped_on; id.front() != '\0' && !trace.facts.ending)
    trace.facts.ending = {header.elapsed_ns, {id.data(), strnlen(id.data(), id.size())}};
  if (end_of(trace.facts).has_ended()) trace.facts.settle();

  const bool is_cut = stored.is_cut();
  if (trace.facts.process.pid == 0 && stored.is_damaged && !is_cut)
    throw UnreadableTrace(path + " is damaged");
  if (trace.facts.process.pid == 0 && (is_cut || damaged == 0)) {
    throw UnreadableTrace(fmt::format("{} ends before its first record", path));
  }
  if (is_cut) {
    trace.gaps.push_back(fmt::format("the trace is cut off after {} of {} bytes; the rest is lost",
                                     stored.bytes, stored.whole_bytes));
  } else if (stored.is_damaged) {
    trace.gaps.emplace_back("the trace is damaged, so parts of it are missing or wrong");
  } else if (damaged != 0) {
    trace.gaps.push_back(fmt::format("the trace has {}, which the report leaves out",
                                     counted(damaged, "damaged record")));
  }
  if (of_unknown_kind != 0) {
    trace.gaps.push_back(fmt::format("the trace has {} that only a newer tfguard can read",
                                     counted(of_unknown_kind, "record")));
  }
  if (header.dropped_facts != 0) {
    trace.gaps.push_back(
        fmt::format("the trace was full, so it lacks {}", counted(header.dropped_facts, "record")));
  }
  if (header.lost_log_lines != 0) {
    trace.gaps.push_back(fmt::format(
        "the job's log lacks {}, because stderr was closed, replaced or full. This report is not "
        "affected. To keep the log, set TFGUARD_LOG_FILE",
        counted(header.lost_log_lines, "line")));
  }
  if (header.is_mapped == 0 && !trace.is_closed && header.ended_by == EndedBy::kNothingYet) {
    trace.gaps.emplace_back(
        "the latest calls are missing, and the last op may be some seconds old. On this file "
        "system, tfguard saves little while the job runs. For more, run tfguard report on the "
        "job's node");
  }
  return trace;
}

std::optional<Call> read_call(const CallRecord& record, const CallContext* context,
                              size_t functions) {
  if (record.start_ns == 0 || record.function >= functions) return std::nullopt;
  Call call{record.function, record.thread, record.start_ns, {}, 0};
  if (record.duration_ns != CallRecord::kInFlight) {
    call.duration_ns = record.duration_ns;
    call.status = record.status;
  }
  if (!context || record.has_context == 0) return call;
  if (context->stream != CallContext::kUnknownStream) call.stream = context->stream;
  call.site = context->site;
  call.kernel = context->kernel;
  call.step = {context->step, context->call_in_step};
  call.caller = context->caller;
  return call;
}

Activity read_activity(const TraceImage& image) {
  Activity activity;
  activity.coverage = read_coverage(image.header);
  activity.tallies.assign(image.header.tallies.begin(), image.header.tallies.end());
  activity.dropped_facts = image.header.dropped_facts;
  activity.functions = read_functions(image);
  activity.bad_outputs = {image.header.bad_span_ns,
                          {image.header.bad_outputs.begin(), image.header.bad_outputs.end()}};
  activity.calls = read_calls(image, activity.functions.size());
  activity.labels = read_labels(image);
  activity.last_op = read_last_op(image.header, activity.labels);
  activity.termination = read_termination(image.header);
  read_progress(image, activity);
  activity.is_gone = image.header.is_gone != 0;
  const TraceHeader& header = image.header;
  activity.is_let_go = header.has_handed_over != 0 || header.dismissal == Dismissal::kEnded;
  activity.has_exited_well =
      header.ended_by == EndedBy::kExit &&
      (header.ending_code == 0 || is_answer_to(header.dismissal, header.ending_code));
  return activity;
}

Trace read_trace(const std::string& path) { return interpret(path, load_image(path)); }

std::optional<TraceHead> read_trace_head(const std::string& path) {
  try {
    // The first fact describes the process. Usually the start of an image holds all of it.
    const std::string start = read_file(path, 2 * sizeof(TraceHeader)).value_or("");
    TraceHeader header{};
    start.copy(reinterpret_cast<char*>(&header), sizeof header);
    const bool is_packed = header.format == kPackedFormat;
    if (header.format < kPackedFormat && start.find('\n', sizeof header) != std::string::npos)
      return head_of(header, std::string_view(start).substr(sizeof header), is_packed);
    const StoredImage stored = load_image(path);
    return head_of(stored.image->header, {stored.image->facts.data(), stored.image->facts.size()},
                   is_packed);
  } catch (const UnreadableTrace&) {
    return std::nullopt;
  }
}

Trace read_latest_of_trace(const std::string& path) {
  Trace trace = read_trace(path);
  const std::optional<LocalCopy>& copy = trace.facts.local_copy;
  if (!copy || trace.is_closed || trace.facts.exit || !is_readable(copy->path)) return trace;
  try {
    const StoredImage stored = load_image(copy->path);
    // The stored flag describes the original trace. The local copy is always mapped.
    stored.image->header.is_mapped = 1;
    Trace local = interpret(copy->path, stored);
    if (trace_name(local.facts.process) != trace_name(trace.facts.process)) return trace;
    local.path = path;
    return local;
  } catch (const UnreadableTrace&) {
    return trace;
  }
}

}  // namespace tfguard
