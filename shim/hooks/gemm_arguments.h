#pragma once

#include "kernels/gemm.h"
#include "shim/hooks/entry_points.h"
#include "shim/interpose/thunks.h"

namespace tfguard {

Gemm decode_gemm(const GemmSignature& signature, const CallFrame& frame);

}  // namespace tfguard
