#include "forensics/knowledge/finding_ids.h"

namespace tfguard {
namespace {

constexpr std::span<const Id> kNoCauses;
constexpr Id kCausesOfFallback[] = {Id::kDriverStub,     Id::kDriverMismatch, Id::kDriverTooOld,
                                    Id::kLibraryDamaged, Id::kGlibcTooOld,    Id::kLibstdcxxTooOld,
                                    Id::kLibraryMissing, Id::kLibraryOffPath, Id::kLibraryMisnamed,
                                    Id::kLibraryMixed,   Id::kDriverMissing,  Id::kGpuHidden,
                                    Id::kGpuBusy};
constexpr Id kCausesOfFailedCall[] = {Id::kDriverStub,    Id::kDriverMismatch, Id::kDriverTooOld,
                                      Id::kLibraryMixed,  Id::kDriverMissing,  Id::kGpuHidden,
                                      Id::kGpuBusy,       Id::kCudaAfterFork,  Id::kGpuUnsupported,
                                      Id::kCudnnWrongCuda};
constexpr Id kCausesOfFault[] = {Id::kGpuUnsupported};
constexpr Id kCausesOfBadOutput[] = {Id::kGpuUnsupported, Id::kKnownDefect};
constexpr Id kCausesOfBadLoss[] = {Id::kGpuUnsupported, Id::kKnownDefect, Id::kWrongResult,
                                   Id::kNonfiniteOutput};

}  // namespace

std::span<const Id> causes_of(Id id) {
#define TFGUARD_CAUSES(id, name, causes) causes,
  static constexpr std::span<const Id> kCauses[] = {TFGUARD_FINDING_IDS(TFGUARD_CAUSES)};
#undef TFGUARD_CAUSES
  return kCauses[static_cast<size_t>(id)];
}

}  // namespace tfguard
