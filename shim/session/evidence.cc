#include "shim/session/evidence.h"

#include "forensics/plan/plan.h"
#include "forensics/survey/installed_packages.h"
#include "forensics/survey/surroundings.h"
#include "forensics/survey/survey.h"
#include "forensics/survey/xla_tools.h"
#include "shim/session/job_environment.h"

namespace tfguard {

std::vector<Fact> further_evidence(const Facts& facts) {
  const Topic topic = facts.exception ? facts.exception->topic : Topic::kOther;
  std::vector<Fact> evidence;
  bool is_setup_at_fault = topic == Topic::kPackages || topic == Topic::kLoading ||
                           (facts.exception && !facts.exception->imports.empty());
  const bool has_symptom = facts.exception && !facts.exception->symptoms.known.empty();
  bool has_failed_call = false;
  for (const Problem& problem : find_problems(facts)) {
    if (!problem.is_complaint()) continue;
    has_failed_call |= problem.id == Id::kCallFailed || problem.id == Id::kGpuMemory;
    is_setup_at_fault |= problem.severity == Severity::kError && problem.is_about_setup();
    for (const std::string& folder : folders_to_list(facts, problem))
      evidence.emplace_back(list_libraries(folder));
  }
  if ((has_symptom && !facts.ending) || (has_failed_call && !facts.surroundings))
    evidence.emplace_back(look_around(facts, job_environment()));
  if (!facts.framework) return evidence;
  if ((is_setup_at_fault || has_symptom) && !facts.packages)
    evidence.emplace_back(packages_beside(*facts.framework, job_environment()));

  // Nothing can be read once XLA aborts the job, so the cheap part is recorded beforehand.
  const bool needs_version = topic == Topic::kXlaTools && !facts.ending;
  if (needs_version || (!facts.xla_tools && !facts.driver.devices.empty())) {
    std::optional<XlaTools> tools = find_xla_tools(*facts.framework, job_environment());
    if (tools && needs_version) tools->ptxas_cuda = cuda_of_ptxas(tools->ptxas);
    if (tools) evidence.emplace_back(std::move(*tools));
  }
  return evidence;
}

}  // namespace tfguard
