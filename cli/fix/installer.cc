#include "cli/fix/installer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "base/variables.h"
#include "forensics/knowledge/dates.h"
#include "forensics/knowledge/modules.h"
#include "forensics/knowledge/pins.h"

namespace tfguard {
namespace {

using Strings = std::vector<std::string>;

Strings joined(Strings a, const Strings& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// Precautions are for the framework's own dependencies, and must not move a pin of the job's.
std::string constraints_for(const Build& build, bool has_precautions) {
  const Release& release = *build.release;
  std::string text;
  for (const Pin& pin : pins_for(release.framework, release.version)) {
    if (pin.breaks != Breaks::kNothing || has_precautions) text += pin.limit.text() + "\n";
  }
  for (const Requirement& one : build.packages) {
    if (const auto fitting = companion_for(one.name, release.version))
      text += fitting->text() + "\n";
  }
  return text;
}

bool is_network_failure(const ToolEnd& end) {
  return has_any(end.output,
                 {"error sending request", "dns error", "No space left", "Disk quota exceeded",
                  "NewConnectionError", "Download error", "CondaHTTPError"});
}

}  // namespace

void Installer::install_python(const std::string& conda) {
  const bool needs_uv = recipe_.build.python.at_least(3, 6);
  uv_ = needs_uv ? find_program(current_environment(), "uv") : "";
  Strings packages = joined(recipe_.conda, {"setuptools", "wheel"});
  if (needs_uv && uv_.empty()) {
    packages.emplace_back("uv");
    uv_ = shop_.prefix() + "/bin/uv";
  }
  const std::string stamp = fmt::format(
      "{}\n{}\n{}\n{}\n", fmt::join(packages, " "), fmt::join(recipe_.framework, " "),
      fmt::join(joined(joined(recipe_.packages, target_.conda), target_.constraints), " "),
      recipe_.build.as_of);
  if (read_file(shop_.prefix() + "/recipe") == stamp) return;
  if (is_present(shop_.prefix() + "/finished"))
    throw StepFailure(
        "the folder holds an environment for another plan. Delete it, or give a new folder with "
        "--into");
  shop_.begin(fmt::format("installing {} from conda-forge", fmt::join(recipe_.conda, " ")));
  shop_.remove({"conda.lock", "requirements.lock", "Dockerfile", "apptainer.def", "env"});
  shop_.must_run(joined(
      {conda, "create", "--yes", "--override-channels", "-c", "conda-forge", "-p", shop_.prefix()},
      packages));
  shop_.write("env/recipe", stamp);
}

// conda must bring no second framework, and must leave Python and CUDA as they are.
void Installer::install_condas_packages(const std::string& conda) {
  const std::string done = "env/conda-meta/tfguard-done";
  if (target_.conda.empty() || is_present(shop_.folder() + "/" + done)) return;
  shop_.begin(fmt::format("installing {} of conda's", counted(target_.conda.size(), "package")));
  shop_.write("env/conda-meta/pinned",
              fmt::format("{}\ntensorflow-base <0\ntensorflow <0\npytorch <0\njaxlib <0\n",
                          fmt::join(recipe_.conda, "\n")));
  const auto add = [&](const Strings& specs) {
    ToolEnd end = shop_.run(joined({conda, "install", "--yes", "--override-channels", "-c",
                                    "conda-forge", "-p", shop_.prefix()},
                                   specs));
    if (!end.is_success && is_network_failure(end)) throw StepFailure(reason_in(end.output));
    return end;
  };
  if (add(target_.conda).is_success) return shop_.write(done, "");
  // Each keeps the earlier ones as they are, and takes the nearest series that fits.
  Strings kept;
  for (const std::string& spec : target_.conda) {
    const std::string name = spec.substr(0, spec.find_first_of("=<>!~ "));
    const Version version = Version::parse(
        spec.substr(std::min(spec.find_first_of("0123456789", name.size()), spec.size())));
    Strings choices = {spec};
    if (version.known())
      choices = {spec, name + "=" + version.truncated(2).text(),
                 name + "=" + version.truncated(1).text(), name};
    const auto fits = std::ranges::find_if(
        choices, [&](const std::string& one) { return add(joined(kept, {one})).is_success; });
    if (fits != choices.end()) kept.push_back(*fits);
    // On PyPI, the name of a system library can be anybody's.
    if (fits == choices.end() && imports_package(name)) {
      for_pypi_.push_back(spec);
    } else if (fits != choices.begin()) {
      moves_.push_back({spec, fits == choices.end() ? "" : *fits,
                        "conda-forge has none that fits this Python and the other packages"});
    }
  }
}

bool Installer::imports_package(const std::string& name) const {
  return std::ranges::any_of(target_.code.modules, [&](const auto& module) {
    return normalized_package_name(module.first) == normalized_package_name(name);
  });
}

ToolEnd Installer::install(const Strings& arguments, const std::string& as_of) const {
  Strings command = {shop_.python(), "-m", "pip", "install", "--prefer-binary"};
  // A date would hide the build tools too, so those of the environment are used.
  if (!uv_.empty())
    command = {uv_, "pip", "install", "--python", shop_.python(), "--no-build-isolation"};
  if (!uv_.empty() && !as_of.empty()) command = joined(command, {"--exclude-newer", as_of});
  command = joined(command, {"--only-binary", std::string(kCompiledPackages), "-c",
                             shop_.folder() + "/constraints.txt"});
  // conda takes the newest NumPy and the like for its own packages, whatever the date.
  for (const Distribution& one : distributions(true)) {
    const std::string name = normalized_package_name(one.name);
    if (!uv_.empty() && !pypi_name_of(name).empty())
      command = joined(command, {"--reinstall-package", name});
  }
  // pip of that time refuses to hear of a package twice, and does not resolve anyway.
  ToolEnd end = shop_.run(joined(joined(command, uv_.empty() ? Strings() : kept_), arguments));
  if (!end.is_success && is_network_failure(end)) throw StepFailure(reason_in(end.output));
  return end;
}

// A pin can be younger than the code's date, and a package can lack a wheel on that day.
ToolEnd Installer::install_near(const Strings& arguments, const std::string& date) const {
  for (int years = 0; !uv_.empty() && !date.empty() && years < 4; ++years) {
    if (ToolEnd end = install(arguments, years_after(date, years)); end.is_success) return end;
  }
  return install(arguments, "");
}

void Installer::install_framework() {
  shop_.begin("installing " + recipe_.title);
  shop_.write("constraints.txt", constraints_for(recipe_.build, true));
  const Release& release = *recipe_.build.release;
  if (!recipe_.index.empty()) {
    // Other indexes give no dates.
    shop_.must_run(joined(joined({shop_.python(), "-m", "pip", "install", "--prefer-binary", "-c",
                                  shop_.folder() + "/constraints.txt"},
                                 recipe_.index),
                          recipe_.framework));
  } else {
    // A late patch is younger than its series.
    const std::string series = date_of(release.framework, release.version.release());
    const std::string date = series.empty() ? "" : std::max(series, recipe_.build.as_of);
    const ToolEnd end = install_near(recipe_.framework, date);
    if (!end.is_success) throw StepFailure(reason_in(end.output));
  }
  kept_ = recipe_.framework;
  shop_.write("constraints.txt", constraints_for(recipe_.build, false));
}

void Installer::install_packages() {
  const Strings lines = joined(recipe_.packages, for_pypi_);
  if (lines.empty()) return;
  shop_.begin(fmt::format("installing the job's {}", counted(lines.size(), "package")));
  install_all(lines);
}

// A constraint holds for each package that has come, whatever brought it.
void Installer::apply_constraints() {
  for (Strings rest = target_.constraints;;) {
    Strings due;
    std::erase_if(rest, [&](const std::string& line) {
      const bool has_come = !installed(requirement(line).name).empty();
      if (has_come) due.push_back(line);
      return has_come;
    });
    if (due.empty()) return;
    shop_.begin(fmt::format("applying {}", counted(due.size(), "constraint")));
    install_all(due);
  }
}

void Installer::install_all(const Strings& lines) {
  if (install(lines, recipe_.build.as_of).is_success) {
    kept_ = joined(kept_, lines);
    return;
  }
  for (const std::string& line : lines) install_or_move(line);
}

void Installer::install_or_move(const std::string& line) {
  const std::string& date = recipe_.build.as_of;
  const ToolEnd as_written = install_near({line}, date);
  if (as_written.is_success) return kept_.push_back(line);
  Move move{line, "", reason_in(as_written.output)};
  const std::optional<Requirement> wanted = Requirement::parse(line);
  if (wanted && !wanted->bounds.empty() && !has_any(line, {"://"})) {
    const std::string& name = wanted->name;
    const Requirement::Bound& bound = wanted->bounds.front();
    Strings upwards = {name + ">=" + bound.version.release().text()};
    if (!uv_.empty()) upwards = joined(upwards, {"--resolution", "lowest-direct"});
    const bool is_upper =
        bound.comparison == Comparison::kBelow || bound.comparison == Comparison::kAtMost;
    if ((!is_upper && install_near(upwards, date).is_success) ||
        install_near({name}, date).is_success)
      move.got = installed(name);
  }
  if (!move.got.empty()) kept_.push_back(move.got);
  moves_.push_back(std::move(move));
}

bool Installer::try_other_release(const std::string& package, int years) {
  if (recipe_.build.as_of.empty() || uv_.empty())
    return installed(package).empty() && install({package}, "").is_success;
  const std::string before = installed(package);
  std::erase_if(kept_, [&](const std::string& line) {
    const std::optional<Requirement> one = Requirement::parse(line);
    return one && one->name == package;
  });
  install({package, "--upgrade-package", package}, years_after(recipe_.build.as_of, years));
  return installed(package) != before;
}

void Installer::note_move(const std::string& package, const std::string& reason) {
  moves_.push_back({package, installed(package), reason});
  kept_.push_back(moves_.back().got);
}

std::vector<Distribution> Installer::distributions(bool from_conda) const {
  std::vector<Distribution> all = distributions_in(recipe_.site_packages(shop_.prefix()));
  std::erase_if(all, [&](const Distribution& one) {
    return (trimmed(read_file(one.folder + "/INSTALLER").value_or("conda")) == "conda") !=
           from_conda;
  });
  return all;
}

// conda's lock has what conda has installed.
Strings Installer::frozen() const {
  Strings lines;
  for (const Distribution& one : distributions(false))
    lines.push_back(normalized_package_name(one.name) + "==" + one.version);
  return lines;
}

std::string Installer::installed(const std::string& package) const {
  for (const Distribution& one : distributions_in(recipe_.site_packages(shop_.prefix()))) {
    if (normalized_package_name(one.name) == package) return package + "==" + one.version;
  }
  return "";
}

}  // namespace tfguard
