#include "shim/ops/tensorflow_tensors.h"

#include <atomic>
#include <string>
#include <unordered_map>

#include "shim/session/per_process.h"
#include "shim/sites/foreign_object.h"

namespace tfguard {
namespace {

// A string_view, whose members come in either order.
struct TwoWords {
  uintptr_t first;
  uintptr_t second;
};

// It is returned through memory. Every call here succeeds, so it owns nothing.
struct Status {
  Status(const Status&) = delete;
  ~Status() {}  // NOLINT(modernize-use-equals-default): a trivial one would change the ABI.

  std::array<uintptr_t, 2> words;
};

struct Buffer {
  const char* data;
  size_t size;
};

struct Api {
  const link_map* framework = nullptr;
  const void* (*input)(void* context, int index) = nullptr;
  TwoWords (*data)(const void* tensor) = nullptr;
  size_t (*total_bytes)(const void* tensor) = nullptr;
  bool (*is_initialized)(const void* tensor) = nullptr;
  int (*rank)(const void* tensor) = nullptr;
  int64_t (*size)(const void* tensor, int dimension) = nullptr;
  void (*construct)(void* tensor, int type) = nullptr;
  void (*destroy)(void* tensor) = nullptr;
  void* const* (*gpu_device)(void* context) = nullptr;
  Buffer* (*all_ops)() = nullptr;
  void (*delete_buffer)(Buffer*) = nullptr;
  int (*c_type)(void* tensor) = nullptr;
  size_t (*c_bytes)(void* tensor) = nullptr;
  void* (*c_data)(void* tensor) = nullptr;
};
constinit Api api;

constexpr int kStringType = 7;
constexpr int kResourceType = 20;
constexpr int kVariantType = 21;

ElementType element_type(int data_type) {
  using enum ElementType;
  constexpr std::pair<int, ElementType> kTypes[] = {{1, kF32},   {2, kF64},        {8, kComplex32},
                                                    {14, kBf16}, {18, kComplex64}, {19, kF16}};
  const auto* const found =
      std::ranges::find(kTypes, data_type, &std::pair<int, ElementType>::first);
  return found == std::end(kTypes) ? kUnsupported : found->second;
}

// No function gives a tensor's type, so this finds the byte that holds it. Returns 0 if none does.
int type_of(const void* tensor) {
  static const std::optional<size_t> offset = []() -> std::optional<size_t> {
    alignas(16) std::array<std::array<uint8_t, 128>, 2> two{};
    api.construct(&two[0], 2);
    api.construct(&two[1], 19);
    std::optional<size_t> found;
    for (size_t i = 0; i < two[0].size(); ++i) {
      if (two[0][i] == 2 && two[1][i] == 19) found = i;
    }
    for (auto& one : two) api.destroy(&one);
    return found;
  }();
  return tensor && offset ? field_at<uint8_t>(tensor, *offset) : 0;
}

const void* data_of(const void* tensor) {
  if (!api.is_initialized(tensor)) return nullptr;
  const size_t bytes = api.total_bytes(tensor);
  const auto [first, second] = bytes == 0 ? TwoWords() : api.data(tensor);
  return reinterpret_cast<const void*>(first == bytes ? second : first);
}

// Calls `visit(number, bytes)` for each field of a protocol buffer that is not 0.
void for_each_field(std::string_view message, auto visit) {
  const auto take_number = [&] {
    uint64_t number = 0;
    for (int shift = 0; !message.empty() && shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(message.front());
      message.remove_prefix(1);
      number |= uint64_t{byte & 127U} << shift;
      if (byte < 128) break;
    }
    return number;
  };
  while (!message.empty()) {
    const uint64_t key = take_number();
    const uint64_t form = key % 8;
    const uint64_t number = form == 0 || form == 2 ? take_number() : form == 1 ? 8 : 4;
    const std::string_view bytes = message.substr(0, form == 0 ? 0 : number);
    message.remove_prefix(bytes.size());
    visit(key / 8, bytes);
  }
}

// What takes an argument's name has another symbol in each release.
struct Registry {
  struct Argument {
    std::string name;
    bool is_output = false;
    bool is_reference = false;
  };

