#include "forensics/survey/missing_name.h"

#include <fmt/format.h>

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

bool defines(const std::string& code, const std::string& name) {
  return has_any(code, {"\ndef " + name + "(", "\nclass " + name + "(", "\nclass " + name + ":"});
}

// Only an __init__.py imports a name in order to offer it.
bool offers(const std::string& path, const std::string& name) {
  const std::string code = "\n" + read_file(path).value_or("");
  return defines(code, name) || (path.ends_with("/__init__.py") &&
                                 has_any(code, {" import " + name + "\n", " import " + name + " #",
                                                " as " + name + "\n", " as " + name + " #"}));
}

// TensorFlow keeps its public modules in a folder that their names leave out.
std::string public_name(std::string module) {
  for (const std::string_view hidden : {"._api.v1", "._api.v2"}) {
    if (const size_t at = module.find(hidden); at != std::string::npos)
      module.erase(at, hidden.size());
  }
  return module;
}

std::string path_of(const std::string& packages, std::string module) {
  std::ranges::replace(module, '.', '/');
  return packages + "/" + module;
}

// Returns the public module in this folder that has the name, or an empty string.
std::string module_in(const std::string& folder, const std::string& package, const Wanted& wanted) {
  const std::string init = read_file(folder + "/__init__.py").value_or("");
  for (const std::string& entry : list_folder(folder)) {
    const std::string stem = entry.substr(0, entry.find('.'));
    const bool is_packages = wanted.is_module || stem == "__init__" ||
                             has_any(init, {fmt::format("from .{} import *", stem)});
    std::string module = public_name(is_packages ? package : fmt::format("{}.{}", package, stem));
    if (module == public_name(wanted.module) || has_any(module, {"._"})) continue;
    if (wanted.is_module
            ? stem == wanted.name
            : entry.ends_with(".py") && offers(fmt::format("{}/{}", folder, entry), wanted.name))
      return module;
  }
  return "";
}

// Goes breadth first, because the module with the shortest name is the one meant for users.
std::string module_below(std::deque<std::string> queue, const std::string& packages,
                         const Wanted& wanted) {
  constexpr size_t kMaxFolders = 400;
  for (size_t count = 0; !queue.empty() && count < kMaxFolders; queue.pop_front()) {
    const std::string package = queue.front();
    const std::string folder = path_of(packages, package);
    if (!is_readable(folder + "/__init__.py")) continue;
    ++count;
    if (std::string module = module_in(folder, package, wanted); !module.empty()) return module;
    for (const std::string& entry : list_folder(folder)) {
      if (!matches_any("*.* _* test* python", entry))
        queue.push_back(fmt::format("{}.{}", package, entry));
    }
  }
  return "";
}

// Python itself then suggests the right spelling.
bool differs_only_in_case(const std::string& packages, const Wanted& wanted) {
  const std::string path = path_of(packages, wanted.module);
  const std::string code = lower_case("\n" + read_file(path + ".py").value_or("") +
                                      read_file(path + "/__init__.py").value_or(""));
  const std::string name = lower_case(wanted.name);
  Wanted capital = wanted;
  capital.name.replace(0, 1, 1, static_cast<char>(std::toupper(name[0])));
  return defines(code, name) ||
         (capital.name != wanted.name && has_any(wanted.module, {"."}) &&
          !module_below({wanted.module}, packages, capital).empty()) ||
         has_any(code, {"\n" + name + " = ", " import " + name + "\n", " as " + name + "\n"});
}

// A name that lies far from its old place is often another thing with the same name.
void search(const std::string& packages, const Wanted& wanted, MissingName& missing) {
  const std::string& top = missing.package;
  const std::string parent = wanted.module.substr(0, wanted.module.rfind('.'));
  if (wanted.module != top) missing.module = module_below({wanted.module}, packages, wanted);
  if (missing.module.empty() && parent != top)
    missing.module = module_in(path_of(packages, parent), parent, wanted);
  missing.is_near = !missing.module.empty();
  if (!missing.is_near)
    missing.module = module_below({top + "._api.v2", top + "._api.v1", top}, packages, wanted);
  if (!missing.module.empty()) missing.name = wanted.name;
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
    if (differs_only_in_case(folder, *wanted)) break;
    MissingName missing{package, version_of(package, folder)};
    search(folder, *wanted, missing);
    return missing;
  }
  return std::nullopt;
}

}  // namespace tfguard
