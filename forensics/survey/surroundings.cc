#include "forensics/survey/surroundings.h"

#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "base/durations.h"
#include "base/files.h"
#include "base/process_status.h"
#include "base/text.h"
#include "forensics/knowledge/causes.h"
#include "forensics/survey/installed_packages.h"
#include "forensics/survey/missing_name.h"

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

std::string nvcc_folder_for(const Framework& framework) {
  for (const std::string& toolkit :
       {framework.environment.prefix, "/usr/local/cuda-" + framework.cuda.text()}) {
    if (!toolkit.empty() && is_readable(toolkit + "/bin/nvcc")) return toolkit + "/bin";
  }
  return "";
}

std::vector<Package> probed_packages(const std::vector<std::string>& folders) {
  std::vector<Package> packages;
  for (const std::string& folder : folders) {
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

bool lacks_python_headers(const Framework& framework) {
  const std::string program = this_executable();
  const std::string include = folder_of(folder_of(program)) + "/include/";
  const std::string python = "python" + framework.environment.python.text();
  return file_name(program).starts_with("python") &&
         std::ranges::none_of(list_folder(include), [&](const std::string& name) {
           return name.starts_with(python) && is_readable(include + name + "/Python.h");
         });
}

bool has_forked_child(pid_t pid) {
  const auto command_of = [](pid_t one) { return read_file(proc_path(one, "cmdline").data()); };
  return std::ranges::any_of(children_of(pid), [&](pid_t child) {
    return child != 0 && command_of(child) == command_of(pid);
  });
}

// Each process that has started CUDA keeps this device open. Graphics do not.
bool has_started_cuda(const std::string& pid) {
  const std::string folder = "/proc/" + pid + "/fd/";
  return std::ranges::any_of(list_folder(folder), [&](const std::string& number) {
    std::array<char, 256> target{};
    return readlink((folder + number).c_str(), target.data(), target.size() - 1) > 0 &&
           file_name(target.data()) == "nvidia-uvm";
  });
}

// The job's forked workers inherit the device, and hold no memory.
std::vector<int64_t> other_gpu_processes(const Process& job) {
  std::vector<int64_t> pids;
  for (const std::string& name : list_folder("/proc")) {
    pid_t pid = 0;
    std::from_chars(name.data(), name.data() + name.size(), pid);
    if (pid != 0 && pid != job.pid && has_started_cuda(name) &&
        ProcessStatus::of(pid).value_or(ProcessStatus()).parent != job.pid)
      pids.push_back(pid);
  }
  std::ranges::sort(pids);
  return pids;
}

}  // namespace

Surroundings look_around(const Facts& facts, Variables environment) {
  Surroundings around;
  around.time_ns = static_cast<uint64_t>(unix_now_ns() - facts.process.start_unix_ns);
  around.free_shared_memory = free_bytes_in("/dev/shm");
  for (const std::string& folder :
       {facts.process.working_folder, facts.process.home, std::string("/tmp")}) {
    if (const auto bytes = free_bytes_in(folder))
      around.free_disk = std::min(*bytes, around.free_disk.value_or(*bytes));
  }
  around.oom_kills = oom_kills();
  around.has_forked_child = has_forked_child(static_cast<pid_t>(facts.process.pid));
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0)
    around.open_file_limit = files.rlim_cur;
  if (is_folder("/sys/class/iommu")) around.has_iommu = !list_folder("/sys/class/iommu").empty();
  around.is_gpu_granted = is_gpu_granted(environment);
  for (const Cause& cause : all_causes()) {
    if (cause.probe == Cause::Probe::kProgram &&
        find_program(environment, std::string(cause.subject)).empty())
      around.absent_programs.emplace_back(cause.subject);
  }
  if (!facts.driver.devices.empty()) around.gpu_processes = other_gpu_processes(facts.process);
  if (!facts.framework) return around;
  around.nvcc_folder = nvcc_folder_for(*facts.framework);
  if (!facts.exception) return around;
  const std::vector<std::string> folders = package_folders_of(*facts.framework, environment);
  around.packages = probed_packages(folders);
  around.missing_name = find_missing_name(*facts.exception, folders);
  around.lacks_python_headers = lacks_python_headers(*facts.framework);
  return around;
}

}  // namespace tfguard
