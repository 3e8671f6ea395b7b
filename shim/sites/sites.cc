#include "shim/sites/sites.h"

#include <atomic>

#include "forensics/trace/label.h"
#include "shim/sites/callers.h"
#include "shim/sites/key_index.h"
#include "shim/sites/python_frames.h"
#include "shim/sites/site_sources.h"
#include "shim/sites/tensorflow_hooks.h"

namespace tfguard {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// Twice the number of backward passes that have ended, plus 1 during one.
constinit std::atomic<uint32_t> half_steps = 0;
constinit std::atomic<uint32_t> result_reads = 0;

template <class T>
T increased(std::atomic<T>& counter) {
  const T value = counter.load(kRelaxed) + 1;
  counter.store(value, kRelaxed);
  return value;
}

void note_run(Site& site, uint64_t now_ns) {
  site.previous_ns.store(site.latest_ns.load(kRelaxed), kRelaxed);
  site.latest_ns.store(now_ns, kRelaxed);
  increased(site.runs);
}

Step runs_of(const Site& site) { return {site.has_lost_count ? 0 : site.runs.load(kRelaxed), 0}; }

// Returns a number that stands for this run of the graph. TensorFlow's step id also counts other
// session.run calls, and is random in a tf.function. For a function that XLA compiled, it is
// constant.
uint64_t graph_run_of(const Site& op) {
  return op.traits.runs_xla ? mixed(running_op.turn, reinterpret_cast<uintptr_t>(&running_op))
                            : static_cast<uint64_t>(running_op.step_id);
}

Step graph_step(Site& site, uint64_t token, uint64_t now_ns) {
  if (site.runs.load(kRelaxed) == 0 || site.step_token.load(kRelaxed) != token) {
    site.step_token.store(token, kRelaxed);
    note_run(site, now_ns);
  }
  return runs_of(site);
}

// An eager job's steps are counted by its backward passes. Until there is one, runs are counted.
void count_eager_step(Site& site, CallKind kind, uint64_t now_ns, SiteRun& run) {
  uint32_t halves = half_steps.load(kRelaxed);
  if (halves % 2 != run.is_backward && (halves != 0 || kind == CallKind::kOutput)) {
    ++halves;
    // Another thread, such as a data loader, can launch kernels in the middle of a pass.
    if (kind == CallKind::kOutput) half_steps.store(halves, kRelaxed);
  }
  run.training_step = halves / 2 + 1;
  const bool is_new_step = site.step_token.load(kRelaxed) != run.training_step;
  if (kind == CallKind::kOutput) {
    if (is_new_step) site.calls_in_step.store(0, kRelaxed);
    if (is_new_step || halves == 0 || site.burst.load(kRelaxed) != run.burst)
      note_run(site, now_ns);
    site.burst.store(run.burst, kRelaxed);
    site.step_token.store(run.training_step, kRelaxed);
    increased(site.calls_in_step);
  }
  run.step = halves == 0 ? runs_of(site)
                         : Step{run.training_step,
                                kind == CallKind::kOutput ? site.calls_in_step.load(kRelaxed) : 1};
}

Site* site_in_tensorflow(Site& op, const uint64_t* return_address) {
  Site* const inner = op.traits.runs_xla       ? xla_site(op)
                      : op.traits.may_be_eager ? live_site(&op, return_address)
                                               : nullptr;
  return inner ? inner : &op;
}

}  // namespace

void watch_frameworks(const std::vector<LoadedObject>& loaded) {
  hook_tensorflow(loaded);
  for (const LoadedObject& object : loaded) bind_pytorch(*object.map);
}

SiteRun find_site(CallKind kind, const uint64_t* return_address) noexcept {
  SiteRun run;
  run.caller = caller_at(*return_address);
  if (!Session::started()->settings().finds_sites) return run;

  Site* const op = tensorflow_site();
  Site* site = op ? site_in_tensorflow(*op, return_address) : nvtx_site();
  const bool may_be_pytorch = !site && has_pytorch();
  const std::optional<BackwardNode> node = may_be_pytorch ? backward_node() : std::nullopt;
  const bool is_backward_op = node && !node->is_python();
  if (!site) site = is_backward_op ? backward_site(*node) : live_site(nullptr, return_address);
  if (!site) return run;
  // A compiled backward pass runs generated code, and only its forward call has a line of the job.
  if (node && node->is_python() && site->label.line == 0) {
    if (Site* const tied = backward_site(*node, site)) site = tied;
  }

  Recorder& recorder = *Session::recorder();
  recorder.show_site(site->label);
  run.site = site->number.load(kRelaxed);
  run.is_backward = site->label.is_backward != 0 || node;
  run.is_forward = !run.is_backward && site->label.text[0] != '\0' &&
                   (!may_be_pytorch || can_see_backward_nodes());
  run.is_warm_up = site->traits.is_warm_up;
  run.burst = mixed(site->traits.cell, result_reads.load(kRelaxed) + 1);
  if (op && site->traits.is_graph_node) {
    run.graph_run = graph_run_of(*op) | uint64_t{1} << 63;
    run.step = graph_step(*site, run.graph_run, recorder.latest_ns());
  } else {
    count_eager_step(*site, kind, recorder.latest_ns(), run);
  }

  run.previous_ns = site->previous_ns.load(kRelaxed);
  if (is_backward_op && node->forward.call_in_step != 0) {
    run.step.call = node->forward.call_in_step;
  } else if (may_be_pytorch && !is_backward_op) {
    note_forward_call(
        {run.site, kind == CallKind::kOutput ? site->calls_in_step.load(kRelaxed) : 0},
        node.has_value());
  }
  return run;
}

CallSite describe_site(const Session& locked, const SiteRun& run) {
  CallSite site = describe_in_full(locked, run.site, run.step);
  site.caller = describe_caller(locked, run.caller);
  if (run.site == 0) site.why_unknown = why_no_site(locked);
  if (run.site != 0 && !site_numbered(run.site))
    site.why_unknown = "the job has more sites than tfguard keeps";
  return site;
}

LabelRecord current_place(std::string_view type, Step& step) {
  const Site* const op = known_tensorflow_site();
  LabelText text = op ? text_of(op->label) : LabelText();
  text.type = type;
  std::array<char, 512> buffer;
  const std::optional<SourceLine> source =
      op && !op->traits.may_be_eager ? std::nullopt : own_source_line(buffer);
  if (!source) {
    if (op) step = runs_of(*op);
    return label_record(1, text, op ? op->label.line : 0, op && op->label.is_backward);
  }
  text.file = source->file;
  text.function = source->function;
  return label_record(1, text, source->line, false);
}

void note_result_read() { increased(result_reads); }

}  // namespace tfguard
