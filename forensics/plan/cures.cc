// Remedies for the causes that a symptom has pointed to. Only a run can show whether they work.

#include "forensics/plan/remedies.h"
#include "forensics/plan/repair.h"

namespace tfguard {
namespace {

Remedies supply_nvcc(const Facts& facts) {
  if (facts.surroundings && !facts.surroundings->nvcc_folder.empty())
    return {{{AddToPath{facts.surroundings->nvcc_folder}}, true}};
  // conda-forge has the compiler from CUDA 10 on.
  const Version cuda = facts.framework ? facts.framework->cuda : Version();
  if (!cuda.at_least(10, 0)) return {};
  const std::string prefix = "~/envs/nvcc-" + cuda.text();
  const std::string package =
      (cuda.at_least(12, 0) ? "cuda-nvcc=" : "cudatoolkit-dev=") + cuda.text();
  return {
      {{CondaInstall{CondaInstall::Goal::kCompiler, prefix, {package}}, AddToPath{prefix + "/bin"}},
       true}};
}

// The older package must still be one that the framework can work with.
Remedies install_older(const Facts& facts, const Requirement& wanted) {
  if (!facts.framework || !facts.packages ||
      !has_wheel(wanted, facts.framework->environment.python))
    return {};
  Remedy remedy = pin_package(facts, wanted);
  remedy.is_guess = true;
  if (Repair(setup_of(facts)).apply(remedy)) return {};
  return {remedy};
}

}  // namespace

Remedies cures_for(const Facts& facts, const Cause& cause) {
  if (cause.cure == Cause::Cure::kAdvice || needs_another_framework(cause)) return {};
  if (cause.cure == Cause::Cure::kNvcc) return supply_nvcc(facts);
  if (cause.cure == Cause::Cure::kInstall) return install_older(facts, requirement(cause.line));
  return {{{FollowCure{&cause}}, true}};
}

}  // namespace tfguard
