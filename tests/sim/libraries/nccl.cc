// A collective launches a kernel that does nothing.

#include "tests/sim/faults.h"
#include "tests/sim/libraries/driver_link.h"

// NOLINTBEGIN(readability-identifier-naming): NCCL's names.
SIM_ACCEPT(ncclCommInitRank)

SIM_EXPORT const char* ncclGetErrorString() { return "simulated error"; }

SIM_EXPORT int ncclTeamRankToWorld() { return 1; }
SIM_EXPORT int ncclLLA2ACalcSlots() { return 2; }

SIM_EXPORT int ncclCommGetAsyncError(void* /*communicator*/, int* error) {
  *error = sim::enter(__func__);
  return 0;
}

SIM_EXPORT int ncclAllReduce(void* /*from*/, void* /*to*/, size_t /*count*/, int /*type*/,
                             int /*operation*/, void* /*communicator*/, CUstream stream) {
  SIM_ENTER(int);
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  SIM_DRIVER(cuModuleLoadData)(&module, "");
  SIM_DRIVER(cuModuleGetFunction)(&kernel, module, "_Z23ncclDevKernel_AllReducePv");
  return SIM_DRIVER(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr) ==
                 CUDA_SUCCESS
             ? 0
             : 1;
}
// NOLINTEND(readability-identifier-naming)
