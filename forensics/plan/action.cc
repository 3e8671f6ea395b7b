#include "forensics/plan/action.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/drivers.h"
#include "forensics/knowledge/pins.h"
#include "forensics/plan/resolve.h"

namespace tfguard {
namespace {

void add_to_folders(Facts& facts, const Offers& offers) {
  for (const OfferedLibrary& offer : offers) {
    const std::string path = folder_of(offer.copy.path);
    auto folder = std::ranges::find(facts.folders, path, &LibraryFolder::path);
    if (folder == facts.folders.end()) folder = facts.folders.insert(folder, {path, {}});
    folder->libraries.insert(folder->libraries.begin(), offer);
  }
}

// Installs the set as wheels, apart from the files for which `is_kept` holds.
void install_wheels(Facts& facts, const LibrarySet& set,
                    const std::function<bool(const std::string& name)>& is_kept) {
  const std::string site = facts.framework->site_packages();
  Offers offers = offers_of(facts, set, [&](const std::string& name) {
    return site + "/" + wheel_of(name, facts.framework->cuda).folder;
  });
  std::erase_if(offers, [&](const OfferedLibrary& offer) { return is_kept(offer.name()); });
  add_to_folders(facts, offers);
  resolve(facts, offers, SearchSource::kRunpath, site);
}

// The new version has no known requirements of its own.
void assume_package(Facts& facts, const std::string& name, const PackageVersion& version) {
  std::erase_if(facts.unmet_dependencies,
                [&](const UnmetDependencies& unmet) { return unmet.package == name; });
  if (!facts.packages) return;
  std::erase_if(facts.packages->installed, [&](const Package& one) { return one.name == name; });
  facts.packages->installed.push_back({name, version});
}

void assume_framework(Facts& facts, const Release& release, Framework framework) {
  if (facts.framework) {
    const Framework& old = *facts.framework;
    std::erase_if(facts.gpu_code, [&](const GpuCode& code) {
      return std::ranges::count(old.kernel_files, code.path) != 0;
    });
    for (UnmetDependencies& unmet : facts.unmet_dependencies) {
      std::erase_if(unmet.versions, [&](const auto& one) { return old.holds(one.needed_by); });
      std::erase_if(unmet.symbols, [&](const auto& one) { return old.holds(one.needed_by); });
    }
  }
  const std::string file = fmt::format("{}/{}.so", framework.folder, name_of(release.framework));
  framework.name = release.framework;
  framework.version = release.version;
  framework.cuda = release.cuda;
  framework.cudnn = {release.cudnn, VersionSource::kTable};
  framework.kernel_files = {file};
  framework.minimums.clear();
  framework.needs_avx = facts.process.lacks_avx && needs_avx(release);
  facts.add(std::move(framework));
  for (const GpuCode& code : release.code) facts.gpu_code.emplace_back(code).path = file;
  if (facts.process.glibc.known() && facts.process.glibc < release.glibc) {
    UnmetDependencies unmet;
    unmet.failed_file = file;
    unmet.versions = {{"libc.so.6", "", "", file, {"GLIBC_" + release.glibc.text()}, "", {}}};
    facts.add(std::move(unmet));
  }
  for (Package& package : facts.packages ? facts.packages->installed : std::span<Package>()) {
    if (is_part_of(release.framework, package.name)) package = {package.name, release.version};
  }
  facts.exception.reset();
  facts.activity.termination.reset();
  facts.failed_calls.clear();
  facts.bad_calls.clear();
  if (!facts.prediction) facts.prediction.emplace();
}

// Only the driver, and what the user's variables lead to, comes along.
void enter_environment(Facts& facts, const Release& release, const PythonEnvironment& environment) {
  std::vector<std::string> kept;
  for (const Library& library : facts.libraries) {
    // A toolkit's folder will go before the others.
    if (library.found_by == SearchSource::kPreload ||
        (library.found_by == SearchSource::kLdLibraryPath && release.supply == Supply::kWheels))
      kept.push_back(library.path);
  }
  forget_libraries(facts, [&](const std::string& name, const std::string& path) {
    // A missing driver stays missing, whichever file asked for it.
    const Family family = family_of(name);
    return family != Family::kDriver && std::ranges::count(kept, path) == 0 &&
           (family != Family::kNone || (path.empty() && !name.empty()));
  });
  for (UnmetDependencies& unmet : facts.unmet_dependencies) {
    unmet.versions.clear();
    unmet.symbols.clear();
  }
  facts.packages.reset();
  facts.xla_tools.reset();
  Framework framework;
  framework.environment = environment;
  framework.folder =
      fmt::format("{}/{}", environment.site_packages(), row_of(release.framework).module);
  assume_framework(facts, release, framework);
}

void install_included_libraries(Facts& facts, const Release& release) {
  forget_libraries(facts, [](const std::string& name, const std::string& /*path*/) {
    return is_from_toolkit(name);
  });
  install_wheels(facts, libraries_with(release, {}).front(), [](const auto&) { return false; });
}

bool all_accept(const std::vector<Requirement>& limits, const Package& package) {
  return std::ranges::all_of(limits, [&](const Requirement& limit) {
    return limit.name != package.name || limit.accepts(package.version);
  });
}

// Returns the build of cuBLAS or cuDNN that pip takes, which is the newest that is allowed.
std::optional<WheelChoice> wheel_chosen(const Facts& facts, const Release& release, Family family,
                                        const std::vector<Requirement>& requests) {
  for (const WheelChoice& choice : wheels_for(release, family, facts.process.glibc)) {
    if (all_accept(requests, {choice.request.name, choice.version})) return choice;
  }
  return std::nullopt;
}

// pip keeps an installed wheel that is within the limits.
void install_required_wheels(Facts& facts, const PipInstall& install) {
  const Release& release = *install.release;
  LibrarySet set{release.cuda, {cufft_of(release.cuda)}};
  std::vector<Family> kept;
  for (const Family family : {Family::kCublas, Family::kCudnn}) {
    const auto choice = wheel_chosen(facts, release, family, install.requests);
    if (!choice) continue;
    set.libraries.push_back(choice->build);
    const Package* wheel = facts.package(choice->request.name);
    const Library* loaded = facts.loaded(family);
    if (wheel && all_accept(release.requirements, *wheel) && all_accept(install.requests, *wheel)) {
      if (loaded && loaded->path.starts_with(facts.framework->site_packages() + "/"))
        kept.push_back(family);
    } else if (wheel) {
      assume_package(facts, choice->request.name, choice->version);
    }
  }
  if (install.goal == PipInstall::Goal::kBuild)
    forget_libraries(facts, [&](const std::string& name, const std::string& /*path*/) {
      return is_from_toolkit(name) && !set.holds(name);
    });
  install_wheels(facts, set, [&](const std::string& name) {
    return std::ranges::count(kept, parent_family(family_of(name))) != 0 && facts.has_loaded(name);
  });
}

void install_request(Facts& facts, const PipInstall& install, const Requirement& request) {
  const Framework& framework = *facts.framework;
  const Package* installed = facts.package(request.name);
  if (installed && installed->is_on_python_path) return;
  const bool follows_framework =
      installed && !is_framework_package(request.name) &&
      (depends_on(*installed, framework.name) || is_companion(request.name, framework.name));
  if (installed && request.accepts(installed->version) && !install.options.force &&
      !follows_framework)
    return;
  PackageVersion version = version_accepted_by({request}).value_or("");
  LibrarySet set{framework.cuda, {}};
  for (const Family family : {Family::kCublas, Family::kCudnn}) {
    if (wheel_of(stem_of(family), framework.cuda).package != request.name) continue;
    const auto choice = wheel_chosen(facts, release_like(framework), family, {request});
    if (choice) version = choice->version;
    set.libraries = {choice ? choice->build : LibraryBuild{family, version.release().truncated(3)}};
  }
  assume_package(facts, request.name, version);
  for (const SharedFile& file :
       facts.packages ? facts.packages->shared_files : std::vector<SharedFile>()) {
    if (file.overwritten != request.name) continue;
    forget_libraries(facts,
                     [&](const auto&, const std::string& path) { return path == file.path; });
    std::erase_if(facts.packages->shared_files,
                  [&](const SharedFile& other) { return other.path == file.path; });
  }
  // The framework never asks for the files of another major version.
  std::erase_if(set.libraries, [&](const LibraryBuild& build) {
    const Version& needed = framework.cudnn.number;
    return build.family == Family::kCudnn && needed.known() &&
           needed.major_part() != build.version.major_part();
  });
  // The same wheel again brings only the files that were missing or damaged.
  install_wheels(facts, set, [&](const std::string& name) {
    return wheel_of(name, framework.cuda).package != request.name ||
           (install.options.force && facts.has_loaded(name));
  });
}

void take_effect(const PipInstall& install, Facts& facts) {
  if (install.release) {
    const Release& release = *install.release;
    if (!facts.framework || facts.framework->environment.prefix != install.environment.prefix) {
      enter_environment(facts, release, install.environment);
    } else if (install.goal == PipInstall::Goal::kBuild) {
      assume_framework(facts, release, *facts.framework);
    }
    if (release.supply == Supply::kWheels) install_required_wheels(facts, install);
    if (release.supply == Supply::kIncluded) install_included_libraries(facts, release);
  }
  for (const Requirement& request : install.requests) {
    if (!install.release || !request.name.starts_with("nvidia-cudnn"))
      install_request(facts, install, request);
  }
}

void take_effect(const InstallJobPackages& /*install*/, Facts& /*facts*/) {}
void take_effect(const CarryPackagesOver& /*carry*/, Facts& /*facts*/) {}

void take_effect(const PipUninstall& uninstall, Facts& facts) {
  if (!facts.packages) return;
  std::erase_if(facts.packages->installed, [&](const Package& package) {
    return std::ranges::count(uninstall.packages, package.name) != 0;
  });
}

void take_effect(const CondaInstall& install, Facts& facts) {
  const std::string folder = install.prefix + "/lib";
  if (install.goal == CondaInstall::Goal::kBuildWithoutAvx) {
    facts.framework->needs_avx = false;
    facts.packages.reset();
  }
  if (!install.libraries) return;
  const Offers offers =
      offers_of(facts, *install.libraries, [&](const auto&) { return std::string(folder); });
  add_to_folders(facts, offers);
  // The programs of a conda environment find its libraries through their RPATH.
  if (facts.framework && facts.framework->environment.prefix == install.prefix)
    resolve(facts, offers, SearchSource::kRpath, install.prefix);
}

// The image has its own glibc.
void take_effect(const EnterContainer& container, Facts& facts) {
  facts.process.glibc = {};
  for (UnmetDependencies& unmet : facts.unmet_dependencies) {
    std::erase_if(unmet.versions, [](const MissingVersions& missing) {
      return !missing.versions.empty() && missing.versions.back().starts_with("GLIBC_");
    });
  }
  if (!container.release) return;
  enter_environment(facts, *container.release, {"/usr", false, container.release->newest_python});
  install_included_libraries(facts, *container.release);
}

void take_effect(const SetVariables& set, Facts& facts) {
  for (const auto& [name, value] : set.values) {
    facts.process.environment.erase(name);
    if (value) facts.process.environment[name] = *value;
    if (name == "CUDA_VISIBLE_DEVICES") facts.start_failures.clear();
    if (name == "CUDA_CACHE_PATH") facts.process.unwritable_jit_cache.clear();
    const Library* driver = facts.loaded(Family::kDriver);
    if (name == "LD_LIBRARY_PATH" && driver && is_compat_driver(driver->path) &&
        !is_compat_driver(value.value_or("")))
      assume_driver(facts, cuda_of_driver(facts.process.kernel_module));
  }
}

void take_effect(const SearchFirst& search, Facts& facts) {
  const Offers known = known_offers(facts);
  Offers offers;
  for (const std::string& folder : search.folders) {
    std::ranges::copy_if(known, std::back_inserter(offers), [&](const OfferedLibrary& offer) {
      const std::string& path = offer.copy.found_at.path;
      return folder_of(path) == folder || std::ranges::count(search.links, path) != 0;
    });
  }
  resolve(facts, offers, SearchSource::kLdLibraryPath);
  facts.process.environment["LD_LIBRARY_PATH"] = fmt::format(
      "{}{}{}", fmt::join(search.folders, ":"), search.rest.empty() ? "" : ":", search.rest);
}

void take_effect(const Preload& preload, Facts& facts) {
  OfferedLibrary offer{{preload.file, {}, {}}};
  for (const OfferedLibrary& known : known_offers(facts)) {
    if (known.copy.path != preload.file) continue;
    offer = known;
    break;
  }
  offer.copy.found_at.path = folder_of(preload.file) + "/" + preload.soname;
  Offers offers = {offer};
  std::ranges::copy_if(known_offers(facts), std::back_inserter(offers), [&](const auto& known) {
    return std::ranges::count(preload.parts, known.copy.path) != 0;
  });
  resolve(facts, offers, SearchSource::kPreload);
  std::string& variable = facts.process.environment["LD_PRELOAD"];
  variable = fmt::format("{}:{}", fmt::join(preload.kept, ":"), preload.file);
  for (const std::string& part : preload.parts) variable += ":" + part;
}

void take_effect(const PointXlaAt& /*action*/, Facts& facts) { facts.xla_tools.reset(); }

void take_effect(const Administer& action, Facts& facts) {
  assume_driver(facts, action.driver_cuda);
}

// The facts say nothing that these would change.
void take_effect(const PreferOwnPackages& /*action*/, Facts& facts) {
  if (!facts.packages) return;
  for (Package& package : facts.packages->installed) package.is_on_python_path = false;
}

void take_effect(const AddToPath& /*action*/, Facts& /*facts*/) {}
void take_effect(FollowCure /*action*/, Facts& /*facts*/) {}
void take_effect(EditCode /*action*/, Facts& /*facts*/) {}
void take_effect(AvoidHazard /*action*/, Facts& /*facts*/) {}
void take_effect(ScanOps /*action*/, Facts& /*facts*/) {}
void take_effect(const Investigate& /*action*/, Facts& /*facts*/) {}

FixKind kind_of(Cause::Cure cure) {
  switch (cure) {
    case Cause::Cure::kAsRoot:
      return FixKind::kAdmin;
    case Cause::Cure::kPython:
      return FixKind::kCode;
    case Cause::Cure::kExperiment:
      return FixKind::kExperiment;
    case Cause::Cure::kVariable:
      return FixKind::kEnvironment;
    default:
      return FixKind::kInstall;
  }
}

}  // namespace

void apply(const Action& action, Facts& facts) {
  std::visit([&](const auto& one) { take_effect(one, facts); }, action);
}

bool Remedy::creates_environment() const {
  return std::ranges::any_of(actions, [](const Action& action) {
    const auto* install = std::get_if<CondaInstall>(&action);
    return install && install->goal == CondaInstall::Goal::kEnvironment;
  });
}

FixKind fix_kind(const Action& action) {
  return std::visit(Overloaded{[](const PipInstall&) { return FixKind::kInstall; },
                               [](const InstallJobPackages&) { return FixKind::kInstall; },
                               [](const CarryPackagesOver&) { return FixKind::kInstall; },
                               [](const PipUninstall&) { return FixKind::kInstall; },
                               [](const CondaInstall&) { return FixKind::kInstall; },
                               [](const EnterContainer&) { return FixKind::kInstall; },
                               [](const Administer&) { return FixKind::kAdmin; },
                               [](FollowCure one) { return kind_of(one.cause->cure); },
                               [](EditCode) { return FixKind::kCode; },
                               [](AvoidHazard) { return FixKind::kCode; },
                               [](ScanOps) { return FixKind::kExperiment; },
                               [](const Investigate&) { return FixKind::kExperiment; },
                               [](const auto&) { return FixKind::kEnvironment; }},
                    action);
}

FixKind Remedy::kind() const { return fix_kind(std::ranges::max(actions, {}, fix_kind)); }

}  // namespace tfguard
