// Rules for a build that does not fit the processor or the GPU, or that gives up on the GPU.

#include <charconv>
#include <csignal>
#include <set>

#include "base/text.h"
#include "forensics/knowledge/drivers.h"
#include "forensics/knowledge/symptoms.h"
#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

bool has_aborted(const Facts& facts) {
  const std::optional<Termination>& end = facts.activity.termination;
  return end && end->signal == SIGABRT && !facts.fault;
}

CacheFlaws flaws_of_cache(const Facts& facts) {
  constexpr uint64_t kEnough = uint64_t{2} << 30;
  const std::string size = facts.variable("CUDA_CACHE_MAXSIZE");
  uint64_t bytes = 0;
  std::from_chars(size.data(), size.data() + size.size(), bytes);
  return {facts.variable("CUDA_CACHE_DISABLE") == "1", !facts.process.unwritable_jit_cache.empty(),
          bytes < kEnough};
}

void find_misfits_on(const Facts& facts, const Device& device, Problems& found) {
  std::vector<GpuCode> unfit;
  std::vector<GpuCode> compiled;
  // Holds (is essential, fit), so that an essential file takes priority over the others.
  std::pair<bool, Fit> worst(false, Fit::kNative);
  for (const GpuCode& code : facts.gpu_code) {
    const Fit fit = fit_of(facts, code, architecture_of(device));
    // The driver compiles a generated kernel in an instant.
    if (code.is_generated && fit == Fit::kCompiled) continue;
    if (fit > Fit::kNative) (fit == Fit::kCompiled ? compiled : unfit).push_back(code);
    if (fit > Fit::kCompiled) worst = std::max(worst, {is_essential(facts, code), fit});
  }
  const auto [is_error, fit] = worst;
  const std::string gpu = device.compute_capability.text();
  if (!unfit.empty())
    add(found, Id::kGpuUnsupported, UnfitCode{device, fit, unfit},
        gpu + (is_error ? " error" : " warning"), is_error ? Severity::kError : Severity::kWarning,
        fit == Fit::kKnownToFail ? Confidence::kLikely : Confidence::kProven)
        .may_need_another_build = is_error;
  const CacheFlaws cache = flaws_of_cache(facts);
  if (!compiled.empty() && !is_error && (cache.is_off || cache.is_unwritable || cache.is_small))
    add(found, Id::kGpuJit, CompiledAtEveryStart{{device, Fit::kCompiled, compiled}, cache},
        gpu + " warning", Severity::kWarning);
}

// Many jobs never meet such a defect, so it is an error only once the library has failed.
void find_defective_library(const Facts& facts, const Device& device, const Library& library,
                            Problems& found) {
  const GpuDefect* defect =
      defect_on(architecture_of(device), library.family(), library.version.number);
  if (!defect || !library.is_first_load()) return;
  const bool has_failed =
      std::ranges::count(facts.failed_calls, library.id, &FailedCall::library) != 0 ||
      std::ranges::any_of(facts.bad_calls, [&](const BadCall& bad) {
        return bad.library == library.id && bad.as<Failed>() && !is_refused_trial(bad);
      });
  if (!has_failed && !facts.prediction) return;
  Problem& problem =
      add(found, Id::kKnownDefect, DefectiveLibrary{library, device, *defect}, library.path,
          has_failed ? Severity::kError : Severity::kNote, Confidence::kLikely);
  problem.family = defect->family;
  problem.may_need_another_build = true;
}

void find_defective_xla(const Facts& facts, const Device& device, Problems& found) {
  const int gpu = architecture_of(device);
  // A build that cannot run on the GPU at all has its own problem.
  const auto cannot_run = [&](const GpuCode& code) {
    return belongs_to_framework(facts, code) && fit_of(facts, code, gpu) > Fit::kCompiled;
  };
  if (facts.framework && has_xla_defect(facts.framework->name, facts.framework->cuda, gpu) &&
      (has_aborted(facts) || facts.prediction) && std::ranges::none_of(facts.gpu_code, cannot_run))
    add(found, Id::kKnownDefect, DefectiveXla{device}, "xla",
        has_aborted(facts) ? Severity::kError : Severity::kWarning, Confidence::kLikely)
        .may_need_another_build = true;
}

// Without any ptxas, XLA aborts the process instead of raising an exception.
bool has_died_of(const Facts& facts, const XlaTools& tools) {
  if (facts.exception) return facts.exception->topic == Topic::kXlaTools;
  return tools.ptxas.empty() && has_aborted(facts) && facts.failed_calls.empty() &&
         has_any(facts.activity.termination->site.op_type, {"Xla", "_inference_"});
}

bool has_missed_a_library(const Facts& facts, const Framework& framework) {
  const auto is_missed = [&](const std::string& name) {
    return std::ranges::count(framework.needs, name) != 0 && !facts.has_loaded(name);
  };
  const UnmetDependencies* predicted = facts.unmet_dependencies_of("");
  return (predicted &&
          std::ranges::any_of(predicted->libraries, is_missed, &MissingLibrary::name)) ||
         std::ranges::any_of(facts.libraries, [&](const Library& library) {
           return library.state == LoadState::kFailed && is_missed(library.name);
         });
}

