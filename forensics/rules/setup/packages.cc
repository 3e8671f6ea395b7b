// Rules for installed packages that do not fit the framework, or that overwrite each other's files.

#include "base/text.h"
#include "forensics/knowledge/library_sets.h"
#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

bool died_of(const Facts& facts, Topic topic) {
  return facts.exception && facts.exception->topic == topic;
}

// A package or a library that is simply absent says nothing about the versions of the others.
bool died_in_an_import(const Facts& facts) {
  return facts.exception && !facts.exception->imports.empty() &&
         !facts.exception->symptoms.lacks_file;
}

bool died_importing_framework(const Facts& facts) {
  return died_in_an_import(facts) &&
         std::ranges::any_of(facts.exception->imports, [&](const std::string& name) {
           return is_part_of(facts.framework->name, name);
         });
}

// Returns whether the job died while it imported the package itself, or of an error that names it.
bool died_over(const Facts& facts, const std::string& package) {
  const bool is_import = died_in_an_import(facts);
  if (is_import && facts.exception->imports.front() == package) return true;
  return (is_import || died_of(facts, Topic::kPackages) || died_of(facts, Topic::kLoading)) &&
         std::ranges::any_of(facts.exception->symptoms.names,
                             [&](const std::string& name) { return has_any(name, {package}); });
}

bool is_add_on_of(const Package& package, const Framework& framework) {
  return depends_on(package, framework.name) || is_companion(package.name, framework.name);
}

bool has_failed_to_load(const Facts& facts, const Package& add_on) {
  return std::ranges::any_of(facts.unmet_dependencies, [&](const UnmetDependencies& unmet) {
    return unmet.package == add_on.name && is_add_ons_own_fault(facts, unmet);
  });
}

// A job can have many broken requirements and work, so in a job only an error is worth a finding.
std::optional<Severity> severity_for(const Facts& facts, bool has_failed, Severity predicted) {
  if (has_failed) return Severity::kError;
  return facts.prediction ? std::optional(predicted) : std::nullopt;
}

void add_conflict(const Facts& facts, SetupProblem what, const Package& culprit,
                  std::optional<Severity> severity, Problems& found) {
  if (!severity) return;
  Problem& problem = add(found, Id::kPackageConflict, std::move(what), culprit.name, *severity,
                         Confidence::kLikely);
  problem.may_need_another_build = true;
  if (is_companion(culprit.name, facts.framework->name) &&
      !companion_for(culprit.name, facts.framework->version))
    problem.orphaned_add_on = culprit.name;
}

void find_overwritten_files(const Facts& facts, Problems& found) {
  for (const SharedFile& file : facts.packages->shared_files) {
    if (file.overwritten != wheel_of(file.path, facts.framework->cuda).package) continue;
    const bool has_failed = std::ranges::any_of(facts.unmet_dependencies, [&](const auto& unmet) {
      return !unmet.symbols.empty() && unmet.provider && unmet.provider->path == file.path;
    });
    if (!has_failed && std::ranges::count(facts.libraries, file.path, &Library::path) == 0)
      continue;
    add(found, Id::kPackageConflict, OverwrittenFile{file}, file.overwritten,
        has_failed ? Severity::kError : Severity::kWarning);
    // The same package's other files must not hide the one that made the load fail.
    if (has_failed) std::rotate(found.begin(), found.end() - 1, found.end());
  }
}

// conda builds TensorFlow against its own protobuf, and Python's protobuf accepts old code.
bool is_excused(const Facts& facts, const Pin& pin) {
  const Package* framework = facts.packages->of(*facts.framework);
  return pin.limit.name == "protobuf" &&
         ((framework && framework->is_from_conda) ||
          facts.variable("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION") == "python");
}

std::optional<Severity> severity_of(const Facts& facts, const Pin& pin) {
  if (pin.breaks == Breaks::kNothing) return std::nullopt;
  const bool shows_symptom =
      facts.exception && std::ranges::count(facts.exception->symptoms.phrases, pin.symptom) != 0;
  if (shows_symptom) return Severity::kError;
  if (is_excused(facts, pin)) return std::nullopt;
  if (pin.breaks != Breaks::kImport) {
    if (died_in_an_import(facts) && facts.exception->imports.front() == pin.limit.name)
      return Severity::kError;
    // A job that has died this early could not show whether it works with the package.
    if (!facts.prediction && !died_importing_framework(facts)) return std::nullopt;
    return pin.breaks == Breaks::kMostJobs ? Severity::kWarning : Severity::kNote;
  }
  // If the import failed earlier for another reason, this is the next thing that it would meet.
  const bool stops_import = died_of(facts, Topic::kPackages) || died_of(facts, Topic::kLoading) ||
                            died_importing_framework(facts);
  return severity_for(facts,
                      stops_import && (facts.driver.devices.empty() || facts.driver.is_from_doctor),
                      Severity::kError);
}

void find_packages_too_new(const Facts& facts, Problems& found) {
  const ptrdiff_t first = std::ssize(found);
  for (const Pin& pin : pins_for(facts.framework->name, facts.framework->version)) {
    const Package* package = facts.package(pin.limit.name);
    if (package && !pin.limit.accepts(package->version))
      add_conflict(facts, PackageTooNew{*package, pin}, *package, severity_of(facts, pin), found);
  }
  // Problems of one package are merged into the first.
  std::ranges::stable_sort(found.begin() + first, found.end(), {}, &Problem::severity);
}

