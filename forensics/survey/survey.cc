#include "forensics/survey/survey.h"

#include <cuda.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "base/variables.h"
#include "loader/elf_file.h"
#include "loader/frameworks/usual_places.h"
#include "loader/machine_code.h"

namespace tfguard {
namespace {

constexpr size_t kMaxUnsearchedCopies = 8;

bool is_usable(const std::string& path) { return ElfFile(path).state() == ElfFile::State::kUsable; }

Copy copy_at(const std::string& path, Place found_at) {
  // A damaged copy gets no version, even if its name has one, so that it is never recommended.
  return {path, is_usable(path) ? library_version(path) : SourcedVersion(), std::move(found_at),
          cuda_of_library(path)};
}

// An RPATH can lead through several folders, and a fix should not repeat that.
std::string without_detours(const std::string& path, FolderCache& cache) {
  return has_any(path, {"/../"})
             ? cache.real_folder(folder_of(path)) + "/" + std::string(file_name(path))
             : path;
}

bool has_generated_kernels(const Facts& facts, const std::string& path) {
  const Framework* tensorflow = facts.tensorflow();
  return tensorflow && tensorflow->version.release().at_least(2, 4) &&
         std::ranges::count(tensorflow->kernel_files, path) != 0;
}

// NVIDIA's wheels lie beside the framework, or else beside a package that has asked for CUDA.
std::string package_folder(const Facts& facts) {
  if (facts.framework) return facts.framework->folder;
  for (const Library& library : facts.libraries) {
    for (std::string path = library.requested_by; path.size() > 1; path = folder_of(path)) {
      if (has_any(file_name(folder_of(path)), {"site-packages", "dist-packages"})) return path;
    }
  }
  return "";
}

// Resolves the paths and removes duplicates. RPATHs often contain ".." and name one folder in
// several ways.
std::vector<Place> resolved(const std::vector<Place>& places, FolderCache& cache) {
  std::vector<Place> distinct;
  for (Place place : places) {
    const std::string path = cache.real_folder(place.path);
    place.exists = !path.empty();
    if (place.exists) place.path = path;
    const auto is_same = [&](const Place& other) { return other.path == place.path; };
    if (std::none_of(distinct.begin(), distinct.end(), is_same)) distinct.push_back(place);
  }
  return distinct;
}

}  // namespace

void Survey::add_copies(std::vector<Copy>& copies, const std::vector<Place>& files,
                        std::string_view left_out) const {
  FolderCache& cache = search_.folders();
  for (const Place& file : files) {
    const std::string path = cache.real_file(file.path);
    if (path == left_out || std::ranges::count(copies, path, &Copy::path) != 0) continue;
    copies.push_back(copy_at(path, {without_detours(absolute_path(file.path), cache), file.rule}));
  }
}

Library Survey::requested_library(const std::string& name, const Requesters& requesters) const {
  Library library;
  library.name = name;
  if (!requesters.empty())
    library.requested_by = search_.folders().real_file(requesters.front().path);
  return library;
}

Library Survey::unloaded(const std::string& name, const Requesters& requesters) const {
  Library library = requested_library(name, requesters);
  const SearchResult result = search_.find(name, requesters);
  library.searched = resolved(result.places, search_.folders());
  // The loader skips a file for another processor, so such a file matters only if there is no
  // other.
  if (const std::vector<Place>& suspects =
          result.files.empty() ? result.foreign_files : result.files;
      !suspects.empty()) {
    const ElfFile first(suspects.front().path);
    if (first.state() != ElfFile::State::kUsable) {
      library.damaged_file = real_path(suspects.front().path);
      library.damaged_file_rule = suspects.front().rule;
      library.damage = first.problem();
    }
  }
  add_copies(library.other_copies, result.files, library.damaged_file);
  return library;
}

Library Survey::loaded(const std::string& name, const SharedObject& file,
                       const Requesters& requesters) {
  Library library = requested_library(name, requesters);
  library.state = LoadState::kLoaded;
  library.soname = file.soname;
  library.path = search_.folders().real_file(file.path);
  if (library.path.empty()) library.path = file.path;  // The file was deleted after loading.
  library.version = library_version(library.path);
  library.version_on_disk = library.version.number;
  library.build_id = ElfFile(library.path).fingerprint();
  library.built_for_cuda = cuda_of_library(library.path);
  library.environment_holds = unused_copies_in_environment(library);

  // If our model of the search predicts another file than the loader chose, `found_by` stays
  // unknown.
  const std::vector<Place> files = search_.find(name, requesters).files;
  if (!requesters.empty() && !files.empty() && is_same_file(files.front().path, library.path)) {
    library.found_by = files.front().rule;
  }
  add_copies(library.other_copies, files, library.path);
  if (library.soname.empty()) return library;
  // A file that was loaded by path also hides the files that a search for its soname would find.
  if (library.soname != name) {
    add_copies(library.other_copies, search_.find(library.soname, requesters).files, library.path);
  }
  // The diagnosis rules use copies outside the search path only for cuDNN and for a stub driver.
  const Family family = library.family();
  if (family == Family::kCudnn || (family == Family::kDriver && is_stub_driver(library.path))) {
    add_copies(library.other_copies, in_usual_folders(library.soname), library.path);
  }
  return library;
}

MissingLibrary Survey::missing(const Library& library) {
  MissingLibrary missing{library.name, library.requested_by, {}, {}, {}};
  add_copies(missing.elsewhere, in_usual_folders(library.name));
  if (library.family() == Family::kDriver)
    std::erase_if(missing.elsewhere, [](const Copy& copy) { return is_stub_driver(copy.path); });
  std::vector<std::string> folders;
  for (const Place& place : library.searched) {
    folders.push_back(place.path);
    const std::string file = place.path + "/" + library.name;
    if (place.rule == SearchSource::kCache || !place.exists) continue;
    FolderCache& cache = search_.folders();
    if (cache.is_folder(place.path) && !cache.may_hold(place.path, library.name)) continue;
    const std::string& suspect = is_present(file) ? file : place.path;
    if (!is_readable(suspect))
      missing.passed_over.push_back(suspect + " " + why_unreadable(suspect));
  }
  folders.insert(folders.end(), usual_folders().begin(), usual_folders().end());
  missing.other_versions = versions_of(library.name, folders);
  return missing;
}

std::vector<Copy> Survey::all_copies(const std::string& name, const Requesters& requesters) {
  std::vector<Copy> copies;
  add_copies(copies, search_.find(name, requesters).files);
  add_copies(copies, in_usual_folders(name));
  return copies;
}

std::string Survey::changed_library_path() const {
  const std::string now = value_in(environment_, "LD_LIBRARY_PATH").value_or("");
  return now == facts_.variable("LD_LIBRARY_PATH") ? "" : now;
}

const std::vector<std::string>& Survey::usual_folders() {
  if (usual_folders_) return *usual_folders_;
  std::vector<std::string>& folders = usual_folders_.emplace(usual_places(
      search_.executable().path, package_folder(facts_), environment_, search_.folders()));
  for (const Library& library : facts_.libraries) {
    const std::string folder = folder_of(library.path);
    if (!library.path.empty() && std::count(folders.begin(), folders.end(), folder) == 0)
      folders.push_back(folder);
  }
  return folders;
}

std::vector<Place> Survey::in_usual_folders(const std::string& name) {
  std::vector<Place> files;
  for (const std::string& folder : usual_folders()) {
    const std::string path = std::string(folder).append("/").append(name);
    if (files.size() < kMaxUnsearchedCopies && search_.folders().may_hold(folder, name) &&
        is_usable(path))
      files.push_back({path});
  }
  return files;
}

std::vector<Copy> Survey::versions_of(const std::string& name,
                                      const std::vector<std::string>& folders) {
  const std::string start = std::string(library_stem(name)) + ".so.";
  std::vector<Copy> copies;
  for (const std::string& folder : folders) {
    for (const std::string& file : search_.folders().names_in(folder)) {
      if (!file.starts_with(start) || copies.size() == kMaxUnsearchedCopies) continue;
      const std::string path = std::string(folder).append("/").append(file);
      if (is_usable(path)) add_copies(copies, {{path}});
    }
  }
  return copies;
}

std::vector<Copy> Survey::unused_copies_in_environment(const Library& library) {
  const std::string prefix = facts_.framework ? facts_.framework->environment.prefix : "";
  if (prefix.empty() || library.path.starts_with(prefix + "/") ||
      library.family() == Family::kDriver)
    return {};
  std::vector<Copy> copies = versions_of(library.name, {prefix + "/lib"});
  std::erase_if(copies, [&](const Copy& copy) {
    return copy.path == library.path || copy.version.number == library.version.number;
  });
  return copies;
}

std::vector<GpuCode> unlisted_gpu_code(const Facts& facts) {
  std::vector<GpuCode> found;
  if (facts.driver.devices.empty()) return found;
  const auto add = [&](const std::string& path) {
    const auto has_same_path = [&](const GpuCode& code) { return code.path == path; };
    if (std::none_of(facts.gpu_code.begin(), facts.gpu_code.end(), has_same_path) &&
        std::none_of(found.begin(), found.end(), has_same_path)) {
      found.push_back(read_gpu_code(path));
      if (!has_generated_kernels(facts, path)) return;
      if (GpuCode generated = read_generated_gpu_code(path); !generated.empty())
        found.push_back(std::move(generated));
    }
  };
  if (facts.framework)
    std::for_each(facts.framework->kernel_files.begin(), facts.framework->kernel_files.end(), add);
  for (const Library& library : facts.libraries) {
    if (!library.path.empty() && library.family() != Family::kDriver) add(library.path);
  }
  return found;
}

LibraryFolder list_libraries(const std::string& folder) {
  constexpr size_t kMaxLibraries = 48;
  LibraryFolder listing{folder, {}};
  for (const std::string& name : list_folder(folder)) {
    const Family family = parent_family(family_of(name));
    const size_t parts = version_in_name(name).parts.size();
    // A soname ends with one number or two.
    if (family == Family::kNone || parts == 0 || parts > 2) continue;
    const std::string file = std::string(folder).append("/").append(name);
    const std::string path = real_path(file);
    if (!is_usable(path) || listing.libraries.size() == kMaxLibraries) continue;
    const bool is_essential = family == Family::kCublas || family == Family::kCudnn;
    listing.libraries.push_back({copy_at(path, {file}),
                                 family == Family::kDriver && is_stub_driver(path),
                                 is_essential ? read_gpu_code(path) : GpuCode()});
  }
  return listing;
}

bool is_stub_driver(const std::string& path) {
  const ElfFile file(path);
  const uint32_t status = constant_returned_by(file.symbol_bytes({"cuInit"})).value_or(0);
  // Stubs that are older than CUDA_ERROR_STUB_LIBRARY return -1.
  return status == CUDA_ERROR_STUB_LIBRARY || status == UINT32_MAX;
}

}  // namespace tfguard
