// Rules for a job that has died, or that makes no progress.

#include <csignal>

#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

// Returns whether the job went on computing after a fault that happened only once.
bool has_got_over(const Facts& facts, const Problem& fault) {
  constexpr int kManyCalls = 32;
  const auto is_later_product = [&](const Call& call) {
    const OutputKind output = facts.activity.functions[call.function].output;
    return call.start_ns > fault.time_ns && call.status == 0 &&
           (output == OutputKind::kGemm || output == OutputKind::kConvolution);
  };
  return fault.count == 1 && fault.time_ns &&
         std::ranges::count_if(facts.activity.calls, is_later_product) >= kManyCalls;
}

// A preloaded CUDA library reaches every shell and tool that the job starts.
bool is_bystander(const Facts& facts) {
  return !facts.framework && !facts.exception && !(facts.exit && facts.exit->is_own) &&
         std::ranges::count(facts.libraries, SearchSource::kPreload, &Library::found_by) != 0 &&
         std::ranges::all_of(facts.activity.functions,
                             [](const FunctionTotals& one) { return one.calls == 0; });
}

// A helper that only asked about the GPU gives its answer by failing. A shell script goes on after
// any failure, so there even its good end does not excuse an exception.
bool is_helper(const Facts& facts) {
  const Process& process = facts.process;
  if (facts.has_used_gpu() || process.rank) return false;
  if (!facts.exit) return process.is_probe;
  return !facts.exit->is_own && facts.exit->status == 0 && (process.is_probe || !facts.exception);
}

// A problem explains an exception only if the exception is about the same thing. The job's death
// can show that a note or a warning was not harmless.
bool explains(const Facts& facts, const Problem& cause) {
  const bool is_error = cause.severity == Severity::kError;
  const bool is_bad_value = cause.id == Id::kNonfiniteOutput || cause.id == Id::kNonfiniteLoss ||
                            cause.id == Id::kWrongResult || cause.id == Id::kKnownDefect;
  const bool is_failure =
      is_error || (cause.id == Id::kCallFailed && cause.severity == Severity::kWarning);
  if (cause.as<CpuBuild>()) return is_error;
  if (!facts.exception)
    return is_failure && cause.id != Id::kCpuFallback && !has_got_over(facts, cause);
  if (!facts.exception->imports.empty() && is_error && cause.id == Id::kPackageConflict)
    return true;
  switch (facts.exception->topic) {
    case Topic::kLoading:
      return is_error ? cause.is_provisional || cause.id == Id::kPackageConflict
                      : cause.as<MissingLibraries>() != nullptr;
    case Topic::kGpu:
      return is_failure && !is_bad_value;
    case Topic::kGpuMemory:
      return cause.id == Id::kGpuMemory;
    case Topic::kPackages:
      return is_error && cause.id == Id::kPackageConflict;
    case Topic::kXlaTools:
      return is_error && (cause.id == Id::kXlaToolsMissing || cause.id == Id::kGpuUnsupported);
    case Topic::kBadValue:
      return is_error && (is_bad_value || cause.id == Id::kGpuUnsupported);
    default:
      return false;
  }
}

}  // namespace

void find_job_failure(const Facts& facts, const Problems& causes, Problems& found) {
  const std::optional<Failure> failure = end_of(facts).failure;
  if (!failure || is_bystander(facts)) return;
  // Something outside the process sends these signals.
  const bool was_stopped = std::ranges::count(std::array{SIGKILL, SIGTERM, SIGINT, SIGHUP},
                                              failure->signal.value_or(0)) != 0;
  const Problem* cause = nullptr;
  for (const Problem& other : causes) {
    if (!was_stopped && explains(facts, other) &&
        (!cause || std::pair(other.severity, other.id) < std::pair(cause->severity, cause->id)))
      cause = &other;
  }
  const bool is_interrupted = failure->likely_signal() == SIGINT ||
                              (facts.exception && facts.exception->type == "KeyboardInterrupt");
  const bool is_tolerated = !cause && failure->likely_signal() == 0 && is_helper(facts);
  Problem& problem = add(found, Id::kJobFailed, JobFailure{*failure, is_interrupted},
                         is_interrupted                ? "interrupted"
                         : is_tolerated && !facts.exit ? "helper"
                                                       : "",
                         is_interrupted || is_tolerated ? Severity::kNote : Severity::kError);
  if (cause && problem.is_complaint()) problem.cause = cause->id;
}

// A process cannot notice its own stall, so the command does, and sets Activity::stall_seen_ns.
void find_stall(const Facts& facts, const Problems& causes, Problems& found) {
  const Activity& activity = facts.activity;
  const bool has_ended_well = activity.termination && activity.termination->status == 0;
  if (activity.stall_seen_ns == 0 || has_ended_well) return;
  const std::optional<uint64_t> since = activity.waiting_since(activity.stall_seen_ns);
  if (!since) return;
  const bool may_be_compiling = std::ranges::count(causes, Id::kGpuJit, &Problem::id) != 0;
  add(found, Id::kJobStalled, Stall{activity.stall_seen_ns - *since, may_be_compiling}, "",
      Severity::kError, may_be_compiling ? Confidence::kPossible : Confidence::kProven)
      .time_ns = since;
}

}  // namespace tfguard
