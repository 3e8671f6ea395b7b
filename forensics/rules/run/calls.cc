// Rules for failed calls. One status can have many causes, so the GPU's state selects the cause.

#include <cuda.h>
#include <fmt/format.h>

#include "base/text.h"
#include "forensics/knowledge/functions.h"
#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

LackOfMemory::Holder holder_of(const GpuState& gpu) {
  using enum LackOfMemory::Holder;
  if (!gpu.own_bytes || (!gpu.total_bytes && *gpu.own_bytes != 0)) return kUnknown;
  return gpu.total_bytes && *gpu.own_bytes > (*gpu.total_bytes - gpu.free_bytes.value_or(0)) / 2
             ? kJob
             : kOthers;
}

// If the driver did not report the free memory, the status is the only evidence.
Problem& add_lack_of_memory(const FailedCall& call, bool is_proven, Problems& found) {
  return add(found, Id::kGpuMemory, LackOfMemory{call.function, call.gpu, holder_of(call.gpu)}, "",
             Severity::kError,
             is_proven && call.gpu.free_bytes ? Confidence::kProven : Confidence::kLikely);
}

// cuBLAS and cuDNN need some hundreds of MiB for their kernels and workspace.
bool is_starved(const GpuState& gpu) { return gpu.free_bytes && *gpu.free_bytes < 512 << 20; }

// TensorFlow's pool leaves about 5% of the memory free, and cuDNN 8 and later can need over 1 GiB
// to start.
bool may_be_starved(const FailedCall& call) {
  const GpuState& gpu = call.gpu;
  return gpu.own_bytes && gpu.total_bytes && *gpu.own_bytes > *gpu.total_bytes / 10 * 8 &&
         is_for(Purpose::kLibraryStart, call.function) && gpu.free_bytes &&
         *gpu.free_bytes < uint64_t{2} << 30;
}

// Finds the cause of the last problem, which is a CallFailure. A lack of memory is added too.
void explain_failure(const Facts& facts, const Problems& causes, Problems& found) {
  Problem& problem = found.back();
  const FailedCall call = problem.as<CallFailure>()->call;
  const Meaning meaning = problem.as<CallFailure>()->meaning;
  const Library* library = facts.library(call.library);
  problem.family = library ? parent_family(library->family()) : Family::kNone;
  problem.cause = cause_among(causes, problem);
  for (const Problem& cause : causes) {
    if (!problem.cause && cause.as<DefectiveLibrary>() && cause.family == problem.family)
      problem.cause = cause.id;
  }
  // An out-of-memory status is trusted unless much memory is free. A generic status is blamed on
  // memory only if little is free.
  const GpuState& gpu = call.gpu;
  const bool is_plenty =
      gpu.free_bytes && gpu.total_bytes && *gpu.free_bytes > *gpu.total_bytes / 4;
  const bool says_so = meaning == Meaning::kOutOfMemory && !is_plenty &&
                       !is_for(Purpose::kHostMemory, call.function);
  const bool is_unexplained = meaning == Meaning::kOther && !problem.cause;
  if (gpu.is_faulted && facts.fault) {
    problem.cause = is_hardware_fault(facts.fault->status) ? Id::kGpuHardware : Id::kGpuFault;
  } else if (says_so || (is_unexplained && (is_starved(gpu) || may_be_starved(call)))) {
    // A cache that cannot be written is a fact, and the need for that much memory only a guess.
    const bool has_rival = !says_so && !is_starved(gpu) &&
                           problem.as<CallFailure>()->is_failed_library_start() &&
                           !facts.process.unwritable_jit_cache.empty();
    if (!has_rival) problem.cause = Id::kGpuMemory;
    Problem& lack = add_lack_of_memory(call, says_so, found);
    if (has_rival)
      std::tie(lack.severity, lack.confidence) =
          std::pair(Severity::kWarning, Confidence::kPossible);
  }
}

// A steady job takes its memory in its first steps. A pool that was taken whole shows nothing.
bool may_have_grown(const Facts& facts, const GpuState& gpu) {
  if (!gpu.own_bytes || *gpu.own_bytes > gpu.total_bytes.value_or(0) / 10 * 9) return true;
  constexpr uint32_t kFirstSteps = 3;
  const Activity& activity = facts.activity;
  uint32_t step = 0;
  for (const Call& call : activity.calls) {
    step = std::max(step, call.step.number);
    if (step > kFirstSteps && step < activity.last_op->step.number && call.status == 0 &&
        is_for(Purpose::kAllocation, activity.functions[call.function].name))
      return true;
  }
  return false;
}

// The trace counts a function's failures at all sites together, so the first site gets the rest.
uint64_t failures_of(const Facts& facts, const FailedCall& call) {
  const auto is_alike = [&](const FailedCall& other) { return other.fails_like(call); };
  if (&*std::ranges::find_if(facts.failed_calls, is_alike) != &call) return 1;
  const auto sites = static_cast<uint64_t>(std::ranges::count_if(facts.failed_calls, is_alike));
  for (const FunctionTotals& totals : facts.activity.functions) {
    if (totals.name == call.function && totals.library == call.library &&
        totals.last_failure == call.status)
      return std::max(totals.failures, sites) - (sites - 1);
  }
  return 1;
}

}  // namespace

