#include "shim/ops/record_function.h"

#include <array>
#include <atomic>
#include <memory>

namespace tfguard {
namespace {

// A c10::IValue.
struct Value {
  const void* payload;
  uint32_t tag;
};
constexpr uint32_t kTensorTag = 1;
constinit std::atomic<uint32_t> list_tag = 0;

struct Callback {
  std::unique_ptr<char> (*before)(const void* record);
  void (*after)(const void* record, void* context);
  double probability;
  // A flag for each kind of scope, of which ops are the first. Those for inputs and outputs follow,
  // at a place that depends on the release.
  std::array<bool, 40> flags;
};

uint64_t (*add_callback)(Callback) = nullptr;
const char* (*name_in)(const void* record) = nullptr;
size_t (*input_count)(const void* record) = nullptr;
size_t (*output_count)(const void* record) = nullptr;
OnOp on_start = nullptr;
OnOp on_end = nullptr;

// Finds a member of a record, by ruling out the places at which its shape is not.
class Member {
 public:
  // Returns null until it is found.
  const uintptr_t* in(const void* record) const {
    const size_t word = word_.load(std::memory_order_relaxed);
    return word == 0 ? nullptr : static_cast<const uintptr_t*>(record) + word;
  }

  void learn(const void* record, auto fits) {
    constexpr int kWords = 44;
    constexpr uint32_t kTries = 3;
    uint64_t places = 0;
    for (int i = 1; i < kWords; ++i)
      places |= uint64_t{fits(static_cast<const uintptr_t*>(record) + i)} << i;
    // An op that raises an error has no outputs.
    if ((places & places_) == 0) return;
    places = places_ &= places;
    if (++tries_ >= kTries && std::has_single_bit(places)) word_ = std::countr_zero(places);
  }

  bool is_known() const { return word_ != 0; }

 private:
  std::atomic<size_t> word_ = 0;
  std::atomic<uint64_t> places_ = UINT64_MAX;
  std::atomic<uint32_t> tries_ = 0;
};
constinit Member inputs_member;   // An address and a count.
constinit Member outputs_member;  // A std::vector.

constexpr uintptr_t kLowestAddress = 1 << 20;

std::unique_ptr<char> start_op(const void* record) {
  const char* const name = name_in(record);
  if (std::strncmp(name, "aten::", 6) != 0) return nullptr;
  if (const size_t count = inputs_member.is_known() ? 0 : input_count(record))
    inputs_member.learn(
        record, [&](const uintptr_t* at) { return at[0] > kLowestAddress && at[1] == count; });
  on_start(record, name);
  return nullptr;
}

void end_op(const void* record, void* /*context*/) {
  const char* const name = name_in(record);
  if (std::strncmp(name, "aten::", 6) != 0) return;
  if (const size_t count = outputs_member.is_known() ? 0 : output_count(record))
    outputs_member.learn(record, [&](const uintptr_t* at) {
      return at[0] > kLowestAddress && at[1] - at[0] == count * sizeof(Value) && at[2] >= at[1];
    });
  on_end(record, name);
}

std::span<const Value> values_in(const uintptr_t* vector) {
  return {reinterpret_cast<const Value*>(vector[0]), reinterpret_cast<const Value*>(vector[1])};
}

// A list's vector follows its vtable and its counts.
void for_each_tensor(const Value& value, const auto& visit) {
  if (value.tag == kTensorTag) return visit(&value.payload);
  if (value.tag == 0 || value.tag != list_tag.load(std::memory_order_relaxed)) return;
  for (const Value& element : values_in(static_cast<const uintptr_t*>(value.payload) + 2)) {
    if (element.tag == kTensorTag) visit(&element.payload);
  }
}

}  // namespace

void bind_record_function(const link_map& library) {
  const DynamicView view(library);
  view.take(add_callback, {"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE"});
  view.take(name_in, {"_ZNK2at14RecordFunction4nameEv"});
  view.take(input_count, {"_ZNK2at14RecordFunction10num_inputsEv"});
  view.take(output_count, {"_ZNK2at14RecordFunction11num_outputsEv"});
}

bool observe_ops(OnOp before, OnOp after) {
  if (!add_callback || !name_in || !input_count || !output_count) return false;
  on_start = before;
  on_end = after;
  Callback callback{start_op, end_op, 1, {}};
  callback.flags.fill(true);
  std::fill_n(callback.flags.begin() + 1, 7, false);
  add_callback(callback);
  return true;
}

void for_each_input(const void* record, std::string_view name,
                    const std::function<void(size_t, const void*)>& visit) {
  const uintptr_t* const member = inputs_member.in(record);
  if (!member) return;
  const std::span values(reinterpret_cast<const Value*>(member[0]), member[1]);
  // The first argument of these is a list.
  if (list_tag == 0 && !values.empty() && values[0].tag != kTensorTag &&
      (name == "aten::cat" || name == "aten::stack" || name.starts_with("aten::_fused_adam") ||
       (name.starts_with("aten::_foreach_") && name.ends_with('_'))))
    list_tag = values[0].tag;
  for (size_t i = 0; i < values.size(); ++i)
    for_each_tensor(values[i], [&](const void* tensor) { visit(i, tensor); });
}

void for_each_output(const void* record, const std::function<void(const void*)>& visit) {
  const uintptr_t* const member = outputs_member.in(record);
  for (const Value& value : member ? values_in(member) : std::span<const Value>())
    for_each_tensor(value, visit);
}

}  // namespace tfguard
