#include "forensics/survey/surroundings.h"

#include <sys/resource.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/causes.h"
#include "forensics/survey/installed_packages.h"

namespace tfguard {
namespace {

std::optional<uint64_t> free_bytes_in(const std::string& folder) {
  struct statvfs system {};
  if (statvfs(folder.c_str(), &system) != 0 || system.f_blocks == 0) return std::nullopt;
  return uint64_t{system.f_bavail} * system.f_frsize;
}

// The second file is that of version 1 of control groups.
std::optional<uint64_t> oom_kills() {
  for (const std::string& line : split(read_file("/proc/self/cgroup").value_or(""), "\n")) {
    const std::string group = line.substr(line.rfind(':') + 1);
    const std::string file = line.starts_with("0::") ? group + "/memory.events"
                             : has_any(line, {":memory:"})
                                 ? "/memory" + group + "/memory.oom_control"
                                 : "";
    const Version count =
        version_after(read_file("/sys/fs/cgroup" + file).value_or(""), "oom_kill ");
    if (count.known()) return count.major_part();
  }
  return std::nullopt;
}

std::optional<bool> is_gpu_granted(Variables environment) {
  if (!value_in(environment, "SLURM_JOB_ID")) return std::nullopt;
  return std::ranges::any_of(
      std::array{"SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE"},
      [&](const char* name) { return value_in(environment, name).has_value(); });
}

bool is_on_path(std::string_view program, Variables environment) {
  return std::ranges::any_of(
      split(value_in(environment, "PATH").value_or(""), ":"),
      [&](std::string folder) { return is_readable(folder.append("/").append(program)); });
}

std::string nvcc_folder_for(const Framework& framework) {
  for (const std::string& toolkit :
       {framework.environment.prefix, "/usr/local/cuda-" + framework.cuda.text()}) {
    if (!toolkit.empty() && is_readable(toolkit + "/bin/nvcc")) return toolkit + "/bin";
  }
  return "";
}

std::vector<Package> probed_packages(const Framework& framework, Variables environment) {
  std::vector<Package> packages;
  for (const std::string& folder : package_folders_of(framework, environment)) {
    for (const Distribution& one : distributions_in(folder)) {
      const std::string name = normalized_package_name(one.name);
      const auto is_about_it = [&](const Cause& cause) {
        return cause.probe == Cause::Probe::kPackage && cause.subject.starts_with(name) &&
               requirement(cause.subject).name == name;
      };
      if (std::ranges::count(packages, name, &Package::name) == 0 &&
          std::ranges::any_of(all_causes(), is_about_it))
        packages.push_back({name, one.version});
    }
  }
  return packages;
}

}  // namespace

Surroundings look_around(const Facts& facts, Variables environment) {
  Surroundings around;
  around.free_shared_memory = free_bytes_in("/dev/shm");
  for (const std::string& folder :
       {facts.process.working_folder, facts.process.home, std::string("/tmp")}) {
    if (const auto bytes = free_bytes_in(folder))
      around.free_disk = std::min(*bytes, around.free_disk.value_or(*bytes));
  }
  around.oom_kills = oom_kills();
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0)
    around.open_file_limit = files.rlim_cur;
  if (is_folder("/sys/class/iommu")) around.has_iommu = !list_folder("/sys/class/iommu").empty();
  around.is_gpu_granted = is_gpu_granted(environment);
  for (const Cause& cause : all_causes()) {
    if (cause.probe == Cause::Probe::kProgram && !is_on_path(cause.subject, environment))
      around.absent_programs.emplace_back(cause.subject);
  }
  if (!facts.framework) return around;
  around.nvcc_folder = nvcc_folder_for(*facts.framework);
  if (facts.exception) around.packages = probed_packages(*facts.framework, environment);
  return around;
}

}  // namespace tfguard
