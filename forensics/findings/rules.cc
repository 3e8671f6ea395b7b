#include "forensics/findings/rules.h"

#include <algorithm>

namespace tfguard {

std::vector<Finding> find_all(const Facts& facts) {
  // In the order in which one fault leads to another.
  constexpr std::array kRules = {find_damaged_libraries, find_cudnn_mismatches, find_bad_gemms,
                                 find_unchecked};
  std::vector<Finding> findings;
  for (const auto rule : kRules) rule(facts, findings);
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& finding) { return finding.severity != Severity::kNote; });
  return findings;
}

}  // namespace tfguard
