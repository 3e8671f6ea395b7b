// The facts that change too often to be appended one by one: counters and the latest calls.
#pragma once

#include <csignal>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "forensics/facts/call_site.h"

namespace tfguard {

// Why an output was not checked. Traces store these by number, so add only at the end.
enum class Skip {
  kPending,
  kDisabled,
  kSampled,
  kCallFailed,
  kEmpty,
  kUnsupportedType,
  kStreamCapture,
  kAfterFork,
  kNoDriver,
  kNoContext,
  kNoStream,
  kSetupFailed,
  kLaunchError,
  kRingFull,
  kUnknownLayout,
  kTooManyCaptured,
  kUnseenPlan,
  kUnknownOperation,
  kPaddedAttention,
  kIntermediate,
  kGraphEdited,
};

// What one launch of a check adds to the time that the kernel measures for itself. It cannot be
// timed in a job, because a launch also waits while the GPU's queue is full.
constexpr uint32_t kLaunchNs = 4000;

struct Coverage {
  uint64_t seen = 0;
  uint64_t checked = 0;
  uint64_t recomputed = 0;  // Counts within `checked`. The rest were only scanned for NaN and Inf.
  // Mismatches that were not reported, because another thread may have changed the inputs.
  uint64_t inconclusive = 0;
  std::map<Skip, uint64_t> unchecked;
  uint64_t captured_checks = 0;  // Checks that were added to CUDA graphs.
  uint64_t autotuning = 0;   // Checked calls that only timed an algorithm. They are not in `seen`.
  uint64_t scanned_ops = 0;  // By TFGUARD_OPS. They are not in `seen` either.
  uint64_t gpu_ns = 0;       // The time of all checks, by the kernel's own timer.
  uint64_t elapsed_ns = 0;   // Up to the job's end, or its latest check. 0 in an older trace.

  uint64_t cost_ns() const { return gpu_ns + (checked + autotuning) * kLaunchNs; }
};

// What a function computes, as far as checks are concerned. Traces store these by number.
enum class OutputKind : uint16_t {
  kNotRecorded,  // Release 0.1.0 wrote the trace.
  kNone,
  kGemm,
  kConvolution,
  kOutOfScope,  // A product or convolution whose output tfguard cannot check.
};

struct FunctionTotals {
  std::string name;
  uint32_t library = 0;
  bool returns_status = false;
  uint64_t calls = 0;
  uint64_t failures = 0;
  int32_t last_failure = 0;
  OutputKind output = OutputKind::kNone;
};

struct Call {
  size_t function = 0;  // An index into Activity::functions.
  int64_t thread = 0;
  uint64_t start_ns = 0;
  std::optional<uint64_t> duration_ns;  // Empty until the call returns.
  int32_t status = 0;
  // Only a call that queues work, loads code or waits has the rest.
  std::optional<uint64_t> stream = {};
  uint32_t site = 0;  // This and `kernel` are numbers of Labels, or 0.
  uint32_t kernel = 0;
  Step step = {};
  uint16_t caller = 0;  // It has a meaning only inside the job.
};
TFGUARD_FIELDS(Call, function, thread, start_ns, duration_ns, status, stream, site, kernel, step,
               caller)

// The short form of a site, or the name of a kernel.
struct Label {
  uint32_t number = 0;
  std::string name;
  std::string type;
  bool is_backward = false;
  std::optional<Frame> source;

  CallSite as_site(Step step) const {
    CallSite site{{}, name, type, is_backward, step, {}, {}, {}};
    if (source) site.sources = {*source};
    return site;
  }
};
TFGUARD_FIELDS(Label, number, name, type, is_backward, source)

// Returns null if the label is not in the list, because a later one has replaced it.
inline const Label* label_in(const std::vector<Label>& labels, uint32_t number) {
  for (const Label& label : labels) {
    if (label.number == number) return &label;
  }
  return nullptr;
}

// How the process itself said that it was ending.
struct Termination {
  std::optional<int> status;
  std::optional<int> signal;
  CallSite site;  // Where the thread stood at an abort or a signal.
};

// Whether a worker's parent has ended it. Traces store these by number.
enum class Dismissal : uint8_t {
  kNone,
  kAsked,  // The worker handles or ignores the signal, and may go on.
  kEnded,
};

// A handler for SIGTERM may exit with a status that stands for that signal.
constexpr bool is_answer_to(Dismissal dismissal, int status) {
  return dismissal != Dismissal::kNone &&
         (status == SIGTERM || status == 128 + SIGTERM || status == 256 - SIGTERM);
}

// Counts bad outputs in equal time intervals, from the start of the trace.
struct Histogram {
  uint64_t span_ns = 0;
  std::vector<uint32_t> counts;
};

struct Activity {
  Coverage coverage;
  uint32_t dropped_facts = 0;
  std::vector<uint64_t> tallies;
  Histogram bad_outputs;
  std::vector<FunctionTotals> functions;
  std::vector<Call> calls;  // Oldest first.
  std::vector<Label> labels;
  std::optional<CallSite> last_op;  // The site that last queued work for the GPU.
  std::optional<Termination> termination;
  uint64_t last_work_ns = 0;     // When work was last queued, or a wait for it last began or ended.
  uint64_t last_unready_ns = 0;  // When a query last found the GPU busy.
  uint64_t stall_seen_ns = 0;    // When a watcher outside the process last found it stalled.
  std::string latest_load;       // A file of an installed package, as a path in site-packages.
  uint64_t latest_load_ns = 0;
  bool is_gone = false;          // Someone on its node has seen that the process no longer runs.
  bool is_let_go = false;        // Its parent has ended it, or it has called exec or daemon.
  bool has_exited_well = false;  // With status 0, or in answer to its parent.

  bool has_computed() const;
  // Threads that are inside a call come first, followed by the most recently active threads.
  std::vector<std::vector<Call>> calls_by_thread() const;
  // Returns the calls that have not returned, at most one for each thread.
  std::vector<Call> calls_in_flight() const;
  // Returns since when the process has been waiting for CUDA without progress. Returns nullopt if
  // it is not waiting at `now_ns`, as an idle notebook is not.
  std::optional<uint64_t> waiting_since(uint64_t now_ns) const;
};

}  // namespace tfguard
