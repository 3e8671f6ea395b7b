// What is new or renamed in cudart 13.

#include <string>

#include "tests/sim/libraries/driver_link.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): cudart's names.

SIM_ACCEPT(__cudaGetKernel)
SIM_ACCEPT(__cudaLaunchKernel)

SIM_EXPORT const char* cudaGetErrorName() { return "cudaErrorSimulated"; }

SIM_EXPORT int cudaGetDriverEntryPointByVersion(const char* name, void** function, int /*version*/,
                                                uint64_t /*flags*/, int* is_missing) {
  *function = sim::driver_function((std::string(name) + "_v2").c_str());
  if (!*function) *function = sim::driver_function(name);
  if (is_missing) *is_missing = *function ? 0 : 1;
  return 0;
}

SIM_EXPORT int cudaStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* capture,
                                           uint64_t* id);
SIM_EXPORT int cudaStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* capture,
                                        uint64_t* id) {
  return cudaStreamGetCaptureInfo_v2(stream, capture, id);
}

SIM_EXPORT int cudaDeviceGetAttribute(int* value, CUdevice_attribute attribute, int device) {
  return SIM_DRIVER(cuDeviceGetAttribute)(value, attribute, device);
}

SIM_EXPORT int cudaMemGetInfo(size_t* free, size_t* total) {
  if (const CUresult status = sim::use_primary_context()) return status;
  return SIM_DRIVER(cuMemGetInfo)(free, total);
}

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
