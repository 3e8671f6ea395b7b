// What came after CUDA 8, and so is left out of the old driver: host functions, context ids and
// look-ups.

#include <map>
#include <utility>

#include "tests/sim/driver/gpu.h"

using sim::Gpu;

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  SIM_ENTER(CUresult);
  std::swap(*mode, Gpu::capture_mode);
  return CUDA_SUCCESS;
}

// Sooner than on hardware: the caller waits for it.
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  // XLA calls this on threads that have no context.
  CUcontext outer = Gpu::current;
  if (!outer && stream) Gpu::current = Gpu::stream_for(stream).context;
  const CUresult status = cuStreamSynchronize(stream);
  Gpu::current = outer;
  if (status == CUDA_SUCCESS) function(data);
  return status;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  SIM_CONTEXT_CALL();
  *context = Gpu::stream_for(stream).context;
  return CUDA_SUCCESS;
}

#if SIM_VERSION >= 12000
CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  SIM_DRIVER_CALL();
  *id = context->id;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
  SIM_CONTEXT_CALL();
  *name = function->name.c_str();
  return CUDA_SUCCESS;
}

// A way to a kernel that no hook sees, as cudart has through the driver's private tables.
SIM_EXPORT CUresult sim_private_lookup(CUfunction* function, CUmodule module, const char* name) {
  return cuModuleGetFunction(function, module, name);
}
#endif

// Gives the functions' own addresses, past the symbol table, as the real one does.
CUresult cuGetProcAddress(const char* name, void** function, int /*version*/, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* /*result*/) {
  static const std::map<std::string, void*> kFunctions = {
      {"cuInit", reinterpret_cast<void*>(&cuInit)},
      {"cuLaunchKernel", reinterpret_cast<void*>(&cuLaunchKernel)},
      {"cuModuleGetFunction", reinterpret_cast<void*>(&cuModuleGetFunction)},
      {"cuModuleLoadData", reinterpret_cast<void*>(&cuModuleLoadData)},
      {"cuEventQuery", reinterpret_cast<void*>(&cuEventQuery)},
      {"cuStreamSynchronize", reinterpret_cast<void*>(&cuStreamSynchronize)}};
  *function = kFunctions.contains(name) ? kFunctions.at(name) : nullptr;
  return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
