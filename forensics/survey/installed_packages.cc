#include "forensics/survey/installed_packages.h"

#include <set>
#include <stdexcept>

#include "base/files.h"
#include "loader/frameworks/python.h"

namespace tfguard {
namespace {

// A trace has room for only so many. The others count only for the limits that they set, so the
// first package with each limit stands for the rest.
void keep_most_telling(Packages& packages) {
  constexpr size_t kMaxPlain = 300;
  if (packages.installed.size() <= kMaxPlain) return;
  std::set<std::string> broken;
  for (const BrokenRequirement& one : broken_requirements(packages))
    broken.insert(one.requirement.text());
  std::set<std::string> known_limits;
  size_t plain = 0;
  std::erase_if(packages.installed, [&](const Package& package) {
    bool sets_new_limit = false;
    bool shows_new_conflict = false;
    for (const Requirement& one : package.requirements) {
      const std::string limit = one.text();
      sets_new_limit |= known_limits.insert(limit).second;
      shows_new_conflict |= broken.erase(limit) != 0;
    }
    if (is_close_to_framework(package.name) || package.cuda.known() || package.requirements.empty())
      return false;
    return !sets_new_limit || ++plain > (shows_new_conflict ? 2 : 1) * kMaxPlain;
  });
}

}  // namespace

std::vector<std::string> package_folders_of(const Framework& framework, Variables variables) {
  const std::string& prefix = framework.environment.prefix;
  std::vector<std::string> folders;
  try {
    folders = find_python(prefix.empty() ? this_executable() : prefix, variables).package_folders;
  } catch (const std::runtime_error&) {
    folders.clear();  // The program embeds Python, or uses the framework without it.
  }
  folders.push_back(framework.site_packages());
  return folders;
}

Packages packages_beside(const Framework& framework, Variables variables) {
  Packages packages = read_packages(package_folders_of(framework, variables), framework.environment,
                                    value_in(variables, "PYTHONPATH").value_or(""));
  keep_most_telling(packages);
  return packages;
}

}  // namespace tfguard
