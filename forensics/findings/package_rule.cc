// Rules for installed packages that do not fit the framework, or that overwrite each other's files.

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "forensics/advice/package_fix.h"
#include "forensics/findings/failed_loads.h"
#include "forensics/findings/rules.h"
#include "forensics/knowledge/companions.h"
#include "forensics/knowledge/library_sets.h"
#include "forensics/knowledge/pins.h"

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

// A job can have many broken requirements and work, so in a job only an error is worth a finding.
std::optional<Severity> severity_for(const Facts& facts, bool has_failed, Severity predicted) {
  if (has_failed) return Severity::kError;
  return facts.prediction ? std::optional(predicted) : std::nullopt;
}

Finding conflict(std::string summary, const Package& package, Severity severity,
                 std::optional<Fix> fix) {
  Finding finding{Id::kPackageConflict, std::move(summary), package.name, severity,
                  Confidence::kLikely};
  finding.evidence = {{"package", package.name}, {"installed", package.version}};
  if (fix) {
    finding.fixes = {std::move(*fix)};
  } else {
    finding.details = {
        {"cause", package.name + " has no release for this version of the framework"}};
    finding.evidence["has_fitting_release"] = false;
  }
  finding.may_need_another_build = true;
  return finding;
}

void find_overwritten_files(const Facts& facts, Findings& findings) {
  for (const SharedFile& file : facts.packages->shared_files) {
    if (file.overwritten != wheel_of(file.path, facts.framework->cuda).package) continue;
    const bool has_failed = std::ranges::any_of(facts.unmet_dependencies, [&](const auto& unmet) {
      return !unmet.symbols.empty() && unmet.provider && unmet.provider->path == file.path;
    });
    if (!has_failed && std::ranges::count(facts.libraries, file.path, &Library::path) == 0)
      continue;
    Finding finding{Id::kPackageConflict,
                    fmt::format("{} has overwritten {} of {}, which {} needs", file.written_by,
                                file_name(file.path), file.overwritten, facts.who()),
                    file.overwritten, has_failed ? Severity::kError : Severity::kWarning};
    finding.details = {{"file", file.path + " belongs to both packages"}};
    finding.evidence = {
        {"path", file.path}, {"package", file.written_by}, {"overwritten", file.overwritten}};
    finding.fixes = {restore_file(facts, file)};
    // The same package's other files must not hide the one that made the load fail.
    findings.insert(has_failed ? findings.begin() : findings.end(), std::move(finding));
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
  if (pin.breaks != Breaks::kImport)
    return severity_for(
        facts, died_in_an_import(facts) && facts.exception->imports.front() == pin.limit.name,
        pin.breaks == Breaks::kMostJobs ? Severity::kWarning : Severity::kNote);
  // If the import failed earlier for another reason, this is the next thing that it would meet.
  const bool stops_import = died_of(facts, Topic::kPackages) || died_of(facts, Topic::kLoading) ||
                            died_importing_framework(facts);
  return severity_for(facts, stops_import && facts.driver.devices.empty(), Severity::kError);
}

void find_packages_too_new(const Facts& facts, Findings& findings) {
  const Framework& framework = *facts.framework;
  const std::vector<Pin> pins = pins_for(framework.name, framework.version);
  Findings found;
  for (const Pin& pin : pins) {
    const Package* package = facts.package(pin.limit.name);
    if (!package || pin.limit.accepts(package->version)) continue;
    const std::optional<Severity> severity = severity_of(facts, pin);
    if (!severity) continue;
    const Pin& strictest = *std::ranges::find_if(pins, [&](const Pin& other) {
      return other.limit.name == package->name && other.breaks != Breaks::kNothing;
    });
    Finding& finding = found.emplace_back(conflict(
        fmt::format("{} {} is too new for {} {}, which needs {}", package->name, package->version,
                    framework.title(), framework.version, pin.limit.text()),
        *package, *severity, pin_package(facts, strictest.limit)));
    finding.details = {
        {"symptom", fmt::format("{} an error that says \"{}\"",
                                pin.breaks == Breaks::kImport ? "the import fails with"
                                                              : "a job can fail with",
                                pin.symptom)}};
    finding.evidence["required"] = pin.limit.text();
  }
  // Findings about one package are merged into the first.
  std::ranges::stable_sort(found, {}, &Finding::severity);
  std::ranges::move(found, std::back_inserter(findings));
}

// Judges a requirement of the framework itself. Most of them are stricter than they need be.
Severity predicted_severity(const BrokenRequirement& broken) {
  const std::string& name = broken.installed->name;
  if (is_part_of("jax", name)) return Severity::kError;
  if (broken.user->is_from_conda) return Severity::kNote;
  if (name == "keras" || name == "tensorflow-estimator") {
    const Version series = Version::parse(broken.installed->version).truncated(2);
    const bool is_near =
        version_accepted_by({broken.requirement, {name, {{"==", series.text() + ".*"}}, ""}})
            .has_value();
    return is_near ? Severity::kNote : Severity::kWarning;
  }
  const Version installed = Version::parse(broken.installed->version);
  if (installed >= Version::parse(version_accepted_by({broken.requirement}).value_or("")))
    return Severity::kNote;
  if (name == "protobuf" || name == "ml-dtypes") return Severity::kError;
  if (name != "numpy") return Severity::kNote;
  // A build often runs on the NumPy just before the one that it asks for, and rarely on an older
  // one.
  const Version next{{installed.major_part(), installed.minor_part() + 2}};
  return version_accepted_by({broken.requirement, {name, {{"<", next.text()}}, ""}})
             ? Severity::kWarning
             : Severity::kError;
}

std::optional<Fix> fix_for(const Facts& facts, const BrokenRequirement& broken) {
  if (!is_part_of(facts.framework->name, broken.user->name))
    return refit_add_on(facts, *broken.user);
  const Package* jaxlib = facts.package("jaxlib");
  return jaxlib && is_part_of("jax", broken.installed->name)
             ? align_jax(facts, *jaxlib)
             : pin_package(facts, broken.requirement);
}

void find_broken_requirements(const Facts& facts, Findings& findings) {
  const std::string& framework = facts.framework->name;
  for (const BrokenRequirement& broken : broken_requirements(*facts.packages)) {
    const auto& [user, requirement, installed] = broken;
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
    const std::optional<Severity> severity = severity_for(facts, has_failed, predicted);
    if (!severity) continue;
    findings.push_back(
        conflict(fmt::format("{} {} requires {}, but {} {} is installed", user->name, user->version,
                             requirement.text(), installed->name, installed->version),
                 culprit, *severity, fix_for(facts, broken)));
    findings.back().evidence.update(
        {{"required", requirement.text()}, {"required_by", user->name}});
  }
}

// No package's metadata says that the plugins must have the version of jaxlib.
void find_unequal_jax_plugins(const Facts& facts, Findings& findings) {
  const Package* jaxlib = facts.package("jaxlib");
  if (facts.framework->name != "jax" || !jaxlib) return;
  for (const Package& plugin : facts.packages->installed) {
    if (!plugin.name.starts_with("jax-cuda") ||
        Version::parse(plugin.version) == Version::parse(jaxlib->version))
      continue;
    const bool has_failed =
        died_in_an_import(facts) || died_of(facts, Topic::kGpu) || died_of(facts, Topic::kPackages);
    if (const auto severity = severity_for(facts, has_failed, Severity::kError))
      findings.push_back(
          conflict(fmt::format("{} {} needs jaxlib of the same version, but jaxlib {} is installed",
                               plugin.name, plugin.version, jaxlib->version),
                   plugin, *severity, align_jax(facts, *jaxlib)));
    return;
  }
}

// Some companions do not say which release they need. conda and makers of images compile their own
// pairs, so only an import that fails shows that those do not fit.
bool is_of_another_series(const Facts& facts, const Package& package) {
  const Framework& framework = *facts.framework;
  if (!package.cuda.known() || !is_companion(package.name, framework.name)) return false;
  const bool is_own_pair =
      package.is_from_conda || has_any(framework.version, {"a0", "dev", "git"});
  const std::optional<Requirement> fitting = companion_for(package.name, framework.version);
  return (!fitting || !fitting->accepts(package.version)) &&
         (!is_own_pair || died_over(facts, package.name));
}

void find_unfit_add_ons(const Facts& facts, Findings& findings) {
  const Framework& framework = *facts.framework;
  for (const Package& package : facts.packages->installed) {
    const bool has_failed = has_failed_to_load(facts, package);
    const bool has_other_cuda = is_add_on_of(package, framework) && package.cuda.known() &&
                                framework.cuda.known() &&
                                package.cuda.major_part() != framework.cuda.major_part();
    if (!has_failed && !has_other_cuda && !is_of_another_series(facts, package)) continue;
    const std::optional<Severity> severity =
        severity_for(facts, has_failed || died_over(facts, package.name), Severity::kWarning);
    if (!severity) continue;
    const std::string built_for =
        has_other_cuda
            ? fmt::format("CUDA {}, but {} for CUDA {}", package.cuda.text(), framework.title(),
                          framework.cuda.text())
            : fmt::format("another release of {} than {}", framework.title(), framework.version);
    Finding& finding = findings.emplace_back(
        conflict(fmt::format("{} {} was built for {}", package.name, package.version, built_for),
                 package, *severity, refit_add_on(facts, package)));
    finding.evidence["built_for_cuda"] = text_or_null(package.cuda.text());
    for (const UnmetDependencies& unmet : facts.unmet_dependencies) {
      if (unmet.package == package.name && !unmet.loader_message.empty())
        finding.details.push_back({"failed", unmet.loader_message});
    }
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

bool has_failed_to_load(const Facts& facts, const Package& add_on) {
  return std::ranges::any_of(facts.unmet_dependencies, [&](const UnmetDependencies& unmet) {
    return unmet.package == add_on.name && is_add_ons_own_fault(facts, unmet);
  });
}

void find_package_conflicts(const Facts& facts, Findings& findings) {
  if (!facts.framework || !facts.packages) return;
  find_overwritten_files(facts, findings);
  find_packages_too_new(facts, findings);
  find_broken_requirements(facts, findings);
  find_unequal_jax_plugins(facts, findings);
  find_unfit_add_ons(facts, findings);
}

}  // namespace tfguard
