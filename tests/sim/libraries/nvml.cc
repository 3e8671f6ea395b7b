// Enough of NVML for PyTorch to count the GPUs.

#include "tests/sim/faults.h"

// NOLINTBEGIN(readability-identifier-naming): NVML's names.

SIM_ACCEPT(nvmlInit)
SIM_ACCEPT(nvmlInit_v2)
SIM_ACCEPT(nvmlDeviceGetHandleByPciBusId_v2)
SIM_ACCEPT(nvmlDeviceGetGpuFabricInfoV)
SIM_ACCEPT(nvmlDeviceGetNvLinkRemoteDeviceType)
SIM_ACCEPT(nvmlDeviceGetNvLinkRemotePciInfo_v2)
SIM_ACCEPT(nvmlDeviceGetComputeRunningProcesses)
SIM_ACCEPT(nvmlSystemGetCudaDriverVersion_v2)

SIM_EXPORT int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 1;
  return 0;
}

// NOLINTEND(readability-identifier-naming)
