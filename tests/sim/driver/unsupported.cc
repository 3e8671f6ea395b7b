// Functions that PyTorch's allocator looks up and insists on, but does not need on one GPU.

#include "tests/sim/faults.h"

constexpr int kNotSupported = 801;

#define REFUSE(name)      \
  SIM_EXPORT int name() { \
    sim::enter(#name);    \
    return kNotSupported; \
  }

// NOLINTBEGIN(readability-identifier-naming): the driver's names.
REFUSE(cuMemExportToShareableHandle)
REFUSE(cuMemGetAllocationPropertiesFromHandle)
REFUSE(cuMemImportFromShareableHandle)
REFUSE(cuMemRetainAllocationHandle)
REFUSE(cuStreamWriteValue32)
// NOLINTEND(readability-identifier-naming)