// Judges a requirement of the framework itself. Most of them are stricter than they need be.
Severity predicted_severity(const BrokenRequirement& broken) {
  const std::string& name = broken.installed->name;
  const Version& installed = broken.installed->version.release();
  const auto also_accepts = [&](const std::string& bounds) {
    return version_accepted_by({broken.requirement, requirement(name + bounds)}).has_value();
  };
  if (is_part_of(FrameworkName::kJax, name)) return Severity::kError;
  if (broken.user->is_from_conda || !installed.known()) return Severity::kNote;
  if (name == "keras" || name == "tensorflow-estimator")
    return also_accepts("==" + installed.truncated(2).text() + ".*") ? Severity::kNote
                                                                     : Severity::kWarning;
  if (!also_accepts(">" + installed.text())) return Severity::kNote;
  if (name == "protobuf" || name == "ml-dtypes") return Severity::kError;
  if (name != "numpy") return Severity::kNote;
  // A build often runs on the NumPy just before the one that it asks for, and rarely on an older
  // one.
  const Version next{{installed.major_part(), installed.minor_part() + 2}};
  return also_accepts("<" + next.text()) ? Severity::kWarning : Severity::kError;
}

void find_broken_requirements(const Facts& facts, Problems& found) {
  const FrameworkName framework = facts.framework->name;
  for (const BrokenRequirement& broken : broken_requirements(*facts.packages)) {
    const auto& [user, limit, installed] = broken;
    const bool is_own = is_part_of(framework, user->name);
    if (!is_own && !is_part_of(framework, installed->name)) continue;
    const Package& culprit = is_own ? *installed : *user;
    const Severity predicted = is_own                                ? predicted_severity(broken)
                               : is_companion(user->name, framework) ? Severity::kWarning
                                                                     : Severity::kNote;
    const bool has_failed =
        died_over(facts, culprit.name) ||
        (is_own && predicted != Severity::kNote && died_importing_framework(facts) &&
         (predicted == Severity::kError || facts.exception->imports.size() == 1)) ||
        (!is_own && has_failed_to_load(facts, culprit));
    add_conflict(facts, UnmetRequirement{*user, limit, *installed, is_own}, culprit,
                 severity_for(facts, has_failed, predicted), found);
  }
}

// No package's metadata says that the plugins must have the version of jaxlib.
void find_unequal_jax_plugins(const Facts& facts, Problems& found) {
  const Package* jaxlib = facts.package("jaxlib");
  if (facts.framework->name != FrameworkName::kJax || !jaxlib) return;
  const bool has_failed =
      died_in_an_import(facts) || died_of(facts, Topic::kGpu) || died_of(facts, Topic::kPackages);
  for (const Package& plugin : facts.packages->installed) {
    if (plugin.name.starts_with("jax-cuda") &&
        plugin.version.release() != jaxlib->version.release())
      return add_conflict(facts, UnequalJaxPlugin{plugin, *jaxlib}, plugin,
                          severity_for(facts, has_failed, Severity::kError), found);
  }
}

// Some companions do not say which release they need. conda and makers of images compile their own
// pairs, so only an import that fails shows that those do not fit.
bool is_of_another_series(const Facts& facts, const Package& package) {
  const Framework& framework = *facts.framework;
  if (!package.cuda.known() || !is_companion(package.name, framework.name)) return false;
  const bool is_own_pair = package.is_from_conda || framework.version.is_prerelease() ||
                           has_any(framework.version.label(), {"git"});
  const std::optional<Requirement> fitting = companion_for(package.name, framework.version);
  return (!fitting || !fitting->accepts(package.version)) &&
         (!is_own_pair || died_over(facts, package.name));
}

void find_unfit_add_ons(const Facts& facts, Problems& found) {
  const Framework& framework = *facts.framework;
  for (const Package& package : facts.packages->installed) {
    const bool has_failed = has_failed_to_load(facts, package);
    const bool has_other_cuda = is_add_on_of(package, framework) && package.cuda.known() &&
                                framework.cuda.known() &&
                                package.cuda.major_part() != framework.cuda.major_part();
    if (has_failed || has_other_cuda || is_of_another_series(facts, package))
      add_conflict(
          facts, UnfitAddOn{package, has_other_cuda}, package,
          severity_for(facts, has_failed || died_over(facts, package.name), Severity::kWarning),
          found);
  }
}

}  // namespace

bool is_add_ons_own_fault(const Facts& facts, const UnmetDependencies& unmet) {
  const Package* package = facts.package(unmet.package);
  if (!package || !facts.framework || is_framework_package(package->name) ||
      !is_add_on_of(*package, *facts.framework))
    return false;
  const auto is_of_other_cuda = [&](const MissingLibrary& library) {
    const Version cuda = cuda_of_soname(library.name);
    return cuda.known() && cuda.major_part() != facts.framework->cuda.major_part();
  };
  const bool lacks_frameworks_symbols =
      !unmet.symbols.empty() && (!unmet.provider || !is_from_toolkit(unmet.provider->name));
  return lacks_frameworks_symbols || std::ranges::any_of(unmet.libraries, is_of_other_cuda);
}

void find_package_conflicts(const Facts& facts, Problems& found) {
  if (!facts.framework || !facts.packages) return;
  find_overwritten_files(facts, found);
  find_packages_too_new(facts, found);
  find_broken_requirements(facts, found);
  find_unequal_jax_plugins(facts, found);
  find_unfit_add_ons(facts, found);
}

}  // namespace tfguard
