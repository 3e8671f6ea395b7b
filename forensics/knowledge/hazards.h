#pragma once

#include "forensics/facts/bad_value.h"

namespace tfguard {

// Takes the type of an op of TensorFlow or PyTorch, forward or backward, such as "Log",
// "aten::div_" or "SqrtBackward0".
Hazard hazard_of(std::string_view op_type);

// Two frameworks can compute in one process. Only PyTorch's ops have such names.
bool is_pytorchs(const CallSite& site);

}  // namespace tfguard
