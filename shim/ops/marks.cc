#include "shim/ops/marks.h"

#include <algorithm>

#include "base/text.h"
#include "forensics/knowledge/hazards.h"
#include "loader/frameworks/own_code.h"
#include "shim/sites/definitions.h"
#include "shim/sites/site_table.h"

namespace tfguard {
namespace {

// TensorFlow builds the gradient of Log in a function called _LogGrad.
std::string forward_type_of(const CallSite& site) {
  std::string type;
  for (const Frame& frame : site.stack) {
    if (matches_any("_*Grad", frame.function) && has_any(frame.file, {"tensorflow"}))
      type = frame.function.substr(1, frame.function.size() - std::string_view("_Grad").size());
  }
  return type == "Add" ? "AddV2" : type;
}

// TensorFlow 1 names a gradient after its forward op, as in gradients/loss/Log_grad/mul. Otherwise
// the forward op is the one of its type whose tensor the gradient reads.
void move_to_forward_line(const Session& locked, const Born& born, Birth& birth) {
  CallSite& site = birth.site;
  birth.forward_op = forward_type_of(site);
  std::vector<Frame> sources;
  const auto add = [&](const std::vector<SharedStack>& stacks) {
    for (const SharedStack& stack : stacks) {
      if (stack->source && std::ranges::count(sources, *stack->source) == 0)
        sources.push_back(*stack->source);
    }
  };
  const size_t start = site.op.find('/', site.op.rfind("gradients"));
  if (const size_t end = site.op.rfind("_grad/"); start < end && end != std::string::npos)
    add(definitions_of(locked, site.op.substr(start + 1, end - start - 1)));
  for (const bool must_share_tensor : {true, false}) {
    if (!sources.empty() || birth.forward_op.empty()) break;
    for (const Site* forward : scanned_sites_of(locked, birth.forward_op)) {
      const auto reads = [&](uint64_t address) {
        return address != 0 && std::ranges::count(born.operands, address) != 0;
      };
      if (!must_share_tensor || reads(forward->operand) || reads(forward->last_operand) ||
          reads(forward->result))
        add(text_of_site(locked, forward->number)->stacks);
    }
  }
  if (sources.empty()) return;
  site.sources = std::move(sources);
  site.stack.clear();
}

bool is_in_optimiser(const CallSite& site) {
  return has_any(site.op_type, {"Apply"}) ||
         (!site.is_backward && !site.stack.empty() &&
          std::any_of(
              site.stack.begin(),
              std::ranges::find(site.stack, CodeOwner::kUser,
                                [](const Frame& frame) { return code_owner_of(frame.file); }),
              [](const Frame& frame) { return has_any(frame.file, {"/optim"}); }));
}

Birth describe(const Session& locked, const Born& born) {
  constexpr size_t kFramesKept = 24;
  const OpTensor& tensor = born.tensor;
  Birth birth{describe_in_full(locked, born.site, {born.step, born.step != 0 ? 1U : 0U}),
              born.source,
              Hazard::kOther,
              tensor.found,
              tensor.layout.type,
              {tensor.shape.begin(), tensor.shape.begin() + tensor.rank},
              tensor.row_of(tensor.found.first)};
  CallSite& site = birth.site;
  if (birth.source == Source::kOp && is_in_optimiser(site)) birth.source = Source::kOptimiser;
  if (site.is_backward) move_to_forward_line(locked, born, birth);
  birth.hazard = hazard_of(birth.forward_op.empty() ? site.op_type.empty() ? site.op : site.op_type
                                                    : birth.forward_op);
  site.stack.resize(std::min(site.stack.size(), kFramesKept));
  return birth;
}

}  // namespace

Marks MarkedMemory::in(uint64_t start, uint64_t end) const {
  Marks all;
  for (auto one = ranges_.upper_bound(start); one != ranges_.end() && one->second.start < end;
       ++one)
    all.add(one->second.marks);
  return all;
}

bool MarkedMemory::has_changed(const OpTensor& tensor) const {
  const auto same = ranges_.find(tensor.end);
  return same != ranges_.end() && same->second.start == tensor.start() &&
         same->second.found.total != 0 &&
         (same->second.found.total != tensor.found.total ||
          same->second.found.nan != tensor.found.nan);
}

void MarkedMemory::set(const OpTensor& tensor, const Marks& marks) {
  constexpr size_t kMaxRanges = 1 << 16;
  // What lies in the gaps of a strided tensor stays as it is.
  if (!marks && tensor.layout.span() != tensor.layout.elements()) return;
  for (auto one = ranges_.upper_bound(tensor.start());
       one != ranges_.end() && one->second.start < tensor.end;) {
    Range& old = one->second;
    old.found = {};
    if (old.start < tensor.start()) ranges_.emplace(tensor.start(), old);
    old.start = tensor.end;
    one = one->first > tensor.end ? ranges_.end() : ranges_.erase(one);
  }
  if (ranges_.size() >= kMaxRanges) ranges_.clear();
  if (marks) ranges_.emplace(tensor.end, Range{tensor.start(), marks, tensor.found});
}

Lineage describe_lineage(const Session& locked, const Born& born) {
  if (!born.lineage)
    born.lineage = std::make_shared<Lineage>(
        Lineage{describe(locked, born),
                born.infinity ? std::optional(describe(locked, *born.infinity)) : std::nullopt});
  return *born.lineage;
}

}  // namespace tfguard
