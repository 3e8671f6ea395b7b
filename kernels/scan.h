// What the host and the scan kernel exchange. Both compile this file.
#pragma once

#include <cstdint>

namespace tfguard {

constexpr uint32_t kScanBlockThreads = 256;
constexpr uint32_t kScanVectorBytes = 16;
// Scans that can be in flight in one context.
constexpr uint32_t kScanSlots = 4096;

// An element is NaN if any of its parts is, else +Inf if any part is, else perhaps -Inf.
struct NonFiniteCounts {
  uint64_t total = 0;
  uint64_t nan = 0;
  uint64_t positive_infinity = 0;
  // The first of them, counting through rows, then columns, then the batch.
  uint64_t first = 0;

  constexpr uint64_t negative_infinity() const { return total - nan - positive_infinity; }
};

// Lies in host memory. The counts are valid once `sequence` is the launch's own.
struct alignas(64) ScanResult {
  NonFiniteCounts counts;
  uint64_t sequence = 0;
};

// The output is `matrices` times `runs` stretches of `run_elements` adjacent elements. A thread's
// index is cut into three fields, so the kernel never divides: its lane within a run, its first
// run, and its first matrix.
struct ScanParameters {
  uint64_t output = 0;
  uint64_t matrices = 0;
  int64_t matrix_bytes = 0;
  uint64_t runs = 0;
  int64_t run_bytes = 0;
  uint64_t run_elements = 0;
  uint64_t result = 0;  // Device address of a ScanResult.
  uint64_t sequence = 0;
  uint32_t slot = 0;
  uint32_t output_is_pointer_array = 0;
  uint32_t lane_bits = 0;
  uint32_t run_bits = 0;
};

}  // namespace tfguard
