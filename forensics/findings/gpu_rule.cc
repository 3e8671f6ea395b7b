// Whether the code in each file can run on the GPU.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "forensics/findings/releases.h"
#include "forensics/findings/rules.h"
#include "loader/files.h"

namespace tfguard {
namespace {

constexpr int kAmpere = 80;

// From best to worst.
enum class Fit { kNative, kCompiled, kKnownToFail, kNoCode };

// Code from CUDA 10 or older stops below sm_80, and its tuned kernels have no PTX.
Fit fit_of(const GpuCode& code, int gpu, bool is_known_newer) {
  if (code.empty() || code.is_native_on(gpu)) return Fit::kNative;
  if (!code.can_be_compiled_for(gpu)) return Fit::kNoCode;
  const bool is_old = !is_known_newer && code.ptx.back() < kAmpere &&
                      (code.cubins.empty() || code.cubins.back() < kAmpere);
  return is_old && gpu >= kAmpere ? Fit::kKnownToFail : Fit::kCompiled;
}

bool is_frameworks(const Facts& facts, const GpuCode& code) {
  return facts.framework && code.path.starts_with(facts.framework->folder + "/");
}

// A job can load the others, such as NCCL, and never use them.
bool is_essential(const Facts& facts, const GpuCode& code) {
  const Family family = family_of(code.path);
  return is_frameworks(facts, code) || family == Family::kCublas || family == Family::kCublasLt ||
         family == Family::kCudnn || family == Family::kCudnnPart;
}

std::string architectures(const GpuCode& code) {
  std::vector<std::string> targets;
  for (const int gpu : code.cubins) targets.push_back(fmt::format("sm_{}", gpu));
  for (const int gpu : code.exact_cubins) targets.push_back(fmt::format("sm_{}a", gpu));
  for (const int gpu : code.ptx) targets.push_back(fmt::format("compute_{}", gpu));
  return fmt::format("{}", fmt::join(targets, " "));
}

Fix newer_stack(const Facts& facts, int gpu, Fit fit) {
  const bool is_tensorflow_1 = facts.framework && facts.framework->version.starts_with("1.");
  if (fit == Fit::kKnownToFail && is_tensorflow_1 && gpu / 10 == 8)
    return tensorflow_1_for_cuda_11();
  return {
      fmt::format("install a build of the framework and its CUDA libraries that has code for sm_{}",
                  gpu),
      {}};
}

Finding misfit(const Facts& facts, const Device& device, int gpu, Fit fit,
               const std::vector<const GpuCode*>& files) {
  const bool is_essential_file = std::any_of(
      files.begin(), files.end(), [&](const GpuCode* code) { return is_essential(facts, *code); });
  const std::string where =
      fmt::format("{} (compute capability {})", device.name, device.compute_capability.text());
  Finding finding;
  finding.id = fit == Fit::kCompiled ? "gpu-jit" : "gpu-unsupported";
  finding.severity =
      fit != Fit::kCompiled && is_essential_file ? Severity::kError : Severity::kWarning;
  finding.confidence = fit == Fit::kKnownToFail ? Confidence::kLikely : Confidence::kProven;
  finding.subject = fmt::format("{} {}", gpu, name_of(finding.severity));
  finding.evidence["compute_capability"] = device.compute_capability.text();
  for (const GpuCode* code : files) {
    finding.details.push_back({"code", fmt::format("{} has {}", code->path, architectures(*code))});
    finding.evidence["files"].push_back(
        {{"path", code->path}, {"cubins", code->cubins}, {"ptx", code->ptx}});
  }

  if (fit != Fit::kCompiled) {
    finding.summary =
        fit == Fit::kNoCode
            ? "loaded code cannot run on the " + where
            : "code from CUDA 10 or older is known to fail or give wrong results on the " + where;
    finding.fixes.push_back(newer_stack(facts, gpu, fit));
    return finding;
  }
  finding.summary = "the driver must compile loaded code for the " + where +
                    ", which can take many minutes unless it is cached";
  // The driver's largest cache. Its default is too small to hold a framework's kernels.
  const std::string most_cache = "4294967296";
  if (facts.variable("CUDA_CACHE_MAXSIZE").size() < most_cache.size()) {
    finding.fixes.push_back({"export CUDA_CACHE_MAXSIZE=" + most_cache,
                             {{"CUDA_CACHE_MAXSIZE", most_cache}},
                             "this limits the wait to the first run"});
  } else {
    finding.severity = Severity::kNote;
  }
  return finding;
}

}  // namespace

void find_gpu_misfits(const Facts& facts, std::vector<Finding>& findings) {
  std::set<int> judged;
  for (const Device& device : facts.driver.devices) {
    const int gpu =
        device.compute_capability.major_part() * 10 + device.compute_capability.minor_part();
    if (!device.compute_capability.has_minor() || !judged.insert(gpu).second) continue;
    std::vector<const GpuCode*> unsupported;
    std::vector<const GpuCode*> compiled;
    // An essential file's fit decides, if any is at fault.
    std::pair<bool, Fit> worst(false, Fit::kNative);
    for (const GpuCode& code : facts.gpu_code) {
      const Fit fit =
          fit_of(code, gpu, is_frameworks(facts, code) && facts.framework->cuda.at_least(11, 0));
      if (fit != Fit::kNative) (fit == Fit::kCompiled ? compiled : unsupported).push_back(&code);
      if (fit > Fit::kCompiled) worst = std::max(worst, {is_essential(facts, code), fit});
    }
    if (!unsupported.empty())
      findings.push_back(misfit(facts, device, gpu, worst.second, unsupported));

    if (!compiled.empty() && !worst.first)
      findings.push_back(misfit(facts, device, gpu, Fit::kCompiled, compiled));
  }
}

}  // namespace tfguard
