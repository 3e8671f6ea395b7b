#include "shim/ops/flow.h"

#include <deque>
#include <mutex>
#include <unordered_map>

#include "shim/guard/guard.h"
#include "shim/ops/marks.h"
#include "shim/ops/training.h"
#include "shim/session/per_process.h"
#include "shim/sites/key_index.h"
#include "shim/sites/site_table.h"

namespace tfguard {
namespace {

using Kind = Op::Kind;

// Takes the ops in the order in which they were started, each when the GPU has scanned its tensors.
class Flow {
 public:
  void add(const Op& op) {
    constexpr size_t kMaxWaiting = 1 << 14;
    const std::lock_guard lock(mutex_);
    const auto waits = [](const OpTensor& one) { return one.ticket != 0; };
    if (waiting_.empty() && std::ranges::none_of(op.inputs, waits) &&
        std::ranges::none_of(op.outputs, waits))
      return follow(op);
    // The results of a destroyed context never come.
    if (waiting_.size() == kMaxWaiting) waiting_.pop_front();
    waiting_.push_back(op);
    follow_finished();
  }

  void add_result(uint64_t ticket, const NonFiniteCounts& found) {
    const std::lock_guard lock(mutex_);
    results_[ticket] = found;
    follow_finished();
  }

  std::optional<Lineage> lineage_of(uint64_t address, bool is_nan, uint32_t step) {
    const std::lock_guard lock(mutex_);
    Marks marks = memory_.in(address, address + 1);
    if (!marks && latest_scalar_step_ + 1 >= step) marks = latest_scalar_;
    const std::shared_ptr<const Born> born = is_nan && marks.nan ? marks.nan : marks.infinity;
    std::optional<Lineage> lineage;
    if (born && !born->is_opaque && step <= Training::get().last_scanned_step)
      Session::with([&](Session& session) { lineage = describe_lineage(session, *born); });
    return lineage;
  }

 private:
  struct Store {
    SiteNumber site = 0;
    uint32_t step = 0;
    Marks marks;
  };

  bool take_results(std::vector<OpTensor>& tensors) {
    return std::ranges::all_of(tensors, [&](OpTensor& tensor) {
      if (const auto result = results_.extract(tensor.ticket)) {
        tensor.found = result.mapped();
        tensor.ticket = 0;
      }
      return tensor.ticket == 0;
    });
  }

  void follow_finished() {
    for (; !waiting_.empty() && take_results(waiting_.front().inputs) &&
           take_results(waiting_.front().outputs);
         waiting_.pop_front())
      follow(waiting_.front());
  }

  // Each kind of value that the tensor holds comes from `from`, or else is born here.
  Marks marks_for(const OpTensor& tensor, const Marks& from, Born here) {
    const bool has_nan = tensor.found.nan != 0;
    const bool has_infinity = tensor.found.total != tensor.found.nan;
    Marks marks{has_nan ? from.nan : nullptr, has_infinity ? from.infinity : nullptr};
    here.tensor = tensor;
    here.serial = ++births_;
    if (has_nan && !marks.nan) {
      Born nan = here;
      if (here.source == Source::kOp) nan.infinity = from.infinity;
      marks.nan = std::make_shared<Born>(nan);
    }
    if (has_infinity && !marks.infinity) {
      here.tensor.found.total -= std::exchange(here.tensor.found.nan, 0);
      marks.infinity = std::make_shared<Born>(here);
    }
    return marks;
  }

  // No scanned op need have written an input. It may be a batch, or weights from a checkpoint.
  Marks follow_input(const Op& op, const OpTensor& input) {
    if (!input.is_scanned) return memory_.in(input.start(), input.end);
    Marks marks;
    if (input.found.total != 0) {
      Marks from = memory_.has_changed(input) ? Marks() : memory_.in(input.start(), input.end);
      const bool is_weight = input.is_weight || op.kind == Kind::kRead;
      const uint32_t first = first_scanned_step();
      Born here{
          .site = op.site, .step = op.step, .source = is_weight ? Source::kWeights : Source::kData};
      if (is_weight && first > 1 && op.step <= first) here.source = Source::kEarlier;
      // An update has no output, so this read is the first sight of what it wrote.
      if (const auto store = stores_.find(op.variable);
          op.kind == Kind::kRead && store != stores_.end()) {
        from.add(store->second.marks);
        here = {.site = store->second.site, .step = store->second.step};
      }
      marks = marks_for(input, from, here);
    }
    memory_.set(input, marks);
    return marks;
  }

