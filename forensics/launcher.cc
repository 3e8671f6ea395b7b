#include "forensics/launcher.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/durations.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/version.h"

namespace tfguard {
namespace {

// This marks the id of a run that wraps one rank, as in `mpirun tfguard run`.
constexpr std::string_view kOneRank = "+rank";

std::string first_set(Variables environment, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = value_in(environment, name).value_or(""); !value.empty()) return value;
  }
  return "";
}

std::string launch_in(Variables environment) {
  const std::string id = first_set(environment, {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid",
                                                 "PMI_JOBID", "TORCHELASTIC_RUN_ID"});
  return id == "none" ? "" : id;  // "none" is torchrun's default id.
}

}  // namespace

// The outermost id is the job's.
std::string job_in(Variables environment) {
  std::string id = first_set(environment, {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"});
  if (!id.empty()) return id;
  id = first_set(environment, {"TFGUARD_RUN"});
  return id.empty() || has_any(id, {kOneRank}) ? launch_in(environment) : id;
}

std::string task_in(Variables environment) {
  const auto number = [&](const char* name) {
    const std::string text = first_set(environment, {name});
    return text.size() < 12 && text.find_first_not_of("0123456789") == std::string::npos ? text
                                                                                         : "";
  };
  if (const std::string index = number("LSB_JOBINDEX"); !index.empty() && index != "0")
    return fmt::format("{}[{}]", number("LSB_JOBID"), index);
  const std::string array = number("SLURM_ARRAY_JOB_ID");
  std::string task = array.empty() ? "" : array + "_" + number("SLURM_ARRAY_TASK_ID");
  const std::string restarts = number("SLURM_RESTART_COUNT");
  if (restarts.empty() || restarts == "0") return task;
  return fmt::format("{}#{}", task.empty() ? number("SLURM_JOB_ID") : task,
                     std::stoll(restarts) + 1);
}

bool is_task_meant(std::string_view typed, std::string_view task) {
  return task.starts_with(typed) && (task.size() == typed.size() ||
                                     has_any(task.substr(typed.size(), 1), {"_", "#", "[", "."}));
}

// The variables of the innermost launcher come first.
std::optional<int64_t> rank_in(Variables environment) {
  const Version rank = Version::parse(first_set(
      environment, {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}));
  return rank.known() ? std::optional<int64_t>(rank.major_part()) : std::nullopt;
}

std::string new_run_id(Variables environment) {
  // It is short, so that a list has room for it.
  const uint64_t hash = stable_hash(fmt::format("{} {} {}", host_name(), unix_now_ns(), getpid()));
  return fmt::format("run-{:012x}{}", hash % (uint64_t{1} << 48),
                     launch_in(environment).empty() ? "" : kOneRank);
}

}  // namespace tfguard
