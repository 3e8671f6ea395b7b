// Rules for a driver that is too old, or under which CUDA does not start.

#include <cuda.h>

#include "forensics/knowledge/drivers.h"
#include "forensics/knowledge/functions.h"
#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

using For = OldDriver::For;

Problem& add_old_driver(Problems& found, OldDriver old) {
  const For reason = old.reason;
  Problem& problem =
      add(found, Id::kDriverTooOld, std::move(old), reason == For::kGpu ? "gpu" : "");
  problem.may_need_another_build = reason == For::kCuda || reason == For::kPtx;
  return problem;
}

// From CUDA 11 on, any driver for the same major version is enough.
OldDriver older_than_cuda(const Version& driver, const Version& cuda) {
  return {For::kCuda, driver, cuda.at_least(11, 0) ? Version{{cuda.major_part(), 0}} : cuda, cuda};
}

std::optional<OldDriver> why_driver_is_too_old(const Facts& facts) {
  const Version& driver = facts.driver.cuda;
  for (const Device& device : facts.driver.devices) {
    const Version first = generation_of(architecture_of(device)).first_cuda;
    // In a job, a driver that has listed the GPU knows it.
    if (facts.prediction && facts.prediction->is_gpu_named && driver < first)
      return OldDriver{For::kGpu, driver, first, {}, device.name};
  }
  if (is_driver_older_than_framework(facts)) return older_than_cuda(driver, facts.framework->cuda);
  for (const GpuCode& code : facts.gpu_code) {
    const Version needed = first_cuda_for_ptx(code.ptx_version);
    if (is_essential(facts, code) && needed > driver && must_be_compiled(facts, code))
      return OldDriver{For::kPtx, driver, needed, code.ptx_version, code.path};
  }
  for (const FailedCall& call : facts.failed_calls) {
    if (meaning_of(facts.library(call.library), call.status) == Meaning::kPtxTooNew)
      return OldDriver{For::kRefusedPtx, driver, {}, {}, call.function};
  }
  return std::nullopt;
}

// Under WSL, only the driver that Windows provides can reach the GPU.
bool is_wsls(const Copy& copy) { return copy.found_at.path.starts_with("/usr/lib/wsl/"); }

MismatchedDriver mismatched(const Facts& facts, Library driver, const StartFailure& failure) {
  if (!failure.other_drivers.empty()) driver.other_copies = failure.other_drivers;
  const Version& module = facts.process.kernel_module;
  for (const Copy& copy : driver.other_copies) {
    const Version& version = copy.version.number;
    // A compat driver is always newer than the machine's own.
    const bool may_be_own = copy.found_at.rule != SearchSource::kUnknown ||
                            (failure.status == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE &&
                             version < driver.version.number);
    if (is_wsls(copy) ||
        (module.known() ? version == module
                        : version.has_minor() && version != driver.version.number && may_be_own))
      return {driver, copy};
  }
  return {driver, {}};
}

FailedStart::Cause cause_on_machine(const Process& process, const StartFailure& failure) {
  using enum FailedStart::Cause;
  const bool is_vague = failure.status == CUDA_ERROR_UNKNOWN;
  if (failure.status == CUDA_ERROR_SYSTEM_NOT_READY || failure.lacks_fabric_manager)
    return kFabricManager;
  if (!failure.device_file.empty()) return kDeviceFile;
  if (!process.unwritable_jit_cache.empty() &&
      (is_vague || failure.status == CUDA_ERROR_OPERATING_SYSTEM))
    return kCache;
  return is_vague && process.kernel_module.known() ? kSuspension : kUnknown;
}

