// Remedies that install libraries or packages for the framework that is there.

#include <algorithm>

#include "base/files.h"
#include "forensics/plan/remedies.h"
#include "forensics/plan/resolve.h"

namespace tfguard {
namespace {

using PipGoal = PipInstall::Goal;

constexpr PipInstall::Options kSameAgain = {.force = true, .no_deps = true};

bool lies_in(const Library* library, const std::string& folder) {
  return library && !folder.empty() && library->path.starts_with(folder + "/");
}

Action outrank(const Facts& facts, const Library* loser, const std::string& folder) {
  if (!loser || loses_to_ld_library_path(loser->found_by)) return search_first(facts, folder);
  return preload(facts, loser->soname, folder + "/" + loser->soname);
}

// Without a framework, the names that the job asks for tell what it was built with.
Version cuda_by_names(const Facts& facts, const std::vector<std::string>& sonames) {
  Version cuda;
  for (const std::string& name : sonames) cuda = std::max(cuda, cuda_of_soname(name));
  for (const Library& library : facts.libraries) {
    if (!cuda.known() && library.is_first_load()) cuda = cuda_of_soname(library.soname);
  }
  return cuda;
}

CudnnRange cudnn_for(const Facts& facts, const std::vector<std::string>& sonames) {
  CudnnRange range = CudnnRange::of(facts.framework.value_or(Framework()));
  for (const std::string& name : sonames) {
    if (!range.compiled.number.known() && parent_family(family_of(name)) == Family::kCudnn)
      range = {{version_in_name(name).truncated(1), VersionSource::kSoname}};
  }
  return range;
}

Remedies install_toolkits(const Facts& facts, const std::vector<std::string>& sonames,
                          const Library* loser) {
  const Framework framework = facts.framework.value_or(Framework());
  const PythonEnvironment& environment = framework.environment;
  const Version cuda = framework.cuda.known() ? framework.cuda : cuda_by_names(facts, sonames);
  Remedies remedies;
  for (const LibrarySet& set : toolkits_for(cuda, cudnn_for(facts, sonames))) {
    const bool is_in_place = environment.is_conda && lies_in(loser, environment.prefix);
    const std::string prefix = is_in_place ? environment.prefix : "~/envs/cuda-" + set.cuda.text();
    remedies.push_back({{CondaInstall{
        CondaInstall::Goal::kLibraries, prefix, {}, set, set.is_in_conda_forge(), is_in_place}}});
    if (!is_in_place) remedies.back().actions.push_back(outrank(facts, loser, prefix + "/lib"));
  }
  return remedies;
}

// pip changes nothing if the job's copy comes from elsewhere, so the wheel must then be made to
// win.
Remedy with_priority(const Facts& facts, PipInstall install, const Library* loser) {
  const std::string site = facts.framework->site_packages();
  if (!loser || lies_in(loser, site)) return {{std::move(install)}};
  return {
      {std::move(install),
       outrank(facts, loser, site + "/" + wheel_of(loser->name, facts.framework->cuda).folder)}};
}

// Adds nothing unless pip lists a wheel for each library.
void restore_wheels(const Facts& facts, const std::vector<std::string>& sonames,
                    Remedies& remedies) {
  PipInstall install{PipGoal::kMissingFile, facts.framework->environment, kSameAgain, {}};
  for (const std::string& name : sonames) {
    const Package* wheel = facts.package(wheel_of(name, facts.framework->cuda).package);
    if (!wheel) return;
    if (std::ranges::count(install.requests, wheel->name, &Requirement::name) == 0)
      install.requests.push_back(exactly(wheel->name, wheel->version));
  }
  remedies.push_back({{install}});
}

void install_requirements(const Facts& facts, const Release& release, const Library* loser,
                          Remedies& remedies) {
  if (!release.flaw.empty()) return;
  // Without NVIDIA's wheels, the libraries are in the framework's own folder.
  const bool must_force = release.supply != Supply::kWheels;
  for (const LibrarySet& set : libraries_with(release, facts.process.glibc)) {
    PipInstall install{PipGoal::kCudaLibraries,
                       facts.framework->environment,
                       {.force = must_force},
                       set.limits,
                       release,
                       release.pip_options};
    // pip then installs the newest version of every other package too.
    for (const Pin& pin : pins_for(release.framework, release.version)) {
      if (must_force && pin.breaks != Breaks::kNothing &&
          std::ranges::count(install.requests, pin.limit.name, &Requirement::name) == 0)
        install.requests.push_back(within_pins(*facts.framework, pin.limit));
    }
    remedies.push_back(with_priority(facts, std::move(install), loser));
  }
}

Remedies install_another(const Facts& facts, const Library& loser) {
  if (!facts.framework || !facts.framework->cuda.known())
    return install_toolkits(facts, {loser.name}, &loser);
  const Framework& framework = *facts.framework;
  const Release release = release_like(framework);
  if (release.supply == Supply::kToolkit) return install_toolkits(facts, {loser.name}, &loser);
  const bool is_wheels = lies_in(&loser, framework.site_packages());
  Remedies remedies;
  if (is_wheels && !loser.damaged_file.empty()) restore_wheels(facts, {loser.name}, remedies);
  for (const WheelChoice& choice :
       wheels_for(release, parent_family(loser.family()), facts.process.glibc)) {
    // Asking for a version that is already installed would change nothing.
    if (is_wheels && choice.request.accepts(loser.version.number.text())) continue;
    remedies.push_back(with_priority(
        facts, {PipGoal::kVersion, framework.environment, {.no_deps = true}, {choice.request}},
        &loser));
  }
  install_requirements(facts, release, &loser, remedies);
  return remedies;
}

std::vector<Requirement> requirements_on(const Packages& packages, const std::string& name) {
  std::vector<Requirement> found;
  for (const Package& package : packages.installed)
    std::ranges::copy_if(package.requirements, std::back_inserter(found),
                         [&](const Requirement& one) { return one.name == name; });
  return found;
}

}  // namespace

Requirement within_pins(const Framework& framework, const Requirement& request) {
  std::vector<Requirement> all = {request};
  for (const Pin& pin : pins_for(framework.name, framework.version)) {
    if (pin.breaks != Breaks::kNothing && pin.limit.name == request.name) all.push_back(pin.limit);
  }
  return all.size() > 1 && version_accepted_by(all) ? tightest(all) : request;
}

Remedy past_python_path(const Facts& facts, Remedy remedy) {
  if (!facts.packages) return remedy;
  for (auto action = remedy.actions.begin(); action != remedy.actions.end(); ++action) {
    const auto* install = std::get_if<PipInstall>(&*action);
    const auto hides_it = [&](const Package& one) {
      return one.is_on_python_path &&
             (install->release ||
              std::ranges::count(install->requests, one.name, &Requirement::name) != 0);
    };
    if (!install || std::ranges::none_of(facts.packages->installed, hides_it)) continue;
    remedy.actions.insert(action, PreferOwnPackages{install->environment});
    break;
  }
  return remedy;
}

Remedies install_missing(const Facts& facts, const std::vector<std::string>& sonames) {
  if (!facts.framework || !facts.framework->cuda.known())
    return install_toolkits(facts, sonames, nullptr);
  const Release release = release_like(*facts.framework);
  if (release.supply == Supply::kToolkit) return install_toolkits(facts, sonames, nullptr);
  Remedies remedies;
  restore_wheels(facts, sonames, remedies);
  install_requirements(facts, release, nullptr, remedies);
  return remedies;
}

Remedies replace_library(const Facts& facts, const Library& loser) {
  if (!is_from_toolkit(loser.name)) return {};
  Remedies remedies = install_another(facts, loser);
  // An earlier step of the plan may have installed a copy, which the loader passes over.
  for (const Copy& copy : loser.other_copies) {
    if (copy.version.source == VersionSource::kTable)
      remedies.insert(remedies.begin(), {{outrank(facts, &loser, folder_of(copy.path))}});
  }
  return remedies;
}

Remedy pin_package(const Facts& facts, const Requirement& wanted) {
  std::vector<Requirement> all = requirements_on(*facts.packages, wanted.name);
  all.push_back(within_pins(*facts.framework, wanted));
  if (!version_accepted_by(all)) all = {all.back()};
  return {{PipInstall{
      PipGoal::kVersion, facts.framework->environment, {.prefer_binary = true}, {tightest(all)}}}};
}

Remedy refit_add_on(const Facts& facts, const Package& add_on) {
  const Framework& framework = *facts.framework;
  const Release release = release_like(framework);
  const Package* installed = facts.packages->of(framework);
  const std::optional<Requirement> fitting = companion_for(add_on.name, framework.version);
  const bool accepts_framework =
      std::ranges::none_of(broken_requirements(*facts.packages), [&](const auto& broken) {
        return broken.user->name == add_on.name && is_framework_package(broken.installed->name);
      });
  PipInstall install{PipGoal::kAddOn,
                     framework.environment,
                     kSameAgain,
                     {exactly(add_on.name, add_on.version.without_label())},
                     {},
                     release.pip_options};
  if (!accepts_framework || (fitting && !fitting->accepts(add_on.version))) {
    install.options = {.upgrade = !fitting, .prefer_binary = true};
    // Naming the framework keeps pip from replacing it.
    install.requests = {
        fitting.value_or(requirement(add_on.name)),
        installed ? exactly(installed->name, installed->version) : requirement(release.package)};
  } else if (!fitting) {
    install.options.from_source = true;
    install.index.clear();
  }
  return {{install}};
}

Remedy align_jax(const Facts& facts, const Package& jaxlib) {
  const std::vector<Requirement> on_jaxlib = requirements_on(*facts.packages, jaxlib.name);
  const auto accepts_it = [&](const Requirement& one) { return one.accepts(jaxlib.version); };
  // Not every release of jax has a jaxlib of its own, but the lowest that it accepts exists.
  const PackageVersion version = std::ranges::all_of(on_jaxlib, accepts_it)
                                     ? jaxlib.version.without_label()
                                     : tightest(on_jaxlib).bounds.front().version;
  PipInstall install{PipGoal::kVersion, facts.framework->environment, {}, {}};
  for (const Package& package : facts.packages->installed) {
    if (package.name != "jax" && is_part_of(FrameworkName::kJax, package.name))
      install.requests.push_back(exactly(package.name, version));
  }
  return {{install}};
}

Remedy restore_file(const Facts& facts, const SharedFile& file) {
  const PythonEnvironment& environment = facts.framework->environment;
  const Package* wanted = facts.package(file.overwritten);
  PipInstall install{
      PipGoal::kSharedFile,
      environment,
      kSameAgain,
      {wanted ? exactly(wanted->name, wanted->version) : Requirement{file.overwritten, {}, ""}}};
  // Removing a wheel also deletes the shared files, so that must come first.
  if (requirements_on(*facts.packages, file.written_by).empty())
    return {{PipUninstall{environment, {file.written_by}}, install}};
  install.rival = file.written_by;
  return {{install}};
}

}  // namespace tfguard
