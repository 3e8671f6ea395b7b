// The host's half of the scan: which kernel to launch on which grid, and what its result means.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/gemm.h"
#include "kernels/scan.h"

namespace tfguard {

// NUL-terminated, as cuModuleLoadData wants it.
const char* scan_ptx();

// One for each supported ElementType, in that order.
inline constexpr std::array kScanKernels = {"tfguard_scan_f16",       "tfguard_scan_bf16",
                                            "tfguard_scan_f32",       "tfguard_scan_f64",
                                            "tfguard_scan_complex32", "tfguard_scan_complex64"};

struct ScanPlan {
  size_t kernel = 0;  // In kScanKernels.
  uint32_t blocks = 0;
  ScanParameters parameters;  // The caller adds `result`, `sequence` and `slot`.
};

// `gemm` must have an output, of a supported type.
ScanPlan plan_scan(const Gemm& gemm);

struct Position {
  int64_t batch = 0;
  int64_t row = 0;
  int64_t column = 0;
};

constexpr Position position_of(uint64_t index, const Gemm& gemm) {
  const auto element = static_cast<int64_t>(index);
  return {element / gemm.m / gemm.n, element % gemm.m, element / gemm.m % gemm.n};
}

}  // namespace tfguard
