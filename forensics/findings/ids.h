#pragma once

#include "forensics/facts/names.h"

namespace tfguard {

// Every id that TFGUARD_FAIL_ON and TFGUARD_IGNORE accept. Those that no rule gives yet are
// reserved, so that one site-wide setting suits every release.
constexpr auto kFindingIds =
    words("library-missing", "library-off-path", "library-damaged", "library-misnamed",
          "library-mixed", "glibc-too-old", "libstdcxx-too-old", "cxx-abi-mismatch",
          "cudnn-mismatch", "cudnn-wrong-cuda", "driver-missing", "driver-stub", "driver-too-old",
          "driver-mismatch", "gpu-unsupported", "gpu-jit", "gpu-hidden", "gpu-memory", "gpu-fault",
          "cuda-after-fork", "cpu-fallback", "launch-failed", "call-failed", "known-defect",
          "wrong-result", "nonfinite-output", "not-checked");

}  // namespace tfguard
