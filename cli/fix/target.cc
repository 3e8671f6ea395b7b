#include "cli/fix/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "base/files.h"
#include "base/text.h"
#include "forensics/survey/installed_packages.h"
#include "loader/frameworks/python.h"

namespace tfguard {
namespace {

FixTarget target_for(const Project& project, const TargetMachine& machine, const std::string& as_of,
                     const Framework* used = nullptr) {
  Wishes wishes = wishes_of(project, as_of);
  // Other scripts beside a job may import another framework more often.
  std::stable_partition(wishes.frameworks.begin(), wishes.frameworks.end(),
                        [&](const Wish& one) { return used && one.framework == used->name; });
  FixTarget target{"",
                   wishes.frameworks.front(),
                   describe_target(machine),
                   project.files,
                   std::move(wishes.left_out),
                   project.code.value_or(Code()),
                   {}};
  target.is_version_stated = wishes.is_version_stated;
  target.constraints = std::move(wishes.constraints);
  target.conda = std::move(wishes.conda);
  if (!version_accepted_by({target.wish.version}))
    throw std::runtime_error(
        fmt::format("{} asks for {}, and no version meets all of that. Give tfguard fix a list "
                    "with one version",
                    project.source, target.wish.version.text()));
  // One environment has the CUDA of one framework.
  for (const Wish& other : std::span(wishes.frameworks).subspan(1))
    target.left_out.push_back(other.version.text());
  return target;
}

// The environment's packages become a list with their versions, in which the framework comes first.
Project project_of(const Framework& framework, const std::vector<std::string>& folders) {
  const FrameworkRow& row = row_of(framework.name);
  std::vector<std::string> lines = {
      fmt::format("{}=={}", row.module, framework.version.release().text()),
      "python==" + framework.environment.python.text()};
  std::set<std::string> seen;
  for (const std::string& folder : folders) {
    for (const Distribution& one : distributions_in(folder)) {
      const std::string name = normalized_package_name(one.name);
      if (seen.insert(name).second && !is_framework_alias(name) &&
          !matches_any("conda* mkl-*", name))
        lines.push_back(name + "==" + one.version);
    }
  }
  return {
      framework.site_packages(), read_lines(lines, framework.folder), {framework.site_packages()}};
}

void add_repository(const std::string& folder, FixTarget& target) {
  target.name = file_name(folder);
  target.untouchable.push_back(folder);
  if (is_present(folder + "/setup.py") || is_present(folder + "/pyproject.toml"))
    target.own_package = is_folder(folder + "/src") ? folder + "/src" : folder;
}

bool is_python(const std::string& path) {
  return is_present(path + "/pyvenv.cfg") || is_present(path + "/conda-meta") ||
         is_present(path + "/fix.log") ||
         (!is_folder(path) && matches_any("python python2* python3*", file_name(path)));
}

// A script in the home folder does not make all of that the job's code.
std::string repository_of(const Process& process) {
  const auto script = std::ranges::find_if(
      process.command, [](const std::string& word) { return word.ends_with(".py"); });
  std::string working = real_path(process.working_folder);
  std::string folder = working;
  if (script != process.command.end())
    folder = real_path(folder_of(script->starts_with('/') ? *script : working + "/" + *script));
  const std::string home = real_path(process.home);
  if (working != home && working != "/" && folder.starts_with(working + "/")) return working;
  return folder == home ? "" : folder;
}

}  // namespace

FixTarget target_of(const std::string& given, const TargetMachine& machine,
                    const std::string& as_of) {
  const std::vector<std::string> variables = current_environment();
  const std::string path = typed_path(given, variables);
  if (!is_python(path)) {
    FixTarget target = target_for(read_project(given), machine, as_of);
    if (is_folder(path)) add_repository(real_path(path), target);
    return target;
  }
  const Framework framework = *predict(given, machine).front().framework;
  FixTarget target = target_for(
      project_of(framework, find_python(given, variables).package_folders), machine, as_of);
  target.untouchable = {framework.environment.prefix, framework.site_packages()};
  return target;
}

FixTarget target_of(const Facts& job, const TargetMachine& machine, const std::string& as_of) {
  const Framework& framework = job.framework.value();
  if (!is_folder(framework.folder))
    throw std::runtime_error("the job's environment is no longer at " + framework.site_packages());
  Project project = project_of(framework, framework.environment.prefix.empty()
                                              ? std::vector{framework.site_packages()}
                                              : package_folders_of(framework, {}));
  const std::string repository = repository_of(job.process);
  if (!repository.empty()) project.code = scan_code(repository, files_below(repository));
  // Code for another release has the packages of its own time, and not those that it failed with.
  const std::optional<Plan> plan = diagnose(job).plan;
  if (plan && plan->wish) {
    std::vector<std::string> lines = {plan->wish->version.text()};
    for (const Requirement& one : plan->wish->packages) lines.push_back(one.text());
    project.list = read_lines(lines, framework.folder);
    project.files.clear();
  }
  // A login node has no GPU, but the trace knows the job's.
  TargetMachine jobs_machine = machine;
  if (!machine.gpu && !job.driver.devices.empty()) jobs_machine.gpu = job.driver.devices.front();
  if (!machine.driver_cuda.known()) jobs_machine.driver_cuda = job.driver.cuda;
  if (!machine.glibc.known()) jobs_machine.glibc = job.process.glibc;
  FixTarget target = target_for(project, jobs_machine, as_of, &framework);
  target.untouchable = {framework.environment.prefix, framework.site_packages()};
  if (!repository.empty()) add_repository(repository, target);
  return target;
}

}  // namespace tfguard
