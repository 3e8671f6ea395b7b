// Every finding that a rule can give. docs/reference/findings.md has a section for each.
#pragma once

#include <span>

#include "forensics/facts/names.h"

namespace tfguard {

// Each row has the enumerator, the public id, and the errors that can cause this finding. Reports
// use the order of the rows, so a cause stands above its consequences.
// clang-format off
#define TFGUARD_FINDING_IDS(X) \
  X(kCpuUnsupported, "cpu-unsupported", kNoCauses) \
  X(kDriverStub, "driver-stub", kNoCauses) \
  X(kDriverMismatch, "driver-mismatch", kNoCauses) \
  X(kDriverTooOld, "driver-too-old", kNoCauses) \
  X(kPackageConflict, "package-conflict", kNoCauses) \
  X(kLibraryDamaged, "library-damaged", kNoCauses) \
  X(kGlibcTooOld, "glibc-too-old", kNoCauses) \
  X(kLibstdcxxTooOld, "libstdcxx-too-old", kNoCauses) \
  X(kLibraryMissing, "library-missing", kNoCauses) \
  X(kLibraryOffPath, "library-off-path", kNoCauses) \
  X(kLibraryMisnamed, "library-misnamed", kNoCauses) \
  X(kLibraryMixed, "library-mixed", kNoCauses) \
  X(kCxxAbiMismatch, "cxx-abi-mismatch", kNoCauses) \
  X(kDriverMissing, "driver-missing", kNoCauses) \
  X(kGpuHidden, "gpu-hidden", kNoCauses) \
  X(kGpuBusy, "gpu-busy", kNoCauses) \
  X(kCudaAfterFork, "cuda-after-fork", kNoCauses) \
  X(kCpuFallback, "cpu-fallback", kCausesOfFallback) \
  X(kGpuUnsupported, "gpu-unsupported", kNoCauses) \
  X(kGpuJit, "gpu-jit", kNoCauses) \
  X(kCudnnMismatch, "cudnn-mismatch", kNoCauses) \
  X(kCudnnWrongCuda, "cudnn-wrong-cuda", kNoCauses) \
  X(kXlaToolsMissing, "xla-tools-missing", kNoCauses) \
  X(kGpuHardware, "gpu-hardware", kNoCauses) \
  X(kGpuFault, "gpu-fault", kCausesOfFault) \
  X(kGpuMemory, "gpu-memory", kNoCauses) \
  X(kKnownDefect, "known-defect", kNoCauses) \
  X(kCodeOutdated, "code-outdated", kNoCauses) \
  X(kToolMissing, "tool-missing", kNoCauses) \
  X(kMachineLimit, "machine-limit", kNoCauses) \
  X(kLaunchFailed, "launch-failed", kCausesOfFailedCall) \
  X(kCallFailed, "call-failed", kCausesOfFailedCall) \
  X(kWrongResult, "wrong-result", kCausesOfBadOutput) \
  X(kNonfiniteOutput, "nonfinite-output", kCausesOfBadOutput) \
  X(kNonfiniteLoss, "nonfinite-loss", kCausesOfBadLoss) \
  X(kReducedPrecision, "reduced-precision", kNoCauses) \
  X(kJobStalled, "job-stalled", kNoCauses) \
  X(kJobFailed, "job-failed", kNoCauses) \
  X(kNotChecked, "not-checked", kNoCauses)
// clang-format on

#define TFGUARD_ENUMERATOR(id, name, causes) id,
enum class Id { TFGUARD_FINDING_IDS(TFGUARD_ENUMERATOR) };
#undef TFGUARD_ENUMERATOR

#define TFGUARD_NAME(id, name, causes) std::string_view(name),
constexpr auto names(Id /*tag*/) { return std::array{TFGUARD_FINDING_IDS(TFGUARD_NAME)}; }
#undef TFGUARD_NAME

enum class Severity { kError, kWarning, kNote };
enum class Confidence { kProven, kLikely, kPossible };

constexpr auto names(Severity /*tag*/) { return words("error", "warning", "note"); }
constexpr auto names(Confidence /*tag*/) { return words("proven", "likely", "possible"); }

// The errors that can explain a finding with this id, the most likely first.
std::span<const Id> causes_of(Id id);

}  // namespace tfguard
