#include "forensics/knowledge/gpu_fit.h"

#include <algorithm>

#include "forensics/knowledge/drivers.h"

namespace tfguard {

int architecture_of(const Device& device) {
  const Version& capability = device.compute_capability;
  return capability.has_minor() ? capability.major_part() % 100 * 10 + capability.minor_part() % 10
                                : 0;
}

bool belongs_to_framework(const Facts& facts, const GpuCode& code) {
  if (!facts.framework) return false;
  const std::vector<std::string>& files = facts.framework->kernel_files;
  return std::count(files.begin(), files.end(), code.path) != 0;
}

bool is_essential(const Facts& facts, const GpuCode& code) {
  const Family family = parent_family(family_of(code.path));
  return belongs_to_framework(facts, code) || family == Family::kCublas || family == Family::kCudnn;
}

namespace {

// cuBLAS and cuDNN choose their kernels by the GPU, and fail on a generation that they do not know.
bool predates(const Facts& facts, const std::string& path, int gpu) {
  const Family family = parent_family(family_of(path));
  const Library* library = facts.loaded(family);
  if (!library) return false;
  const Generation generation = generation_of(gpu);
  // One release of cuDNN has builds for several CUDAs.
  if (family == Family::kCudnn && library->built_for_cuda.known() &&
      library->built_for_cuda < generation.first_cuda)
    return true;
  if (!library->version.number.has_minor()) return false;
  return (family == Family::kCublas && library->version.number < generation.first_cublas) ||
         (family == Family::kCudnn && library->version.number < generation.first_cudnn);
}

// PyTorch's older wheels hold their own cuBLAS, pruned to the wheel's GPUs. From CUDA 10 on, that
// still asks for its Turing kernels, although the code for Volta would run.
bool lacks_pruned_kernels(const Facts& facts, const GpuCode& code, int gpu) {
  constexpr int kTuring = 75;
  return gpu == kTuring && belongs_to_framework(facts, code) &&
         facts.framework->name == FrameworkName::kPyTorch &&
         facts.framework->cuda.at_least(10, 0) && !facts.loaded(Family::kCublas) &&
         std::ranges::count(code.cubins, gpu) == 0;
}

}  // namespace

Fit fit_of(const Facts& facts, const GpuCode& code, int gpu) {
  constexpr int kAmpere = 80;
  if (code.empty() || gpu == 0) return Fit::kUnknown;
  if (code.is_native_on(gpu))
    return lacks_pruned_kernels(facts, code, gpu) ? Fit::kKnownToFail : Fit::kNative;
  if (!code.can_be_compiled_for(gpu)) return Fit::kNoCode;
  // CUDA 10 and older have no code for sm_80 or later, and their tuned kernels have no PTX.
  const bool is_known_newer =
      code.ptx_version.at_least(7, 0) ||
      (belongs_to_framework(facts, code) && facts.framework->cuda.at_least(11, 0));
  const bool is_old = !is_known_newer && code.exact_ptx.empty() && code.ptx.back() < kAmpere &&
                      (code.cubins.empty() || code.cubins.back() < kAmpere);
  return (is_old && gpu >= kAmpere) || predates(facts, code.path, gpu) ? Fit::kKnownToFail
                                                                       : Fit::kCompiled;
}

bool must_be_compiled(const Facts& facts, const GpuCode& code) {
  return std::ranges::any_of(facts.driver.devices, [&](const Device& device) {
    return fit_of(facts, code, architecture_of(device)) == Fit::kCompiled;
  });
}

Fit fit_of(const Facts& facts, const std::string& path) {
  Fit worst = Fit::kUnknown;
  for (const GpuCode& code : facts.gpu_code) {
    if (code.path != path) continue;
    for (const Device& device : facts.driver.devices)
      worst = std::max(worst, fit_of(facts, code, architecture_of(device)));
  }
  return worst;
}

}  // namespace tfguard
