// The remedies for each fault of a setup.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/drivers.h"
#include "forensics/plan/advisers.h"
#include "forensics/plan/resolve.h"

namespace tfguard {
namespace {

Remedies unless_none(const Remedies& remedies, Probe probe, const std::string& target) {
  return remedies.empty() ? Remedies{investigate(probe, target)} : remedies;
}

class SetupAdviser {
 public:
  SetupAdviser(const Facts& facts, const Problem& problem) : facts_(facts), problem_(problem) {}

  Remedies operator()(const OverwrittenFile& one) const { return {restore_file(facts_, one.file)}; }
  Remedies operator()(const PackageTooNew& one) const {
    return {pin_package(facts_, one.pin.limit)};
  }
  Remedies operator()(const UnequalJaxPlugin& one) const { return {align_jax(facts_, one.jaxlib)}; }
  Remedies operator()(const UnfitAddOn& one) const {
    return problem_.orphaned_add_on ? Remedies() : Remedies{refit_add_on(facts_, one.add_on)};
  }
  Remedies operator()(const UnmetRequirement& one) const {
    if (!one.is_frameworks_own) return (*this)(UnfitAddOn{one.user});
    const Package* jaxlib = facts_.package("jaxlib");
    return {jaxlib && is_part_of(FrameworkName::kJax, one.installed.name)
                ? align_jax(facts_, *jaxlib)
                : pin_package(facts_, one.requirement)};
  }

  Remedies operator()(const DamagedLibrary& one) const {
    Remedies remedies = (one.sound_copy ? prefer({one.library, *one.sound_copy}) : Remedies()) +
                        replace_library(facts_, one.library);
    // No other copy can outrank a file that the job opens by its path.
    std::erase_if(remedies, [&](const Remedy& remedy) {
      return has_any(one.library.name, {"/"}) &&
             fix_kind(remedy.actions.back()) == FixKind::kEnvironment;
    });
    return unless_none(remedies, Probe::kFileType, one.library.path);
  }

  Remedies operator()(const MissingLibraries& list) const {
    std::vector<std::string> files;
    std::vector<std::string> names;
    for (const MissingLibrary& library : list.libraries) {
      if (list.are_elsewhere) files.push_back(library.elsewhere.front().found_at.path);
      if (is_from_toolkit(library.name)) names.push_back(library.name);
    }
    const Remedies all = (files.empty() ? Remedies() : bring_forward(files)) +
                         (names.empty() ? Remedies() : install_missing(facts_, names));
    return problem_.may_need_another_build
               ? all
               : unless_none(all, Probe::kSystemPackage, list.libraries.front().name);
  }

  Remedies operator()(const MissingVersion& one) const {
    const MissingVersions& missing = one.missing;
    if (problem_.id == Id::kGlibcTooOld)
      return {{{EnterContainer()}, false, problem_.may_need_another_build}};
    if (!missing.fitting_copies.empty())
      return {{{preload(facts_, missing.name, missing.fitting_copies.front().path)}}};
    if (const std::string prefix = "~/envs/libstdcxx"; problem_.id == Id::kLibstdcxxTooOld)
      return {{{CondaInstall{CondaInstall::Goal::kCxxRuntime, prefix, {"libstdcxx-ng"}},
                preload(facts_, missing.name, prefix + "/lib/" + missing.name)}}};
    if (!is_from_toolkit(missing.name)) return {};
    const auto loaded = std::ranges::find(facts_.libraries, missing.path, &Library::path);
    return loaded == facts_.libraries.end() ? install_missing(facts_, {missing.name})
                                            : replace_library(facts_, *loaded);
  }

  Remedies operator()(const OtherAbi& one) const {
    return {guess(one.symbols.front().other_abi_is_cxx11 ? EditCode::kBuildForNewAbi
                                                         : EditCode::kBuildForOldAbi)};
  }

  Remedies operator()(const UnboundSymbols& one) const {
    if (!one.provider) return {};
    const std::vector<Copy>& copies = one.provider->other_copies;
    return (copies.empty() ? Remedies() : prefer({*one.provider, copies.front()})) +
           replace_library(facts_, *one.provider);
  }

  Remedies operator()(const MixedRelease& one) const {
    return prefer_or_replace(one.shadowed, one.part, Probe::kMixedFiles);
  }
  Remedies operator()(const MisnamedLibrary& one) const {
    return prefer_or_replace(one.shadowed, one.library, Probe::kMisnamedFile);
  }

  Remedies operator()(const BorrowedLibraries& one) const {
    Library own = one.libraries.front();
    own.path = own.environment_holds.front().path;
    return replace_library(facts_, own);
  }

  Remedies operator()(const UnfitLibrary& one) const {
    const Remedies remedies =
        (one.shadowed ? prefer(*one.shadowed) : Remedies()) + replace_library(facts_, one.library);
    return one.cuda.known() ? remedies + (*this)(OldDriver{OldDriver::For::kCuda, {}, one.cuda})
                            : remedies;
  }

  Remedies operator()(const UnfitCudnn& one) const {
    return (one.shadowed ? prefer(*one.shadowed) : Remedies()) +
           replace_library(facts_, one.library);
  }

