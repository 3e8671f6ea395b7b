// From a symptom back to its candidate causes, of which the probes leave some.

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/symptoms.h"
#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

constexpr uint64_t kMiB = 1 << 20;

// True confirms a cause, and false rules it out.
using Answer = std::optional<bool>;

Answer is_scarce(std::optional<uint64_t> amount, uint64_t little, uint64_t plenty) {
  return !amount || (*amount > little && *amount < plenty) ? Answer() : *amount <= little;
}

std::optional<Package> package_for(const Facts& facts, const Requirement& limit) {
  if (facts.framework && is_part_of(facts.framework->name, limit.name))
    return facts.framework->version.release().known()
               ? std::optional(Package{limit.name, facts.framework->version})
               : std::nullopt;
  for (const Package& package : facts.surroundings.value_or(Surroundings()).packages) {
    if (package.name == limit.name) return package;
  }
  return std::nullopt;
}

Answer probe(const Facts& facts, Suspect& suspect) {
  const Cause& cause = *suspect.cause;
  const Surroundings around = facts.surroundings.value_or(Surroundings());
  switch (cause.probe) {
    case Cause::Probe::kNone:
      break;
    case Cause::Probe::kPackage: {
      const Requirement limit = requirement(cause.subject);
      suspect.package = package_for(facts, limit);
      if (suspect.package) return !limit.accepts(suspect.package->version);
      if (facts.framework && is_framework_package(limit.name) &&
          !is_part_of(facts.framework->name, limit.name))
        return false;
      break;
    }
    case Cause::Probe::kProgram:
      if (facts.surroundings)
        return std::ranges::count(around.absent_programs, std::string(cause.subject)) != 0;
      break;
    case Cause::Probe::kSharedMemory:
      // A dead worker's memory is free again, so even much of it rules out little.
      return is_scarce(around.free_shared_memory, 256 * kMiB, 16384 * kMiB);
    case Cause::Probe::kHostMemory:
      // The count may be another process's, so it confirms nothing.
      if (around.oom_kills == 0U && !facts.exception) return false;
      break;
    case Cause::Probe::kDisk:
      // A quota does not show.
      return is_scarce(around.free_disk, 64 * kMiB, UINT64_MAX);
    case Cause::Probe::kOpenFiles:
      return is_scarce(around.open_file_limit, 4096, UINT64_MAX);
    case Cause::Probe::kIommu:
      if (around.has_iommu == false || facts.driver.devices.size() == 1) return false;
      break;
    case Cause::Probe::kGpuGrant:
      return facts.surroundings && facts.driver.devices.empty() && around.is_gpu_granted == false;
    case Cause::Probe::kDriverCache:
      return !facts.process.unwritable_jit_cache.empty();
    case Cause::Probe::kMovedName:
      return around.missing_name && around.missing_name->is_near;
    case Cause::Probe::kDistantName:
      return around.missing_name && !around.missing_name->is_near &&
             !around.missing_name->module.empty();
    case Cause::Probe::kAbsentName:
      // The job's own line may have a typo, but a package that others use has none.
      return around.missing_name && around.missing_name->module.empty() && facts.exception &&
             !facts.exception->imports.empty();
    case Cause::Probe::kPythonHeaders:
      if (facts.surroundings) return around.lacks_python_headers;
      break;
    case Cause::Probe::kForkedChild:
      return around.has_forked_child;
    case Cause::Probe::kLatestLoad: {
      constexpr uint64_t kMomentNs = 2'000'000'000;
      const Activity& activity = facts.activity;
      if (activity.latest_load.empty() || facts.has_used_gpu()) return false;
      if (facts.surroundings) return around.time_ns < activity.latest_load_ns + kMomentNs;
      break;
    }
  }
  return std::nullopt;
}

std::vector<std::string> symptoms_behind(const Facts& facts, const Problem& problem) {
  if (const auto* job = problem.as<JobFailure>()) {
    if (facts.exception) return facts.exception->symptoms.known;
    const int signal = job->failure.likely_signal();
    if (signal == SIGKILL) return {"killed"};
    if (signal == SIGBUS) return {"bus-error"};
    if (signal == SIGSEGV) return {"segfault"};
  } else if (const auto* failure = problem.as<CallFailure>()) {
    // The framework's message about a failed call says more than the status.
    std::vector<std::string> keys;
    if (facts.exception && facts.exception->topic == Topic::kGpu)
      keys = facts.exception->symptoms.known;
    if (failure->is_failed_library_start()) keys.emplace_back("library-start");
    const std::string status =
        status_name(facts.library(failure->call.library), failure->call.status);
    if (const Symptom* symptom = symptom_of_status(status)) keys.emplace_back(symptom->key);
    return keys;
  } else if (problem.as<Stall>()) {
    const auto is_collective = [](const FunctionTotals& one) {
      return is_for(Purpose::kCollective, one.name);
    };
    if (std::ranges::any_of(facts.activity.functions, is_collective)) return {"nccl-hang"};
  }
  return {};
}

// Returns whether the first suspect is the only one, or stands out.
bool rank_suspects(const Facts& facts, Problem& problem) {
  for (const std::string& key : symptoms_behind(facts, problem)) {
    problem.suspects = suspects_for(facts, key);
    if (problem.suspects.empty()) continue;
    // A version that fits the symptom proves little where a mistake in the job is more common.
    if (problem.suspects.front().cause->id == Id::kJobFailed) return false;
    std::ranges::stable_sort(problem.suspects, std::greater(), &Suspect::is_confirmed);
    return problem.suspects.front().is_confirmed || !has_any(symptom_named(key)->causes, {" "});
  }
  return false;
}

}  // namespace

std::vector<Suspect> suspects_for(const Facts& facts, std::string_view symptom_key) {
  const Symptom* symptom = symptom_named(symptom_key);
  std::vector<Suspect> suspects;
  for (const std::string& name : split(symptom ? symptom->causes : "", " ")) {
    Suspect suspect{cause_named(name)};
    const Answer answer = suspect.cause ? probe(facts, suspect) : false;
    suspect.is_confirmed = answer == true;
    if (answer != false) suspects.push_back(suspect);
  }
  return suspects;
}

void find_suspects(const Facts& facts, Problems& found) {
  for (size_t i = 0, count = found.size(); i < count; ++i) {
    Problem& failure = found[i];
    if (!failure.is_complaint() || failure.cause || !rank_suspects(facts, failure)) continue;
    const Suspect first = failure.suspects.front();
    failure.cause = first.cause->id;
    failure.suspects.clear();
    add(found, first.cause->id, first, std::string(first.cause->key), Severity::kError,
        Confidence::kLikely);
  }
}

}  // namespace tfguard
