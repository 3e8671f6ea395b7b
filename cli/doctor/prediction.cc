#include "cli/doctor/prediction.h"

#include <cuda.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "base/files.h"
#include "cli/doctor/local_gpu.h"
#include "forensics/plan/plan.h"
#include "forensics/survey/failed_start.h"
#include "forensics/survey/machine.h"
#include "forensics/survey/unmet_dependencies.h"
#include "forensics/survey/xla_tools.h"
#include "loader/elf_file.h"
#include "loader/frameworks/installed.h"
#include "loader/frameworks/python.h"

namespace tfguard {
namespace {

constexpr const char* kDriver = "libcuda.so.1";

// Returns the libraries that JAX's plugin opens by name. Unlike TensorFlow, JAX ships no such list.
std::vector<std::string> opened_by_jax(int cuda) {
  if (cuda < 12) return {};
  return {fmt::format("libcudart.so.{}", cuda), fmt::format("libcublas.so.{}", cuda),
          fmt::format("libcufft.so.{}", cuda - 1), fmt::format("libcusolver.so.{}", cuda - 1),
          "libcusparse.so.12"};
}

// Simulates the library loads of one import, in the order in which the job would make them.
class ImportSimulator {
 public:
  ImportSimulator(const Python& python, const TargetMachine& machine,
                  const std::vector<std::string>& variables)
      : machine_(machine),
        variables_(variables),
        system_(SystemLoader::of_this_machine()),
        survey_(facts_,
                {system_, ElfFile(real_path(python.executable)).describe(),
                 value_in(variables, "LD_LIBRARY_PATH").value_or("")},
                variables) {
    describe_machine_and_user(variables, facts_.process);
    facts_.process.command = {python.executable};
    if (machine.glibc.known()) facts_.process.glibc = machine.glibc;
    facts_.prediction.emplace();
  }

  Facts without_framework() && {
    open(kDriver, {});
    detect_gpu(true);
    return std::move(facts_);
  }

  Facts run(const std::string& module, const std::vector<std::string>& package_folders,
            const OnProgress& on_progress) && {
    const Requesters openers = identify(module);
    const Framework framework = *facts_.framework;
    load_preloads();
    link(survey_.search().executable().path);
    // PyTorch loads its CUDA libraries through this file. JAX loads them through its plugin.
    if (const std::string first = framework.folder + "/lib/libtorch_global_deps.so";
        is_readable(first))
      link(first);
    link(module);
    if (framework.name == FrameworkName::kJax && !framework.kernel_files.empty())
      link(framework.kernel_files.front());

    if (framework.cuda.known()) open(kDriver, openers);
    facts_.add(find_unmet_needs(survey_, framework, openers, loaded_));
    for (const std::string& name : framework.needs) open(name, openers);
    open_runtime_dependencies();

    detect_gpu(framework.cuda.known());
    for (const GpuCode& code : unlisted_gpu_code(facts_)) facts_.add(code);
    facts_.add(read_packages(package_folders, framework.environment,
                             value_in(variables_, "PYTHONPATH").value_or("")));
    facts_.xla_tools = find_xla_tools(framework, variables_);
    if (facts_.xla_tools) facts_.xla_tools->ptxas_cuda = cuda_of_ptxas(facts_.xla_tools->ptxas);
    for (size_t i = 0; i < links_.size(); ++i) {
      if (on_progress) on_progress(i, links_.size());
      check_symbols(links_[i]);
    }
    for (const Problem& problem : find_problems(facts_)) {
      for (const std::string& folder : folders_to_list(facts_, problem))
        facts_.add(list_libraries(folder));
    }
    return std::move(facts_);
  }

 private:
  struct Link {
    std::string file;
    std::vector<Dependency> dependencies;
  };

  // Records the framework, and returns the chain of objects whose search paths its dlopen calls
  // use.
  Requesters identify(const std::string& module) {
    Requesters openers = {ElfFile(module).describe()};
    std::string core = module;
    for (const Dependency& dependency : survey_.search().dependencies(module, {})) {
      if (!dependency.name.starts_with("libtensorflow_framework") || dependency.path.empty())
        continue;
      core = dependency.path;
      openers.insert(openers.begin(), ElfFile(core).describe());
    }
    Framework framework = read_framework(core);
    if (framework.name == FrameworkName::kJax && !framework.kernel_files.empty()) {
      framework.needs = opened_by_jax(framework.cuda.major_part());
      openers = {ElfFile(framework.kernel_files.front()).describe()};
    }
    facts_.add(framework);
    return openers;
  }

