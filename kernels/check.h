#pragma once

// The parameters and results of the check kernel. Both the host and the kernel compile this file.

#include <cstdint>

#include "kernels/element.h"

namespace tfguard {

constexpr uint32_t kBlockThreads = 256;
// The kernel may use no more registers than allow this many blocks to run at once.
constexpr uint32_t kBlocksPerMultiprocessor = 3;
constexpr uint32_t kScanVectorBytes = 16;
// The maximum number of checks in flight in one context.
constexpr uint32_t kCheckSlots = 4096;
// The slots after those belong to checks in CUDA graphs. Each such check keeps its slot.
constexpr uint32_t kGraphSlots = 4096;

// The kernel times itself in ticks of 32 ns, which wrap around after about half a second.
constexpr uint32_t kTickShift = 5;
constexpr uint32_t kTickMask = (1 << 24) - 1;

// A complex element counts as NaN if either part is NaN. Otherwise it counts as +Inf if either part
// is +Inf, and otherwise as -Inf if either part is -Inf.
struct NonFiniteCounts {
  uint64_t total = 0;
  uint64_t nan = 0;
  uint64_t positive_infinity = 0;
  // The index of the first non-finite element. The innermost dimension of the output varies
  // fastest.
  uint64_t first = 0;

  constexpr uint64_t negative_infinity() const { return total - nan - positive_infinity; }
};

// What a check found in an output that is not clean.
struct BadValues {
  NonFiniteCounts counts;
  uint32_t compared_samples = 0;
  uint32_t wrong_samples = 0;
  Element first_non_finite;  // Written only if an element is NaN or Inf.
  Element first_wrong;       // Written only if a sample is wrong.
  // For each of the CheckParameters::inputs, the largest top 16 bits of an element, without the
  // sign. Written only if an element of the output is NaN or Inf.
  uint32_t input_peaks[2] = {};
  // Counts the bad outputs in this context from 1. Only the GPU knows when a graph ran.
  uint32_t order = 0;
};

// All that a clean check reports. It fits in one word, which the kernel can write without a fence.
class Summary {
 public:
  constexpr explicit Summary(uint64_t word = 0) : word_(word) {}
  constexpr Summary(uint32_t run, uint32_t ticks, uint32_t compared_samples, bool is_clean)
      : word_(uint64_t{run} << 32 | ticks << 8 | compared_samples << 1 | (is_clean ? 1 : 0)) {}

  constexpr uint64_t word() const { return word_; }

  constexpr bool is_clean() const { return (word_ & 1) != 0; }
  constexpr uint32_t compared_samples() const { return word_ >> 1 & 127; }
  constexpr uint32_t duration_ns() const { return (word_ >> 8 & kTickMask) << kTickShift; }
  // Counts the runs of a check in a graph from 1. It is 1 for any other check.
  constexpr uint32_t run() const { return word_ >> 32; }

 private:
  uint64_t word_;
};

// A check's place in host memory. The host polls it without synchronising.
struct alignas(64) ResultSlot {
  uint64_t summary = 0;  // A Summary, or 0 until the check has run.
  // The run that `bad` describes, or 0. The kernel leaves `bad` alone until the host clears this.
  uint32_t bad_run = 0;
  uint32_t is_switched_off = 0;  // The host sets this if a graph's addresses may have changed.
  BadValues bad;
};

// An outer dimension of a tensor that is folded into the matrix index.
struct Fold {
  uint32_t size = 0;  // The size of the next inner dimension, or 0 if this fold is unused.
  int64_t bytes = 0;  // The extra offset for each step in this dimension, beyond `matrix_bytes`.
};

// The output has `matrices` matrices. Each matrix has `runs` runs, and each run has `run_elements`
// contiguous elements. To avoid division, a thread's index is split into three bit fields: its lane
// within a run, its first run, and its first matrix.
struct ScanParameters {
  uint64_t output = 0;
  uint64_t matrices = 0;
  int64_t matrix_bytes = 0;
  uint64_t runs = 0;
  int64_t run_bytes = 0;
  uint64_t run_elements = 0;
  Fold folds[3];
  ElementType type = ElementType::kUnsupported;
  uint32_t output_is_pointer_array = 0;
  uint32_t lane_bits = 0;
  uint32_t run_bits = 0;
  uint32_t blocks = 0;
};

// An operand of a GEMM, with steps in bytes. A line is the row or column that one output element
// reads, and `depth` is the index along k. The left operand's line is selected by the element's
// position within its run, and the right operand's line by the index of the run.
struct OperandLines {
  uint64_t address = 0;
  int64_t batch_step = 0;
  int64_t line_step = 0;
  int64_t depth_step = 0;
  uint64_t span = 0;  // The number of bytes that one matrix spans.
  ElementType type = ElementType::kUnsupported;
  uint32_t is_conjugate = 0;
};

struct RecomputeParameters {
  OperandLines left;
  OperandLines right;
  OperandLines output;  // For the output, `depth_step` is the step between runs.
  uint64_t left_lines = 0;
  uint64_t right_lines = 0;
  uint64_t elements = 0;
  uint64_t depth = 0;  // 0 if the inputs must not be read.
  Scalars scalars;
  OperandLines bias;  // Its address is 0 if there is no bias.
  ErrorBound bound;
  uint64_t turn = 0;
  uint32_t samples = 0;
  uint32_t has_relu = 0;
  uint32_t are_swapped = 0;  // Set if the output is row-major, which makes B the left operand.
};

// A densely packed input of an operation that is not recomputed.
struct PackedInput {
  uint64_t address = 0;
  uint32_t elements = 0;
  ElementType type = ElementType::kUnsupported;
};

// The grid has one block for each sample, and then the blocks of the scan. The samples come first
// because they take longest. A check with no blocks of either kind does nothing.
struct CheckParameters {
  ScanParameters scan;
  RecomputeParameters recompute;
  PackedInput inputs[2];  // Read only if the output has NaN or Inf.
  uint64_t result = 0;    // Device address of a ResultSlot.
  uint32_t slot = 0;
};

}  // namespace tfguard
