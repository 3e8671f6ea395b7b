// Rules are pure functions from facts to findings.
#pragma once

#include <vector>

#include "forensics/facts/facts.h"
#include "forensics/findings/finding.h"

namespace tfguard {

// Applies every rule. The first cause comes first.
std::vector<Finding> find_all(const Facts& facts);

void find_damaged_libraries(const Facts& facts, std::vector<Finding>& findings);
void find_missing_libraries(const Facts& facts, std::vector<Finding>& findings);
void find_mixtures(const Facts& facts, std::vector<Finding>& findings);
void find_driver_faults(const Facts& facts, std::vector<Finding>& findings);
void find_gpu_misfits(const Facts& facts, std::vector<Finding>& findings);
void find_cudnn_mismatches(const Facts& facts, std::vector<Finding>& findings);
void find_bad_gemms(const Facts& facts, std::vector<Finding>& findings);
void find_unchecked(const Facts& facts, std::vector<Finding>& findings);

// Both a failed import and a failed start can show it.
Finding no_driver(const std::string& summary);

}  // namespace tfguard