  Remedies operator()(const OldDriver& one) const {
    Version newest = generation_of(INT32_MAX).last_cuda;
    for (const Device& device : facts_.driver.devices)
      newest = std::min(newest, generation_of(architecture_of(device)).last_cuda);
    return {{{Administer{Task::kInstallDriver, "", newest, one.needed}},
             false,
             problem_.may_need_another_build}};
  }

  Remedies operator()(const MissingDriver& /*one*/) const { return {investigate(Probe::kDriver)}; }
  Remedies operator()(const StubDriver& one) const {
    return one.shadowed ? prefer(*one.shadowed) : Remedies{investigate(Probe::kRealDriver)};
  }

  Remedies operator()(const MismatchedDriver& one) const {
    if (one.machines_own) return prefer({one.driver, *one.machines_own});
    const Version& own = one.driver.version.number;
    const Version& module = facts_.process.kernel_module;
    const std::string folder = folder_of(one.driver.path);
    if (!is_compat_driver(folder))
      return {own.known() && own < module
                  ? Remedy{{Administer{Task::kReinstallDriver, "", cuda_of_driver(module)}}}
                  : guess(Administer{Task::kReboot})};
    // The folder is often on the path through a link, such as /usr/local/cuda/compat.
    std::vector<std::string> path = split(facts_.variable("LD_LIBRARY_PATH"), ":");
    if (one.driver.found_by != SearchSource::kLdLibraryPath ||
        std::erase_if(path, is_compat_driver) == 0)
      return {{{Administer{Task::kRemoveCompatDriver, folder, cuda_of_driver(module)}}}};
    const std::string rest = fmt::format("{}", fmt::join(path, ":"));
    return {{{set_variable("LD_LIBRARY_PATH", path.empty() ? std::nullopt : std::optional(rest))}}};
  }

  Remedies operator()(const HiddenGpu& one) const {
    return {one.is_set_by_job ? investigate(Probe::kWhoHidesGpu, facts_.process.working_folder)
                              : Remedy{{set_variable("CUDA_VISIBLE_DEVICES", {})}}};
  }
  Remedies operator()(ForkedAfterCuda /*one*/) const { return {guess(EditCode::kSpawnWorkers)}; }

  Remedies operator()(const FailedStart& one) const {
    switch (one.cause) {
      case FailedStart::Cause::kFabricManager:
        return {guess(Administer{Task::kStartFabricManager})};
      case FailedStart::Cause::kDeviceFile:
        return {guess(Administer{one.failure.lacks_device_file() ? Task::kCreateDeviceFiles
                                                                 : Task::kOpenDeviceFiles})};
      case FailedStart::Cause::kCache:
        return {guess(mend({.is_unwritable = true}))};
      case FailedStart::Cause::kSuspension:
        return {guess(Administer{Task::kReloadUvm})};
      default:
        return {investigate(Probe::kGpuList)};
    }
  }

  Remedies operator()(BusyGpu one) const {
    return {investigate(one.is_mps ? Probe::kMpsLog : Probe::kGpuProcesses)};
  }

  // conda's own builds assume no more than SSE3. conda-forge has no GPU build of TensorFlow 1.
  Remedies operator()(LacksAvx /*one*/) const {
    const Framework& framework = *facts_.framework;
    // On paper, only a build from PyPI can need AVX, and the planner then tries the next build.
    if (framework.build_id.empty()) return {};
    const Version series = framework.version.release().truncated(2);
    const std::string prefix = fmt::format("~/envs/{}-without-avx", name_of(framework.name));
    return {
        {{CondaInstall{CondaInstall::Goal::kBuildWithoutAvx,
                       prefix,
                       {fmt::format("{}={}", row_of(framework.name).conda_package, series.text())},
                       {},
                       !framework.is_tensorflow() || series.at_least(2, 6)},
          AddToPath{prefix + "/bin"}}}};
  }

  // Which libraries the GPU build will find is not known before it is back.
  Remedies operator()(CpuBuild /*one*/) const {
    const Framework& framework = *facts_.framework;
    const std::optional<Requirement> displaced = Requirement::parse(framework.displaced_package);
    if (!displaced) return {};
    return {{{PipUninstall{framework.environment, {"tensorflow", "tensorflow-cpu"}},
              PipInstall{PipInstall::Goal::kVersion,
                         framework.environment,
                         {.force = true, .no_deps = true},
                         {*displaced}}},
             true}};
  }

  Remedies operator()(const UnfitCode& one) const {
    for (const GpuCode& code : one.files) {
      if (belongs_to_framework(facts_, code)) return {};
    }
    for (const GpuCode& code : one.files) {
      const Library* library = facts_.loaded(parent_family(family_of(code.path)));
      if (library && is_essential(facts_, code)) return replace_library(facts_, *library);
    }
    return {};
  }

  Remedies operator()(const CompiledAtEveryStart& one) const { return {{{mend(one.cache)}}}; }
  Remedies operator()(const PoorCache& one) const { return {{{mend(one.cache)}}}; }

