// cuSOLVER runs batched GEMMs on scratch memory, where NaN is no fault of the job's. The arguments
// here are not the real function's.

#include <cublas_v2.h>

#include "tests/sim/faults.h"

// NOLINTNEXTLINE(readability-identifier-naming): cuSOLVER's name.
SIM_EXPORT int cusolverDnSpotrfBatched(cublasHandle_t handle, float* scratch) {
  const float one = 1;
  return cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, scratch, 1, 0,
                                   scratch, 1, 0, &one, scratch, 1, 0, 1);
}
