// The layout of a trace file, which docs/reference/trace.md describes. Stored traces must stay
// readable, so a change here needs a new kTraceFormat and a reader for the old one. The exception
// is a new member at the end of the header, where older traces hold zeros.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "forensics/facts/activity.h"

namespace tfguard {

constexpr std::array<char, 8> kTraceMagic = {'t', 'f', 'g', 'u', 'a', 'r', 'd', '\n'};
// A running process writes an image. A finished one leaves that image packed.
constexpr uint32_t kImageFormat = 2;
constexpr uint32_t kPackedFormat = 3;
constexpr uint32_t kTraceFormat = kPackedFormat;
constexpr std::string_view kTraceSuffix = ".tfguard";
// A file has this after its name until it is complete, so that readers never open half a trace.
constexpr std::string_view kTemporarySuffix = ".new";

constexpr uint32_t kTallies = 256;
constexpr uint32_t kBadSpans = 64;
constexpr uint32_t kFunctions = 2048;
constexpr uint32_t kCountShards = 16;
constexpr uint32_t kRings = 32;
constexpr uint32_t kRingCalls = 256;

constexpr uint32_t kSiteLabels = 384;
constexpr uint32_t kKernelLabels = 128;

// A Label in a form that is copied without a lock or an allocation.
struct LabelRecord {
  static constexpr uint32_t kBeingWritten = ~0U;

  uint32_t number;  // Written last. 0 marks an empty record.
  uint32_t line;
  uint16_t text_bytes;
  uint16_t is_backward;
  std::array<char, 372> text;  // The name, type, function and file, each followed by a zero byte.
};

// One cache line per ring.
struct alignas(64) RingHead {
  uint64_t calls;
  // The latest site that queued work. It is here because a clean-up can fill the ring with calls.
  uint64_t last_op_ns;
  uint32_t last_op;
  Step last_step;
  uint64_t last_work_ns;
  uint64_t last_unready_ns;
};

// A thread with a lane of its own counts its checks here, with no atomic addition. The header's
// members of the same names have the rest.
struct alignas(64) CheckCounts {
  uint64_t seen;
  uint64_t checked;
  uint64_t recomputed;
  uint64_t gpu_ns;
};
constexpr uint32_t kOwnLanes = 8;

enum class EndedBy : uint32_t { kNothingYet, kExit, kSignal };

struct alignas(4096) TraceHeader {
  std::array<char, 8> magic;
  uint32_t format;
  uint32_t fact_bytes;  // Increased only after a fact is completely written.
  uint32_t dropped_facts;
  uint32_t functions;
  uint32_t threads;
  uint8_t is_mapped;  // If 0, calls and counts reach the file only at a finding and at exit.
  uint8_t is_closed;
  uint8_t has_findings;
  uint8_t is_free_of_errors;  // No finding is an error. Release 0.1.0 always leaves this 0.
  uint64_t seen;
  uint64_t checked;
  std::array<uint64_t, 32> skipped;  // Indexed by Skip. Pending = seen - checked - skipped.
  std::array<uint64_t, kTallies> tallies;
  std::array<RingHead, kRings> ring_heads;
  uint64_t recomputed;
  uint64_t bad_span_ns;  // Doubles whenever the histogram would not reach the current time.
  std::array<uint32_t, kBadSpans> bad_outputs;
  uint64_t inconclusive;
  uint32_t lost_log_lines;
  uint64_t out_of_scope;  // The number of calls with OutputKind::kOutOfScope.
  EndedBy ended_by;
  int32_t ending_code;       // The exit status or the signal.
  LabelRecord ending_place;  // At a signal. Its name is an op, and its type the file that aborted.
  Step ending_step;
  uint32_t site_labels;  // No label is beyond these two places, so a reader can stop there.
  uint32_t kernel_labels;
  uint64_t gpu_ns;
  uint64_t elapsed_ns;
  uint64_t captured_checks;
  uint64_t stall_seen_ns;  // Only `tfguard run --stall` writes this.
  uint64_t locked_inode;   // The process holds a lock on this file for as long as it runs.
  Dismissal dismissal;
  uint8_t has_handed_over;          // It has called exec or daemon, and that call has not returned.
  uint8_t is_gone;                  // Only another process on its node writes this.
  std::array<char, 38> stopped_on;  // As in Ending, for a process that could not record that fact.
  uint64_t latest_load_ns;
  std::array<char, 120> latest_load;
  uint64_t scanned_ops;
  uint64_t autotuning;
  std::array<CheckCounts, kOwnLanes> lane_counts;
};

inline CheckCounts all_checks_in(const TraceHeader& header) {
  const auto now = [](const uint64_t& counter) {
    return __atomic_load_n(&counter, __ATOMIC_RELAXED);
  };
  CheckCounts all{now(header.seen), now(header.checked), now(header.recomputed),
                  now(header.gpu_ns)};
  for (const CheckCounts& lane : header.lane_counts)
    all = {all.seen + now(lane.seen), all.checked + now(lane.checked),
           all.recomputed + now(lane.recomputed), all.gpu_ns + now(lane.gpu_ns)};
  return all;
}

struct FunctionRecord {
  std::array<char, 76> name;
  uint32_t library;
  uint16_t returns_status;
  OutputKind output;
  int32_t last_failure;
  uint64_t failures;
};

struct CallRecord {
  static constexpr uint64_t kInFlight = ~uint64_t{0};

