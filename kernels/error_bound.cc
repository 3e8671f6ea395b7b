#include "kernels/error_bound.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace tfguard {
namespace {

struct Limits {
  double unit;      // The relative error of truncation, which is twice the error of rounding.
  double smallest;  // Smaller values may become zero. Only fp16 keeps its subnormal numbers.
  double largest;
};

// Indexed by Precision.
constexpr std::array<Limits, 6> kLimits = {
    {{0, 0, 0},
     {0x1p-10, 0x1p-24, 0x1.ffcp15},
     {0x1p-7, 0x1p-126, 0x1.fep127},
     {0x1p-10, 0x1p-126, 0x1.ffcp127},
     {0x1p-23, 0x1p-126, 0x1.fffffep127},
     {0x1p-52, 0x1p-1022, std::numeric_limits<double>::max()}}};

const Limits& limits_of(Precision precision) { return kLimits[static_cast<size_t>(precision)]; }

template <class T>
T read_as(const void* element, size_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const char*>(element) + index * sizeof value, sizeof value);
  return value;
}

double from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 0x1f;
  const int fraction = bits & 0x3ff;
  const double special = fraction == 0 ? INFINITY : NAN;
  // Builds the power of two from its bits, because ldexp is in libm, which the shim does not link.
  const auto scale =
      std::bit_cast<double>(static_cast<uint64_t>(1023 - 25 + std::max(exponent, 1)) << 52);
  const double magnitude =
      exponent == 0x1f ? special : (exponent == 0 ? fraction : fraction + 0x400) * scale;
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

}  // namespace

Precision precision_of(ElementType type) {
  static constexpr std::array kByType = {Precision::kUnknown, Precision::kF16, Precision::kBf16,
                                         Precision::kF32,     Precision::kF64, Precision::kF32,
                                         Precision::kF64};
  return kByType[static_cast<size_t>(type)];
}

double largest_value(ElementType type) { return limits_of(precision_of(type)).largest; }

ErrorBound error_bound(const Gemm& gemm) {
  const Limits& input = limits_of(gemm.arithmetic.inputs);
  const Limits& sum = limits_of(gemm.arithmetic.sums);
  const Limits& output = limits_of(precision_of(gemm.c.type));
  const auto k = static_cast<double>(gemm.k);
  const bool lowers_inputs = gemm.arithmetic.inputs != precision_of(gemm.a.type);
  const double roundings = (is_complex(gemm.c.type) ? 4 : 2) * k + 8;
  // No split-K kernel uses slices shorter than 8. The 8 extra slices allow for uneven splits.
  const double slices =
      gemm.arithmetic.rounds_partial_sums && output.unit > sum.unit ? std::min(k, k / 8 + 8) : 0;

  // The last term covers the error of tfguard's own double-precision sum.
  const double first_order = (lowers_inputs ? 2 * input.unit : 0) + roundings * sum.unit +
                             slices * output.unit + roundings * 0x1p-53;
  ErrorBound bound;
  // A library may round the product to the output's type, add the bias, and round again.
  bound.rounding = (2 + output.unit) * output.unit;
  // This is at least r / (1 - r) while that is below 1/4, and needs no division.
  bound.relative = first_order * (1 + 1.25 * first_order) * (1 + bound.rounding);
  const bool has_exact_inputs = !lowers_inputs && gemm.arithmetic.inputs == Precision::kF16;
  bound.input_floor = has_exact_inputs ? 0 : 2 * input.smallest;
  bound.sum_floor = 2 * roundings * sum.smallest + (2 * slices + 2) * output.smallest;
  bound.range = gemm.has_epilogue ? 0 : std::min({input.largest, sum.largest, output.largest});
  bound.output_range = output.largest;
  return bound;
}

Number read_element(const void* element, ElementType type) {
  // clang-format off
  switch (type) {
    case ElementType::kF16: return {from_half(read_as<uint16_t>(element))};
    case ElementType::kBf16: return {std::bit_cast<float>(uint32_t{read_as<uint16_t>(element)} << 16)};
    case ElementType::kF32: return {read_as<float>(element)};
    case ElementType::kF64: return {read_as<double>(element)};
    case ElementType::kComplex32: return {read_as<float>(element), read_as<float>(element, 1)};
    case ElementType::kComplex64: return {read_as<double>(element), read_as<double>(element, 1)};
    default: return {};
  }
  // clang-format on
}

}  // namespace tfguard
