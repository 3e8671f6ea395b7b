#include "forensics/survey/missing_name.h"

#include <algorithm>
#include <deque>

#include "base/files.h"
#include "base/text.h"
#include "loader/frameworks/packages.h"

namespace tfguard {
namespace {

struct Wanted {
  std::string module;
  std::string name;
  bool is_module = false;
};

std::optional<Wanted> wanted_in(const std::string& message) {
  const std::vector<std::string> parts = split(message, "'");
  if (parts.size() >= 4 && parts[0] == "module " && parts[2] == " has no attribute ")
    return Wanted{parts[1], parts[3]};
  if (parts.size() >= 4 && parts[0] == "cannot import name " && parts[2] == " from ")
    return Wanted{parts[3], parts[1]};
  const size_t dot = parts.size() < 2 ? std::string::npos : parts[1].rfind('.');
  if (dot == std::string::npos || parts[0] != "No module named ") return std::nullopt;
  return Wanted{parts[1].substr(0, dot), parts[1].substr(dot + 1), true};
}

// Only an __init__.py imports a name in order to offer it.
bool offers(const std::string& path, const std::string& name) {
  const std::string code = "\n" + read_file(path).value_or("");
  return has_any(code, {"\ndef " + name + "(", "\nclass " + name + "(", "\nclass " + name + ":"}) ||
         (path.ends_with("/__init__.py") &&
          has_any(code, {" import " + name + "\n", " import " + name + " #", " as " + name + "\n",
                         " as " + name + " #"}));
}

// TensorFlow keeps its public modules in a folder that their names leave out.
std::string public_name(std::string module) {
  for (const std::string_view hidden : {"._api.v1", "._api.v2"}) {
    if (const size_t at = module.find(hidden); at != std::string::npos)
      module.erase(at, hidden.size());
  }
  return module;
}

// Goes breadth first, because the module with the shortest name is the one meant for users.
std::string module_with(const Wanted& wanted, const std::string& packages,
                        const std::string& package) {
  constexpr size_t kMaxFiles = 4000;
  size_t files = 0;
  std::deque<std::string> queue = {package + "._api.v2", package + "._api.v1", package};
  for (; !queue.empty() && files < kMaxFiles; queue.pop_front()) {
    const std::string module = queue.front();
    std::string folder = module;
    std::ranges::replace(folder, '.', '/');
    folder = packages + "/" + folder + "/";
    if (!is_readable(folder + "__init__.py")) continue;
    for (const std::string& entry : list_folder(folder)) {
      const std::string stem = entry.substr(0, entry.find('.'));
      if (stem == entry && !matches_any("test* __pycache__ _api", stem))
        queue.push_back(std::string(module).append(".").append(stem));
      if (wanted.is_module ? stem != wanted.name : !entry.ends_with(".py")) continue;
      ++files;
      const std::string found = public_name(wanted.is_module || stem == "__init__"
                                                ? module
                                                : std::string(module).append(".").append(stem));
      if (found != public_name(wanted.module) &&
          (wanted.is_module || offers(folder + entry, wanted.name)))
        return found;
    }
  }
  return "";
}

std::string version_of(const std::string& package, const std::string& folder) {
  for (const Distribution& one : distributions_in(folder)) {
    if (lower_case(one.name) == lower_case(package)) return one.version;
  }
  return "";
}

}  // namespace

std::optional<MissingName> find_missing_name(const UncaughtException& exception,
                                             const std::vector<std::string>& package_folders) {
  const std::optional<Wanted> wanted = wanted_in(exception.message);
  if (!wanted) return std::nullopt;
  const std::string package = wanted->module.substr(0, wanted->module.find('.'));
  for (const std::string& folder : package_folders) {
    if (!is_readable(std::string(folder).append("/").append(package).append("/__init__.py")))
      continue;
    const std::string module = module_with(*wanted, folder, package);
    return MissingName{package, version_of(package, folder), module,
                       module.empty() ? "" : wanted->name};
  }
  return std::nullopt;
}

}  // namespace tfguard