  Registry() {
    const DynamicView view(*api.framework);
    for (const Elf64_Sym& symbol : view.symbols()) {
      const std::string_view name = view.string(symbol.st_name);
      if (name.starts_with("_ZNK10tensorflow8OpKernel10InputRangeE"))
        view.take(input_range, {name});
      if (name.starts_with("_ZNK10tensorflow8OpKernel11OutputRangeE"))
        view.take(output_range, {name});
      if (name.starts_with("_ZN10tensorflow15OpKernelContext14mutable_outputE") &&
          name.ends_with("PPNS_6TensorE")) {
        view.take(output, {name});
        has_length_first = name.find("St17basic_string_view") != std::string_view::npos;
      }
    }
    if (!input_range || !output_range || !output || !api.all_ops || !api.delete_buffer) return;
    Buffer* const list = api.all_ops();
    for_each_field({list->data, list->size},
                   [&](uint64_t /*number*/, std::string_view op) { add(op); });
    api.delete_buffer(list);
  }

  // The numbers are those of op_def.proto.
  void add(std::string_view op) {
    std::string type;
    std::vector<Argument> all;
    for_each_field(op, [&](uint64_t field, std::string_view bytes) {
      if (field == 1) type = bytes;
      if (field != 2 && field != 3) return;
      Argument& argument = all.emplace_back(Argument{"", field == 3});
      for_each_field(bytes, [&](uint64_t part, std::string_view text) {
        if (part == 1) argument.name = text;
        argument.is_reference |= part == 16;
      });
    });
    arguments[type] = std::move(all);
  }

  TwoWords view_of(const std::string& text) const {
    const auto start = reinterpret_cast<uintptr_t>(text.data());
    return has_length_first ? TwoWords{text.size(), start} : TwoWords{start, text.size()};
  }

