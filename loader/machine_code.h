// Finds version constants in x86-64 code. These functions match byte patterns, and return no value
// if the match is uncertain.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "base/version.h"

namespace tfguard {

// Returns the constant, if the function does nothing but return a constant.
std::optional<uint32_t> constant_returned_by(std::span<const uint8_t> code);

// Returns every constant that the code may move to a register or to memory. Some are only bytes
// that look like such an instruction, so the caller must know what it is looking for.
std::set<int32_t> constants_in(std::span<const uint8_t> code);

// Returns where the code's calls may lead, as offsets from its start.
std::vector<int64_t> call_targets(std::span<const uint8_t> code);

// Returns the CUDA version number, such as 11080, from a function that also has logging code.
std::optional<uint32_t> cuda_number_returned_by(std::span<const uint8_t> code);

// Returns the "compiled with" cuDNN version in the mismatch message of TensorFlow's
// CudnnSupport::Init. Only versions with the given major number are considered.
Version cudnn_version_printed_by(std::span<const uint8_t> code, int major_number);

}  // namespace tfguard
