#include "forensics/findings/rules.h"

#include <algorithm>

namespace tfguard {
namespace {

// Code that does not suit the GPU explains a bad GEMM, whose own advice would then mislead.
void blame_the_gpu(std::vector<Finding>& findings) {
  const auto is_cause = [](const Finding& finding) {
    return finding.id == "gpu-unsupported" && finding.severity == Severity::kError;
  };
  if (std::none_of(findings.begin(), findings.end(), is_cause)) return;
  for (Finding& finding : findings) {
    if (finding.severity == Severity::kNote ||
        (finding.id != "launch-failed" && finding.id != "nonfinite-output"))
      continue;
    finding.cause = "gpu-unsupported";
    finding.fixes.clear();
  }
}

}  // namespace

std::vector<Finding> find_all(const Facts& facts) {
  // In the order in which one fault leads to another.
  constexpr std::array kRules = {find_damaged_libraries, find_driver_faults, find_missing_libraries,
                                 find_mixtures,          find_gpu_misfits,   find_cudnn_mismatches,
                                 find_bad_gemms,         find_unchecked};
  std::vector<Finding> findings;
  for (const auto rule : kRules) rule(facts, findings);
  blame_the_gpu(findings);
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& finding) { return finding.severity != Severity::kNote; });
  return findings;
}

}  // namespace tfguard
