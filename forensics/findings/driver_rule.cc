// Why CUDA did not start. One message, "driver version is insufficient", has three causes.

#include <cuda.h>
#include <fmt/format.h>

#include <algorithm>

#include "forensics/facts/status.h"
#include "forensics/findings/path_fix.h"
#include "forensics/findings/releases.h"
#include "forensics/findings/rules.h"

namespace tfguard {
namespace {

const Library* loaded_driver(const Facts& facts) {
  const auto found =
      std::find_if(facts.libraries.begin(), facts.libraries.end(), [](const Library& library) {
        return library.state == LoadState::kLoaded && library.family() == Family::kDriver;
      });
  return found == facts.libraries.end() ? nullptr : &*found;
}

Finding about_driver(const char* id, std::string summary) {
  Finding finding;
  finding.id = id;
  finding.summary = std::move(summary);
  return finding;
}

// Prefers a copy of the version wanted, if that is known.
void advise_another_driver(const Facts& facts, const Library& driver, const Version& wanted,
                           Finding& finding) {
  for (const Copy& copy : driver.other_copies) {
    const Version& version = copy.version.number;
    if (!version.has_minor() || (wanted.known() && version != wanted)) continue;
    finding.details.push_back({"unused", fmt::format("{} is there, but {}", copy.path,
                                                     why_it_lost(driver, driver, copy))});
    finding.fixes.push_back(make_it_win(facts, driver, copy));
    return;
  }
}

Finding too_old(const Facts& facts, const Version& driver, const Version& needed) {
  const auto cuda = [](const Version& version) {
    return version.known() ? "CUDA " + version.truncated(2).text() : "another CUDA";
  };
  Finding finding = about_driver(
      "driver-too-old",
      fmt::format("the job needs {}, but the driver is for {}", cuda(needed), cuda(driver)));
  finding.evidence = {{"driver_cuda", text_or_null(driver.text())},
                      {"needed_cuda", text_or_null(needed.truncated(2).text())}};
  if (driver.major_part() == 11 && facts.framework && facts.framework->version.starts_with("1.")) {
    finding.fixes.push_back(tensorflow_1_for_cuda_11());
  } else if (driver.known()) {
    const std::string most =
        driver.at_least(11, 0) ? driver.truncated(1).text() + ".x" : driver.text();
    finding.fixes.push_back(
        {fmt::format("install a build for CUDA {} or older, which needs no root", most), {}});
  }
  finding.fixes.push_back({"have the driver upgraded, which needs root", {}});
  return finding;
}

Finding stub(const Facts& facts, const Library& driver) {
  Finding finding =
      about_driver("driver-stub", driver.path + " is a stub for linking, not a driver");
  advise_another_driver(facts, driver, {}, finding);
  if (finding.fixes.empty())
    finding.fixes.push_back(
        {"keep the stub and any link to it off the search path, and run on a node with a driver",
         {}});
  return finding;
}

Finding driver_mismatch(const Facts& facts, const Library& driver, const Version& module) {
  const Version& own = driver.version.number;
  Finding finding =
      about_driver("driver-mismatch", driver.path + " does not go with the kernel module");
  if (own.known() && module.known() && own != module) {
    finding.summary += fmt::format(", whose version {} is {}", module.text(),
                                   module.parts < own.parts ? "older" : "newer");
  }
  finding.evidence = {{"library", text_or_null(own.text())},
                      {"kernel_module", text_or_null(module.text())}};
  advise_another_driver(facts, driver, module, finding);
  if (finding.fixes.empty())
    finding.fixes.push_back(
        {"if the driver was just upgraded, have the node rebooted, which needs root", {}});
  return finding;
}

Finding hidden(const StartFailure& failure) {
  Finding finding = about_driver(
      "gpu-hidden", "CUDA_VISIBLE_DEVICES=" + *failure.visible_devices + " leaves the job no GPU");
  // The machine may have none to hide.
  finding.confidence = Confidence::kLikely;
  finding.evidence["visible_devices"] = *failure.visible_devices;
  finding.fixes.push_back({"nvidia-smi -L",
                           {},
                           "set the variable to a number listed there, in the job's own code too"});
  return finding;
}

Finding after_fork() {
  Finding finding = about_driver("cuda-after-fork",
                                 "CUDA cannot start in a process forked from one that has used it");
  finding.fixes.push_back(
      {"multiprocessing.set_start_method('spawn')", {}, "or fork before the first use of the GPU"});
  return finding;
}

// From CUDA 11 on, a driver runs every minor version of its major.
bool can_run(const Version& driver, const Version& cuda) {
  return driver.at_least(cuda.major_part(), cuda.at_least(11, 0) ? 0 : cuda.minor_part());
}

std::optional<Finding> explain(const Facts& facts, const StartFailure& failure) {
  const Library* driver = loaded_driver(facts);
  const Library* failed = facts.library(failure.library);
  if (failure.is_after_fork) return after_fork();
  if (!driver)
    return no_driver("CUDA cannot start: libcuda.so.1, part of NVIDIA's driver, was never loaded");
  if (failure.driver_is_stub || failure.status == CUDA_ERROR_STUB_LIBRARY)
    return stub(facts, *driver);
  if (failed && failed->family() == Family::kCudart) {
    // If the versions say that it should work, the cause is something else.
    const Version& needed = failed->version.number;
    if (needed.known() && can_run(failure.driver_cuda, needed)) return std::nullopt;
    return too_old(facts, failure.driver_cuda, needed);
  }
  if (failure.status == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH ||
      failure.status == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE) {
    return driver_mismatch(facts, *driver, failure.kernel_module);
  }
  const bool found_none =
      failure.status == CUDA_ERROR_NO_DEVICE || failure.status == CUDA_ERROR_INVALID_DEVICE;
  if (found_none && failure.visible_devices) return hidden(failure);
  return std::nullopt;
}

}  // namespace

Finding no_driver(const std::string& summary) {
  Finding finding = about_driver("driver-missing", summary);
  finding.fixes.push_back(
      {"run on a node with a GPU; in a container, add --gpus all (Docker) or --nv (Apptainer)",
       {}});
  return finding;
}

void find_driver_faults(const Facts& facts, std::vector<Finding>& findings) {
  if (facts.framework && facts.driver.cuda.known() &&
      !can_run(facts.driver.cuda, facts.framework->cuda)) {
    findings.push_back(too_old(facts, facts.driver.cuda, facts.framework->cuda));
    return;
  }
  // The first failure that has an explanation also explains those after it.
  for (const StartFailure& failure : facts.start_failures) {
    const std::optional<std::string>& visible = failure.visible_devices;
    const bool is_on_the_cpu_on_purpose =
        visible && (visible->empty() || visible->starts_with("-1"));
    std::optional<Finding> finding =
        is_on_the_cpu_on_purpose ? std::nullopt : explain(facts, failure);
    if (!finding) continue;
    const std::string status = status_name(facts.library(failure.library), failure.status);
    finding->details.insert(finding->details.begin(),
                            {"failed", failure.function + " returned " + status});
    finding->evidence["function"] = failure.function;
    finding->evidence["status"] = status;
    findings.push_back(std::move(*finding));
    return;
  }
}

}  // namespace tfguard
