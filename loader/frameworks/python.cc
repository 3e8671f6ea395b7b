#include "loader/frameworks/python.h"

#include <algorithm>
#include <stdexcept>

#include "base/files.h"
#include "base/version.h"
#include "loader/elf_file.h"

namespace tfguard {
namespace {

[[noreturn]] void refuse_python(const std::string& why) { throw std::runtime_error(why); }

// Returns the file's lines, without comments, blank lines, carriage returns or a byte order mark.
std::vector<std::string> lines_of(const std::string& path) {
  std::string text = read_file(path, 1 << 16).value_or("");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  std::vector<std::string> lines;
  for (const std::string& line : split(text, "\r\n")) {
    if (const std::string kept = trimmed(line); !kept.empty() && !kept.starts_with('#'))
      lines.push_back(kept);
  }
  return lines;
}

std::string python_in(const std::string& prefix) {
  if (!is_readable(prefix)) refuse_python(prefix + " " + why_unreadable(prefix));
  if (is_present(prefix + "/bin") && !is_readable(prefix + "/bin"))
    refuse_python(prefix + "/bin " + why_unreadable(prefix + "/bin"));
  // The last is in a folder that `tfguard fix` has made.
  for (const char* program : {"/bin/python", "/bin/python3", "/bin/python2", "/env/bin/python"}) {
    if (is_present(prefix + program)) return prefix + program;
  }
  refuse_python(prefix + " is not a Python environment: it has no bin/python");
}

std::string pyenv_version(const std::string& root, Variables variables) {
  const std::vector<std::string> chosen =
      split(value_in(variables, "PYENV_VERSION").value_or(""), ":");
  if (!chosen.empty()) return chosen.front();
  for (std::string folder = working_folder();; folder = folder_of(folder)) {
    if (const auto lines = lines_of(folder + "/.python-version"); !lines.empty())
      return lines.front();
    if (folder == folder_of(folder)) break;
  }
  const std::vector<std::string> global = lines_of(root + "/version");
  return global.empty() ? "system" : global.front();
}

std::string behind_pyenv_shim(const std::string& shim, Variables variables) {
  const std::string root = folder_of(folder_of(shim));
  const std::string version = pyenv_version(root, variables);
  if (version == "system") {
    for (const std::string& folder : split(value_in(variables, "PATH").value_or(""), ":")) {
      std::string program = std::string(folder).append("/").append(file_name(shim));
      if (is_readable(program) && !is_same_file(program, shim)) return program;
    }
    refuse_python(shim +
                  " stands for the system's Python, but PATH has no other program with that name");
  }
  // 3.8 stands for the latest 3.8.x.
  std::string best;
  for (const std::string& installed : list_folder(root + "/versions")) {
    if (installed.starts_with(version + ".") && Version::parse(installed) > Version::parse(best))
      best = installed;
  }
  if (is_folder(root + "/versions/" + version)) best = version;
  if (best.empty())
    refuse_python(shim + " stands for Python " + version + ", which pyenv has not installed");
  return python_in(root + "/versions/" + best);
}

std::string executable_for(const std::string& target, Variables variables) {
  std::string path = typed_path(target, variables);
  if (target.empty()) {
    path = find_program(variables, "python");
    if (path.empty()) path = find_program(variables, "python3");
    if (path.empty())
      refuse_python(
          "there is no python on PATH. Give the path of a python program or of an environment");
  } else if (target.find('/') == std::string::npos && !is_present(path)) {
    path = find_program(variables, target);
    if (path.empty())
      refuse_python(target +
                    " is neither a file here nor a program on PATH. For a conda environment, give "
                    "its folder, not its name");
  }
  if (is_folder(path)) path = python_in(real_path(path));
  if (file_name(folder_of(path)) == "shims" && is_readable(path) &&
      ElfFile(path).state() != ElfFile::State::kUsable) {
    path = behind_pyenv_shim(path, variables);
  }
  if (!is_readable(path)) refuse_python(path + " " + why_unreadable(path));
  return path;
}

// Returns the path of the venv's pyvenv.cfg, from either place where Python looks for it. Returns
// an empty string if `prefix` is not a venv.
std::string venv_config(const std::string& prefix) {
  for (const char* name : {"/bin/pyvenv.cfg", "/pyvenv.cfg"}) {
    if (is_present(prefix + name)) return prefix + name;
  }
  return "";
}

// Reads a value from pyvenv.cfg as Python's site module does: letter case is ignored, the last line
// wins, and a key directly after a byte order mark is not found.
std::optional<std::string> configured(const std::string& prefix, std::string_view key) {
  std::optional<std::string> value;
  for (const std::string& line :
       split(lower_case(read_file(venv_config(prefix), 1 << 16).value_or("")), "\r\n")) {
    const size_t equals = line.find('=');
    if (equals != std::string::npos && trimmed(line.substr(0, equals)) == key)
      value = trimmed(line.substr(equals + 1));
  }
  return value;
}

// Returns the name of the folder below lib/, such as python3.8. The version in pyvenv.cfg is tried
// first, because the venv's base Python may have been upgraded.
std::string library_name(const std::string& prefix, const std::string& program) {
  for (const Version& version : {Version::parse(configured(prefix, "version").value_or("")),
                                 Version::parse(configured(prefix, "version_info").value_or("")),
                                 version_after(file_name(program), "python")}) {
    if (std::string name = "python" + version.truncated(2).text();
        version.has_minor() && is_present(std::string(prefix).append("/lib/").append(name)))
      return name;
  }
  std::string newest;
  for (const std::string& name : list_folder(prefix + "/lib")) {
    const Version version = version_after(name, "python");
    if (name.starts_with("python") && version.has_minor() &&
        version > version_after(newest, "python"))
      newest = name;
  }
  return newest;
}

class PackageFolders {
 public:
  void add(const std::string& folder) {
    if (std::count(folders.begin(), folders.end(), folder) == 0) folders.push_back(folder);
  }

