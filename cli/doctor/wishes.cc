#include "cli/doctor/wishes.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/dates.h"
#include "forensics/knowledge/modules.h"
#include "forensics/knowledge/pins.h"

namespace tfguard {
namespace {

using Kind = Listed::Kind;

// The plan chooses these itself, or they come with the framework.
bool is_planned(std::string_view name, FrameworkName framework) {
  return is_framework_alias(name) ||
         matches_any(
             "python pip setuptools wheel pkg-resources cudatoolkit cudnn cuda pytorch-cuda "
             "cuda-version nvidia-* jax-cuda* triton",
             name) ||
         (framework == FrameworkName::kTensorFlow &&
          matches_any("tensorboard tensorboard-* tensorflow-tensorboard tensorflow-estimator",
                      name));
}

// These releases have no compiled code, and are still used with every PyTorch.
bool is_pure_torchtext(const Requirement& wanted) {
  return wanted.name == "torchtext" &&
         !version_accepted_by({wanted}).value_or("").release().at_least(0, 7);
}

Requirement joined(const PackageList& list, std::string_view name, const Version& python) {
  Requirement all{std::string(name), {}, ""};
  for (const Listed& one : list.requirements) {
    if (one.name == name && one.applies(python))
      all.bounds.insert(all.bounds.end(), one.bounds.begin(), one.bounds.end());
  }
  return all;
}

// A constraint alone asks for nothing.
bool is_wanted(const Listed& one, const Version& python) {
  return one.kind != Kind::kConstraint && one.applies(python);
}

// An exported environment lists these, but conda chooses them to fit Python and the other packages.
bool is_condas_own(std::string_view name) {
  return matches_any(
      "libgcc* libstdcxx* libgomp libgfortran* libffi libedit libzlib libnsl libuuid libsqlite "
      "libprotobuf lib*blas liblapack libcu* libnpp libnv* ld-impl* *-linux-64 ca-certificates "
      "certifi openssl ncurses readline sqlite tk xz "
      "zlib zstd bzip2 tzdata python-abi blas mkl* *-openmp cupti nccl cuda-* cpuonly *-mutex "
      "tensorflow-base keras-base numpy-base anaconda* conda*",
      name);
}

// Skipping such an entry would silently give a plan for other versions than the user wants.
void refuse_unread_entries(const PackageList& list) {
  for (const auto& [text, place] : list.unread) {
    const size_t egg = text.find("#egg=");
    const std::string entry =
        normalized_package_name(egg == std::string::npos ? text : text.substr(egg + 5));
    const size_t start = std::min(entry.find_first_of("abcdefghijklmnopqrstuvwxyz"), entry.size());
    std::string name =
        entry.substr(start, entry.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", start) - start);
    if (name.ends_with('-')) name.pop_back();
    const bool is_link = has_any(text, {"://"});
    if (is_framework_alias(name) || name == "python" || (name == "numpy" && !is_link) ||
        (is_link &&
         matches_any("*/tensorflow.git* */pytorch.git* */jax.git* */tensorflow */pytorch", text)))
      throw std::runtime_error(fmt::format(
          "cannot understand '{}' in {}. Write a requirement as pip does, such as tensorflow==1.14",
          text, place));
    if (matches_any("-r* -c* --req* --con*", text))
      throw std::runtime_error(fmt::format(
          "'{}' in {} names a list that is not on this machine. Download it, and name that file",
          text, place));
  }
}

// Returns the newest Python on which the line applies and can be met.
Version python_for_line(const Listed& line, const Requirement& python) {
  Version newest;
  for (const FrameworkRow& row : kFrameworks) {
    for (const Release& release : releases_of(row.name)) {
      if (!matches_any(row.aliases, line.name) || !line.accepts(release.version)) continue;
      for (int minor = 6; minor <= release.newest_python.minor_part(); ++minor) {
        const Version one{{3, minor}};
        if (release.runs_on(one) && line.applies(one) && python.accepts(one.text()))
          newest = std::max(newest, one);
      }
    }
  }
  return newest;
}

// A marker on a framework's line decides between its versions, so the Python must then be settled.
Version exact_python_of(const PackageList& list, Requirement& python) {
  // The tables know only the minor version of Python.
  for (Requirement::Bound& bound : python.bounds) {
    Version minor = bound.version.release().truncated(2);
    if (minor.has_minor()) bound.version = minor.text();
    if (minor.has_minor() && bound.comparison == Comparison::kEqual) return minor;
  }
  for (const Listed& one : list.requirements) {
    Version minor = has_any(one.marker, {"python"}) ? python_for_line(one, python) : Version();
    if (!minor.known()) continue;
    python = exactly("python", minor.text());
    return minor;
  }
  return {};
}

bool belongs_to(const FrameworkRow& row, std::string_view name) {
  return (name != "tf" && matches_any(row.aliases, name)) || is_companion(name, row.name) ||
         (name == "keras" && row.name == FrameworkName::kTensorFlow);
}

std::vector<Wish> frameworks_of(const Project& project, const Version& python) {
  std::vector<Wish> wishes;
  for (const FrameworkRow& row : kFrameworks) {
    std::optional<Requirement> chosen;
    for (const std::string& alias : split(row.aliases, " ")) {
      const auto wants_it = [&](const Listed& one) {
        return one.name == alias && is_wanted(one, python);
      };
      if (std::ranges::any_of(project.list.requirements, wants_it) &&
          (!chosen || chosen->bounds.empty()))
        chosen = joined(project.list, alias, python);
    }
    if (chosen) wishes.push_back({row.name, *chosen});
  }
  // A list often leaves it to a package such as torchvision to bring its framework.
  for (const FrameworkRow& row : kFrameworks) {
    const auto implies_it = [&](const Listed& one) {
      return is_wanted(one, python) && belongs_to(row, one.name);
    };
    if (wishes.empty() && std::ranges::any_of(project.list.requirements, implies_it))
      wishes.push_back({row.name, joined(project.list, row.module, python)});
  }
  if (!project.code) return wishes;
  // Many jobs import a second framework only for its logs, so the most imported comes first.
  const auto uses = [&](FrameworkName name) {
    size_t count = 0;
    for (const auto& [module, imports] : project.code->modules)
      count += belongs_to(row_of(name), module) ? imports : 0;
    return count;
  };
  size_t most = 0;
  for (const Wish& wish : wishes) most = std::max(most, uses(wish.framework));
  for (const FrameworkRow& row : kFrameworks) {
    if (uses(row.name) > most)
      wishes.push_back({row.name, joined(project.list, row.module, python)});
  }
  std::ranges::stable_sort(wishes, std::greater(), [&](const Wish& wish) {
    return std::pair(uses(wish.framework), wish.framework);
  });
  return wishes;
}

// Code was written for the releases of its time, whatever later ones its list allows.
void limit_by_code(const Code* code, Wish& wish) {
  const auto limit_to = [&](const Version& end) {
    const Requirement::Bound bound{Comparison::kBelow, end.text()};
    const auto fits = [&](const Release& release) {
      return wish.accepts(release) && bound.accepts(release.version);
    };
    const auto is_later = [&](const Release& release) {
      return wish.accepts(release) && !bound.accepts(release.version);
    };
    const std::vector<Release>& all = releases_of(wish.framework);
    if (end.known() && std::ranges::any_of(all, fits) && std::ranges::any_of(all, is_later))
      wish.version.bounds.push_back(bound);
  };
  if (!wish.date.empty()) {
    const Version oldest = releases_of(wish.framework).front().version.release();
    const Version after = first_series_after(wish.framework, wish.date);
    if (after.known())
      limit_to(std::max(after, Version{{oldest.major_part(), oldest.minor_part() + 1}}));
  }
  // Python 3.7 is older than TensorFlow 2.
  const bool has_old_pin = std::ranges::any_of(wish.packages, [](const Requirement& one) {
    return has_wheel(one, {{3, 6}}) && !has_wheel(one, {{3, 7}});
  });
  if ((has_old_pin || (code && code->is_for_tensorflow_1)) &&
      wish.framework == FrameworkName::kTensorFlow)
    limit_to({{2}});
  // Where both are allowed, the code decides between Python 2 and 3, and not an old pin.
  if (!code || !wish.python.accepts("2.7")) return;
  if (code->is_for_python_2) {
    wish.python = requirement("python==2.7");
  } else if (wish.python.accepts("3.6")) {
    wish.python.bounds.push_back(requirement("python>=3").bounds.front());
  }
}

void add_package(const Requirement& wanted, const std::string& line, Wish& wish) {
  if (must_fit(wanted.name, wish.framework) && !is_pure_torchtext(wanted)) {
    wish.packages.push_back(wanted);
  } else {
    wish.others.push_back(line);
  }
}

void add_packages(const Project& project, const Version& python, Wish& wish, Wishes& rest) {
  std::set<std::string> seen;
  for (const Listed& one : project.list.requirements) {
    if (!is_wanted(one, python) || is_planned(one.name, wish.framework)) continue;
    Requirement wanted = joined(project.list, one.name, python);
    // Without a known Python, pip chooses among the lines with markers.
    if (!one.marker.empty() && !python.known()) {
      wish.others.push_back(one.line);
      seen.insert(one.name);
      continue;
    }
    // conda's lists are full of system libraries, whose names are anybody's on PyPI.
    if (one.kind == Kind::kConda && !must_fit(one.name, wish.framework))
      wanted.name = pypi_name_of(one.name);
    if (wanted.name.empty()) {
      // conda, unlike pip, tells "_" from "-".
      if (!is_condas_own(one.name) && seen.insert("conda " + one.name).second)
        rest.conda.push_back(one.line);
    } else if (seen.insert(wanted.name).second) {
      const size_t extras = std::min(one.line.find('['), one.line.size());
      add_package(wanted,
                  wanted.text().insert(wanted.name.size(),
                                       one.line.substr(extras, one.line.find(']') + 1 - extras)),
                  wish);
    }
  }
  for (const auto& [text, place] : project.list.unread) {
    const std::string link = trimmed(text.starts_with("-e") ? text.substr(2) : text);
    if (!link.starts_with('-') && has_any(link, {"git+", "https://", ".whl"})) {
      wish.others.push_back(link);
    } else if (const auto local = Requirement::parse(link.substr(0, link.find('@')));
               local && has_any(link, {"file:"}) && !pypi_name_of(local->name).empty()) {
      // `pip freeze` writes such a line for each package that conda has installed.
      if (seen.insert(local->name).second) add_package(*local, local->name, wish);
    } else if (link != "." && !letters_and_digits(link).empty()) {
      rest.left_out.push_back(text);
    }
  }
  const Code code = project.code.value_or(Code());
  for (const auto& [module, imports] : code.modules) {
    const std::string name = package_with(module);
    const bool has_other_build =
        module == "cv2" &&
        std::ranges::any_of(seen, [](const std::string& one) { return one.starts_with("opencv"); });
    const Requirement wanted = joined(project.list, name, python);
    if (!name.empty() && !has_other_build && !is_planned(name, wish.framework) &&
        seen.insert(name).second)
      add_package(wanted, wanted.text(), wish);
  }
  // SciPy's functions for images exist only if Pillow does.
  const auto uses_images = [](const auto& one) {
    return matches_any("*scipy.misc* *scipy*import*misc", one.first);
  };
  if (std::ranges::any_of(code.imports, uses_images) && !seen.contains("pillow"))
    wish.others.emplace_back("pillow");
  for (const Listed& one : project.list.requirements) {
    if (one.kind == Kind::kConstraint && one.applies(python) && !seen.contains(one.name) &&
        !is_planned(one.name, wish.framework))
      rest.constraints.push_back(one.line);
  }
}

}  // namespace

Wishes wishes_of(const Project& given, const std::string& as_of) {
  Project project = given;
  for (Listed& one : project.list.requirements) {
    if (one.name == "keras-gpu") one.name = "keras";
    if (one.name.starts_with("tf-nightly"))
      throw std::runtime_error(
          "'" + one.line +
          "' is a nightly build, which PyPI does not keep. Name a release of tensorflow");
    if (one.name == "sklearn") one = {requirement("scikit-learn"), "scikit-learn"};
  }
  refuse_unread_entries(project.list);
  Requirement python = joined(project.list, "python", {});
  const Version exact_python = exact_python_of(project.list, python);
  Wishes wishes{frameworks_of(project, exact_python), {}};
  if (wishes.frameworks.empty())
    throw std::runtime_error(
        fmt::format("'{}' names none of TensorFlow, PyTorch and JAX. Give a requirement such as "
                    "tensorflow==1.14, or a file or a repository that has one",
                    project.source));
  for (Wish& wish : wishes.frameworks) {
    wish.python = python;
    wish.date = as_of.empty() && project.code ? project.code->date : as_of;
    // Only the first framework's environment is built.
    Wishes unused;
    Wishes& rest = &wish == wishes.frameworks.data() ? wishes : unused;
    rest.is_version_stated = !wish.version.bounds.empty();
    for (const Listed& one : project.list.requirements) {
      const bool is_rival = one.name != wish.version.name && is_wanted(one, exact_python) &&
                            matches_any(row_of(wish.framework).aliases, one.name);
      if (is_rival && !version_accepted_by({wish.version, {wish.version.name, one.bounds, ""}}))
        rest.left_out.push_back(one.text());
    }
    add_packages(project, exact_python, wish, rest);
    limit_by_code(project.code ? &*project.code : nullptr, wish);
  }
  return wishes;
}

}  // namespace tfguard
