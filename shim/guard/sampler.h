#pragma once

#include <array>
#include <atomic>

#include "kernels/gemm.h"

namespace tfguard {

// Picks the first 16 calls of each shape, then one in `every`. It neither locks nor allocates.
class Sampler {
 public:
  bool picks(const Gemm& gemm, uint64_t every);

 private:
  struct Shape {
    std::atomic<uint64_t> key = 0;
    std::atomic<uint64_t> calls = 0;
  };

  std::array<Shape, 4096> shapes_;
};

}  // namespace tfguard
