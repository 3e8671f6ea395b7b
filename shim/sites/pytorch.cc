#include "shim/sites/pytorch.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

#include "loader/symbols.h"
#include "shim/sites/callers.h"
#include "shim/sites/foreign_object.h"
#include "shim/sites/python_frames.h"

namespace tfguard {
namespace {

// A c10::intrusive_ptr to a node, which holds its own counts just after its vtable.
struct CountedNode {
  CountedNode(const CountedNode&) = delete;
  CountedNode& operator=(const CountedNode&) = delete;
  // The engine holds the running node twice, so this frees neither it nor its Python object.
  ~CountedNode() {
    if (words) --std::atomic_ref(words[1]);
  }

  uint64_t* words;
};

constinit std::atomic<const link_map*> torch_library = nullptr;
// Both have the same symbol, and at most one is set.
std::shared_ptr<void> (*current_shared_node)() = nullptr;
CountedNode (*current_counted_node)() = nullptr;
uint64_t (*next_sequence_number)() = nullptr;

// A node's sequence number follows its vtable and its base.
constexpr size_t kSequenceInSharedNode = 24;
constexpr size_t kSequenceInCountedNode = 16;

// Each thread numbers its own nodes, so two threads can claim one entry. It then names no site.
struct ForwardEntry {
  std::atomic<uint64_t> sequence_plus_1 = 0;

