#include "forensics/present/fix.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/drivers.h"
#include "forensics/knowledge/pins.h"

namespace tfguard {
namespace {

bool is_new(std::string_view path) { return path.starts_with("~/"); }

std::string shell_path(const std::string& path) {
  return is_new(path) ? "~/" + shell_quoted(path.substr(2)) : shell_quoted(path);
}

// A tilde counts only at the start of a word.
std::string inner_path(const std::string& path) {
  return is_new(path) ? "\"$HOME\"" + shell_quoted(path.substr(1)) : shell_quoted(path);
}

std::string as_arguments(const std::vector<std::string>& list) {
  std::string text;
  for (const std::string& word : list) text += " " + shell_quoted(word);
  return text;
}

std::string prepending(std::string_view variable, const std::string& entry) {
  return fmt::format("export {0}={1}${{{0}:+:${0}}}", variable, entry);
}

std::string linking(const std::vector<std::string>& files) {
  std::string line = fmt::format("mkdir -p {} && ln -sf", kFolderOfLinks);
  for (const std::string& file : files) line += " " + shell_path(file);
  return fmt::format("{} {} && ", line, kFolderOfLinks);
}

// Only a shell knows where the home folder is.
void set_if_known(Fix& fix, const std::string& name, const std::string& value) {
  if (!is_new(value) && !has_any(value, {":~/"})) fix.env[name] = value;
}

std::string or_import_first(const Facts& facts, const std::string& rival) {
  return rival.empty()
             ? ""
             : fmt::format("Or import {} before the package that contains {}.", facts.who(), rival);
}

// Outside an environment, another Python may come first on PATH.
std::string python_of(const Facts& facts, const PythonEnvironment& environment) {
  if (!environment.prefix.empty()) return shell_quoted(environment.prefix + "/bin/python");
  const std::vector<std::string>& command = facts.process.command;
  return !command.empty() && file_name(command[0]).starts_with("python") ? shell_quoted(command[0])
                                                                         : "python";
}

std::string pip_of(const Facts& facts, const PythonEnvironment& environment) {
  return is_new(environment.prefix) ? shell_path(environment.prefix + "/bin/pip")
                                    : python_of(facts, environment) + " -m pip";
}

Fix command_for(const Facts& /*facts*/, const SetVariables& set) {
  constexpr const char* kKeepsCode =
      "The driver then keeps the compiled code, so only the first run is slow.";
  constexpr std::pair<std::string_view, const char*> kNotes[] = {
      {"CUDA_CACHE_DISABLE", kKeepsCode},
      {"CUDA_CACHE_MAXSIZE", kKeepsCode},
      {"CUDA_VISIBLE_DEVICES", "Or set it to a GPU number that nvidia-smi -L lists."},
      {"NVIDIA_TF32_OVERRIDE",
       "Use this only if the job needs full fp32. It makes products slower."},
      {"TF_FORCE_GPU_ALLOW_GROWTH", "TensorFlow then takes GPU memory only when it needs it."}};
  Fix fix{"", "", set.values};
  for (const auto& [name, value] : set.values) {
    fix.text += (fix.text.empty() ? "" : " && ") +
                (value ? "export " + name + "=" + shell_quoted(*value) : "unset " + name);
    for (const auto& [variable, note] : kNotes) {
      if (variable == name) fix.note = note;
    }
  }
  return fix;
}

Fix command_for(const Facts& facts, const SearchFirst& search) {
  const std::string list = fmt::format("{}", fmt::join(search.folders, ":"));
  Fix fix{(search.links.empty() ? "" : linking(search.links)) +
              prepending("LD_LIBRARY_PATH", shell_path(list)),
          or_import_first(facts, search.rival)};
  set_if_known(fix, "LD_LIBRARY_PATH", search.rest.empty() ? list : list + ":" + search.rest);
  return fix;
}

Fix command_for(const Facts& facts, const Preload& preload) {
  std::vector<std::string> files = preload.parts;
  files.insert(files.begin(), preload.file);
  const auto joined = [&](const auto& text_of) {
    std::string text;
    for (const std::string& file : files) text += (text.empty() ? "" : ":") + text_of(file);
    return text;
  };
  std::string kept;
  for (const std::string& entry : preload.kept) kept += entry + ":";
  const std::string value = kept + joined(std::identity());
  Fix fix{"export LD_PRELOAD=" + shell_quoted(value), or_import_first(facts, preload.rival)};
  if (has_any(preload.file, {":", " ", "$"})) {
    fix.text = linking(files) + "export LD_PRELOAD=" + shell_quoted(kept) +
               joined([](const std::string& file) {
                 return inner_path(fmt::format("{}/{}", kFolderOfLinks, file_name(file)));
               });
    return fix;
  }
  set_if_known(fix, "LD_PRELOAD", value);
  if (fix.env.empty()) fix.text = prepending("LD_PRELOAD", joined(shell_path));
  return fix;
}

Fix command_for(const Facts& /*facts*/, const AddToPath& action) {
  return {prepending("PATH", shell_path(action.folder))};
}

Fix command_for(const Facts& facts, const PreferOwnPackages& action) {
  const PythonEnvironment& environment = action.environment;
  const std::string folder =
      environment.prefix.empty()
          ? fmt::format("\"$({} -c 'import sysconfig; print(sysconfig.get_path(\"purelib\"))')\"",
                        python_of(facts, environment))
          : shell_path(environment.site_packages());
  return {prepending("PYTHONPATH", folder),
          "Without the change to PYTHONPATH, a package there hides the one that pip installs."};
}

Fix command_for(const Facts& facts, FollowCure action) {
  const std::string line(action.cause->line);
  Fix fix{line, std::string(action.cause->note)};
  if (line.starts_with("python "))
    fix.text.replace(0, line.find(' '),
                     python_of(facts, facts.framework.value_or(Framework()).environment));
  if (action.cause->probe == Cause::Probe::kMovedName) {
    const MissingName& moved = *facts.surroundings->missing_name;
    fix.text = fmt::format("from {} import {}", moved.module, moved.name);
  }
  if (action.cause->cure != Cause::Cure::kVariable) return fix;
  fix.text = "export " + line;
  fix.env[line.substr(0, line.find('='))] = line.substr(line.find('=') + 1);
  return fix;
}

Fix command_for(const Facts& facts, const PointXlaAt& action) {
  const std::string flags =
      action.flags + (action.flags.empty() ? "" : " ") + "--xla_gpu_cuda_data_dir=";
  const std::string& toolkit = action.toolkit;
  if (is_new(toolkit)) return {"export XLA_FLAGS=" + shell_quoted(flags) + inner_path(toolkit)};
  return command_for(
      facts, SetVariables{{{"XLA_FLAGS",
                            flags + (has_any(toolkit, {" "}) ? "'" + toolkit + "'" : toolkit)}}});
}

std::string note_on_build(const PipInstall& install) {
  const Release& release = *install.release;
  if (is_new(install.environment.prefix))
    return fmt::format("This installs {} in a new environment, with Python {}.", title_of(release),
                       install.environment.python.text());
  std::vector<std::string> companions;
  for (const Requirement& request : install.requests) {
    if (is_companion(request.name, release.framework)) companions.push_back(request.name);
  }
  const std::string note = fmt::format("This changes to {}.", title_of(release));
  return companions.empty() ? note
                            : fmt::format("{} {} must match it, so pip changes that too.", note,
                                          fmt::join(companions, " and "));
}

std::string note_on(const Facts& facts, const PipInstall& install) {
  switch (install.goal) {
    case PipInstall::Goal::kBuild:
      return note_on_build(install);
    case PipInstall::Goal::kCudaLibraries:
      return fmt::format("This installs the CUDA libraries that {} was built for.",
                         row_of(install.release->framework).title);
    case PipInstall::Goal::kMissingFile:
      return "pip lists this as installed, but a file of it is missing or damaged.";
    case PipInstall::Goal::kSharedFile:
      if (install.rival.empty()) return "";
      return fmt::format(
          "Another package requires {}, and will get this file instead of its own. If that package "
          "then fails, give it an environment of its own.",
          install.rival);
    case PipInstall::Goal::kAddOn:
      if (install.options.upgrade)
        return fmt::format("pip then chooses the release of {} that fits this {}.",
                           install.requests.front().name, facts.who());
      if (!install.options.from_source) return "";
      return fmt::format(
          "This compiles {0} for the installed {1}. If its makers publish a wheel for {1} {2} and "
          "CUDA {3}, install that instead.",
          install.requests.front().name, facts.who(), facts.framework->version.text(),
          facts.framework->cuda.text());
    default:
      return "";
  }
}

Fix command_for(const Facts& facts, const PipInstall& install) {
  const auto [upgrade, prefer_binary, force, no_deps, from_source] = install.options;
  std::vector<std::string> arguments;
  if (from_source) arguments = {"--no-binary", install.requests.front().name};
  if (install.release)
    arguments.push_back(install.release->package + "==" + install.release->version.text());
  for (const Requirement& request : install.requests) arguments.push_back(request.text());
  Fix fix{fmt::format("{} install{}{}{}{}{}{}{}{}", pip_of(facts, install.environment),
                      upgrade ? " --upgrade" : "", prefer_binary ? " --prefer-binary" : "",
                      force ? " --force-reinstall" : "", no_deps ? " --no-deps" : "",
                      from_source ? " --no-cache-dir --no-build-isolation" : "",
                      install.index.empty() ? "" : " ", install.index, as_arguments(arguments)),
          note_on(facts, install)};
  if (install.release) fix.unverified = install.release->unverified;
  if (install.goal == PipInstall::Goal::kAddOn)
    fix.unverified = fmt::format("whether {} has a build for this {}",
                                 install.requests.front().name, facts.who());
  return fix;
}

Fix command_for(const Facts& facts, const InstallJobPackages& install) {
  const std::string& prefix = install.environment.prefix;
  if (install.as_of.empty())
    return {pip_of(facts, install.environment) + " install --prefer-binary" +
            as_arguments(install.requests)};
  return {fmt::format("{} pip install --python {} --no-build-isolation --exclude-newer {}{}",
                      shell_path(prefix + "/bin/uv"), shell_path(prefix), install.as_of,
                      as_arguments(install.requests)),
          "This installs the job's other packages as they were on that day."};
}

// With one pip for each package, a version that cannot be had stops no other.
Fix command_for(const Facts& facts, const CarryPackagesOver& carry) {
  std::vector<std::string> except = {"tensorflow(-gpu|-cpu|-estimator)?",
                                     "tensorboard",
                                     "torch",
                                     "jax(lib|.cuda.*)?",
                                     "nvidia.*",
                                     "pip",
                                     "setuptools"};
  except.insert(except.end(), carry.except.begin(), carry.except.end());
  return {fmt::format("{} list --format=freeze | grep -viE {} | {{ xargs -rn1 {} "
                      "install --no-deps --prefer-binary || true; }}",
                      pip_of(facts, carry.from),
                      shell_quoted(fmt::format("^({})==", fmt::join(except, "|"))),
                      pip_of(facts, carry.to)),
          "This carries the job's other packages over."};
}

Fix command_for(const Facts& facts, const PipUninstall& uninstall) {
  return {pip_of(facts, uninstall.environment) + " uninstall -y" +
          as_arguments(uninstall.packages)};
}

Fix command_for(const Facts& /*facts*/, const CondaInstall& install) {
  const bool creates = is_new(install.prefix) && !install.is_in_place;
  Fix fix{fmt::format(
      "conda {} -y -p {}{}{}{}", creates ? "create" : "install", shell_path(install.prefix),
      install.is_in_conda_forge ? " -c conda-forge" : "", as_arguments(install.packages),
      install.libraries ? as_arguments(install.libraries->packages) : "")};
  if (install.libraries && !install.is_in_conda_forge)
    fix.unverified =
        "whether conda's default channel still has CUDA " + install.libraries->cuda.text();
  if (install.goal == CondaInstall::Goal::kLibraries)
    fix.note = creates
                   ? "This installs the libraries in a new folder. It changes neither the "
                     "system's CUDA nor the job's environment."
                   : "The command names the CUDA version too, so that conda does not change it.";
  if (install.goal == CondaInstall::Goal::kCompiler)
    fix.note =
        "This installs nvcc for the framework's CUDA. On a cluster, module load cuda may do too.";
  if (install.goal == CondaInstall::Goal::kBuildWithoutAvx) {
    fix.note = "conda's own build does not need AVX. Install the job's other packages there too.";
    fix.unverified = "whether conda has a build of this release";
  }
  return fix;
}

Fix command_for(const Facts& facts, const EnterContainer& container) {
  if (!container.release)
    return {"apptainer exec --nv docker://ubuntu:24.04 " + command_to_rerun(facts.process),
            "A container has its own, newer glibc. The job's Python must be in a folder that the "
            "container mounts."};
  const Release& release = *container.release;
  return {.text = "apptainer shell --nv docker://" + release.image,
          .note = fmt::format(
              "This opens a shell in a container that has {}. Docker can run the same image.",
              title_of(release)),
          .unverified =
              "whether NVIDIA still offers this image. tfguard knows it from " + release.source};
}

Fix command_for(const Facts& facts, const Administer& action) {
  const Version& module = facts.process.kernel_module;
  const std::string target = shell_quoted(action.target);
  switch (action.task) {
    case Administer::Task::kInstallDriver:
      return {"sudo apt-get install cuda-drivers" +
                  (action.driver_cuda == generation_of(INT32_MAX).last_cuda
                       ? ""
                       : fmt::format("-{}", first_driver_for(action.driver_cuda).value_or(0))),
              fmt::format("Ask an administrator for {} of the driver. This installs the newest one "
                          "for this GPU on Debian or Ubuntu, if NVIDIA's package repository is set "
                          "up. Reboot the machine afterwards.",
                          driver_wanted_for(action.needed_cuda))};
    case Administer::Task::kReinstallDriver:
      return {fmt::format("sudo apt-get install --reinstall cuda-drivers-{}", module.major_part()),
              fmt::format("A reboot does not help, because the library is the older part. It must "
                          "be version {}. In a container, remove this copy from the image instead.",
                          module.text())};
    case Administer::Task::kRemoveCompatDriver:
      return {fmt::format("sudo mv {0} {0}.unused && sudo ldconfig", target),
              "The job then gets the host's own driver instead of this compatibility copy."};
    case Administer::Task::kReboot:
      return {"sudo reboot",
              "If the driver was just upgraded, a reboot loads its new kernel module."};
    case Administer::Task::kStartFabricManager:
      return {"sudo systemctl start nvidia-fabricmanager",
              "Its version must be the same as the driver's."};
    case Administer::Task::kCreateDeviceFiles:
      return {"sudo nvidia-modprobe -u -c 0",
              "This creates the device files. Run it on the host, and start any container again."};
    case Administer::Task::kOpenDeviceFiles:
      return {"sudo chmod a+rw /dev/nvidia*",
              "Under a scheduler, ask for a GPU instead, as with --gres=gpu:1."};
    case Administer::Task::kReloadUvm:
      return {"sudo modprobe -r nvidia_uvm && sudo modprobe nvidia_uvm",
              "If nvidia-smi does not list the GPU either, the machine must be rebooted."};
    case Administer::Task::kResetGpu:
      return {
          "sudo nvidia-smi --gpu-reset" + (action.target.empty() ? "" : " -i " + target),
          "A reset retires bad memory and restarts the links. If the error comes back, the card "
          "must be replaced."};
  }
  return {};
}

}  // namespace

std::string title_of(const Release& release) {
  return fmt::format("{}{} {} for CUDA {}", release.is_nvidias() ? "NVIDIA's own build of " : "",
                     row_of(release.framework).title, release.version.text(), release.cuda.text());
}

std::string driver_wanted_for(const Version& cuda) {
  const std::optional<int> series = cuda.known() ? first_driver_for(cuda) : std::nullopt;
  return series ? fmt::format("version {} or later", *series) : "a later version";
}

Fix fix_for(const Facts& facts, const Remedy& remedy) {
  Fix whole{.text = "", .kind = remedy.kind()};
  for (const Action& action : remedy.actions) {
    Fix& step = whole.steps.emplace_back(
        std::visit([&](const auto& one) { return command_for(facts, one); }, action));
    step.kind = fix_kind(action);
    step.needs_root |= step.kind == FixKind::kAdmin;
    whole.text += (whole.text.empty() ? "" : " && ") + step.text;
    whole.note += (whole.note.empty() || step.note.empty() ? "" : " ") + step.note;
    whole.needs_root |= step.needs_root;
    if (!step.unverified.empty()) whole.unverified = step.unverified;
  }
  return whole.steps.size() == 1 ? whole.steps.front() : whole;
}

}  // namespace tfguard
