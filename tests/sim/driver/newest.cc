// What the frameworks for CUDA 13 ask of the driver, beyond the virtual memory calls.

#include <utility>
#include <vector>

#include "tests/sim/driver/gpu.h"

using sim::Gpu;

namespace {

thread_local std::vector<CUcontext> covered_contexts;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): each header declares only some of these versions.
SIM_EXPORT CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device);

SIM_EXPORT CUresult cuCtxCreate_v4(CUcontext* context, CUctxCreateParams* /*parameters*/,
                                   unsigned flags, CUdevice device) {
  SIM_ENTER(CUresult);
  return cuCtxCreate_v2(context, flags, device);
}
// NOLINTEND(readability-identifier-naming)

CUresult cuCtxPushCurrent(CUcontext context) {
  covered_contexts.push_back(std::exchange(Gpu::current, context));
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (covered_contexts.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  if (context) *context = Gpu::current;
  Gpu::current = covered_contexts.back();
  covered_contexts.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t* value, CUlimit /*limit*/) {
  *value = 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit /*limit*/, size_t /*value*/) { return CUDA_SUCCESS; }

CUresult cuFuncSetCacheConfig(CUfunction /*function*/, CUfunc_cache /*cache*/) {
  return CUDA_SUCCESS;
}

CUresult cuModuleLoad(CUmodule* module, const char* /*file*/) {
  return cuModuleLoadData(module, "");
}

// NOLINTNEXTLINE(readability-non-const-parameter): cuda.h declares it so.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr address) {
  // XLA asks whether the host's memory is pinned, and takes no answer for "no".
  if (address < sim::DeviceMemory::kFirstAddress) return CUDA_SUCCESS;
  for (unsigned i = 0; i < count; ++i) cuPointerGetAttribute(values[i], attributes[i], address);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*status*/, const char** text) {
  *text = "simulated error";
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult status, const char** text) {
  return cuGetErrorString(status, text);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* launch, CUfunction function, void** arguments,
                          void** extra) {
  return cuLaunchKernel(function, launch->gridDimX, launch->gridDimY, launch->gridDimZ,
                        launch->blockDimX, launch->blockDimY, launch->blockDimZ,
                        launch->sharedMemBytes, launch->hStream, arguments, extra);
}
