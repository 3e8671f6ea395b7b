// Each kind of problem has a function that writes its summary, details and evidence.
#pragma once

#include "forensics/present/finding.h"

namespace tfguard {

void describe(const Facts& facts, const OverwrittenFile& one, Finding& finding);
void describe(const Facts& facts, const PackageTooNew& one, Finding& finding);
void describe(const Facts& facts, const UnmetRequirement& one, Finding& finding);
void describe(const Facts& facts, const UnequalJaxPlugin& one, Finding& finding);
void describe(const Facts& facts, const UnfitAddOn& one, Finding& finding);
void describe(const Facts& facts, const DamagedLibrary& one, Finding& finding);
void describe(const Facts& facts, const MissingLibraries& one, Finding& finding);
void describe(const Facts& facts, const MissingVersion& one, Finding& finding);
void describe(const Facts& facts, const OtherAbi& one, Finding& finding);
void describe(const Facts& facts, const UnboundSymbols& one, Finding& finding);
void describe(const Facts& facts, const MixedRelease& one, Finding& finding);
void describe(const Facts& facts, const MisnamedLibrary& one, Finding& finding);
void describe(const Facts& facts, const BorrowedLibraries& one, Finding& finding);
void describe(const Facts& facts, const UnfitLibrary& one, Finding& finding);
void describe(const Facts& facts, const UnfitCudnn& one, Finding& finding);
void describe(const Facts& facts, const OldDriver& one, Finding& finding);
void describe(const Facts& facts, const MissingDriver& one, Finding& finding);
void describe(const Facts& facts, const StubDriver& one, Finding& finding);
void describe(const Facts& facts, const MismatchedDriver& one, Finding& finding);
void describe(const Facts& facts, const HiddenGpu& one, Finding& finding);
void describe(const Facts& facts, const ForkedAfterCuda& one, Finding& finding);
void describe(const Facts& facts, const FailedStart& one, Finding& finding);
void describe(const Facts& facts, const BusyGpu& one, Finding& finding);
void describe(const Facts& facts, const LacksAvx& one, Finding& finding);
void describe(const Facts& facts, const CpuBuild& one, Finding& finding);
void describe(const Facts& facts, const CpuFallback& one, Finding& finding);
void describe(const Facts& facts, const UnfitCode& one, Finding& finding);
void describe(const Facts& facts, const CompiledAtEveryStart& one, Finding& finding);
void describe(const Facts& facts, const PoorCache& one, Finding& finding);
void describe(const Facts& facts, const UnusableXlaTools& one, Finding& finding);
void describe(const Facts& facts, const DefectiveLibrary& one, Finding& finding);
void describe(const Facts& facts, const DefectiveXla& one, Finding& finding);
void describe(const Facts& facts, const Suspect& one, Finding& finding);
void describe(const Facts& facts, const HardwareFault& one, Finding& finding);
void describe(const Facts& facts, const KernelFault& one, Finding& finding);
void describe(const Facts& facts, const LackOfMemory& one, Finding& finding);
void describe(const Facts& facts, const CallFailure& one, Finding& finding);
void describe(const Facts& facts, const RefusedTrial& one, Finding& finding);
void describe(const Facts& facts, const DefectiveCall& one, Finding& finding);
void describe(const Facts& facts, const DefectiveConvolution& one, Finding& finding);
void describe(const Facts& facts, const WrongResult& one, Finding& finding);
void describe(const Facts& facts, const NonFiniteOutput& one, Finding& finding);
void describe(const Facts& facts, const NonFiniteLoss& one, Finding& finding);
void describe(const Facts& facts, const BadOp& one, Finding& finding);
void describe(const Facts& facts, const RoundedToTf32& one, Finding& finding);
void describe(const Facts& facts, const ChecksStopped& one, Finding& finding);
void describe(const Facts& facts, const ChecksInconclusive& one, Finding& finding);
void describe(const Facts& facts, const NothingChecked& one, Finding& finding);
void describe(const Facts& facts, const Stall& one, Finding& finding);
void describe(const Facts& facts, const JobFailure& one, Finding& finding);

void describe_call(const Facts& facts, const ObservedCall& call, Finding& finding);
// Adds the position of an output's element, given its index in the result of a check.
void add_position(const Facts& facts, const Operation& operation, uint64_t index, Finding& finding);
// Says why the loader did not take the copy that fits, if there is one.
void describe_shadowed(const std::optional<Shadowed>& shadowed, Finding& finding);

// Returns the framework's name if the file belongs to the framework, or else the file's name.
std::string dependent_name(const Facts& facts, const std::string& path);
// Returns text such as "TensorFlow 1.14.0", or else "the job".
std::string who_exactly(const Facts& facts);
// Returns text such as "MatMul failed at train.py:24", where `what` is "failed".
std::string deed(const Facts& facts, const std::string& function, const CallSite& site,
                 std::string_view what);

// Adds Problem::suspects, of which there must be one.
void list_suspects(const Facts& facts, Finding& finding);

}  // namespace tfguard