  Status (*input_range)(void* kernel, TwoWords name, int* start, int* end) = nullptr;
  Status (*output_range)(void* kernel, TwoWords name, int* start, int* end) = nullptr;
  Status (*output)(void* context, TwoWords name, const void** tensor) = nullptr;
  bool has_length_first = false;
  std::unordered_map<std::string, std::vector<Argument>> arguments;
};

// An output in a list has no name, so this learns where the context keeps them all.
constinit std::atomic<size_t> outputs_offset = 0;

void find_outputs(void* context, const std::string& name) {
  constexpr size_t kContextBytes = 256;
  const Registry& registry = per_process<Registry>();
  const void* tensor = nullptr;
  registry.output(context, registry.view_of(name), &tensor);
  for (size_t at = 2 * sizeof(void*); tensor && at < kContextBytes; at += sizeof(void*)) {
    if (field_at<const void*>(context, at) == tensor)
      return void(outputs_offset = at - sizeof(void*));
  }
}

}  // namespace

void bind_tensorflow_tensors(const link_map& library) {
  const DynamicView view(library);
  // clang-format off
  view.take(api.input, {"_ZN10tensorflow15OpKernelContext5inputEi", "_ZNK10tensorflow15OpKernelContext5inputEi"});
  if (api.input && !api.framework) api.framework = &library;
  view.take(api.data, {"_ZNK10tensorflow6Tensor11tensor_dataEv"});
  view.take(api.total_bytes, {"_ZNK10tensorflow6Tensor10TotalBytesEv"});
  view.take(api.is_initialized, {"_ZNK10tensorflow6Tensor13IsInitializedEv"});
  view.take(api.rank, {"_ZNK10tensorflow15TensorShapeBaseINS_11TensorShapeEE4dimsEv"});
  view.take(api.size, {"_ZNK10tensorflow15TensorShapeBaseINS_11TensorShapeEE8dim_sizeEi"});
  view.take(api.construct, {"_ZN10tensorflow6TensorC1ENS_8DataTypeE"});
  view.take(api.destroy, {"_ZN10tensorflow6TensorD1Ev"});
  view.take(api.gpu_device, {"_ZNK10tensorflow15OpKernelContext12eigen_deviceIN5Eigen9GpuDeviceEEERKT_v"});
  // clang-format on
  view.take(api.all_ops, {"TF_GetAllOpList"});
  view.take(api.delete_buffer, {"TF_DeleteBuffer"});
  view.take(api.c_type, {"TF_TensorType"});
  view.take(api.c_bytes, {"TF_TensorByteSize"});
  view.take(api.c_data, {"TF_TensorData"});
}

bool can_read_tensorflow_tensors() {
  return api.input && api.data && api.total_bytes && api.is_initialized && api.rank && api.size &&
         api.construct && api.destroy && api.gpu_device && api.c_type && api.c_bytes && api.c_data;
}

const void* input_of(void* context, int index) { return api.input(context, index); }

std::optional<OpTensor> tensor_in(const void* tensor, bool is_on_gpu) {
  const ElementType type = element_type(type_of(tensor));
  if (type == ElementType::kUnsupported) return std::nullopt;
  std::array<int64_t, 8> sizes{};
  const int rank = api.rank(tensor);
  if (rank > std::ssize(sizes)) return std::nullopt;
  for (int i = 0; i < rank; ++i) sizes[i] = api.size(tensor, i);
  return OpTensor::at(data_of(tensor), type, is_on_gpu, std::span(sizes).first(rank));
}

// Each use of a variable gets a tensor that shares the handle's buffer, which follows the shape.
uint64_t variable_in(const void* tensor) {
  constexpr size_t kShapeBytes = 24;
  return type_of(tensor) == kResourceType ? field_at<uint64_t>(tensor, kShapeBytes) : 0;
}

bool is_container(const void* tensor) {
  const int type = type_of(tensor);
  return type == kStringType || type == kResourceType || type == kVariantType;
}

std::optional<OpTensor> scalar_in(void* c_tensor) {
  const ElementType type = element_type(api.c_type(c_tensor));
  if (std::cmp_not_equal(api.c_bytes(c_tensor), element_bytes(type))) return std::nullopt;
  return OpTensor::at(api.c_data(c_tensor), type, false, {});
}

std::optional<Signature> signature_of(void* kernel, const std::string& type) {
  const Registry& registry = per_process<Registry>();
  if (registry.arguments.empty())
    Session::with([](Session& session) {
      session.record_obstacle("TFGUARD_OPS cannot scan the ops of this build of TensorFlow");
    });
  const auto known = registry.arguments.find(type);
  if (known == registry.arguments.end()) return std::nullopt;
  Signature signature;
  for (const auto& [name, is_output, is_reference] : known->second) {
    int start = 0;
    int end = 0;
    (is_output ? registry.output_range : registry.input_range)(kernel, registry.view_of(name),
                                                               &start, &end);
    if (is_output && start < end) {
      signature.outputs = end;
      signature.lone_output = end == 1 ? name : "";
    }
    for (; !is_output && !is_reference && start < end; ++start) signature.inputs.push_back(start);
  }
  return signature;
}

// Each output is a pointer to a lock and one to a tensor. More than four are on the heap, and their
// place then holds the capacity and the address, in either order.
const void* output_of(void* context, const Signature& signature, int index) {
  if (outputs_offset == 0 && !signature.lone_output.empty())
    find_outputs(context, signature.lone_output);
  if (outputs_offset == 0) return nullptr;
  const char* outputs = static_cast<const char*>(context) + outputs_offset;
  if (signature.outputs > 4)
    outputs =
        std::max(field_at<const char*>(outputs, 0), field_at<const char*>(outputs, sizeof(void*)));
  return field_at<const void*>(outputs, (2 * index + 1) * sizeof(void*));
}

// Eigen's device starts with a StreamInterface, whose first function after the destructors gives
// it.
CUstream stream_of(void* context) {
  void* const interface = *api.gpu_device(context);
  using GetStream = const CUstream*(void*);
  return *field_at<GetStream* const*>(interface, 0)[2](interface);
}

}  // namespace tfguard