  void load_preloads() {
    for (const std::string& name : split(facts_.variable("LD_PRELOAD"), ": ")) {
      if (name.empty() || file_name(name).starts_with("libtfguard")) continue;
      const size_t id = facts_.libraries.size();
      if (survey_.search().find(name, {}).files.empty()) continue;
      open(name, {});
      if (id < facts_.libraries.size() && facts_.libraries[id].name == name)
        facts_.libraries[id].found_by = SearchSource::kPreload;
    }
  }

  void add(Library library) {
    library.id = static_cast<uint32_t>(facts_.libraries.size());
    facts_.add(std::move(library));
  }

  // Returns whether the library would load. `path` is empty if the search found no file.
  bool take(const std::string& name, const std::string& path, const Requesters& requesters) {
    const ElfFile file(path);
    const bool loads = file.state() == ElfFile::State::kUsable;
    const SharedObject object = file.describe();
    if (loads) {
      loaded_.try_emplace(name, path);
      if (!object.soname.empty()) loaded_.try_emplace(object.soname, path);
      if (family_of(object.soname, name) != Family::kNone)
        add(survey_.loaded(name, object, requesters));
    } else if ((family_of(name) != Family::kNone || !path.empty()) && failed_.insert(name).second) {
      Library library = survey_.unloaded(name, requesters);
      library.state = LoadState::kFailed;
      // A missing driver is a problem only if this machine is expected to have one.
      if (name != kDriver || !library.damaged_file.empty() || expects_a_driver())
        add(std::move(library));
    }
    return loads;
  }

  // Loads all that `file` depends on.
  void link(const std::string& file) {
    std::vector<Dependency> dependencies = survey_.search().dependencies(file, loaded_);
    for (Dependency& dependency : dependencies) {
      if (dependency.is_loaded) continue;
      take(dependency.name, dependency.path, dependency.requesters);
      // Skip the dependencies of this machine's system libraries and driver, since the target
      // machine may have other versions of them.
      const std::vector<std::string>& folders = system_.default_folders;
      dependency.is_loaded =
          std::count(folders.begin(), folders.end(), folder_of(dependency.path)) != 0 &&
          parent_family(family_of(dependency.name)) <= Family::kDriver;
    }
    const bool lacks_driver = std::ranges::any_of(dependencies, [](const Dependency& one) {
      return one.name == kDriver && one.path.empty();
    });
    if (lacks_driver && !expects_a_driver())
      std::erase_if(dependencies, [](const Dependency& one) { return one.name == kDriver; });
    if (UnmetDependencies unmet = find_unmet_dependencies(survey_, file, dependencies);
        !unmet.empty()) {
      facts_.add(std::move(unmet));
    } else {
      links_.push_back({file, std::move(dependencies)});
    }
  }

  // Python and the frameworks bind every symbol when they load a file.
  void check_symbols(const Link& linked) {
    UnmetDependencies unmet;
    unmet.failed_file = real_path(linked.file);
    add_missing_symbols(survey_, unmet, linked.dependencies, loaded_,
                        [&](const MissingSymbol& symbol) { return may_be_defined_there(symbol); });
    if (!unmet.empty()) facts_.add(std::move(unmet));
  }

  // The job's machine has its own driver and glibc, and a Python can be a wrapper of the real one.
  bool may_be_defined_there(const MissingSymbol& symbol) const {
    const std::string& name = symbol.name;
    const bool is_drivers = name.starts_with("cu") && name.size() > 2 && name[2] < 'a';
    if (is_drivers) return is_another_machine() || !loaded_.contains(kDriver);
    return name.starts_with("Py") || name.starts_with("_Py") || symbol.library == "libc.so.6" ||
           symbol.library == "libm.so.6";
  }

  void open(const std::string& name, const Requesters& requesters) {
    if (loaded_.contains(name)) return;
    const std::vector<Place> files = survey_.search().find(name, requesters).files;
    const std::string path = files.empty() ? "" : absolute_path(files.front().path);
    if (take(name, path, requesters)) return link(path);
    // Skip the libraries in Framework::needs, because find_unmet_needs records them together.
    const bool is_listed =
        facts_.framework && std::ranges::count(facts_.framework->needs, name) != 0;
    if (!path.empty() || is_listed || (name == kDriver && !expects_a_driver())) return;
    UnmetDependencies unmet;
    unmet.failed_file = name;
    unmet.libraries = {survey_.missing(survey_.unloaded(name, requesters))};
    facts_.add(std::move(unmet));
  }

