#pragma once

#include <cuda.h>

#include <functional>

#include "forensics/facts/facts.h"

namespace tfguard {

// The functions that checks require, under the exact names that CUDA 8's driver exports.
#define TFGUARD_REQUIRED_DRIVER_FUNCTIONS(X) \
  X(cuCtxGetCurrent)                         \
  X(cuLaunchKernel)                          \
  X(cuMemHostGetDevicePointer_v2)            \
  X(cuMemHostRegister_v2)                    \
  X(cuModuleGetFunction)                     \
  X(cuModuleLoadData)

// These functions are null if the driver lacks them. The last three were added in CUDA 10.0, 10.1
// and 12.0.
#define TFGUARD_OPTIONAL_DRIVER_FUNCTIONS(X) \
  X(cuCtxGetDevice)                          \
  X(cuCtxSetCurrent)                         \
  X(cuCtxSynchronize)                        \
  X(cuDeviceGet)                             \
  X(cuDeviceGetAttribute)                    \
  X(cuDeviceGetCount)                        \
  X(cuDeviceGetName)                         \
  X(cuDeviceGetPCIBusId)                     \
  X(cuDeviceTotalMem_v2)                     \
  X(cuDevicePrimaryCtxGetState)              \
  X(cuDriverGetVersion)                      \
  X(cuMemGetAddressRange_v2)                 \
  X(cuMemGetInfo_v2)                         \
  X(cuMemHostUnregister)                     \
  X(cuMemcpyDtoHAsync_v2)                    \
  X(cuPointerGetAttribute)                   \
  X(cuStreamSynchronize)                     \
  X(cuStreamIsCapturing)                     \
  X(cuThreadExchangeStreamCaptureMode)       \
  X(cuCtxGetId)

constexpr CUdevice kAnyDevice = -1;

// The functions of a loaded driver. Inside a job, they belong to the job's own driver, and calls to
// them bypass the thunks.
struct DriverApi {
  // NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration.
#define TFGUARD_MEMBER(name) decltype(&::name) name = nullptr;
  TFGUARD_REQUIRED_DRIVER_FUNCTIONS(TFGUARD_MEMBER)
  TFGUARD_OPTIONAL_DRIVER_FUNCTIONS(TFGUARD_MEMBER)
#undef TFGUARD_MEMBER

  // cuFuncGetName and cuKernelGetName, from CUDA 12.3 on. Older headers do not declare them.
  using GetName = CUresult(const char** name, const void* handle);
  GetName* function_name = nullptr;
  GetName* kernel_name = nullptr;

  // cuDeviceGetUuid, which CUDA 13's header renames.
  CUresult (*device_uuid)(CUuuid* uuid, CUdevice device) = nullptr;

  bool can_launch = false;

  // `find` returns the address of a function, or null.
  static DriverApi bind(const std::function<void*(const char*)>& find);

  // This is the only query that works before cuInit.
  Version cuda_version() const;

  // Call this only after the job's own cuInit has succeeded.
  Driver describe() const;
  // Returns kAnyDevice if the current device is unknown.
  CUdevice current_device() const;
  bool is_primary_context_active(CUdevice device) const;
};

// Puts this thread in relaxed stream capture mode for a scope. In any other mode, tfguard's calls
// would invalidate a graph capture that is running on another thread.
class RelaxedCaptureMode {
 public:
  explicit RelaxedCaptureMode(const DriverApi& driver) : driver_(driver), is_set_(exchange()) {}
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;
  ~RelaxedCaptureMode() {
    if (is_set_) exchange();
  }

 private:
  bool exchange() {
    return driver_.cuThreadExchangeStreamCaptureMode &&
           driver_.cuThreadExchangeStreamCaptureMode(&mode_) == CUDA_SUCCESS;
  }

  const DriverApi& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool is_set_;
};

}  // namespace tfguard