// Returns null if the failure has another cause. "Driver version is insufficient" has three.
Problem* explain(const Facts& facts, const StartFailure& failure, Problems& found) {
  const Library* driver = facts.loaded(Family::kDriver);
  const Library* failed = facts.library(failure.library);
  const Version& module = facts.process.kernel_module;
  if (failure.is_after_fork) return &add(found, Id::kCudaAfterFork, ForkedAfterCuda());
  // A framework asks for a GPU even if the job wants none, as PyTorch does in a backward pass.
  const std::optional<Failure> end = end_of(facts).failure;
  const bool has_given_up = facts.exception ? facts.exception->topic == Topic::kGpu
                                            : end && !end->is_commands && end->likely_signal() == 0;
  const bool is_mere_question =
      facts.framework && !facts.prediction && !module.known() && !has_given_up;
  if (!driver)
    return &add(found, Id::kDriverMissing, MissingDriver(), "",
                is_mere_question ? Severity::kNote : Severity::kError);
  if (failure.status == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH ||
      failure.status == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE)
    return &add(found, Id::kDriverMismatch, mismatched(facts, *driver, failure));
  if (failure.driver_is_stub || failure.status == CUDA_ERROR_STUB_LIBRARY) {
    const auto is_real = [](const Copy& copy) { return copy.version.number.has_minor(); };
    return &add(found, Id::kDriverStub,
                StubDriver{*driver, shadowed_copy(facts, *driver, is_real)});
  }
  if (failed && failed->family() == Family::kCudart) {
    const Version& needed = failed->version.number;
    const Version offered =
        failure.driver_cuda.known() ? failure.driver_cuda : cuda_of_driver(driver->version.number);
    if (!needed.known() || !driver_runs(offered, needed))
      return &add_old_driver(found, older_than_cuda(offered, needed));
    // The versions fit. A failure of the driver's own then says more, and a working GPU disproves
    // it.
    if (facts.start_failures.size() > 1 || facts.has_used_gpu() || !facts.framework) return nullptr;
  }
  if (meaning_of(failed, failure.status) == Meaning::kBusy) return nullptr;
  const bool sees_no_gpu =
      failure.status == CUDA_ERROR_NO_DEVICE || failure.status == CUDA_ERROR_INVALID_DEVICE;
  // Older drivers have no separate status for a mismatch with the kernel module.
  const bool differs =
      module.known() && driver->version.number.has_minor() && driver->version.number != module;
  const std::optional<std::string>& visible = failure.visible_devices;
  if (std::ranges::any_of(failure.other_drivers, is_wsls) || (sees_no_gpu && differs && !visible))
    return &add(found, Id::kDriverMismatch, mismatched(facts, *driver, failure));
  // The machine may also have no GPU at all.
  if (sees_no_gpu && visible && failure.device_file.empty())
    return &add(found, Id::kGpuHidden,
                HiddenGpu{*visible, *visible != facts.variable("CUDA_VISIBLE_DEVICES")}, "",
                Severity::kError, Confidence::kLikely);
  // A node without a GPU often has the driver's library, and a job may not mind.
  const bool is_harmless = failure.status == CUDA_ERROR_NO_DEVICE && !module.known() &&
                           !(facts.exception && facts.exception->topic == Topic::kGpu);
  return &add(found, Id::kCallFailed,
              FailedStart{failure, cause_on_machine(facts.process, failure)}, "start",
              is_harmless ? Severity::kNote : Severity::kError);
}

// A library load can fail for lack of the driver before any CUDA call fails.
Problem* find_absent_driver(const Facts& facts, Problems& found) {
  if (facts.loaded(Family::kDriver)) return nullptr;
  for (const UnmetDependencies& unmet : facts.unmet_dependencies) {
    for (const MissingLibrary& library : unmet.libraries) {
      if (family_of(library.name) != Family::kDriver || !library.elsewhere.empty()) continue;
      if (!unmet.is_bare_name())
        return &add(found, Id::kDriverMissing, MissingDriver{library.name, unmet.failed_file});
      if (!is_on_the_cpu_on_purpose(facts) && facts.framework &&
          facts.framework->holds(library.requested_by))
        return &add(found, Id::kDriverMissing, MissingDriver{library.name}, "looked for",
                    facts.process.kernel_module.known() ? Severity::kError : Severity::kNote);
    }
  }
  return nullptr;
}

bool is_driver_off_path(const Facts& facts) {
  Problems missing;
  find_missing_libraries(facts, missing);
  return std::ranges::any_of(missing, [](const Problem& problem) {
    const auto& list = *problem.as<MissingLibraries>();
    return list.are_elsewhere && family_of(list.libraries.front().name) == Family::kDriver;
  });
}

}  // namespace

bool is_driver_older_than_framework(const Facts& facts) {
  return facts.framework && is_too_new_for_driver(facts, facts.framework->cuda);
}

void find_old_driver(const Facts& facts, Problems& found) {
  if (!facts.driver.cuda.known()) return;
  if (std::optional<OldDriver> old = why_driver_is_too_old(facts))
    add_old_driver(found, std::move(*old));
}

void find_driver_faults(const Facts& facts, Problems& found) {
  if (is_driver_older_than_framework(facts) || is_driver_off_path(facts)) return;
  // The first failure that has an explanation also explains those after it.
  for (const StartFailure& failure : facts.start_failures) {
    Problem* problem = is_on_the_cpu_on_purpose(facts) ? nullptr : explain(facts, failure, found);
    if (!problem) continue;
    if (!failure.function.empty()) problem->failed_start = failure;
    return;
  }
  if (Problem* problem = find_absent_driver(facts, found)) problem->is_provisional = true;
}

// Exclusive compute mode, or MPS, keeps the GPU from the job.
void find_busy_gpu(const Facts& facts, Problems& found) {
  if (is_on_the_cpu_on_purpose(facts)) return;
  const bool is_exclusive = std::ranges::any_of(facts.driver.devices, &Device::is_exclusive);
  const auto judge = [&](const auto& failure) {
    const Library* library = facts.library(failure.library);
    // Older drivers have no status of their own for this.
    const bool is_refused_context = is_exclusive && failure.status == CUDA_ERROR_INVALID_DEVICE &&
                                    is_for(Purpose::kContext, failure.function);
    if (!is_refused_context && meaning_of(library, failure.status) != Meaning::kBusy) return;
    const bool is_mps = is_about_mps(library, failure.status);
    add(found, Id::kGpuBusy, BusyGpu{is_mps}, "", Severity::kError,
        is_mps || is_exclusive ? Confidence::kProven : Confidence::kLikely)
        .failed_start = {failure.function, failure.library, failure.status, {}, false, false, {}};
  };
  std::ranges::for_each(facts.start_failures, judge);
  std::ranges::for_each(facts.failed_calls, judge);
}

}  // namespace tfguard
