#pragma once

#include <optional>

#include "base/variables.h"
#include "forensics/facts/facts.h"

namespace tfguard {

// Returns nullopt if the framework does not use XLA to compile for GPUs.
std::optional<XlaTools> find_xla_tools(const Framework& framework, Variables variables);

// Returns the CUDA version that a ptxas belongs to. Unlike find_xla_tools, this may read
// megabytes.
Version cuda_of_ptxas(const std::string& path);

}  // namespace tfguard
