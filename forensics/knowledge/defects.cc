#include "forensics/knowledge/defects.h"

#include <algorithm>

#include "base/text.h"

namespace tfguard {

Defect defect_for(const Version& cublas, const Gemm& gemm) {
  const ElementType type = gemm.c.type;
  if (gemm.batch > 65535 && type == ElementType::kF32 && cublas.has_minor() &&
      cublas.at_least(10, 0) && !cublas.at_least(10, 1)) {
    return Defect::kLargeBatch;
  }
  const bool is_large = std::max({gemm.m, gemm.n, gemm.k}) > 1 << 21;
  const bool is_old = cublas.has_minor() && !cublas.at_least(9, 2);
  return is_large && is_old && (type == ElementType::kF32 || type == ElementType::kF16)
             ? Defect::kLargeSize
             : Defect::kNone;
}

const GpuDefect* defect_on(int gpu, Family family, const Version& version) {
  static constexpr GpuDefect kDefects[] = {
      {75, Family::kCublas, "cuBLAS", "9.2", "tensorflow/tensorflow 23027"},
      {75, Family::kCudnn, "cuDNN", "7.3", "cuDNN's support matrix"},
      {89, Family::kCufft, "cuFFT", "10.9", "pytorch/pytorch 88038"},
      {90, Family::kCufft, "cuFFT", "10.9", "pytorch/pytorch 88038"},
  };
  for (const GpuDefect& defect : kDefects) {
    if (defect.gpu == gpu && defect.family == family && version.has_minor() &&
        version < Version::parse(defect.fixed_in))
      return &defect;
  }
  return nullptr;
}

// XLA writes the PTX of its own CUDA, which has no target for Blackwell before 12.8. See
// tensorflow/tensorflow 111958.
bool has_xla_defect(FrameworkName framework, const Version& cuda, int gpu) {
  return framework == FrameworkName::kTensorFlow && cuda.at_least(12, 0) && !cuda.at_least(12, 8) &&
         gpu >= 100;
}

bool has_fp16_convolution_defect(std::string_view gpu_name, const Version& cudnn) {
  return has_any(gpu_name, {"GTX 16"}) && cudnn.major_part() == 8;
}

}  // namespace tfguard