  uint64_t start_ns;  // Written last. 0 marks an empty or half-written record.
  uint64_t duration_ns;
  int32_t thread;
  uint32_t function;
  int32_t status;
  uint32_t has_context;
};

struct CallContext {
  static constexpr uint64_t kUnknownStream = ~uint64_t{0};

  uint64_t stream;
  uint32_t site;
  uint32_t kernel;
  uint32_t step;
  uint16_t call_in_step;
  uint16_t caller;
};

// The most useful parts come first, so that a truncated file keeps them.
struct TraceImage {
  TraceHeader header;
  std::array<char, size_t{312} * 1024> facts;  // One line of JSON per fact.
  std::array<FunctionRecord, kFunctions> functions;
  std::array<std::array<uint64_t, kFunctions>, kCountShards> call_counts;
  std::array<std::array<CallRecord, kRingCalls>, kRings> rings;
  // Format 1 ends here.
  std::array<std::array<CallContext, kRingCalls>, kRings> contexts;  // Parallel to `rings`.
  // A label's place follows from its number, and it stays until another label needs that place.
  std::array<LabelRecord, kSiteLabels> site_labels;
  std::array<LabelRecord, kKernelLabels> kernel_labels;
};

// Calls `visit(start, bytes)` for the header, and then for each part that the header says is in
// use.
void for_each_used_part(TraceImage& image, auto visit) {
  const auto first = [&](auto& part, size_t count) {
    visit(reinterpret_cast<char*>(part.data()), std::min(count, part.size()) * sizeof part[0]);
  };
  const TraceHeader& header = image.header;
  visit(reinterpret_cast<char*>(&image.header), sizeof header);
  first(image.facts, header.fact_bytes);
  first(image.functions, header.functions);
  for (uint32_t shard = 0; shard < std::min(header.threads, kCountShards); ++shard)
    first(image.call_counts[shard], header.functions);
  first(image.rings, header.threads);
  first(image.contexts, header.threads);
  first(image.site_labels, header.site_labels);
  first(image.kernel_labels, header.kernel_labels);
}

// The start of a packed trace. A summary follows, and then the used parts as one zstd frame.
struct PackedHeader {
  std::array<char, 8> magic;
  uint32_t format;
  uint32_t summary_bytes;
  uint64_t file_bytes;
};

constexpr size_t kHealthyTraceBytes = size_t{32} * 1024;
constexpr size_t kMaxSummaryBytes = size_t{64} * 1024;

constexpr size_t trace_bytes(uint32_t format) {
  return format == 1 ? offsetof(TraceImage, contexts) : sizeof(TraceImage);
}

static_assert(trace_bytes(1) == 1024 << 10 && trace_bytes(2) == 1408 << 10);

}  // namespace tfguard
