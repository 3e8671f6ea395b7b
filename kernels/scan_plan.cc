#include "kernels/scan_plan.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tfguard {
namespace {

// A small output wants many threads, to hide latency. A large one wants enough vectors for each
// thread to pay for its set-up.
constexpr uint64_t kLeastVectorsPerThread = 4;
constexpr uint64_t kAmpleVectorsPerThread = 64;
constexpr uint64_t kEnoughThreads = 4096;
constexpr uint64_t kMostThreads = 1 << 20;
// Eight lanes read one whole 128-byte line.
constexpr uint64_t kLanesPerLine = 8;

uint32_t floor_log2(uint64_t value) { return 63 - __builtin_clzll(value | 1); }

// Makes the runs as long as the memory layout allows. Element indices stay as they were.
ScanParameters describe_output(const Gemm& gemm) {
  const int64_t bytes = element_bytes(gemm.c.type);
  int64_t matrices = gemm.batch;
  int64_t runs = gemm.n;
  int64_t run_elements = gemm.m;
  if (!gemm.pointer_arrays && gemm.c.stride == gemm.n * gemm.c.leading_dimension) {
    runs *= std::exchange(matrices, 1);
  }
  if (gemm.c.leading_dimension == gemm.m) run_elements *= std::exchange(runs, 1);

  ScanParameters parameters;
  parameters.output = gemm.c.address;
  parameters.output_is_pointer_array = gemm.pointer_arrays ? 1 : 0;
  parameters.matrices = static_cast<uint64_t>(matrices);
  parameters.matrix_bytes = gemm.c.stride * bytes;
  parameters.runs = static_cast<uint64_t>(runs);
  parameters.run_bytes = gemm.c.leading_dimension * bytes;
  parameters.run_elements = static_cast<uint64_t>(run_elements);
  return parameters;
}

}  // namespace

ScanPlan plan_scan(const Gemm& gemm) {
  ScanParameters p = describe_output(gemm);
  const auto bytes = static_cast<uint64_t>(element_bytes(gemm.c.type));
  const uint64_t run_vectors = (p.run_elements * bytes + kScanVectorBytes - 1) / kScanVectorBytes;
  const uint64_t all_runs = p.matrices * p.runs;
  const uint64_t vectors = run_vectors * all_runs;

  const uint64_t wanted = std::max(std::min(vectors / kLeastVectorsPerThread, kEnoughThreads),
                                   vectors / kAmpleVectorsPerThread);
  const uint64_t threads =
      std::bit_floor(std::clamp<uint64_t>(wanted, kScanBlockThreads, kMostThreads));
  // A run gets as few lanes as keep every thread busy and every line whole.
  const uint64_t enough_lanes = std::max(
      {kLanesPerLine, threads >> floor_log2(all_runs), run_vectors / kAmpleVectorsPerThread});
  p.lane_bits = floor_log2(std::min({threads, run_vectors, enough_lanes}));
  p.run_bits = floor_log2(std::min(p.runs, threads >> p.lane_bits));
  return {static_cast<size_t>(gemm.c.type) - 1, static_cast<uint32_t>(threads / kScanBlockThreads),
          p};
}

const char* scan_ptx() {
  static constexpr char kPtx[] =
#include "kernels/scan_ptx.inc"
      ;
  return kPtx;
}

}  // namespace tfguard
