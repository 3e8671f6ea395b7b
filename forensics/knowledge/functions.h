// What a CUDA function is for, where that matters to the rules.
#pragma once

#include <string_view>

#include "forensics/knowledge/status.h"

namespace tfguard {

enum class Purpose {
  kQuery,       // It may fail as its normal answer.
  kCleanUp,     // Its failure does not affect the job's results.
  kHiddenWork,  // It is named like one of those, but copies data or can start a context.
  kAutotuning,  // Callers try algorithms until it accepts one.
  kTry,         // If it is refused, callers go on in another way.
  kSetting,
  kAllocation,
  kHostMemory,
  kContext,       // It starts one.
  kLibraryStart,  // It may have to load the library's kernels.
  kHandle,        // It creates that of cuBLAS or cuDNN.
  kLoadingCode,
  kWork,  // It computes or copies something.
  kLaunch,
  kGraphLaunch,
  kCollective,
  kPeerCopy,
};

// A function can have several purposes, and an ordinary call has none.
bool is_for(Purpose purpose, std::string_view function);

// Returns whether it is normal for a healthy job to get such a status from `function`.
bool is_expected_status(std::string_view function, Meaning meaning);

}  // namespace tfguard
