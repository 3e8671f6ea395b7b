#pragma once

#include "base/version.h"
#include "kernels/gemm.h"
#include "loader/cuda_library.h"
#include "loader/frameworks/framework_table.h"

namespace tfguard {

enum class Defect { kNone, kLargeBatch, kLargeSize };

// The known defect of that cuBLAS version that can affect `gemm`. This is cheap enough for every
// call. docs/reference/findings.md gives the source of each.
Defect defect_for(const Version& cublas, const Gemm& gemm);

// A library that fails on one kind of GPU, although it has code that the GPU can run.
struct GpuDefect {
  int gpu;
  Family family;
  std::string_view title;
  std::string_view fixed_in;
  std::string_view source;
};

// Returns null if this version of the library has no known defect on the GPU.
const GpuDefect* defect_on(int gpu, Family family, const Version& version);

// Returns whether this build's XLA aborts the job when it first compiles for the GPU.
bool has_xla_defect(FrameworkName framework, const Version& cuda, int gpu);

// Returns whether cuDNN's fp16 convolutions are known to give NaN on this card.
bool has_fp16_convolution_defect(std::string_view gpu_name, const Version& cudnn);

}  // namespace tfguard
