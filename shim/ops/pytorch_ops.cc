#include "shim/ops/pytorch_ops.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "shim/hooks/fail_on.h"
#include "shim/ops/flow.h"
#include "shim/ops/loss_watch.h"
#include "shim/ops/pytorch_tensors.h"
#include "shim/ops/record_function.h"
#include "shim/ops/training.h"
#include "shim/session/per_thread.h"
#include "shim/session/without_harm.h"
#include "shim/sites/python_frames.h"
#include "shim/sites/site_sources.h"

namespace tfguard {
namespace {

bool (*is_gradient_enabled)() = nullptr;
constinit thread_local uint64_t nodes_at_backward_pass = 0;

// A job may scale its loss after the backward pass, to print it.
bool has_new_forward_pass() { return nodes_created() > nodes_at_backward_pass + 2; }

// Only the op that Python or the autograd engine calls is scanned, and not those that it calls.
struct Scan {
  uint32_t depth = 0;
  bool is_active = false;
  Op op;
  uint64_t nodes_before = 0;
  bool is_recomputed = false;
  const void* last_input = nullptr;
};

bool is_in_place(std::string_view name) { return name.ends_with('_') && !name.ends_with("__"); }

bool writes_nothing(std::string_view name) {
  return has_any(name, {"empty", "resize_", "set_", "record_stream"});
}

// These change only how a tensor is seen.
bool is_metadata_edit(std::string_view name) {
  return has_any(name,
                 {"squeeze_", "transpose_", "::t_", "detach_", "as_strided_", "requires_grad_"});
}

bool is_optimisers_step(std::string_view name) {
  return has_any(name, {"add_", "sub_", "addcdiv_", "addcmul_", "mul_", "_fused_"});
}

void add_tensor(const void* object, Op& op, std::vector<OpTensor>& list) {
  std::optional<OpTensor> tensor = pytorch_tensor_at(object);
  if (!tensor) return;
  if (tensor->is_on_gpu) op.stream = current_stream_for(object);
  tensor->is_weight = requires_gradient(object);
  list.push_back(*tensor);
}

void begin_scan(const void* record, const char* name, Scan& scan) {
  Training& training = Training::get();
  const std::optional<BackwardNode> node = backward_node();
  const bool is_forward = !node && is_gradient_enabled();
  Op& op = scan.op;
  op.step = std::max(training.step + (is_forward ? 1 : 0), 1U);
  if (!training.scans(op.step)) return;
  const Site* const site = node && !node->is_python() ? backward_site(*node) : python_site(name);
  op.kind = Op::Kind::kPlain;
  op.site = site ? site->number.load() : 0;
  op.epoch = op.step;
  op.inputs.clear();
  op.outputs.clear();
  scan.nodes_before = nodes_created();
  scan.is_recomputed = node.has_value();
  size_t written_inputs = 0;
  const bool writes_first = is_in_place(name) && !writes_nothing(name) && !is_metadata_edit(name);
  for_each_input(record, name, [&](size_t argument, const void* object) {
    const size_t count = op.inputs.size();
    add_tensor(object, op, op.inputs);
    if (op.inputs.size() == count) return;
    // Its running statistics need no gradient.
    op.inputs.back().is_weight |= argument > 0 && has_any(name, {"batch_norm"});
    scan.last_input = field_at<const void*>(object, 0);
    if (argument == 0 && writes_first) ++written_inputs;
  });
  const auto written = std::span(op.inputs).first(written_inputs);
  if (!written.empty() && written.front().is_weight && !node && !is_forward && training.step != 0 &&
      !has_new_forward_pass() && is_optimisers_step(name))
    op.kind = Op::Kind::kUpdate;
  op.outputs.assign(written.begin(), written.end());
  // What these overwrite may be unwritten memory.
  if (has_any(name, {"copy_", "fill_", "zero_", "normal_", "uniform_", "bernoulli_"}) &&
      !has_any(name, {"masked", "index"})) {
    op.inputs.erase(op.inputs.begin(), op.inputs.begin() + std::ssize(written));
  } else {
    for (OpTensor& input : written) scan_if_unknown(op, input);
  }
  scan.is_active = true;
}

void end_scan(const void* record, const char* name, Scan& scan) {
  Op& op = scan.op;
  note_forward_nodes(scan.nodes_before, op.site, scan.is_recomputed);
  if (is_metadata_edit(name)) return;
  if (op.outputs.empty()) {
    const void* last = nullptr;
    for_each_output(record, [&](const void* object) {
      add_tensor(object, op, op.outputs);
      last = field_at<const void*>(object, 0);
    });
    if (writes_nothing(name)) {
      if (has_any(name, {"empty"})) std::ranges::for_each(op.outputs, note_unwritten);
      return;
    }
    // A view writes nothing. An op with out= returns one of its arguments, the last.
    const bool has_out = op.inputs.size() > 1 && last == scan.last_input;
    if (has_out) op.inputs.pop_back();
    std::erase_if(op.outputs, [&](const OpTensor& output) {
      return !has_out && std::ranges::any_of(op.inputs, [&](const OpTensor& input) {
        return input.overlaps(output);
      });
    });
  }
  if (!op.outputs.empty()) scan_op(op);
}

void before_op(const void* record, const char* name) noexcept {
  without_harm([&] {
    auto& scan = per_thread<Scan>();
    if (scan.depth++ == 0) begin_scan(record, name, scan);
  });
}

void after_op(const void* record, const char* name) noexcept {
  without_harm([&] {
    auto& scan = per_thread<Scan>();
    if (--scan.depth == 0 && std::exchange(scan.is_active, false)) end_scan(record, name, scan);
  });
  end_the_job_if_asked();
}

ScalarRead read_of(const void* tensor, double value, uint64_t address) {
  const uint32_t passes = Training::get().step;
  const bool has_gradient = requires_gradient(tensor);
  const bool is_next_step = passes == 0 ? has_gradient : has_new_forward_pass();
  return {value, passes + (is_next_step ? 1 : 0), nullptr, address, has_gradient};
}

// The thread's latest test, whose result the job has not read yet.
struct Test {
  const void* result = nullptr;
  uint64_t line = 0;
  bool is_true_if_bad = false;
  ScalarRead read;
};

}  // namespace

void bind_pytorch_ops(const link_map& library) {
  bind_pytorch_tensors(library);
  bind_record_function(library);
  DynamicView(library).take(is_gradient_enabled, {"_ZN3c108GradMode10is_enabledEv"});
}

void scan_pytorch_if_due() noexcept {
  static constinit std::atomic<bool> has_begun = false;
  without_harm([] {
    const uint32_t first = first_scanned_step();
    if (first == 0 || Training::get().step + 1 < first || has_begun.exchange(true)) return;
    if (!can_read_pytorch_tensors() || !is_gradient_enabled || !observe_ops(before_op, after_op)) {
      Session::with([](Session& session) {
        session.record_obstacle(
            "TFGUARD_OPS cannot scan the ops of this build of PyTorch. It needs 2.2 or later");
      });
    }
  });
}

void before_backward_pass(const void* seed) noexcept {
  without_harm([&] {
    // A checkpoint runs a pass of its own inside the job's, and torch.compile one on fake tensors.
    if (backward_node() || (seed && can_read_pytorch_tensors() && !pytorch_tensor_at(seed))) return;
    ++Training::get().step;
    nodes_at_backward_pass = nodes_created();
  });
}

void note_item(const void* tensor, double value) noexcept {
  without_harm([&] {
    const std::optional<OpTensor> read =
        std::isfinite(value) ? std::nullopt : pytorch_tensor_at(tensor);
    note_read(read_of(tensor, value, read ? read->start() : 0));
  });
  end_the_job_if_asked();
}

void note_conversion(const void* tensor) noexcept {
  const std::optional<OpTensor> read = pytorch_tensor_at(tensor);
  if (read && !read->is_on_gpu && read->layout.elements() == 1 && read->rank <= 1)
    note_item(tensor, read->first_value());
}

void note_test(const void* tensor, const void* result, bool is_true_if_bad) noexcept {
  without_harm([&] {
    const std::optional<OpTensor> tested = pytorch_tensor_at(tensor);
    per_thread<Test>() = {};
    if (!tested || tested->layout.elements() != 1) return;
    ScalarRead read = read_of(tensor, 0, tested->start());
    read.index = 0;
    read.is_only_tested = true;
    per_thread<Test>() = {field_at<const void*>(result, 0), line_key(), is_true_if_bad, read};
  });
}

void note_reduction(const void* tensor, const void* result) noexcept {
  without_harm([&] {
    const void*& awaited = per_thread<Test>().result;
    awaited =
        awaited == field_at<const void*>(tensor, 0) ? field_at<const void*>(result, 0) : nullptr;
  });
}

void note_answer(const void* tensor, bool answer) noexcept {
  without_harm([&] {
    Test test = std::exchange(per_thread<Test>(), {});
    // A freed result's address is soon that of another tensor, but hardly on the same line.
    if (test.result != field_at<const void*>(tensor, 0) || test.line != line_key()) return;
    test.read.value = answer == test.is_true_if_bad ? NAN : 0;
    note_read(test.read);
  });
  end_the_job_if_asked();
}

void note_weight_gradient(const void* tensor) noexcept {
  without_harm([&] {
    const std::optional<OpTensor> gradient = pytorch_tensor_at(tensor);
    if (gradient && !gradient->is_on_gpu) look_at_gradient(*gradient, Training::get().step);
  });
}

}  // namespace tfguard
