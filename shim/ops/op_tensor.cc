#include "shim/ops/op_tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/error_bound.h"

namespace tfguard {
namespace {

// Adding 1 to an exponent of all ones carries into the sign bit.
bool may_hold_bad_value(const char* data, size_t bytes, ElementType type) {
  using Words = uint64_t __attribute__((vector_size(16)));
  const int bits = type == ElementType::kF64 ? 64 : type == ElementType::kF32 ? 32 : 16;
  const uint64_t each = UINT64_MAX / (UINT64_MAX >> (64 - bits));
  const uint64_t exponent = uint64_t{top_bits_of_infinity(type)} << (bits - 16);
  const uint64_t exponents = exponent * each;
  const uint64_t ones = (exponent & -exponent) * each;
  std::array<Words, 4> block{};
  Words carries{};
  const auto add_block = [&] {
    carries |= ((block[0] & exponents) + ones) | ((block[1] & exponents) + ones) |
               ((block[2] & exponents) + ones) | ((block[3] & exponents) + ones);
  };
  std::memcpy(block.data(), data + bytes - bytes % sizeof block, bytes % sizeof block);
  add_block();
  for (size_t at = 0; at + sizeof block <= bytes; at += sizeof block) {
    for (size_t i = 0; i < block.size(); ++i) std::memcpy(&block[i], data + at + 16 * i, 16);
    add_block();
  }
  return ((carries[0] | carries[1]) & each << (bits - 1)) != 0;
}

// Returns the number of the element after the last that it has scanned.
uint64_t scan_dimension(const Tensor& tensor, size_t dimension, const char* data, uint64_t element,
                        NonFiniteCounts& found) {
  const int64_t bytes = element_bytes(tensor.type);
  const int64_t size = tensor.sizes[dimension];
  const int64_t step = tensor.strides[dimension] * bytes;
  if (dimension == 0 && step == bytes && !may_hold_bad_value(data, size * bytes, tensor.type))
    return element + size;
  for (int64_t i = 0; i < size; ++i, data += step) {
    if (dimension != 0) {
      element = scan_dimension(tensor, dimension - 1, data, element, found);
      continue;
    }
    if (const double value = read_element(data, tensor.type).real; !std::isfinite(value)) {
      if (found.total++ == 0) found.first = element;
      found.nan += std::isnan(value) ? 1 : 0;
      found.positive_infinity += value > 0 ? 1 : 0;
    }
    ++element;
  }
  return element;
}

}  // namespace

std::optional<OpTensor> OpTensor::at(const void* data, ElementType type, bool is_on_gpu,
                                     std::span<const int64_t> sizes,
                                     std::span<const int64_t> strides) {
  constexpr size_t kMaxRank = 16;
  if (!data || type == ElementType::kUnsupported || sizes.size() >= kMaxRank) return std::nullopt;
  const int64_t parts = is_complex(type) ? 2 : 1;
  struct Dimension {
    int64_t stride;
    int64_t size;
  };
  std::array<Dimension, kMaxRank> dimensions;  // NOLINT(*-member-init): only `count` are used.
  size_t count = 0;
  OpTensor tensor;
  int64_t packed = 1;
  for (size_t i = sizes.size(); i-- > 0; packed *= sizes[i]) {
    const int64_t stride = parts * (strides.empty() ? packed : strides[i]);
    if (sizes[i] <= 0 || sizes[i] > INT32_MAX || stride < 0) return std::nullopt;
    if (i < tensor.shape.size()) tensor.shape[i] = static_cast<int32_t>(sizes[i]);
    if (sizes[i] > 1 && stride != 0) dimensions[count++] = {stride, sizes[i]};
  }
  const auto used = std::span(dimensions).first(count);
  const bool is_in_order = std::ranges::is_sorted(used, {}, &Dimension::stride);
  if (!is_in_order) std::ranges::sort(used, {}, &Dimension::stride);

  Tensor& layout = tensor.layout;
  layout = {reinterpret_cast<uintptr_t>(data),
            !is_complex(type)                 ? type
            : type == ElementType::kComplex32 ? ElementType::kF32
                                              : ElementType::kF64,
            1,
            {static_cast<int32_t>(parts)},
            {1}};
  for (const auto [stride, size] : used) {
    int32_t& inner = layout.sizes[layout.rank - 1];
    if (stride == int64_t{inner} * layout.strides[layout.rank - 1] && inner * size <= INT32_MAX) {
      inner *= static_cast<int32_t>(size);
    } else if (layout.rank < kMaxDimensions && stride <= INT32_MAX) {
      layout.sizes[layout.rank] = static_cast<int32_t>(size);
      layout.strides[layout.rank++] = static_cast<int32_t>(stride);
    } else {
      return std::nullopt;
    }
  }
  tensor.end = layout.address + layout.span() * element_bytes(layout.type);
  tensor.rank = static_cast<uint8_t>(std::min(sizes.size(), tensor.shape.size()));
  tensor.is_on_gpu = is_on_gpu;
  if (count != 0 && sizes[0] == used.back().size &&
      (strides.empty() || parts * strides[0] == used.back().stride))
    tensor.row_elements = layout.elements() / sizes[0];
  return tensor;
}

NonFiniteCounts OpTensor::scan() const {
  NonFiniteCounts counts;
  scan_dimension(layout, layout.rank - 1, reinterpret_cast<const char*>(start()), 0, counts);
  return counts;
}

double OpTensor::first_value() const {
  return read_element(reinterpret_cast<const void*>(start()), layout.type).real;
}

bool OpTensor::starts_badly() const {
  constexpr int32_t kFew = 8;
  return may_hold_bad_value(reinterpret_cast<const char*>(start()),
                            std::min(layout.sizes[0], kFew) * element_bytes(layout.type),
                            layout.type);
}

std::optional<uint64_t> OpTensor::row_of(uint64_t element) const {
  return row_elements == 0 ? std::nullopt : std::optional(element / row_elements);
}

}  // namespace tfguard