  Remedies operator()(const UnusableXlaTools& one) const {
    const Framework& framework = *facts_.framework;
    const XlaTools& tools = one.tools;
    if (!tools.spare_toolkit.empty() && !one.is_too_old)
      return {{{PointXlaAt{tools.spare_toolkit, tools.flags}}}};
    const std::string folder = framework.nvcc_wheel_folder();
    Remedy remedy{{PipInstall{PipInstall::Goal::kVersion,
                              framework.environment,
                              {.upgrade = one.is_too_old},
                              {within_pins(framework, xla_tools_for(framework.cuda))}},
                   PointXlaAt{folder, tools.flags}}};
    if (one.is_too_old) remedy.actions.emplace_back(AddToPath{folder + "/bin"});
    return {remedy};
  }

  // On paper the new library has not failed yet, so the rule would pass one with the same defect.
  Remedies operator()(const DefectiveLibrary& one) const {
    Remedies remedies = problem_.is_complaint() ? replace_library(facts_, one.library) : Remedies();
    std::erase_if(remedies, [&](const Remedy& remedy) {
      Facts after = facts_;
      for (const Action& action : remedy.actions) apply(action, after);
      const Library* successor = after.loaded(one.defect.family);
      return !successor || defect_on(one.defect.gpu, one.defect.family, successor->version.number);
    });
    return remedies;
  }

  Remedies operator()(const DefectiveXla& /*one*/) const { return {guess(EditCode::kAvoidXla)}; }

  Remedies operator()(CpuFallback /*one*/) const { return {}; }

 private:
  // A folder can also hold libraries that must not win. Links to the wanted ones avoid those.
  Remedies bring_forward(const std::vector<std::string>& files,
                         const std::string& rival = {}) const {
    SearchFirst whole{{}, facts_.variable("LD_LIBRARY_PATH"), {}, rival};
    SearchFirst linked{{kFolderOfLinks}, whole.rest, files, rival};
    for (const std::string& file : files) {
      if (std::ranges::count(whole.folders, folder_of(file)) == 0)
        whole.folders.push_back(folder_of(file));
    }
    for (const OfferedLibrary& offer : known_offers(facts_)) {
      const std::string& path = offer.copy.found_at.path;
      const auto belongs_to = [&](const std::string& file) {
        return folder_of(file) == folder_of(path) && family_of(path) != Family::kNone &&
               parent_family(family_of(file)) == parent_family(family_of(path));
      };
      if (std::ranges::any_of(files, belongs_to) && std::ranges::count(linked.links, path) == 0)
        linked.links.push_back(path);
    }
    const auto is_awkward = [](const std::string& one) { return has_any(one, {":", ";", "$"}); };
    if (std::ranges::any_of(whole.folders, is_awkward)) return {{{linked}}};
    return {{{whole}}, {{linked}}};
  }

  Remedies prefer(const Shadowed& one) const {
    const Library& loser = one.loser;
    const std::string& soname = loser.soname.empty() ? loser.name : loser.soname;
    // A search finds a file only under the name that is asked for.
    const std::string_view name = file_name(one.copy.found_at.path);
    if (loses_to_ld_library_path(loser.found_by) && (name == soname || name == loser.name))
      return bring_forward({one.copy.found_at.path}, one.rival);
    Preload first = preload(facts_, soname, one.copy.path);
    first.rival = one.rival;
    return {{{first}}};
  }

  Remedies prefer_or_replace(const std::optional<Shadowed>& shadowed, const Library& library,
                             Probe otherwise) const {
    return unless_none(
        (shadowed ? prefer(*shadowed) : Remedies()) + replace_library(facts_, library), otherwise,
        folder_of(library.path));
  }

  SetVariables mend(CacheFlaws cache) const {
    SetVariables change;
    if (cache.is_off) change.values["CUDA_CACHE_DISABLE"] = std::nullopt;
    if (cache.is_small) change.values["CUDA_CACHE_MAXSIZE"] = std::to_string(uint64_t{4} << 30);
    if (cache.is_unwritable)
      change.values["CUDA_CACHE_PATH"] =
          fmt::format("/var/tmp/cuda-cache-{}", facts_.process.user_id);
    return change;
  }

  const Facts& facts_;
  const Problem& problem_;
};

}  // namespace

Remedies advise(const Facts& facts, const Problem& problem, const SetupProblem& what) {
  return std::visit(SetupAdviser(facts, problem), what);
}

SearchFirst search_first(const Facts& facts, const std::string& folder) {
  return {{folder}, facts.variable("LD_LIBRARY_PATH")};
}

Preload preload(const Facts& facts, const std::string& soname, const std::string& file) {
  std::vector<std::string> kept = split(facts.variable("LD_PRELOAD"), ": ");
  const std::vector<std::string> parts = parts_beside(facts, file);
  std::erase_if(kept, [&](const std::string& entry) {
    return entry.empty() || library_stem(entry) == library_stem(file) ||
           std::ranges::count(parts, library_stem(entry), library_stem) != 0;
  });
  return {soname, file, kept, {}, parts};
}

}  // namespace tfguard
