#include "shim/ops/pytorch_tensors.h"

#include <atomic>

#include "shim/sites/foreign_object.h"

namespace tfguard {
namespace {

// Each of the C functions prints an error for a tensor that lacks what it asks for.
struct TorchApi {
  const void* const* plain_vtable = nullptr;
  bool (*requires_gradient)(const void* implementation) = nullptr;
  int32_t (*type)(const void* tensor, int32_t*) = nullptr;
  int32_t (*rank)(const void* tensor, int64_t*) = nullptr;
  int32_t (*sizes)(const void* tensor, const int64_t**) = nullptr;
  int32_t (*strides)(const void* tensor, const int64_t**) = nullptr;
  int32_t (*offset)(const void* tensor, int64_t*) = nullptr;
  int32_t (*storage_bytes)(const void* tensor, int64_t*) = nullptr;
  int32_t (*stream)(int32_t device, CUstream*) = nullptr;
};
constinit TorchApi torch;

// Asking for the address would copy a lazy clone, or raise an error. So this reads the storage,
// which follows the vtable and the counts of a TensorImpl, and starts in the same way.
struct Storage {
  const void* vtable;
  uint64_t counts;
  const char* data;
  std::array<void*, 2> owner;
  int8_t device_type;
  int8_t device;
  int64_t bytes;
};
constexpr int8_t kCuda = 1;

const Storage* storage_of(const void* tensor) {
  const auto* const implementation = field_at<const void*>(tensor, 0);
  // A vtable's functions follow two other words.
  if (!implementation || field_at<const void*>(implementation, 0) != torch.plain_vtable + 2)
    return nullptr;
  const auto* const storage = field_at<const Storage*>(implementation, 2 * sizeof(void*));
  return storage && storage->data && (storage->device_type == 0 || storage->device_type == kCuda)
             ? storage
             : nullptr;
}

// The numbers of c10::ScalarType are in every saved model, so they never change.
ElementType type_numbered(int32_t number) {
  using enum ElementType;
  constexpr std::pair<int32_t, ElementType> kTypes[] = {
      {5, kF16}, {6, kF32}, {7, kF64}, {9, kComplex32}, {10, kComplex64}, {15, kBf16}};
  const auto* const found =
      std::ranges::find(kTypes, number, &std::pair<int32_t, ElementType>::first);
  return found == std::end(kTypes) ? kUnsupported : found->second;
}

enum class Layout { kUntried, kKnown, kUnknown };
constinit std::atomic<Layout> storage_layout = Layout::kUntried;

bool is_layout_known(const void* tensor, const Storage& storage) {
  int64_t bytes = 0;
  if (storage_layout == Layout::kUntried)
    storage_layout = torch.storage_bytes(tensor, &bytes) == 0 && bytes == storage.bytes
                         ? Layout::kKnown
                         : Layout::kUnknown;
  return storage_layout == Layout::kKnown;
}

}  // namespace

void bind_pytorch_tensors(const link_map& library) {
  const DynamicView view(library);
  if (view.name() == "libc10.so") {
    torch.plain_vtable = static_cast<const void* const*>(view.variable("_ZTVN3c1010TensorImplE"));
    view.take(torch.requires_gradient, {"_ZNK3c1010TensorImpl13requires_gradEv"});
  }
  view.take(torch.type, {"aoti_torch_get_dtype"});
  view.take(torch.rank, {"aoti_torch_get_dim"});
  view.take(torch.sizes, {"aoti_torch_get_sizes"});
  view.take(torch.strides, {"aoti_torch_get_strides"});
  view.take(torch.offset, {"aoti_torch_get_storage_offset"});
  view.take(torch.storage_bytes, {"aoti_torch_get_storage_size"});
  view.take(torch.stream, {"aoti_torch_get_current_cuda_stream"});
}

bool can_read_pytorch_tensors() {
  return torch.plain_vtable && torch.type && torch.rank && torch.sizes && torch.strides &&
         torch.offset && torch.storage_bytes && storage_layout != Layout::kUnknown;
}

std::optional<OpTensor> pytorch_tensor_at(const void* tensor) {
  const Storage* const storage = can_read_pytorch_tensors() ? storage_of(tensor) : nullptr;
  int32_t number = 0;
  if (!storage || torch.type(tensor, &number) != 0) return std::nullopt;
  const ElementType type = type_numbered(number);
  int64_t rank = 0;
  int64_t offset = 0;
  const int64_t* sizes = nullptr;
  const int64_t* strides = nullptr;
  const bool is_on_gpu = storage->device_type == kCuda;
  if (type == ElementType::kUnsupported || (is_on_gpu && !torch.stream) ||
      !is_layout_known(tensor, *storage) || torch.rank(tensor, &rank) != 0 ||
      torch.sizes(tensor, &sizes) != 0 || torch.strides(tensor, &strides) != 0 ||
      torch.offset(tensor, &offset) != 0)
    return std::nullopt;
  std::optional<OpTensor> found =
      OpTensor::at(storage->data + offset * element_bytes(type), type, is_on_gpu,
                   {sizes, static_cast<size_t>(rank)}, {strides, static_cast<size_t>(rank)});
  // FSDP shrinks the storage under a tensor.
  if (!found || found->end > reinterpret_cast<uintptr_t>(storage->data + storage->bytes))
    return std::nullopt;
  return found;
}

bool requires_gradient(const void* tensor) {
  return torch.requires_gradient && torch.requires_gradient(field_at<const void*>(tensor, 0));
}

CUstream current_stream_for(const void* tensor) {
  CUstream stream = nullptr;
  torch.stream(storage_of(tensor)->device, &stream);
  return stream;
}

}  // namespace tfguard
