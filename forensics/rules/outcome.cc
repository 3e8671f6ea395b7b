// The outcome sets the severity. A problem is an error if the job died of it, lost its GPU, or kept
// a bad value. What the job survived, or never used, is a note.

#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

// Returns the file whose load has failed, or an empty string for another kind of problem.
std::string unloadable_file(const Problem& problem) {
  if (const auto* one = problem.as<MissingLibraries>()) return one->needed_by;
  if (const auto* one = problem.as<MissingVersion>()) return one->missing.needed_by;
  if (const auto* one = problem.as<OtherAbi>()) return one->symbols.front().needed_by;
  if (const auto* one = problem.as<UnboundSymbols>()) return one->symbols.front().needed_by;
  return "";
}

bool is_for_computing(const Library& library) {
  const Family family = library.family();
  return family != Family::kNone && family != Family::kDriver && family != Family::kCudart;
}

bool gives_gpu_work(const std::string& function) { return is_for(Purpose::kWork, function); }

class Hindsight {
 public:
  Hindsight(const Facts& facts, const Problems& found)
      : facts_(facts),
        has_died_(std::ranges::any_of(
            found,
            [](const Problem& one) { return one.id == Id::kJobFailed && one.is_complaint(); })),
        has_ended_well_(end_of(facts).kind == ProcessEnd::Kind::kKnown && !has_died_) {
    for (const Problem& one : found) {
      if (one.id == Id::kJobFailed) cause_of_death_ = one.cause;
    }
  }

  bool has_died_of(const Problem& problem) const {
    return problem.id == cause_of_death_ && problem.as<CallFailure>();
  }

  bool excuses(const Problem& problem) const {
    if (problem.id == cause_of_death_) return false;
    if (const auto* failure = problem.as<CallFailure>()) return has_survived(*failure);
    if (const auto* old = problem.as<OldDriver>(); old && is_disproved(*old)) return true;
    if (!facts_.framework || !(problem.is_about_setup() || problem.id == Id::kCpuFallback))
      return false;
    const std::string file = unloadable_file(problem);
    // Jobs try optional packages, and Python reports the failure of any other.
    if (!is_frameworks_file(facts_, file) && family_of(file) == Family::kNone) return true;
    const bool stops_import = (is_full_path(file) && family_of(file) == Family::kNone) ||
                              problem.id == Id::kPackageConflict ||
                              problem.id == Id::kCpuUnsupported || problem.as<CpuBuild>();
    // JAX opens and tests its libraries once it wants the GPU, and takes the CPU if one fails.
    const bool is_refused = facts_.framework->needs.empty() &&
                            (problem.as<MissingLibraries>() || problem.as<UnfitLibrary>() ||
                             problem.as<DamagedLibrary>());
    return !stops_import && !is_refused && is_gpu_unwanted();
  }

 private:
  // A refusal is often the answer to a try, so it counts only if the job dies and has not got past
  // it.
  bool has_survived(const CallFailure& failure) const {
    const FailedCall& call = failure.call;
    if (failure.product || call.gpu.is_faulted) return false;
    const Activity& activity = facts_.activity;
    const auto has_later = [&](const auto& is_wanted) {
      return std::ranges::any_of(activity.calls, [&](const Call& later) {
        return later.start_ns > call.time_ns && later.duration_ns && later.status == 0 &&
               is_wanted(activity.functions[later.function].name);
      });
    };
    // Work that was not done has left a wrong value.
    if (gives_gpu_work(call.function) || call.function.ends_with("Synchronize")) return false;
    if (has_later([&](const std::string& name) { return name == call.function; })) return true;
    if (is_for(Purpose::kTry, call.function) && failure.meaning != Meaning::kOutOfMemory)
      return !has_died_;
    return has_ended_well_ && has_later(gives_gpu_work);
  }

  // The framework's files name a CUDA, but the libraries that it really loads may be older.
  bool is_disproved(const OldDriver& old) const {
    return old.reason == OldDriver::For::kCuda && has_ended_well_ &&
           facts_.activity.has_computed() && facts_.start_failures.empty() &&
           facts_.failed_calls.empty();
  }

  // TensorFlow opens cuBLAS and the others once the job asks for a GPU, and only cudart before. For
  // another framework, only the end shows that it never wanted one.
  bool is_gpu_unwanted() const {
    if (facts_.has_used_gpu() || !facts_.start_failures.empty() || !facts_.failed_calls.empty() ||
        !facts_.bad_calls.empty() || facts_.unmet_dependencies_of("libcuda.so.1"))
      return false;
    const bool is_alone = facts_.other_frameworks.empty();
    const auto is_asked_for = [&](const Library& library) {
      return is_for_computing(library) && library.found_by != SearchSource::kPreload &&
             (is_alone || facts_.framework->holds(library.requested_by));
    };
    if (!facts_.framework->needs.empty())
      return std::ranges::none_of(facts_.libraries, is_asked_for);
    const auto is_called = [&](const FunctionTotals& function) {
      const Library* library = facts_.library(function.library);
      return function.calls != 0 && library && is_for_computing(*library);
    };
    return (has_ended_well_ || (!is_alone && !has_died_)) &&
           std::ranges::none_of(facts_.activity.functions, is_called);
  }

  const Facts& facts_;
  const bool has_died_;
  const bool has_ended_well_;
  std::optional<Id> cause_of_death_;
};

}  // namespace

void excuse_by_outcome(const Facts& facts, Problems& found) {
  if (facts.prediction && !facts.excused) return;
  const Hindsight hindsight(facts, found);
  for (Problem& problem : found) {
    problem.is_excused |=
        problem.is_complaint() &&
        (facts.excused
             ? facts.excused->contains({std::string(name_of(problem.id)), problem.subject})
             : hindsight.excuses(problem));
    if (problem.is_excused) problem.severity = Severity::kNote;
    if (problem.severity == Severity::kWarning && hindsight.has_died_of(problem))
      problem.severity = Severity::kError;
  }
}

}  // namespace tfguard
