#include "cli/doctor/project.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "base/files.h"
#include "base/text.h"
#include "base/variables.h"
#include "cli/doctor/manifests.h"
#include "loader/frameworks/framework_table.h"

namespace tfguard {
namespace {

// The most exact first. All of these that the top folder has are read.
constexpr std::string_view kOwnLists[] = {"uv.lock poetry.lock pipfile.lock",
                                          "requirements-gpu.txt requirements_gpu.txt",
                                          "environment.yml environment.yaml requirements.txt",
                                          "pyproject.toml pipfile setup.cfg setup.py"};
// The first of these that gives the framework's version counts as a list too.
constexpr std::string_view kOtherLists[] = {
    "requirement*.txt requirement*.in base.txt *.yml *.yaml", "*dockerfile*", "readme*"};

bool names_framework(const PackageList& list, bool needs_version) {
  return std::ranges::any_of(list.requirements, [&](const Listed& one) {
    return is_framework_alias(one.name) && !(needs_version && one.bounds.empty());
  });
}

// An earlier file decides, unless it names a package without a version.
void merge(PackageList more, const std::string& file, Project& project) {
  if (more.requirements.empty() && more.unread.empty()) return;
  PackageList& list = project.list;
  std::erase_if(more.requirements, [&](const Listed& one) {
    return std::ranges::any_of(list.requirements, [&](const Listed& earlier) {
      if (earlier.kind == Listed::Kind::kConstraint && one.kind != earlier.kind) return false;
      return earlier.name == one.name && (!earlier.bounds.empty() || one.bounds.empty());
    });
  });
  list.requirements.insert(list.requirements.end(), more.requirements.begin(),
                           more.requirements.end());
  list.unread.insert(list.unread.end(), more.unread.begin(), more.unread.end());
  if (std::ranges::count(project.files, file) == 0) project.files.push_back(file);
}

PackageList as_constraints(PackageList list) {
  for (Listed& one : list.requirements) one.kind = Listed::Kind::kConstraint;
  return list;
}

// A list often has only a lower limit, and the Dockerfile the release that was really used.
void narrow_framework(const Listed& used, PackageList& list) {
  for (const FrameworkRow& row : kFrameworks) {
    for (Listed& one : list.requirements) {
      if (matches_any(row.aliases, used.name) && matches_any(row.aliases, one.name) &&
          version_accepted_by({one, used}))
        one.bounds.insert(one.bounds.end(), used.bounds.begin(), used.bounds.end());
    }
  }
}

// A file of this kind may be anything, such as the settings of a model.
void try_other_list(const std::string& folder, const std::string& file, Project& project) try {
  PackageList list = read_any_list(folder + "/" + file);
  list.unread.clear();
  const bool is_first =
      !names_framework(project.list, false) && !matches_any("readme*", lower_case(file));
  if (!names_framework(project.list, true) && names_framework(list, !is_first))
    return merge(std::move(list), file, project);
  if (!matches_any("dockerfile readme*", lower_case(file))) return;
  // These also give the versions that the lists leave open.
  if (names_framework(list, true)) project.files.push_back(file);
  for (const Listed& one : list.requirements) narrow_framework(one, project.list);
  std::erase_if(list.requirements, [](const Listed& one) {
    return one.bounds.empty() || is_framework_alias(one.name);
  });
  merge(as_constraints(std::move(list)), file, project);
} catch (const std::runtime_error&) {
  return;
}

void read_folder(const std::string& folder, Project& project) {
  const std::vector<std::string> files = files_below(folder);
  for (const std::string_view patterns : kOwnLists) {
    for (const std::string& file : files) {
      if (!matches_any(patterns, lower_case(file))) continue;
      const PackageList list = read_any_list(fmt::format("{}/{}", folder, file));
      // Such a lock has the packages of every platform, of which pyproject.toml chooses.
      const bool only_limits = matches_any("uv.lock poetry.lock", file) &&
                               std::ranges::count(files, "pyproject.toml") != 0;
      merge(only_limits ? as_constraints(list) : list, file, project);
    }
  }
  for (const std::string_view patterns : kOtherLists) {
    for (const std::string& file : files) {
      const std::string name = lower_case(std::string(file_name(file)));
      if (matches_any(patterns, name) &&
          !matches_any("*windows* *win.* *win3* *mac.* *macos* *osx* *doc*.txt", name) &&
          std::ranges::count(file, '/') <= (patterns == "readme*" ? 0 : 2) &&
          std::ranges::count(project.files, file) == 0)
        try_other_list(folder, file, project);
    }
  }
  for (const std::string& file : files) {
    if (matches_any("setup.py pyproject.toml dockerfile* readme*", lower_case(file)) &&
        !names_framework(project.list, true))
      merge(framework_mentions_in(fmt::format("{}/{}", folder, file)), file, project);
  }
  project.code = scan_code(folder, files);
}

bool looks_like_a_path(const std::string& text) {
  return matches_any("*.txt *.yml *.yaml *.toml *.py *.lock", text) ||
         (has_any(text, {"/"}) && !has_any(text, {"://", ".whl"}));
}

}  // namespace

bool is_framework_alias(std::string_view name) {
  return std::ranges::any_of(
      kFrameworks, [&](const FrameworkRow& row) { return matches_any(row.aliases, name); });
}

Project read_project(const std::string& source) {
  const std::string path = typed_path(source, current_environment());
  Project project{source, {}, {}};
  if (is_folder(path)) {
    read_folder(path, project);
  } else if (is_present(path) || looks_like_a_path(source)) {
    merge(read_any_list(path), source, project);
  } else {
    project.list = read_typed_list(source);
  }
  return project;
}

}  // namespace tfguard