  void open_runtime_dependencies() {
    // The cuBLASLt of CUDA 11.8 loads any version of NVRTC at start-up, and also works without
    // NVRTC.
    if (const Library* lt = facts_.loaded(Family::kCublasLt);
        lt && lt->version.number.truncated(2) == Version{{11, 11}}) {
      const Requesters requester = {ElfFile(loaded_.at(lt->name)).describe()};
      if (!survey_.search().find("libnvrtc.so", requester).files.empty())
        open("libnvrtc.so", requester);
    }
    const Library* cudnn = facts_.loaded(Family::kCudnn);
    if (!cudnn) return;
    const std::string path = loaded_.at(cudnn->name);
    for (const std::string& part : cudnn_sublibraries(path)) open(part, {ElfFile(path).describe()});
  }

  // No driver is expected on a login node, or when the user has described another machine.
  bool expects_a_driver() const {
    return facts_.process.kernel_module.known() && !is_another_machine();
  }
  bool is_another_machine() const { return machine_.gpu || machine_.driver_cuda.known(); }

  void note_failed_start(StartFailure failure, uint32_t driver) {
    facts_.driver.cuda = failure.driver_cuda;
    failure.library = driver;
    if (is_another_machine()) return;
    examine_failed_start(facts_, variables_, failure);
    facts_.add(std::move(failure));
  }

  void detect_gpu(bool uses_cuda) {
    const Library* driver = facts_.loaded(Family::kDriver);
    if (driver && is_stub_driver(driver->path)) {
      // The stub is on the job's own search path, so the loader will choose it on any machine.
      facts_.add(StartFailure::of_stub(driver->id));
    } else if (driver && !(machine_.gpu && machine_.driver_cuda.known())) {
      if (const std::optional<Fact> answer = query_driver(driver->path);
          answer && std::holds_alternative<StartFailure>(*answer)) {
        note_failed_start(std::get<StartFailure>(*answer), driver->id);
      } else if (answer) {
        facts_.add(*answer);
      }
    }
    if (machine_.gpu) facts_.driver.devices = {*machine_.gpu};
    facts_.prediction->is_gpu_named = machine_.gpu.has_value();
    if (machine_.driver_cuda.known()) facts_.driver.cuda = machine_.driver_cuda;
    if (!uses_cuda) return;
    std::vector<std::string>& skipped = facts_.prediction->skipped;
    if (facts_.driver.devices.empty())
      skipped.emplace_back(
          "whether the code can run on the GPU. This machine has no GPU, so name one with --gpu");
    if (!facts_.driver.cuda.known())
      skipped.emplace_back(
          "whether the driver is new enough. This machine has no working driver, so give a version "
          "with --driver");
  }

  const TargetMachine& machine_;
  const std::vector<std::string>& variables_;
  const SystemLoader system_;
  Facts facts_;
  Survey survey_;
  LoadedNames loaded_;
  std::set<std::string> failed_;
  std::vector<Link> links_;  // The loads that lack no file and no symbol version.
};

[[noreturn]] void refuse_without_framework(const Python& python) {
  std::vector<std::string> searched;
  for (const std::string& folder : python.package_folders) {
    for (const char* below :
         {"", "/tensorflow", "/tensorflow/python", "/tensorflow_core", "/torch", "/jaxlib"}) {
      const std::string path = folder + below;
      if (is_present(path) && !is_readable(path))
        throw std::runtime_error(path + " " + why_unreadable(path));
    }
    if (is_folder(folder + "/tensorflow"))
      throw std::runtime_error(
          folder + "/tensorflow lacks its python/_pywrap_tensorflow_internal.so: install it again");
    if (is_folder(folder)) searched.push_back(folder);
  }
  throw std::runtime_error(fmt::format("{} has no TensorFlow, PyTorch or JAX{}{}",
                                       python.executable, searched.empty() ? "" : " in ",
                                       fmt::join(searched, ", ")));
}

}  // namespace

std::vector<Facts> predict(const std::string& target, const TargetMachine& machine,
                           const OnProgress& on_progress) {
  const std::vector<std::string> variables = current_environment();
  const Python python = find_python(target, variables);
  std::vector<Facts> predictions;
  std::set<FrameworkName> names;
  for (const std::string& folder : python.package_folders) {
    for (const std::string& module : frameworks_in(folder)) {
      if (!is_readable(module)) throw std::runtime_error(module + " " + why_unreadable(module));
      if (const ElfFile file(module); file.state() != ElfFile::State::kUsable)
        throw std::runtime_error(module + " " + file.problem() + ": install it again");
      // As in Python, the first package with a given name hides the later ones.
      if (names.insert(read_framework(module).name).second)
        predictions.push_back(ImportSimulator(python, machine, variables)
                                  .run(module, python.package_folders, on_progress));
    }
  }
  if (predictions.empty()) refuse_without_framework(python);
  return predictions;
}

Facts describe_target(const TargetMachine& machine) {
  const std::vector<std::string> variables = current_environment();
  return ImportSimulator({this_executable(), {}}, machine, variables).without_framework();
}

}  // namespace tfguard
