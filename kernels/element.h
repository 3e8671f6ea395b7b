#pragma once

// Checks one element of a product against its inputs. Both the kernel and the host compile this
// file. docs/reference/checks.md derives the error bound.

#include "kernels/gemm.h"

namespace tfguard {

// Traces store verdicts by name.
enum class Verdict : uint32_t {
  kUnknown,
  // Verdicts for a finite element.
  kRight,
  kWrong,
  // Verdicts for a NaN or an Inf, which give its cause.
  kBadA,
  kBadB,
  kBadAlpha,
  kBadBias,
  kOverflow,
  kMayOverflow,  // The true value is in range, but a partial sum or a rounded input may not be.
  kLibrary,
};

struct ErrorBound {
  double relative = 0;  // The error relative to the sum of the products' magnitudes.
  double rounding = 0;  // The error from rounding the result, relative to its own magnitude.
  // The error from inputs that flush to zero, relative to the sum of the inputs' magnitudes.
  double input_floor = 0;
  double sum_floor = 0;  // The absolute error from products and partial sums that flush to zero.
  // The largest value that every type in the computation can hold, or 0 if the arithmetic is
  // unknown.
  double range = 0;
  double output_range = 0;

  // With a looser bound, even a result with the wrong sign would usually pass.
  constexpr bool is_tight_enough() const { return range != 0 && relative < 0.25; }
};

struct Element {
  uint64_t index = 0;  // Counted in the same way as NonFiniteCounts::first.
  Number found = {};
  Number expected = {};
  double tolerance = 0;
  Verdict verdict = Verdict::kUnknown;
};

// Returns an upper bound on the modulus, which is at most 1.5 times the modulus.
constexpr double magnitude_of(Number x) {
  return __builtin_fabs(x.real) + __builtin_fabs(x.imaginary);
}

// Returns an integer that sorts like the magnitude of the larger part. Inf sorts above all finite
// values, and NaN above Inf.
constexpr uint64_t rank_of(Number x) {
  const auto real = __builtin_bit_cast(uint64_t, __builtin_fabs(x.real));
  const auto imaginary = __builtin_bit_cast(uint64_t, __builtin_fabs(x.imaginary));
  return real > imaginary ? real : imaginary;
}
constexpr uint64_t kRankOfInfinity = uint64_t{0x7ff} << 52;
constexpr bool is_finite(Number x) { return rank_of(x) < kRankOfInfinity; }

constexpr Number product_of(Number a, Number b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

// Sums over one row of op(A) and one column of op(B). The members have no initialisers, so that the
// struct can be placed in shared memory.
struct Sums {
  double real;
  double imaginary;
  double products;  // The sum of the products' magnitudes.
  double inputs;    // The sum of the inputs' magnitudes.
  uint64_t peak_a;  // The largest rank_of among the elements of A. `peak_b` is the same for B.
  uint64_t peak_b;

  constexpr void add(const Sums& more) {
    real += more.real;
    imaginary += more.imaginary;
    products += more.products;
    inputs += more.inputs;
    peak_a = peak_a > more.peak_a ? peak_a : more.peak_a;
    peak_b = peak_b > more.peak_b ? peak_b : more.peak_b;
  }

  constexpr void add(double a, double b) {
    add({a * b, 0, __builtin_fabs(a * b), __builtin_fabs(a) + __builtin_fabs(b), rank_of({a}),
         rank_of({b})});
  }

  constexpr void add(Number a, Number b) {
    const Number term = product_of(a, b);
    add({term.real, term.imaginary, magnitude_of(a) * magnitude_of(b),
         magnitude_of(a) + magnitude_of(b), rank_of(a), rank_of(b)});
  }
};

// What happens to one element of a real product after it is scaled.
struct Epilogue {
  double bias = 0;
  bool has_relu = false;

  constexpr Number applied_to(Number x) const {
    return {has_relu && x.real + bias < 0 ? 0 : x.real + bias, x.imaginary};
  }
};

// Call this only for a product that reads its inputs: neither k nor alpha may be 0.
constexpr Element judge(uint64_t index, Number found, const Sums& sums, Number alpha, Number beta,
                        Epilogue epilogue, const ErrorBound& bound) {
  const Number product = product_of(alpha, {sums.real, sums.imaginary});
  const double bias = __builtin_fabs(epilogue.bias);
  Element element{index, found, epilogue.applied_to(product)};
  const Verdict input = sums.peak_a >= kRankOfInfinity   ? Verdict::kBadA
                        : sums.peak_b >= kRankOfInfinity ? Verdict::kBadB
                        : !is_finite(alpha)              ? Verdict::kBadAlpha
                        : !is_finite({bias})             ? Verdict::kBadBias
                                                         : Verdict::kUnknown;
  if (input != Verdict::kUnknown || !beta.is_zero() || bound.range == 0) {
    if (!is_finite(found)) element.verdict = input;
    return element;
  }

  // The library may apply alpha first or last.
  const double scale = magnitude_of(alpha) > 1 ? magnitude_of(alpha) : 1;
  const auto peak =
      __builtin_bit_cast(double, sums.peak_a > sums.peak_b ? sums.peak_a : sums.peak_b);
  const bool stays_in_range =
      2 * (scale * sums.products + bias) < bound.range && scale * peak <= bound.range;
  element.tolerance = bound.relative * (magnitude_of(alpha) * sums.products + bias) +
                      bound.rounding * (magnitude_of(product) + bias) +
                      scale * (bound.input_floor * sums.inputs + bound.sum_floor);
  if (!is_finite(found)) {
    const bool fits = rank_of(element.expected) <= rank_of({bound.output_range});
    element.verdict = stays_in_range ? Verdict::kLibrary
                      : fits         ? Verdict::kMayOverflow
                                     : Verdict::kOverflow;
  } else if (stays_in_range && bound.is_tight_enough()) {
    const Number error = {found.real - element.expected.real,
                          found.imaginary - element.expected.imaginary};
    // An element that could as well be 0 proves nothing by passing.
    const uint64_t tolerance = rank_of({element.tolerance});
    element.verdict = rank_of(error) > tolerance              ? Verdict::kWrong
                      : rank_of(element.expected) > tolerance ? Verdict::kRight
                                                              : Verdict::kUnknown;
  }
  return element;
}

}  // namespace tfguard
