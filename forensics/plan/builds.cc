#include "forensics/plan/builds.h"

#include <fmt/format.h>

#include <algorithm>

#include "forensics/plan/remedies.h"

namespace tfguard {
namespace {

PipInstall pip_install(const Build& build, const PythonEnvironment& environment,
                       const std::vector<Requirement>& limits) {
  PipInstall install{PipInstall::Goal::kBuild, environment,    {.prefer_binary = true},
                     build.libraries.limits,   *build.release, build.release->pip_options};
  install.requests.insert(install.requests.end(), limits.begin(), limits.end());
  return install;
}

// Wheels for two major versions of CUDA would overwrite each other's files.
bool can_replace(const Framework& framework, const Package* installed, const Build& build) {
  const Release& release = *build.release;
  const Release now = release_like(framework);
  const bool keeps_cuda = release.supply == Supply::kToolkit
                              ? release.cuda == framework.cuda
                              : release.cuda.major_part() == framework.cuda.major_part();
  return keeps_cuda && now.package == release.package && !release.is_nvidias() &&
         (!installed || !installed->is_from_conda) &&
         framework.environment.python == build.python &&
         release.version.release().major_part() == now.version.release().major_part();
}

bool is_dated(const Action& action) {
  const auto* install = std::get_if<InstallJobPackages>(&action);
  return install && !install->as_of.empty();
}

// No framework's pin on SciPy is its own need, so the job decides which release it gets.
std::vector<Action> install_job(const Facts& facts, const Build& build,
                                const PythonEnvironment& environment,
                                std::vector<Requirement>& limits) {
  const auto scipy = std::ranges::find(limits, "scipy", &Requirement::name);
  if (facts.framework) {
    if (scipy != limits.end() && scipy->bounds.size() == 1 && facts.framework->is_tensorflow())
      limits.erase(scipy);
    CarryPackagesOver carry{facts.framework->environment, environment, {}};
    for (const Requirement& limit : limits) carry.except.push_back(limit.name);
    return {carry};
  }
  // uv does not install for Python 2.
  InstallJobPackages dated{environment, {}, build.python.at_least(3, 6) ? build.as_of : ""};
  InstallJobPackages pinned{environment, {}};
  const auto wanted = std::ranges::find(build.packages, "scipy", &Requirement::name);
  if (scipy != limits.end() && wanted != build.packages.end() && wanted->bounds.empty()) {
    dated.requests.push_back(scipy->text());
    limits.erase(scipy);
  }
  for (const std::string& line : build.others) {
    const std::optional<Requirement> one = Requirement::parse(line);
    (one && one->bounds.empty() ? dated : pinned).requests.push_back(line);
  }
  std::vector<Action> actions;
  for (const InstallJobPackages& install : {pinned, dated}) {
    if (!install.requests.empty()) actions.emplace_back(install);
  }
  return actions;
}

}  // namespace

bool Wish::accepts(const Release& release) const {
  return (release.version.label().empty() ? version.without_labels() : version)
      .accepts(release.version);
}

std::vector<Requirement> limits_for(const Build& build) {
  const Release& release = *build.release;
  std::vector<Requirement> limits;
  const auto add = [&](const Requirement& wanted) {
    std::vector<Requirement> all = {wanted};
    for (const auto* list : {&release.requirements, &std::as_const(limits)})
      std::ranges::copy_if(*list, std::back_inserter(all),
                           [&](const Requirement& one) { return one.name == wanted.name; });
    if (!version_accepted_by(all)) return;
    const auto earlier = std::ranges::find(limits, wanted.name, &Requirement::name);
    if (earlier == limits.end()) return limits.push_back(wanted);
    *earlier = tightest({*earlier, wanted});
  };
  // Until it became a part of TensorFlow, Keras was for those who asked for it.
  const bool wants_keras = release.version.release().at_least(2, 6) ||
                           std::ranges::count(build.packages, "keras", &Requirement::name) != 0;
  std::vector<Pin> pins = pins_for(release.framework, release.version);
  std::erase_if(pins, [&](const Pin& pin) { return pin.limit.name == "keras" && !wants_keras; });
  // The user's own limits outrank the pins that are only precautions.
  for (const Pin& pin : pins) {
    if (pin.breaks != Breaks::kNothing) add(pin.limit);
  }
  for (const Requirement& wanted : build.packages) {
    const std::optional<Requirement> fitting = companion_for(wanted.name, release.version);
    if (fitting) add(*fitting);
    if (fitting || !is_companion(wanted.name, release.framework)) add(wanted);
  }
  for (const Pin& pin : pins) {
    if (pin.breaks == Breaks::kNothing) add(pin.limit);
  }
  return limits;
}

int count_conflicts(const Release& release, const std::vector<Requirement>& packages) {
  return static_cast<int>(std::ranges::count_if(packages, [&](const Requirement& wanted) {
    const std::optional<Requirement> fitting = companion_for(wanted.name, release.version);
    std::vector<Requirement> all = release.requirements;
    for (const Pin& pin : pins_for(release.framework, release.version)) {
      if (pin.breaks != Breaks::kNothing) all.push_back(pin.limit);
    }
    std::erase_if(all, [&](const Requirement& one) { return one.name != wanted.name; });
    all.insert(all.end(), {wanted, fitting.value_or(wanted)});
    return (!fitting && is_companion(wanted.name, release.framework)) || !version_accepted_by(all);
  }));
}

std::optional<Remedy> install_in_place(const Facts& facts, const Build& build) {
  if (!facts.framework) return std::nullopt;
  const Framework& framework = *facts.framework;
  if (!can_replace(framework, facts.packages ? facts.packages->of(framework) : nullptr, build))
    return std::nullopt;
  std::vector<Requirement> limits = limits_for(build);
  if (facts.packages) {
    // pip keeps an installed package that is within the limits, so only the others are named.
    std::erase_if(limits, [&](const Requirement& limit) {
      const Package* package = facts.package(limit.name);
      return package ? limit.accepts(package->version) && !is_companion(limit.name, framework.name)
                     : limit.name == "scipy";
    });
    // Any other add-on that is compiled against the installed release would break.
    for (const Package& package : facts.packages->installed) {
      if (package.cuda.known() && depends_on(package, framework.name) &&
          std::ranges::count(limits, package.name, &Requirement::name) == 0)
        return std::nullopt;
    }
  }
  return past_python_path(facts, {{pip_install(build, framework.environment, limits)}});
}

Remedy install_in_new_environment(const Facts& facts, const Build& build) {
  const Release& release = *build.release;
  const bool needs_toolkit = release.supply == Supply::kToolkit;
  const std::string python = build.python.text();
  const std::string prefix =
      fmt::format("~/envs/{}-{}", row_of(release.framework).short_id, release.version.text());
  const PythonEnvironment environment{prefix, true, build.python};
  // From TensorFlow 2.11 on, Keras's optimisers use XLA, whose tools conda's toolkit lacks.
  const bool needs_xla_tools = needs_toolkit && release.version.release().at_least(2, 11);
  std::vector<Requirement> limits = limits_for(build);
  if (needs_xla_tools) limits.push_back(xla_tools_for(release.cuda));

  const std::vector<Action> for_job = install_job(facts, build, environment, limits);
  std::vector<std::string> tools = {"python=" + python, "pip"};
  if (std::ranges::any_of(for_job, is_dated)) tools.emplace_back("uv");
  Remedy remedy{{CondaInstall{CondaInstall::Goal::kEnvironment, prefix, tools,
                              needs_toolkit ? std::optional(build.libraries) : std::nullopt,
                              !needs_toolkit || build.libraries.is_in_conda_forge()},
                 pip_install(build, environment, limits)}};
  // What is carried over comes first, so that the framework can replace what it must.
  remedy.actions.insert(remedy.actions.end() - (facts.framework ? 1 : 0), for_job.begin(),
                        for_job.end());
  remedy.actions.emplace_back(AddToPath{prefix + "/bin"});
  if (needs_toolkit) remedy.actions.emplace_back(search_first(facts, prefix + "/lib"));
  if (needs_xla_tools)
    remedy.actions.emplace_back(PointXlaAt{environment.site_packages() + "/nvidia/cuda_nvcc", ""});
  return past_python_path(facts, std::move(remedy));
}

}  // namespace tfguard
