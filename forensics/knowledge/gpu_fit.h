// Whether the code in a file can run on a GPU.
#pragma once

#include "forensics/facts/names.h"

namespace tfguard {

// Ordered from best to worst.
enum class Fit { kUnknown, kNative, kCompiled, kKnownToFail, kNoCode };

constexpr auto names(Fit /*tag*/) {
  return words("unknown", "native", "ptx", "known-to-fail", "no-code");
}

// Returns 86 for compute capability 8.6, or 0 if the compute capability is unknown.
int architecture_of(const Device& device);

Fit fit_of(const Facts& facts, const GpuCode& code, int gpu);
// Returns the worst fit of the file's code over all devices.
Fit fit_of(const Facts& facts, const std::string& path);

// Returns whether the driver must compile the code for any device.
bool must_be_compiled(const Facts& facts, const GpuCode& code);

bool belongs_to_framework(const Facts& facts, const GpuCode& code);
// A job can load other libraries, such as NCCL, and never use them.
bool is_essential(const Facts& facts, const GpuCode& code);

}  // namespace tfguard
