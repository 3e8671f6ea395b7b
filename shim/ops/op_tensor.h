#pragma once

#include <optional>
#include <span>

#include "kernels/check.h"
#include "kernels/tensor.h"

namespace tfguard {

// An input or an output of a framework's op.
struct OpTensor {
  // Returns nullopt if it is empty, not of floating point, or has a layout that cannot be scanned.
  // Without strides, it is packed.
  static std::optional<OpTensor> at(const void* data, ElementType type, bool is_on_gpu,
                                    std::span<const int64_t> sizes,
                                    std::span<const int64_t> strides = {});

  uint64_t start() const { return layout.address; }
  bool overlaps(const OpTensor& other) const { return start() < other.end && other.start() < end; }

  // These are for a tensor on the host.
  NonFiniteCounts scan() const;
  double first_value() const;
  bool starts_badly() const;

  // Returns the index along the first dimension, if that is the outermost in memory.
  std::optional<uint64_t> row_of(uint64_t element) const;

  Tensor layout;  // Innermost first, with neighbours merged. A complex number is two elements.
  uint64_t end = 0;
  uint64_t row_elements = 0;
  std::array<int32_t, 6> shape{};
  uint8_t rank = 0;
  bool is_on_gpu = false;
  bool is_weight = false;
  bool is_gradient = false;  // A backward op has written it.

  bool is_scanned = false;
  uint64_t ticket = 0;  // Set while the GPU scans it.
  NonFiniteCounts found;
};

}  // namespace tfguard
