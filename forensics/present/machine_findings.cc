// Findings about the driver, and about a build that does not fit the processor or the GPU.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/files.h"
#include "forensics/present/descriptions.h"

namespace tfguard {
namespace {

std::string cuda_name(const Version& version) {
  return version.known() ? "CUDA " + version.truncated(2).text() : "another CUDA";
}

std::string why_too_old(const Facts& facts, const OldDriver& one) {
  const std::string driver = cuda_name(one.driver);
  switch (one.reason) {
    case OldDriver::For::kGpu:
      return fmt::format("the driver, which is for {}, is older than the {}", driver, one.name);
    case OldDriver::For::kCuda:
      return fmt::format("the job needs {}, but the driver is for {}", cuda_name(one.asked),
                         driver);
    case OldDriver::For::kPtx:
      return fmt::format(
          "the driver must compile PTX {} of {} for this GPU, but a driver for {} cannot",
          one.asked.text(), file_name(one.name), driver);
    case OldDriver::For::kRefusedPtx:
      return fmt::format("{} was given PTX that is too new for a driver for {}", one.name, driver);
    case OldDriver::For::kSymbol:
      return fmt::format("{} needs the function {}, which the driver lacks",
                         dependent_name(facts, one.needed_by), one.name);
  }
  return "";
}

std::string cause_of(const Facts& facts, const FailedStart& one) {
  switch (one.cause) {
    case FailedStart::Cause::kFabricManager:
      return one.failure.lacks_fabric_manager
                 ? "this machine has NVSwitch, but NVIDIA's fabric manager is not running"
                 : "NVIDIA's fabric manager is probably not running";
    case FailedStart::Cause::kDeviceFile:
      return one.failure.device_file + " " + one.failure.device_file_problem;
    case FailedStart::Cause::kCache:
      return "probably the driver's cache, because " + facts.process.unwritable_jit_cache +
             " cannot be written";
    case FailedStart::Cause::kSuspension:
      return "the device files are in order. This often happens after the machine was suspended";
    default:
      return "";
  }
}

std::string architectures(const GpuCode& code) {
  std::vector<std::string> targets;
  for (const int gpu : code.cubins) targets.push_back(fmt::format("sm_{}", gpu));
  for (const int gpu : code.exact_cubins) targets.push_back(fmt::format("sm_{}a", gpu));
  for (const int gpu : code.ptx) targets.push_back(fmt::format("compute_{}", gpu));
  for (const int gpu : code.exact_ptx) targets.push_back(fmt::format("compute_{}a", gpu));
  return fmt::format("{}", fmt::join(targets, " "));
}

void list_code(std::string_view pattern, const UnfitCode& one, Finding& finding) {
  const std::string capability = one.device.compute_capability.text();
  finding.summary = fmt::format(fmt::runtime(pattern), fmt::format("{} (compute capability {})",
                                                                   one.device.name, capability));
  finding.evidence["compute_capability"] = capability;
  for (const GpuCode& code : one.files) {
    finding.details.push_back(
        {"code", fmt::format("{} {} for {}", code.path,
                             code.is_generated ? "has generated kernels only" : "is built",
                             architectures(code))});
    finding.evidence["files"].push_back(
        {{"path", code.path}, {"cubins", code.cubins}, {"ptx", code.ptx}});
  }
}

}  // namespace

void describe(const Facts& facts, const OldDriver& one, Finding& finding) {
  const Version& needed = one.reason == OldDriver::For::kCuda ? one.asked : one.needed;
  const std::string wanted =
      driver_wanted_for(one.needed) + " of NVIDIA's driver" +
      (finding.may_need_another_build ? ", or a build for an older CUDA" : "");
  finding.summary = why_too_old(facts, one);
  finding.gist = "NVIDIA's driver is too old for " +
                 (one.reason == OldDriver::For::kGpu ? "the " + one.name : who_exactly(facts));
  finding.why = finding.summary + ". It takes " + wanted;
  finding.details = {{"needed", wanted}};
  finding.evidence = {{"driver_cuda", text_or_null(one.driver.text())},
                      {"needed_cuda", text_or_null(needed.truncated(2).text())}};
  if (one.reason == OldDriver::For::kPtx)
    finding.evidence.update({{"path", one.name}, {"ptx_version", one.asked.text()}});
  if (one.reason == OldDriver::For::kRefusedPtx)
    finding.details.push_back(
        {"or", fmt::format("if the code is your own, compile it for this GPU, or with {} or older",
                           cuda_name(one.driver))});
}

void describe(const Facts& facts, const MissingDriver& one, Finding& finding) {
  finding.summary =
      one.name.empty()
          ? "CUDA cannot start: libcuda.so.1, which is part of NVIDIA's driver, was never loaded"
          : fmt::format("{} cannot {} {}, which is part of NVIDIA's driver",
                        dependent_name(facts, one.needed_by),
                        one.needed_by.empty() ? "find" : "be loaded without", one.name);
  if (!facts.process.kernel_module.known()) return;
  finding.why =
      "NVIDIA's kernel module is loaded, so the job probably runs in a container without GPU "
      "access";
  finding.details.push_back({"machine", finding.why});
}

void describe(const Facts& /*facts*/, const StubDriver& one, Finding& finding) {
  finding.summary = one.driver.path + " is a stub that is only for linking, not a real driver";
  finding.evidence["path"] = one.driver.path;
  describe_shadowed(one.shadowed, finding);
}

void describe(const Facts& facts, const MismatchedDriver& one, Finding& finding) {
  const Version& own = one.driver.version.number;
  const Version& module = facts.process.kernel_module;
  finding.summary = one.driver.path + " does not match NVIDIA's kernel module";
  if (own.known() && module.known() && own != module)
    finding.summary +=
        fmt::format(", whose version {} is {}", module.text(), module < own ? "older" : "newer");
  finding.evidence = {{"library", text_or_null(own.text())},
                      {"kernel_module", text_or_null(module.text())}};
  if (!one.machines_own) return;
  finding.details.push_back({"not used", one.machines_own->path + " is the machine's own driver"});
  finding.why = finding.details.back().text + ", but the loader did not take it";
}

void describe(const Facts& facts, const HiddenGpu& one, Finding& finding) {
  const std::string at_start = facts.variable("CUDA_VISIBLE_DEVICES");
  finding.summary = "CUDA_VISIBLE_DEVICES=" + one.visible + " hides every GPU from the job";
  finding.evidence = {{"visible_devices", one.visible},
                      {"visible_devices_at_start", text_or_null(at_start)}};
  if (!one.is_set_by_job) return;
  finding.details.push_back({"set by", "the job itself. When the job started, the variable was " +
                                           (at_start.empty() ? "not set" : at_start)});
  finding.why = "it was set by " + finding.details.back().text;
}

void describe(const Facts& /*facts*/, const ForkedAfterCuda& /*one*/, Finding& finding) {
  finding.summary =
      "CUDA cannot start here, because this process was forked after its parent had used CUDA";
}

// Its summary is the failed call.
void describe(const Facts& facts, const FailedStart& one, Finding& finding) {
  for (const Copy& copy : one.failure.other_drivers) {
    finding.details.push_back({"other driver", with_version(copy.path, copy.version)});
    finding.evidence["other_drivers"].push_back(copy.path);
  }
  finding.gist = "CUDA cannot start on this machine";
  finding.why = cause_of(facts, one);
  if (!finding.why.empty()) finding.details.push_back({"cause", finding.why});
}

void describe(const Facts& /*facts*/, const BusyGpu& one, Finding& finding) {
  finding.summary =
      one.is_mps ? "the job cannot reach the GPU through NVIDIA's Multi-Process Service (MPS)"
                 : "the GPU is in an exclusive compute mode, and does not admit this process";
}

void describe(const Facts& facts, const LacksAvx& /*one*/, Finding& finding) {
  finding.summary = fmt::format(
      "{} was compiled for processors with AVX, but this processor lacks AVX", facts.who());
  finding.next =
      "in a virtual machine, the host's processor may have AVX. Then ask for the CPU type \"host\" "
      "or \"host-passthrough\", which needs no other change";
  finding.details = {{"symptom", "the import ends with \"Illegal instruction\", or aborts"},
                     {"check", finding.next}};
  finding.evidence["instructions"] = "avx";
}

void describe(const Facts& facts, const CpuBuild& /*one*/, Finding& finding) {
  const std::string& displaced = facts.framework->displaced_package;
  finding.summary =
      displaced.empty()
          ? fmt::format("this {} is a CPU build, and will not use the machine's GPU", facts.who())
          : "a CPU build of TensorFlow has overwritten the files of " + displaced;
  if (displaced.empty() && !finding.is_complaint())
    finding.summary += fmt::format(". For a GPU build, run: tfguard doctor --want {}",
                                   row_of(facts.framework->name).module);
  if (!displaced.empty()) finding.evidence["displaced_package"] = displaced;
}

void describe(const Facts& facts, const CpuFallback& /*one*/, Finding& finding) {
  const std::string gpu = facts.driver.devices.empty() ? "GPU" : facts.driver.devices.front().name;
  finding.summary = fmt::format("{} cannot use the {} and will run on the CPU", facts.who(), gpu);
  finding.gist = fmt::format("{} uses the CPU instead of the {}", facts.who(), gpu);
}

void describe(const Facts& facts, const UnfitCode& one, Finding& finding) {
  list_code(one.fit == Fit::kNoCode
                ? "the job has loaded GPU code that cannot run on the {}"
                : "the job has loaded GPU code that is older than the {}, and is known to fail or "
                  "give wrong results on it",
            one, finding);
  const GpuCode& code = *std::ranges::max_element(one.files, {}, [&](const GpuCode& file) {
    return std::pair(belongs_to_framework(facts, file), is_essential(facts, file));
  });
  const bool is_own = belongs_to_framework(facts, code);
  finding.gist = fmt::format("{} does not support the {}",
                             is_own ? who_exactly(facts) : file_name(code.path), one.device.name);
  finding.why =
      fmt::format("{} has no working code for this GPU, whose compute capability is {}",
                  is_own ? "its build for " + cuda_name(facts.framework->cuda) : code.path,
                  one.device.compute_capability.text());
}

void describe(const Facts& facts, const CompiledAtEveryStart& one, Finding& finding) {
  list_code(
      "the driver must compile the job's GPU code for the {}, which can take many minutes at every "
      "start",
      one.code, finding);
  finding.why =
      fmt::format("{} has no compiled code for this GPU", file_name(one.code.files.front().path));
  if (one.cache.is_unwritable)
    finding.details.push_back({"cache", facts.process.unwritable_jit_cache + " cannot be written"});
}

void describe(const Facts& facts, const PoorCache& one, Finding& finding) {
  finding.summary =
      fmt::format("the driver's cache {}, so it may have to compile GPU code again at every start",
                  one.cache.is_off ? "is switched off"
                  : one.cache.is_unwritable
                      ? "cannot be written in " + facts.process.unwritable_jit_cache
                      : "is limited to CUDA_CACHE_MAXSIZE=" + facts.variable("CUDA_CACHE_MAXSIZE"));
}

void describe(const Facts& facts, const UnusableXlaTools& one, Finding& finding) {
  const XlaTools& tools = one.tools;
  const bool has_died = finding.is_complaint();
  std::vector<std::string> missing;
  if (tools.ptxas.empty()) missing.emplace_back("ptxas");
  if (tools.libdevice.empty()) missing.emplace_back("libdevice");
  finding.summary = one.is_too_old ? fmt::format("XLA finds {} of CUDA {}, which is too old for {}",
                                                 tools.ptxas, tools.ptxas_cuda.text(),
                                                 one.unknown_gpu ? "the " + one.unknown_gpu->name
                                                                 : std::string(facts.who()))
                                   : fmt::format("XLA {} not find {}", has_died ? "did" : "will",
                                                 fmt::join(missing, " or "));
  if (!has_died) finding.summary += ". The job fails if it compiles anything with XLA";
  finding.evidence = {{"ptxas", text_or_null(tools.ptxas)},
                      {"libdevice", text_or_null(tools.libdevice)},
                      {"ptxas_cuda", text_or_null(tools.ptxas_cuda.text())}};
}

void describe(const Facts& /*facts*/, const DefectiveLibrary& one, Finding& finding) {
  const auto& [library, device, defect] = one;
  finding.summary =
      fmt::format("{0} {1} is known to fail on the {2}, which needs {0} {3} or later", defect.title,
                  library.version.number.text(), device.name, defect.fixed_in);
  finding.details = {{"loaded", library.path}, {"reported in", std::string(defect.source)}};
  finding.evidence = {{"path", library.path}, {"fixed_in", defect.fixed_in}};
}

void describe(const Facts& /*facts*/, const DefectiveXla& one, Finding& finding) {
  finding.summary =
      "the XLA of this TensorFlow is known to abort when it compiles for the " + one.device.name;
  finding.details = {{"symptom", "LLVM ERROR: PTX version ... does not support target"},
                     {"reported in", "tensorflow/tensorflow 111958"}};
}

}  // namespace tfguard
