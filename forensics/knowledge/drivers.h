// Which CUDA a driver runs, and which drivers and libraries know a GPU. A GPU is given by its
// architecture, which is 86 for compute capability 8.6.
#pragma once

#include <optional>

#include "forensics/facts/facts.h"

namespace tfguard {

// Returns whether a driver for CUDA version `driver` can run code built with CUDA version `cuda`.
bool driver_runs(const Version& driver, const Version& cuda);
// Returns false if either CUDA version is unknown.
bool is_too_new_for_driver(const Facts& facts, const Version& cuda);
// Returns whether the path leads to NVIDIA's package for running a newer CUDA on an old driver.
bool is_compat_driver(const std::string& path);
// Returns the newest CUDA version that a driver version, such as 470.82, supports. The result is
// unknown for a driver older than CUDA 8.
Version cuda_of_driver(const Version& driver);
// Returns the newest CUDA version that the job's driver supports. It is unknown without evidence.
Version driver_cuda_of(const Facts& facts);
// Returns the first series of drivers, such as 525, that supports all of that CUDA version.
std::optional<int> first_driver_for(const Version& cuda);
// Returns the first CUDA version whose driver can compile that version of PTX. For a version that
// is newer than the table, returns the last CUDA of the table.
Version first_cuda_for_ptx(const Version& ptx);

struct Generation {
  Version first_cuda;  // Older drivers do not know the GPU.
  Version last_cuda;   // That of the last driver for the GPU, or else of the latest driver.
  // Older libraries have at most PTX for the GPU.
  Version first_cublas;
  Version first_cudnn;
};

Generation generation_of(int gpu);

}  // namespace tfguard