Problem& add_about_call(Problems& found, Id id, RunProblem what, const ObservedCall& call) {
  Problem& problem = add(found, id, std::move(what));
  problem.family = call.operation.family();
  problem.site = call.site;
  problem.time_ns = call.time_ns;
  problem.device = call.device;
  return problem;
}

Problem& add_about_bad_call(Problems& found, const Facts& facts, Id id, RunProblem what,
                            const BadCall& bad) {
  Problem& problem = add_about_call(found, id, std::move(what), bad);
  problem.subject = kind_of(bad);
  problem.blames_card = !bad.as<Failed>() && is_library_fault(bad);
  problem.count = facts.occurrences(bad);
  return problem;
}

Severity severity_of(const Facts& facts, const FailedCall& call) {
  if (meaning_of(facts.library(call.library), call.status) == Meaning::kOutOfMemory &&
      is_for(Purpose::kAllocation, call.function) && !is_for(Purpose::kHostMemory, call.function))
    return Severity::kNote;
  // cudart loads every module of a program, including those that the job never uses.
  if (is_for(Purpose::kLoadingCode, call.function) && call.status == CUDA_ERROR_NO_BINARY_FOR_GPU)
    return Severity::kWarning;
  return is_for(Purpose::kSetting, call.function) ? Severity::kWarning : Severity::kError;
}

void find_failed_calls(const Facts& facts, const Problems& causes, Problems& found) {
  if (is_on_the_cpu_on_purpose(facts)) return;
  for (const FailedCall& call : facts.failed_calls) {
    const Severity severity = severity_of(facts, call);
    if (severity == Severity::kNote) {
      Problem& refusal = add_lack_of_memory(call, true, found);
      refusal.subject = "allocation";
      refusal.severity = severity;
      continue;
    }
    Problem& problem =
        add(found, Id::kCallFailed,
            CallFailure{call, meaning_of(facts.library(call.library), call.status)},
            fmt::format("{} {}{}", call.function, call.status, site_suffix(call.site)), severity);
    problem.site = call.site;
    problem.time_ns = call.time_ns;
    problem.device = call.device;
    problem.count = failures_of(facts, call);
    explain_failure(facts, causes, found);
  }
}

void find_failed_products(const Facts& facts, const Problems& causes, Problems& found) {
  for (const BadCall& bad : facts.bad_calls) {
    const auto* const failed = bad.as<Failed>();
    if (is_refused_trial(bad)) {
      add_about_bad_call(found, facts, Id::kLaunchFailed, RefusedTrial{bad}, bad).severity =
          Severity::kNote;
    } else if (failed) {
      const CallFailure failure{
          {bad.function, bad.library, bad.thread, bad.time_ns, failed->status, failed->gpu},
          meaning_of(facts.library(bad.library), failed->status),
          bad};
      add_about_bad_call(found, facts, Id::kLaunchFailed, failure, bad);
      explain_failure(facts, causes, found);
    }
  }
}

// A framework that has filled its pool raises an exception, and no CUDA call need fail.
void find_exhausted_pool(const Facts& facts, const Problems& /*causes*/, Problems& found) {
  if (!facts.exception || facts.exception->topic != Topic::kGpuMemory ||
      facts.driver.devices.empty())
    return;
  GpuState gpu;
  // A pool that is sized by the free memory is small without any refusal.
  if (const auto& use = facts.gpu_use;
      use && use->free_bytes && use->total_bytes && *use->free_bytes < *use->total_bytes / 2) {
    gpu.free_bytes = use->free_bytes;
    gpu.total_bytes = use->total_bytes;
    gpu.own_bytes = 0;
  }
  for (const FailedCall& call : facts.failed_calls) {
    if (severity_of(facts, call) == Severity::kNote) gpu = call.gpu;
  }
  LackOfMemory lack{"", gpu, holder_of(gpu)};
  for (const OtherFramework& other : facts.other_frameworks) {
    if (other.name != facts.framework->name && lack.holder != LackOfMemory::Holder::kOthers &&
        matches_any(row_of(other.name).memory_errors, facts.exception->type))
      lack.starved = other.name;
  }
  // Without training steps, the count is of an op's runs, of which one pass has many.
  if (const auto& op = facts.activity.last_op;
      op && op->step.number > (op->step.call != 0 ? 10 : 200) && may_have_grown(facts, gpu))
    lack.steps_survived = op->step.number - 1;
  add(found, Id::kGpuMemory, lack, "pool");
}

void find_gpu_fault(const Facts& facts, const Problems& /*causes*/, Problems& found) {
  if (!facts.fault || is_on_the_cpu_on_purpose(facts)) return;
  const Fault& fault = *facts.fault;
  if (is_hardware_fault(fault.status)) {
    add(found, Id::kGpuHardware, HardwareFault()).blames_card = true;
  } else if (fault.culprit) {
    // Unless tfguard waited for all streams, work on another stream may have caused the fault.
    add_about_call(found, Id::kGpuFault, KernelFault(), *fault.culprit).confidence =
        fault.waited_for_all_streams ? Confidence::kProven : Confidence::kLikely;
  } else {
    add(found, Id::kGpuFault, KernelFault());
  }
  found.back().device = fault.device;
}

}  // namespace tfguard
