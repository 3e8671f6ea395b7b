#include "shim/ops/tensorflow_ops.h"

#include <mutex>
#include <unordered_map>

#include "base/text.h"
#include "shim/hooks/fail_on.h"
#include "shim/ops/loss_watch.h"
#include "shim/ops/tensorflow_tensors.h"
#include "shim/ops/training.h"
#include "shim/session/per_process.h"
#include "shim/session/per_thread.h"
#include "shim/session/without_harm.h"
#include "shim/sites/foreign_object.h"
#include "shim/sites/key_index.h"
#include "shim/sites/site_sources.h"
#include "shim/sites/tensorflow_api.h"
#include "shim/sites/tensorflow_hooks.h"

namespace tfguard {
namespace {

struct Kernel {
  Op::Kind kind = Op::Kind::kPlain;
  bool is_eager = false;
  bool only_passes_on = false;
  bool may_initialise = false;
  int gradient = 0;          // The input that it adds to a variable, or 0.
  std::string fetched = {};  // The node whose value it returns to a session's caller.
  std::string type = {};
  uint32_t latest_step = 0;
  uint32_t own_runs = 0;
  uint32_t* runs = &own_runs;
  std::once_flag is_signed = {};
  std::optional<Signature> signature = {};
};

// A graph's step is a run of the op that has written a variable most often.
struct Graphs {
  std::mutex mutex;
  std::unordered_map<const void*, Kernel> kernels;
  // A session has a kernel of such a node for each set of fetches, unless it updates a resource.
  std::unordered_map<std::string, uint32_t> runs_of_nodes;
  const Kernel* leader = nullptr;
  std::atomic<uint32_t> updates = 0;
  int64_t updating_run = 0;
  std::atomic<uint32_t> tapes = 0;
};

int gradient_input_of(std::string_view type) {
  constexpr std::pair<std::string_view, int> kPlaces[] = {
      {"AssignSub* AssignAdd*", 1},
      {"*ApplyGradientDescent", 2},
      {"*ApplyMomentum *ApplyKerasMomentum *ApplyAdagrad *ApplyFtrl", 3},
      {"*ApplyAdagradV2", 4},
      {"*ApplyAdadelta", 6},
      {"*ApplyRMSProp", 7},
      {"*ApplyCenteredRMSProp *ApplyAdaMax", 8},
      {"*ApplyAdam", 9},
      {"*ApplyAdamWithAmsgrad", 10}};
  for (const auto& [types, place] : kPlaces) {
    if (matches_any(types, type)) return place;
  }
  return 0;
}

void describe(Graphs& graphs, void* address, void* context, Kernel& kernel) {
  using enum Op::Kind;
  const auto [name, type] = tensorflow_api.describe(address, context);
  kernel.type = type;
  // A compiled function is an op of its own type.
  const bool runs_xla = matches_any("*XlaRun* *XlaLocalLaunch*", mangled_type_of(address));
  kernel.is_eager = !runs_xla && (name == type || name.empty()) && is_in_eager_op();
  kernel.kind =
      matches_any("*Apply* AssignSub* *ScatterSub", type) ? kUpdate
      : matches_any("Assign* Scatter* ResourceScatter*", type) && !type.starts_with("ScatterNd")
          ? kStore
      : matches_any("Variable VariableV2 ReadVariableOp ResourceGather", type) ? kRead
      : runs_xla                                                               ? kOpaque
                                                                               : kPlain;
  kernel.may_initialise = matches_any("Assign AssignVariableOp", type);
  if (matches_any("Apply* SparseApply* AssignAdd AssignSub Scatter*", type) &&
      kernel.kind != kPlain)
    kernel.runs = &graphs.runs_of_nodes[std::string(name)];
  kernel.only_passes_on = matches_any(
      "_*Arg _*Retval _EagerConst _Send _HostSend _XlaCompile Identity IdentityN Reshape Squeeze "
      "ExpandDims "
      "StopGradient "
      "*Switch* *Merge *Enter *Exit *NextIteration Shape* Size Rank Empty IsFinite IsNan IsInf",
      type);
  kernel.gradient = gradient_input_of(type);
  // A session names these like _retval_loss_0_1, after the output and the place among the fetches.
  if (constexpr std::string_view kStart = "_retval_"; type == "_Retval" && name.starts_with(kStart))
    kernel.fetched = name.substr(0, name.rfind('_', name.rfind('_') - 1)).substr(kStart.size());
}

Kernel& kernel_at(Graphs& graphs, void* address, void* context) {
  const std::lock_guard lock(graphs.mutex);
  const auto [entry, is_new] = graphs.kernels.try_emplace(address);
  if (is_new) describe(graphs, address, context, entry->second);
  return entry->second;
}

void count_run(Graphs& graphs, Kernel& kernel, int64_t run) {
  Training& training = Training::get();
  if (kernel.kind == Op::Kind::kOpaque) training.compiler = Compiler::kXla;
  const std::lock_guard lock(graphs.mutex);
  uint32_t& runs = *kernel.runs;
  if (++runs < std::max(graphs.updates.load(), kernel.may_initialise ? 2U : 1U)) {
    // An optimiser that runs twice with no step in between has taken over from another.
    const bool is_again = std::exchange(kernel.latest_step, graphs.updates) == graphs.updates;
    if (kernel.kind != Op::Kind::kUpdate || !is_again) return;
    runs = graphs.updates + 2;
  }
  graphs.leader = &kernel;
  graphs.updating_run = run;
  training.step = graphs.updates = runs;
}

// An eager step begins with its tape. A graph's ops run before its updates too.
uint32_t step_of(Graphs& graphs, const Kernel& kernel, int64_t run) {
  if (kernel.is_eager || graphs.tapes > graphs.updates + 2) return Training::get().step;
  const std::lock_guard lock(graphs.mutex);
  return graphs.updates + (run == graphs.updating_run ? 0 : 1);
}

// Keras reads a step's results on another thread, while the next steps run. So this remembers, for
// the handle of each result, which one it is and of which step.
struct Result {
  std::atomic<const void*> handle = nullptr;
  std::atomic<uint32_t> step = 0;
  std::atomic<uint32_t> index = 0;
};

Result& result_for(const void* handle) {
  static constinit std::array<Result, 1024> results;
  return results[scrambled(reinterpret_cast<uintptr_t>(handle)) % results.size()];
}

void note_scalar(const std::optional<OpTensor>& tensor, ScalarRead read) {
  if (!tensor || tensor->layout.elements() != 1) return;
  read.address = tensor->start();
  read.value = tensor->first_value();
  note_read(read);
}

// Does what is always done, and returns the op's step.
uint32_t watch_loss(Graphs& graphs, Kernel& kernel, const RunningOp& op, bool is_on_gpu) {
  const bool writes = kernel.kind != Op::Kind::kPlain && kernel.kind != Op::Kind::kRead;
  if (writes && !kernel.is_eager) count_run(graphs, kernel, op.step_id);
  const uint32_t step = step_of(graphs, kernel, op.step_id);
  if (is_on_gpu) return step;
  if (!kernel.fetched.empty())
    note_scalar(tensor_in(input_of(op.context, 0), false), {.step = step, .node = &kernel.fetched});
  const std::optional<OpTensor> gradient =
      kernel.gradient == 0 || step == 0 ? std::nullopt
                                        : tensor_in(input_of(op.context, kernel.gradient), false);
  // A metric adds to a scalar.
  if (gradient && (kernel.kind == Op::Kind::kUpdate || gradient->layout.elements() > 1))
    look_at_gradient(*gradient, step);
  return step;
}

Site* site_of(const RunningOp& op) {
  const RunningOp outer = std::exchange(running_op, op);
  Site* const node = tensorflow_site();
  Site* const eager = node && node->traits.may_be_eager ? live_site(node, nullptr) : nullptr;
  running_op = outer;
  return eager ? eager : node;
}

}  // namespace

struct WatchedOp : Op {
  const Signature* signature = nullptr;
  void* context = nullptr;
  bool is_on_gpu = false;
};

namespace {

// An op can run others, as a function call does. Exceptions do not leave an op.
struct Nest {
  std::array<WatchedOp, 4> ops;
  size_t depth = 0;
};

WatchedOp* begin_scan(Kernel& kernel, const RunningOp& running, uint32_t step, bool is_on_gpu) {
  std::call_once(kernel.is_signed,
                 [&] { kernel.signature = signature_of(running.kernel, kernel.type); });
  Nest& nest = per_thread<Nest>();
  if (!kernel.signature || nest.depth == nest.ops.size()) return nullptr;
  Site* const site = site_of(running);
  WatchedOp& op = nest.ops[nest.depth];
  op.inputs.clear();
  op.outputs.clear();
  op.kind = kernel.kind;
  op.site = site ? site->number.load() : 0;
  op.step = step;
  op.is_backward = site && site->label.is_backward != 0;
  op.epoch = kernel.is_eager ? step : running.step_id;
  op.variable = 0;
  op.uses_container = false;
  op.stream = is_on_gpu ? stream_of(running.context) : nullptr;
  op.signature = &*kernel.signature;
  op.context = running.context;
  op.is_on_gpu = is_on_gpu;
  // TensorFlow writes an output over any input that nothing else needs.
  for (const int index : op.signature->inputs) {
    const void* const input = input_of(op.context, index);
    if (index == 0 && op.kind != Op::Kind::kPlain && op.kind != Op::Kind::kOpaque)
      op.variable = variable_in(input);
    op.uses_container |= op.variable == 0 && op.kind != Op::Kind::kOpaque && is_container(input);
    if (const std::optional<OpTensor> tensor = tensor_in(input, is_on_gpu))
      scan_if_unknown(op, op.inputs.emplace_back(*tensor));
  }
  ++nest.depth;
  return &op;
}

}  // namespace

// The C++ type of a kernel rules most of them out. Each entry has a vtable's address and the
// answer.
bool is_worth_watching(const void* kernel) {
  static constinit std::array<std::atomic<uintptr_t>, 1024> answers{};
  if (const uint32_t first = first_scanned_step();
      first != 0 && (Training::get().step + 1 >= first || Training::get().is_scanning))
    return true;
  const auto table = field_at<uintptr_t>(kernel, 0);
  std::atomic<uintptr_t>& entry = answers[scrambled(table) % answers.size()];
  uintptr_t answer = entry.load(std::memory_order_relaxed);
  if ((answer & ~uintptr_t{1}) != table)
    entry = answer =
        table |
        (has_any(mangled_type_of(kernel), {"Retval", "Xla", "Apply", "Assign", "Update"}) ? 1 : 0);
  return (answer & 1) != 0;
}

WatchedOp* before_tensorflow_op(void* kernel, void* context, bool is_on_gpu) noexcept {
  WatchedOp* watched = nullptr;
  without_harm([&] {
    auto& graphs = per_process<Graphs>();
    Kernel& known = kernel_at(graphs, kernel, context);
    const RunningOp running = op_running_in(kernel, context);
    const uint32_t step = watch_loss(graphs, known, running, is_on_gpu);
    if (!known.only_passes_on && Training::get().scans(step))
      watched = begin_scan(known, running, step, is_on_gpu);
  });
  end_the_job_if_asked();
  return watched;
}

void after_tensorflow_op(WatchedOp* watched) noexcept {
  without_harm([&] {
    WatchedOp& op = *watched;
    --per_thread<Nest>().depth;
    for (int i = 0; i < op.signature->outputs; ++i) {
      const void* const output = output_of(op.context, *op.signature, i);
      op.uses_container |= is_container(output);
      if (const auto tensor = tensor_in(output, op.is_on_gpu))
        (op.kind == Op::Kind::kRead ? op.inputs : op.outputs).push_back(*tensor);
    }
    if (Site* const site = site_numbered(op.site); site && !op.outputs.empty()) {
      site->operand.store(op.inputs.empty() ? 0 : op.inputs.front().start(),
                          std::memory_order_relaxed);
      site->last_operand.store(op.inputs.empty() ? 0 : op.inputs.back().start(),
                               std::memory_order_relaxed);
      site->result.store(op.outputs.front().start(), std::memory_order_relaxed);
    }
    scan_op(op);
  });
  end_the_job_if_asked();
}

void before_asynchronous_op(void* kernel, void* context) noexcept {
  if (!has_any(mangled_type_of(kernel), {"Xla"})) return;
  without_harm([&] {
    auto& graphs = per_process<Graphs>();
    watch_loss(graphs, kernel_at(graphs, kernel, context), op_running_in(kernel, context), true);
  });
}

void forget_kernel(const void* kernel) noexcept {
  without_harm([&] {
    auto& graphs = per_process<Graphs>();
    const std::lock_guard lock(graphs.mutex);
    const auto gone = graphs.kernels.extract(kernel);
    if (!gone || &gone.mapped() != graphs.leader) return;
    graphs.leader = nullptr;
    graphs.updates = 0;
    for (auto& [name, runs] : graphs.runs_of_nodes) runs = 0;
  });
}

void note_results(std::span<void* const> handles) noexcept {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  for (size_t i = 0; i < handles.size(); ++i) {
    Result& result = result_for(handles[i]);
    if (handles.size() == 1 && result.handle.load(kRelaxed) != handles[i]) return;
    result.handle.store(handles.size() > 1 ? handles[i] : nullptr, kRelaxed);
    result.step.store(Training::get().step, kRelaxed);
    result.index.store(i, kRelaxed);
  }
}

void note_eager_read(const void* handle, void* tensor) noexcept {
  without_harm([&] {
    const Result& result = result_for(handle);
    note_scalar(scalar_in(tensor), result.handle == handle
                                       ? ScalarRead{.step = result.step, .index = result.index}
                                       : ScalarRead{.step = Training::get().step});
  });
  end_the_job_if_asked();
}

// Tracing a function makes a tape too, but only once or twice.
void note_new_tape() noexcept {
  without_harm([] {
    auto& graphs = per_process<Graphs>();
    Training::get().step = std::max(++graphs.tapes, graphs.updates.load());
  });
}

}  // namespace tfguard