  void follow(const Op& op) {
    const auto is_bad = [](const OpTensor& one) { return one.found.total != 0; };
    const bool writes_variable = op.variable != 0 && op.kind != Kind::kRead;
    if (!writes_variable && memory_.empty() && std::ranges::none_of(op.inputs, is_bad) &&
        std::ranges::none_of(op.outputs, is_bad))
      return;
    Marks from;
    Born here{.site = op.site, .step = op.step, .is_opaque = op.kind == Kind::kOpaque};
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      from.add(follow_input(op, op.inputs[i]));
      if (i < here.operands.size() && !op.inputs[i].is_gradient)
        here.operands[i] = op.inputs[i].start();
    }
    // What comes out of a container went into one in this step, or else is the job's data.
    // That is named by the op that uses it.
    if (op.uses_container) {
      if (contained_.step < op.step) contained_ = {0, op.step, {}};
      contained_.marks.add(from);
      from = contained_.marks;
      if (!from) return;
    }
    Marks written = op.outputs.empty() ? from : Marks();
    for (const OpTensor& output : op.outputs) {
      // What could not be scanned is taken to pass its inputs on.
      const Marks marks = !output.is_scanned ? from
                          : is_bad(output)   ? marks_for(output, from, here)
                                             : Marks();
      memory_.set(output, marks);
      written.add(marks);
      if (marks && output.layout.elements() == 1) {
        latest_scalar_ = marks;
        latest_scalar_step_ = op.step;
      }
    }
    if (writes_variable) stores_[op.variable] = {op.site, op.step, from};
    if (op.kind == Kind::kUpdate) note_update(op, written);
    const bool is_after_update =
        written.nan && op.kind == Kind::kRead && written.nan->source == Source::kOp &&
        stores_.contains(op.variable) && stores_[op.variable].site == written.nan->site;
    if (is_after_update)
      note_update({.site = written.nan->site, .step = written.nan->step}, written);
  }

  // A weight can hold -Inf on purpose, as a forbidden transition does.
  void note_update(const Op& op, const Marks& written) {
    const auto& nan = written.nan;
    const auto& infinity = written.infinity;
    const bool is_new_infinity =
        infinity && infinity->source == Source::kOp && infinity->step == op.step;
    std::atomic<uint32_t>& last_step = Training::get().last_scanned_step;
    if ((!nan && !is_new_infinity) || last_step != UINT32_MAX || (nan ? nan : infinity)->is_opaque)
      return;
    // From here on everything is bad. Only this step's loss can still say more.
    last_step = op.step + 1;
    Session::with([&](Session& session) {
      session.trace();
      session.record(BadWeights{Session::recorder()->now_ns(),
                                describe_briefly(session, op.site, {op.step, 1}), nan != nullptr,
                                describe_lineage(session, nan ? *nan : *infinity)});
      session.review();
    });
  }

  std::mutex mutex_;  // Taken after a ResultRing's, and before the session's.
  std::deque<Op> waiting_;
  std::unordered_map<uint64_t, NonFiniteCounts> results_;
  MarkedMemory memory_;
  std::unordered_map<uint64_t, Store> stores_;
  Store contained_;
  Marks latest_scalar_;
  uint32_t latest_scalar_step_ = 0;
  uint64_t births_ = 0;
};

// A hash of the latest tensor that was scanned at each address, and of its epoch. The lowest bit is
// set for a gradient.
constinit std::array<std::atomic<uint64_t>, 16384> stamps{};
constinit std::atomic<uint64_t> tickets = 0;

std::atomic<uint64_t>& entry_for(const OpTensor& tensor) {
  return stamps[scrambled(tensor.start()) % stamps.size()];
}

uint64_t stamp_of(const Op& op, const OpTensor& tensor) {
  return mixed(mixed(tensor.start(), tensor.end), op.epoch) << 1;
}

void scan(const Op& op, OpTensor& tensor) {
  if (tensor.is_on_gpu) {
    tensor.ticket = ++tickets;
    tensor.is_scanned = scan_on_gpu(tensor.layout, op.stream, tensor.ticket,
                                    [](uint64_t ticket, const NonFiniteCounts& found) {
                                      per_process<Flow>().add_result(ticket, found);
                                    });
    if (!tensor.is_scanned) tensor.ticket = 0;
  } else {
    tensor.found = tensor.scan();
    tensor.is_scanned = true;
  }
  entry_for(tensor).store(stamp_of(op, tensor) | (tensor.is_gradient ? 1 : 0),
                          std::memory_order_relaxed);
}

}  // namespace

void scan_if_unknown(const Op& op, OpTensor& input) {
  const uint64_t difference =
      entry_for(input).load(std::memory_order_relaxed) ^ stamp_of(op, input);
  input.is_gradient = difference == 1;
  if (difference > 1) scan(op, input);
}

// On the host, the inputs matter only if an output is bad. The GPU tells that too late.
void scan_op(Op& op) {
  bool may_be_bad = op.kind == Kind::kRead;
  for (OpTensor& output : op.outputs) {
    output.is_gradient = op.is_backward;
    scan(op, output);
    if (op.uses_container) entry_for(output) = 0;
    may_be_bad |= output.is_on_gpu || output.found.total != 0;
  }
  for (OpTensor& input : op.inputs) {
    const auto overwrites = [&](const OpTensor& output) { return output.overlaps(input); };
    if (!may_be_bad || input.is_scanned || std::ranges::any_of(op.outputs, overwrites)) continue;
    input.is_on_gpu&& op.kind != Kind::kRead ? scan_if_unknown(op, input) : scan(op, input);
  }
  const auto is_scanned = [](const OpTensor& one) { return one.is_scanned; };
  if (Recorder* const recorder = Session::recorder();
      recorder && std::ranges::any_of(op.outputs, is_scanned))
    recorder->count_scanned_op();
  per_process<Flow>().add(op);
}

void note_unwritten(const OpTensor& tensor) {
  entry_for(tensor).store(0, std::memory_order_relaxed);
  Op op{.outputs = {tensor}};
  per_process<Flow>().add(op);
}

std::optional<Lineage> lineage_of_read(uint64_t address, bool is_nan, uint32_t step) {
  return per_process<Flow>().lineage_of(address, is_nan, step);
}

}  // namespace tfguard
