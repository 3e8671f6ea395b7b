#include "shim/session/survey.h"

#include <algorithm>
#include <cstdlib>

#include "loader/elf_file.h"
#include "loader/files.h"
#include "loader/machine_code.h"
#include "loader/usual_places.h"
#include "shim/session/this_process.h"

namespace tfguard {
namespace {

constexpr size_t kMostCopies = 8;

std::vector<std::string> places_for(const Facts& facts) {
  std::vector<std::string> folders = usual_places(
      this_executable(), facts.framework ? facts.framework->folder : "", current_environment());
  for (const Library& library : facts.libraries) {
    if (!library.path.empty()) folders.push_back(folder_of(library.path));
  }
  return folders;
}

void add_if_usable(std::vector<Copy>& copies, const std::string& folder, const std::string& name) {
  const std::string file = folder + "/" + name;
  const std::string path = real_path(file);
  const auto is_same = [&](const Copy& copy) { return copy.path == path; };
  if (path.empty() || copies.size() == kMostCopies ||
      std::any_of(copies.begin(), copies.end(), is_same))
    return;
  if (ElfFile(path).state() == ElfFile::State::kUsable)
    copies.push_back({path, library_version(path), {file}});
}

}  // namespace

void survey_gpu_code(Session& session) {
  const Facts& facts = session.facts();
  if (facts.driver.devices.empty()) return;
  std::vector<std::string> paths =
      facts.framework ? facts.framework->kernel_files : std::vector<std::string>();
  for (const Library& library : facts.libraries) {
    if (!library.path.empty() && library.family() != Family::kDriver) paths.push_back(library.path);
  }
  for (const std::string& path : paths) {
    const auto is_listed = [&](const GpuCode& code) { return code.path == path; };
    if (std::none_of(facts.gpu_code.begin(), facts.gpu_code.end(), is_listed))
      session.record(read_gpu_code(path));
  }
}

void survey_start_failure(const Facts& facts, StartFailure& failure) {
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) failure.visible_devices = visible;
  failure.kernel_module = Version::parse(read_file("/sys/module/nvidia/version").value_or(""));
  for (const Library& library : facts.libraries) {
    if (library.family() != Family::kDriver || library.path.empty()) continue;
    // A stub's functions only return an error.
    const ElfFile file(library.path);
    failure.driver_is_stub = constant_returned_by(file.symbol_bytes({"cuInit"})).value_or(0) != 0;
    return;
  }
}

std::vector<Copy> copies_in_usual_places(const Facts& facts, const std::string& name) {
  std::vector<Copy> copies;
  for (const std::string& folder : places_for(facts)) add_if_usable(copies, folder, name);
  return copies;
}

MissingLibrary survey_missing(const Facts& facts, const Library& library) {
  MissingLibrary missing{
      library.name, library.requested_by, copies_in_usual_places(facts, library.name), {}};
  const std::string stem = library.name.substr(0, library.name.find(".so")) + ".so.";
  std::vector<std::string> folders;
  for (const Place& place : library.searched) folders.push_back(place.path);
  for (const std::string& folder : places_for(facts)) folders.push_back(folder);
  for (const std::string& folder : folders) {
    for (const std::string& name : list_folder(folder)) {
      if (name.starts_with(stem)) add_if_usable(missing.other_versions, folder, name);
    }
  }
  return missing;
}

}  // namespace tfguard
