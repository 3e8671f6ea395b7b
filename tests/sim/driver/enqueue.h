#pragma once

#include <cuda.h>

#include <functional>

#include "tests/sim/faults.h"
#include "tests/sim/ptx/launch.h"

namespace sim {
using HostKernel = std::function<void(ptx::Memory&)>;
}

// How the other doubles run their "kernels" in stream order. No real driver has it.
SIM_EXPORT CUresult sim_enqueue(CUstream stream, const sim::HostKernel& kernel);
