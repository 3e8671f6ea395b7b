#include "loader/frameworks/installed.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "loader/cuda_library.h"
#include "loader/elf_file.h"
#include "loader/frameworks/packages.h"
#include "loader/frameworks/requirement.h"

namespace tfguard {
namespace {

std::vector<Requirement> requirements_of(const Distribution& distribution) {
  constexpr std::string_view kKey = "Requires-Dist:";
  constexpr size_t kHeadBytes = 1 << 17;
  const std::string text = read_file(distribution.folder + "/METADATA", kHeadBytes).value_or("");
  std::vector<Requirement> requirements;
  // The description follows the first empty line.
  for (const std::string& line : split(std::string_view(text).substr(0, text.find("\n\n")), "\n")) {
    if (!line.starts_with(kKey)) continue;
    if (std::optional<Requirement> requirement = Requirement::parse(line.substr(kKey.size())))
      requirements.push_back(std::move(*requirement));
  }
  return requirements;
}

// Maps each shared library in RECORD to its size. A line is "path,hash,size".
std::map<std::string, std::string> libraries_of(const Distribution& distribution) {
  std::map<std::string, std::string> sizes;
  for (const std::string& line :
       split(read_file(distribution.folder + "/RECORD").value_or(""), "\r\n")) {
    if (!has_any(line, {".so,", ".so."})) continue;
    const std::vector<std::string> columns = split(line, ",");
    sizes[columns.front()] = columns.back();
  }
  return sizes;
}

// A label such as +cu118 names the CUDA. Otherwise the cudart that an extension links does.
Version cuda_of_add_on(const std::string& site_packages, const Distribution& distribution) {
  constexpr size_t kMaxFiles = 16;
  if (const int label = version_after(distribution.version, "+cu").major_part(); label >= 80)
    return {{label / 10, label % 10}};
  Version cuda;
  size_t files = 0;
  for (const auto& [path, size] : libraries_of(distribution)) {
    if (++files > kMaxFiles) return {};
    const ElfFile file(std::string(site_packages).append("/").append(path));
    for (const std::string& name : file.describe().needed) {
      if (!name.starts_with("libcudart")) continue;
      // Some packages ship an extension for each CUDA, and choose one when they are imported.
      if (cuda.known() && cuda != version_in_name(name).truncated(1)) return {};
      cuda = version_in_name(name).truncated(1);
    }
  }
  return cuda;
}

Package read_package(const std::string& folder, const Distribution& distribution,
                     const Version& python) {
  Package package{normalized_package_name(distribution.name), distribution.version};
  // Its newest releases do not require PyTorch, although they are compiled against it.
  bool is_add_on = package.name == "torchaudio";
  for (const Requirement& requirement : requirements_of(distribution)) {
    // An add-on of TensorFlow states the releases that it fits as an extra.
    const bool is_extra = package.name == "tensorflow-addons" && requirement.name == "tensorflow";
    if (!is_close_to_framework(requirement.name) ||
        !requirement.applies(python, is_extra ? "tensorflow" : ""))
      continue;
    const bool is_framework = is_framework_package(requirement.name);
    is_add_on |= is_framework && !is_framework_package(package.name);
    if (is_framework || !requirement.bounds.empty())
      package.requirements.push_back({requirement.name, requirement.bounds, ""});
  }
  if (is_add_on) package.cuda = cuda_of_add_on(folder, distribution);
  package.is_from_conda =
      read_file(distribution.folder + "/INSTALLER").value_or("").starts_with("conda");
  return package;
}

// NVIDIA's wheels for different versions of CUDA install into the same folders.
std::vector<SharedFile> shared_files_of(const std::string& site_packages,
                                        const std::vector<Distribution>& distributions) {
  struct Owner {
    std::string name;
    std::string size;
  };
  std::map<std::string, Owner> owners;
  std::vector<SharedFile> shared;
  for (const Distribution& distribution : distributions) {
    if (!distribution.name.starts_with("nvidia_")) continue;
    for (const auto& [relative, size] : libraries_of(distribution)) {
      const Owner own{normalized_package_name(distribution.name), size};
      const Owner& other = owners.try_emplace(relative, own).first->second;
      if (other.name == own.name || other.size == own.size) continue;
      const std::string path = std::string(site_packages).append("/").append(relative);
      const std::string on_disk = std::to_string(file_size(path));
      if (on_disk == own.size) shared.push_back({path, own.name, other.name});
      if (on_disk == other.size) shared.push_back({path, other.name, own.name});
    }
  }
  return shared;
}

// conda names a record NAME-VERSION-BUILD.json. These packages have no record of pip's.
void add_conda_libraries(const std::string& prefix, Packages& packages) {
  for (const std::string& record : list_folder(prefix + "/conda-meta")) {
    const std::vector<std::string> parts = split(record, "-");
    if (parts.size() == 3 && (parts[0] == "cudatoolkit" || parts[0] == "cudnn"))
      packages.installed.push_back({parts[0], parts[1], {}, true});
  }
}

}  // namespace

const Package* Packages::find(std::string_view name) const {
  const auto found = std::ranges::find(installed, name, &Package::name);
  return found == installed.end() ? nullptr : &*found;
}

const Package* Packages::of(const Framework& framework) const {
  const auto found = std::ranges::find_if(installed, [&](const Package& package) {
    return is_part_of(framework.name, package.name) && package.version == framework.version;
  });
  return found == installed.end() ? nullptr : &*found;
}

std::vector<BrokenRequirement> broken_requirements(const Packages& packages) {
  std::vector<BrokenRequirement> broken;
  for (const Package& user : packages.installed) {
    for (const Requirement& limit : user.requirements) {
      const Package* installed = packages.find(limit.name);
      if (installed && !limit.accepts(installed->version))
        broken.push_back({&user, limit, installed});
    }
  }
  return broken;
}

bool is_part_of(FrameworkName framework, std::string_view package) {
  return matches_any(row_of(framework).packages, package);
}

bool depends_on(const Package& package, FrameworkName framework) {
  return std::ranges::any_of(package.requirements, [&](const Requirement& one) {
    return is_part_of(framework, one.name);
  });
}

bool is_close_to_framework(std::string_view name) {
  constexpr std::string_view kNames[] = {"numpy", "protobuf",  "scipy", "h5py",
                                         "keras", "ml-dtypes", "gast",  "tensorflow-estimator"};
  return is_framework_package(name) || name.starts_with("nvidia-") ||
         std::ranges::count(kNames, name) != 0;
}

bool is_framework_package(std::string_view name) {
  return std::ranges::any_of(kFrameworks,
                             [&](const auto& row) { return is_part_of(row.name, name); });
}

Packages read_packages(const std::vector<std::string>& folders,
                       const PythonEnvironment& environment, std::string_view python_path) {
  std::set<std::string> foreign;
  for (const std::string& folder : split(python_path, ":")) foreign.insert(real_path(folder));
  foreign.erase(real_path(environment.site_packages()));
  Packages packages;
  std::set<std::string> names;
  for (const std::string& folder : folders) {
    const std::vector<Distribution> distributions = distributions_in(folder);
    std::ranges::move(shared_files_of(real_path(folder), distributions),
                      std::back_inserter(packages.shared_files));
    for (const Distribution& distribution : distributions) {
      Package package = read_package(folder, distribution, environment.python);
      package.is_on_python_path = foreign.contains(real_path(folder));
      const bool matters = !package.requirements.empty() || package.cuda.known() ||
                           is_close_to_framework(package.name);
      if (matters && names.insert(package.name).second)
        packages.installed.push_back(std::move(package));
    }
  }
  if (environment.is_conda) add_conda_libraries(environment.prefix, packages);
  return packages;
}

std::string owner_of(const std::string& site_packages, const std::string& path) {
  if (!path.starts_with(site_packages + "/")) return "";
  const std::string line = "\n" + path.substr(site_packages.size() + 1) + ",";
  for (const Distribution& distribution : distributions_in(site_packages)) {
    if (has_any("\n" + read_file(distribution.folder + "/RECORD").value_or(""), {line}))
      return normalized_package_name(distribution.name);
  }
  return "";
}

Version required_cudnn(const std::string& site_packages, std::string_view package,
                       std::string_view extra) {
  for (const Distribution& distribution : distributions_in(site_packages)) {
    if (distribution.name != package) continue;
    for (const Requirement& requirement : requirements_of(distribution)) {
      if (!requirement.name.starts_with("nvidia-cudnn-") || !requirement.applies({}, extra))
        continue;
      for (const Requirement::Bound& bound : requirement.bounds) {
        if (bound.comparison == Comparison::kEqual || bound.comparison == Comparison::kAtLeast)
          return bound.version.release().truncated(3);
      }
    }
  }
  return {};
}

}  // namespace tfguard
