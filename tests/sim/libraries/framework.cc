// Stands in for libtensorflow_framework, which opens the CUDA libraries on the job's behalf.

#include <dlfcn.h>

#include "tests/sim/faults.h"

SIM_EXPORT void* open_cuda_library(const char* name) {
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (!library) std::fprintf(stderr, "stand-in framework: %s\n", dlerror());
  return library;
}