bool has_no_driver_to_use(const Facts& facts) {
  const bool failed =
      std::ranges::count(facts.start_failures, false, &StartFailure::is_after_fork) != 0;
  return facts.driver.devices.empty() && (failed || (facts.unmet_dependencies_of("libcuda.so.1") &&
                                                     !facts.loaded(Family::kDriver)));
}

// The message says so, or the job was given a GPU by number and then crashed.
bool has_died_for_want_of_gpu(const Facts& facts) {
  if (!facts.exception) {
    const std::optional<Failure> failure = end_of(facts).failure;
    return failure && failure->likely_signal() == SIGSEGV &&
           !facts.variable("CUDA_VISIBLE_DEVICES").empty();
  }
  return std::ranges::any_of(facts.exception->symptoms.known, [](const std::string& key) {
    const Symptom* symptom = symptom_named(key);
    return symptom && has_any(symptom->causes, {name_of(Id::kCpuFallback)});
  });
}

}  // namespace

void find_unsupported_processor(const Facts& facts, Problems& found) {
  if (facts.framework && facts.framework->needs_avx)
    add(found, Id::kCpuUnsupported, LacksAvx()).may_need_another_build = true;
}

void find_gpu_misfits(const Facts& facts, Problems& found) {
  std::set<int> judged;
  for (const Device& device : facts.driver.devices) {
    if (judged.insert(architecture_of(device)).second) find_misfits_on(facts, device, found);
  }
  // The default size alone is no problem, because no code is known to need a larger cache.
  const CacheFlaws cache = flaws_of_cache(facts);
  const bool is_limited = cache.is_small && !facts.variable("CUDA_CACHE_MAXSIZE").empty();
  if (facts.prediction && std::ranges::count(found, Id::kGpuJit, &Problem::id) == 0 &&
      (cache.is_off || cache.is_unwritable || is_limited))
    add(found, Id::kGpuJit, PoorCache{cache}, "cache", Severity::kNote);
}

void find_gpu_defects(const Facts& facts, Problems& found) {
  for (const Device& device : facts.driver.devices) {
    for (const Library& library : facts.libraries)
      find_defective_library(facts, device, library, found);
    find_defective_xla(facts, device, found);
  }
}

void find_missing_xla_tools(const Facts& facts, Problems& found) {
  if (!facts.framework || !facts.xla_tools) return;
  const XlaTools& tools = *facts.xla_tools;
  const Version& cuda = tools.ptxas_cuda;
  const bool has_died = has_died_of(facts, tools);
  std::optional<Device> unknown;
  for (const Device& device : facts.driver.devices) {
    if (!unknown && cuda.known() && cuda < generation_of(architecture_of(device)).first_cuda)
      unknown = device;
  }
  const bool has_refused_ptx =
      facts.exception && std::ranges::count(facts.exception->symptoms.known, "ptxas-too-old") != 0;
  const bool is_too_old = unknown || has_refused_ptx ||
                          (cuda.known() && cuda.major_part() < facts.framework->cuda.major_part());
  if ((has_died || facts.prediction || unknown) &&
      (is_too_old || tools.ptxas.empty() || tools.libdevice.empty()))
    add(found, Id::kXlaToolsMissing, UnusableXlaTools{tools, is_too_old, unknown}, "",
        has_died ? Severity::kError : Severity::kNote, Confidence::kLikely);
}

// A framework falls back to the CPU without an error.
void find_cpu_fallback(const Facts& facts, const Problems& causes, Problems& found) {
  const std::optional<Framework>& framework = facts.framework;
  if (!framework || is_on_the_cpu_on_purpose(facts)) return;
  const bool has_devices = !facts.driver.devices.empty();
  const bool is_gpu_there = has_devices || facts.process.kernel_module.known() ||
                            std::ranges::count(causes, Id::kDriverMismatch, &Problem::id) != 0;
  const auto is_its_failed_load = [&](const Library& library) {
    return library.state == LoadState::kFailed && framework->holds(library.requested_by);
  };
  const bool has_died_of_gpu = facts.exception && facts.exception->topic == Topic::kGpu;
  if (framework->is_cpu_build && !framework->displaced_package.empty()) {
    add(found, Id::kCpuFallback, CpuBuild(), "",
        is_gpu_there ? Severity::kError : Severity::kWarning);
  } else if (framework->is_cpu_build) {
    const bool has_missed_it = has_died_for_want_of_gpu(facts);
    if (is_gpu_there && !facts.has_used_gpu())
      add(found, Id::kCpuFallback, CpuBuild(), "",
          has_missed_it ? Severity::kError : Severity::kNote)
          .may_need_another_build = has_missed_it;
  } else if ((has_devices && framework->is_tensorflow() &&
              has_missed_a_library(facts, *framework)) ||
             (is_gpu_there && has_no_driver_to_use(facts) &&
              (framework->is_tensorflow() ||
               (framework->cuda.known() && !facts.prediction && !has_died_of_gpu)))) {
    // Until TensorFlow's own load fails, the failures may come from a job that only probes names.
    Problem& fallback = add(found, Id::kCpuFallback, CpuFallback());
    if (std::ranges::any_of(causes, &Problem::as<FailedStart>)) fallback.cause = Id::kCallFailed;
    fallback.is_provisional = has_devices && !facts.unmet_dependencies_of("") &&
                              std::ranges::none_of(facts.libraries, is_its_failed_load);
  }
}

}  // namespace tfguard
