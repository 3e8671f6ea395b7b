// TensorFlow needs cuBLASLt only to create a handle.

#include "tests/sim/faults.h"

// NOLINTBEGIN(readability-identifier-naming): cuBLASLt's names.
SIM_EXPORT int cublasLtCreate(void** handle) {
  SIM_ENTER(int);
  static int instance = 0;
  *handle = &instance;
  return 0;
}

SIM_ACCEPT(cublasLtDestroy)
SIM_ACCEPT(cublasLtMatmul)
// NOLINTEND(readability-identifier-naming)