  // Adds `site` and the folders that its .pth files name. Code in .pth files is not run.
  void add_site(const std::string& site) {
    add(site);
    const std::string within = site + "/";
    for (const std::string& name : list_folder(site)) {
      if (!name.ends_with(".pth")) continue;
      for (const std::string& line : lines_of(within + name)) {
        if (!line.starts_with("import")) add(line.starts_with('/') ? line : within + line);
      }
    }
  }

  void add_prefix(const std::string& prefix, const std::string& library) {
    // The system Pythons of Debian and Fedora keep packages from pip below /usr/local.
    const std::vector<std::string> roots =
        prefix == "/usr" ? std::vector<std::string>{"/usr/local", prefix} : std::vector{prefix};
    for (const std::string& root : roots) {
      for (const char* lib : {"/lib/", "/lib64/"}) {
        for (const char* site : {"/site-packages", "/dist-packages"})
          add_site(std::string(root).append(lib).append(library).append(site));
      }
    }
    if (prefix == "/usr" && library.starts_with("python3"))
      add_site("/usr/lib/python3/dist-packages");
  }

  std::vector<std::string> folders;
};

}  // namespace

Python find_python(const std::string& target, Variables variables) {
  const std::string executable = executable_for(target, variables);
  const std::string program = real_path(executable);
  const std::string base = folder_of(folder_of(program));
  const std::string own = real_path(folder_of(folder_of(executable)));
  const bool is_venv = !venv_config(own).empty();
  const std::string prefix = is_venv ? own : base;
  if (!file_name(executable).starts_with("python") && !file_name(program).starts_with("python"))
    refuse_python(executable + " is not a Python");
  const std::string library = library_name(prefix, program);
  if (library.empty()) {
    const std::string folder = prefix + "/lib";
    refuse_python(is_present(folder) && !is_readable(folder)
                      ? folder + " " + why_unreadable(folder)
                      : "the packages of " + executable + " cannot be found: there is no " +
                            folder + "/pythonX.Y");
  }

  PackageFolders path;
  for (const std::string& folder : split(value_in(variables, "PYTHONPATH").value_or(""), ":"))
    path.add(absolute_path(folder.empty() ? "." : folder));
  if (is_venv) path.add_prefix(prefix, library);
  if (is_venv && configured(prefix, "include-system-site-packages").value_or("true") != "true")
    return {executable, path.folders};
  if (value_in(variables, "PYTHONNOUSERSITE").value_or("").empty()) {
    const std::string user = value_in(variables, "PYTHONUSERBASE")
                                 .value_or(value_in(variables, "HOME").value_or("") + "/.local");
    path.add_site(user + "/lib/" + library + "/site-packages");
  }
  path.add_prefix(base, library);
  return {executable, path.folders};
}

}  // namespace tfguard
