#include "cli/doctor/post_mortem.h"

#include "cli/doctor/prediction.h"
#include "forensics/plan/plan.h"
#include "forensics/survey/surroundings.h"
#include "forensics/survey/survey.h"

namespace tfguard {

std::vector<Fact> post_mortem(Facts facts) {
  std::vector<Fact> found;
  const std::optional<Failure> failure = end_of(facts).failure;
  if (!failure) return found;
  if (std::ranges::count(std::array{SIGKILL, SIGBUS, SIGSEGV}, failure->likely_signal()) != 0)
    found.emplace_back(look_around(facts, current_environment()));
  if (!facts.driver.devices.empty() || !facts.start_failures.empty()) return found;
  const std::optional<Plan> plan = diagnose(facts).plan;
  if (!plan || !plan->installs_cuda) return found;
  facts.driver = describe_target({}).driver;
  if (facts.driver.devices.empty()) return found;
  facts.driver.is_from_doctor = true;
  found.emplace_back(facts.driver);
  for (GpuCode& code : unlisted_gpu_code(facts)) found.emplace_back(std::move(code));
  return found;
}

}  // namespace tfguard