  std::atomic<SiteNumber> site = 0;
  std::atomic<uint32_t> call_in_step = 0;
};
using ForwardCalls = std::array<ForwardEntry, 32768>;
constinit ForwardCalls forward_calls;
constinit ForwardCalls recomputed_calls;  // These are numbered by the thread of the backward pass.
constinit thread_local uint64_t latest_noted = 0;
constinit thread_local bool has_recomputed = false;

// Returns the functions at::_ops::NAME::call, sorted by address. Threads may race to build the
// list, because a lock could be held at a fork.
const std::vector<const Elf64_Sym*>& op_functions(const DynamicView& view) {
  static constinit std::atomic<const std::vector<const Elf64_Sym*>*> sorted = nullptr;
  if (sorted) return *sorted;
  auto found = std::make_unique<std::vector<const Elf64_Sym*>>();
  const char* const names = view.string(0);
  for (const Elf64_Sym& symbol : view.symbols()) {
    const std::string_view name = names + symbol.st_name;
    if (name.starts_with("_ZN2at4_ops") && name.find("4callE") != std::string_view::npos)
      found->push_back(&symbol);
  }
  std::ranges::sort(*found, {}, &Elf64_Sym::st_value);
  return *(sorted = found.release());
}

// Turns at::_ops::add_Tensor::call into aten::add. An overload is "out", or starts with a capital.
std::string op_name(std::string name) {
  name = name.substr(std::string_view("at::_ops::").size());
  name.resize(name.rfind("::"));
  const size_t capital = name.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (capital != std::string::npos && capital > 1 && name[capital - 1] == '_')
    name.resize(capital - 1);
  if (name.ends_with("_out")) name.resize(name.rfind('_'));
  return "aten::" + name;
}

// The record of a type with a single base holds a vtable, its name and the record of that base.
bool are_nodes_counted(const DynamicView& view) {
  const void* const type = view.variable("_ZTIN5torch8autograd4NodeE");
  if (!type || !std::string_view(mangled_type_of(type)).ends_with("__si_class_type_infoE"))
    return false;
  const auto* const base = field_at<const void*>(type, 2 * sizeof(void*));
  return std::string_view(field_at<const char*>(base, sizeof(void*))) ==
         "N3c1020intrusive_ptr_targetE";
}

std::optional<BackwardNode> describe_node(const void* node, size_t sequence_offset) {
  if (!node) return std::nullopt;
  BackwardNode found{mangled_type_of(node), {}};
  const uint64_t sequence_plus_1 = field_at<uint64_t>(node, sequence_offset) + 1;
  // The backward pass's thread has Python frames only while a checkpoint runs a pass of its own.
  const ForwardCalls& calls =
      has_recomputed && frames_key() != 0 ? recomputed_calls : forward_calls;
  const size_t place = sequence_plus_1 % calls.size();
  // A Python node has frames in any pass.
  const bool is_in_outer_pass =
      calls[place].sequence_plus_1 != sequence_plus_1 && found.is_python();
  const ForwardEntry& entry = is_in_outer_pass ? forward_calls[place] : calls[place];
  if (entry.sequence_plus_1 == sequence_plus_1) found.forward = {entry.site, entry.call_in_step};
  return found;
}

}  // namespace

void bind_pytorch(const link_map& library) {
  const DynamicView view(library);
  void* const peek = torch_library ? nullptr : view.function("_ZN2at15sequence_number4peekEv");
  if (!peek) return;
  next_sequence_number = reinterpret_cast<decltype(next_sequence_number)>(peek);
  void* const current_node = view.function("_ZN5torch8autograd16get_current_nodeEv");
  if (view.variable("_ZTISt23enable_shared_from_thisIN5torch8autograd4NodeEE")) {
    current_shared_node = reinterpret_cast<decltype(current_shared_node)>(current_node);
  } else if (are_nodes_counted(view)) {
    current_counted_node = reinterpret_cast<decltype(current_counted_node)>(current_node);
  }
  torch_library = &library;
}

bool has_pytorch() { return torch_library.load(std::memory_order_acquire) != nullptr; }

bool can_see_backward_nodes() { return current_shared_node || current_counted_node; }

// The outermost op is the one that Python called. A dispatch mode, as in a compiled model's first
// run, calls it in a way that shows no name, and the name is then beyond that Python code.
std::string pytorch_op() {
  const link_map& library = *torch_library;
  const DynamicView view(library);
  const std::vector<const Elf64_Sym*>& functions = op_functions(view);
  const Elf64_Sym* outermost = nullptr;
  constexpr size_t kMaxFrames = 160;
  for (const uintptr_t frame : native_frames(kMaxFrames)) {
    if (outermost && is_pythons_own_code(reinterpret_cast<void*>(frame))) break;
    const uint64_t address = frame - library.l_addr;
    const auto after = std::ranges::upper_bound(functions, address, {}, &Elf64_Sym::st_value);
    if (after != functions.begin() && address - after[-1]->st_value < after[-1]->st_size)
      outermost = after[-1];
  }
  return outermost ? op_name(short_name(view.string(outermost->st_name))) : "";
}

// Only the first call after a node's creation is certain to belong to that node's op.
void note_forward_call(ForwardCall call, bool is_recomputed) {
  const uint64_t sequence_plus_1 = can_see_backward_nodes() ? next_sequence_number() : 0;
  if (sequence_plus_1 == 0) return;
  has_recomputed = is_recomputed;
  ForwardEntry& entry =
      (is_recomputed ? recomputed_calls : forward_calls)[sequence_plus_1 % forward_calls.size()];
  constexpr auto kRelaxed = std::memory_order_relaxed;
  if (std::exchange(latest_noted, sequence_plus_1) == sequence_plus_1) {
    // An op can launch a kernel before the GEMM that counts as its call.
    if (entry.site.load(kRelaxed) == call.site && entry.call_in_step.load(kRelaxed) == 0)
      entry.call_in_step.store(call.call_in_step, kRelaxed);
    return;
  }
  const bool is_contested = entry.sequence_plus_1.load(kRelaxed) == sequence_plus_1 &&
                            entry.site.load(kRelaxed) != call.site;
  entry.site.store(is_contested ? 0 : call.site, kRelaxed);
  entry.call_in_step.store(call.call_in_step, kRelaxed);
  entry.sequence_plus_1.store(sequence_plus_1, std::memory_order_release);
}

uint64_t nodes_created() { return next_sequence_number ? next_sequence_number() : 0; }

void note_forward_nodes(uint64_t since, SiteNumber site, bool is_recomputed) {
  for (const uint64_t end = nodes_created(); since < end;) {
    has_recomputed = is_recomputed;
    latest_noted = ++since;
    ForwardEntry& entry =
        (is_recomputed ? recomputed_calls : forward_calls)[since % forward_calls.size()];
    if (entry.sequence_plus_1 == since) continue;
    entry.site.store(site, std::memory_order_relaxed);
    entry.call_in_step.store(0, std::memory_order_relaxed);
    entry.sequence_plus_1.store(since, std::memory_order_release);
  }
}

std::string BackwardNode::name() const {
  const std::string type = short_name(std::string("_Z") + mangled_type);
  return type.substr(type.rfind(':') + 1);
}

bool BackwardNode::is_python() const {
  return std::string_view(mangled_type).ends_with("6PyNodeE");
}

std::optional<BackwardNode> backward_node() {
  if (current_counted_node)
    return describe_node(current_counted_node().words, kSequenceInCountedNode);
  if (current_shared_node) return describe_node(current_shared_node().get(), kSequenceInSharedNode);
  return std::nullopt;
}

}  // namespace tfguard
