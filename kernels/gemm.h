#pragma once

#include <cstdint>

namespace tfguard {

enum class ElementType { kUnsupported, kF16, kBf16, kF32, kF64, kComplex32, kComplex64 };

constexpr int64_t element_bytes(ElementType type) {
  switch (type) {
    case ElementType::kF16:
    case ElementType::kBf16:
      return 2;
    case ElementType::kF32:
      return 4;
    case ElementType::kF64:
    case ElementType::kComplex32:
      return 8;
    case ElementType::kComplex64:
      return 16;
    default:
      return 0;
  }
}

enum class Transpose { kNone, kTranspose, kConjugate };

// A batch of column-major matrices. Distances are in elements.
struct Operand {
  uint64_t address = 0;  // Of the first matrix, or of a device array of pointers to each.
  ElementType type = ElementType::kUnsupported;
  Transpose transpose = Transpose::kNone;
  int64_t leading_dimension = 0;
  int64_t stride = 0;
};

// C = alpha op(A) op(B) + beta C for each of `batch` entries, in cuBLAS's terms: C is m by n.
struct Gemm {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 0;
  Operand a;
  Operand b;
  Operand c;
  bool pointer_arrays = false;
  bool chosen_algorithm = false;  // The caller named one, as an autotuner does.

  bool has_output() const { return m > 0 && n > 0 && batch > 0; }
};

}  // namespace tfguard
