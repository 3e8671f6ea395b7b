#include "forensics/survey/failed_start.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/files.h"
#include "forensics/survey/survey.h"
#include "loader/elf_file.h"
#include "loader/frameworks/usual_places.h"

namespace tfguard {
namespace {

std::vector<Copy> other_drivers(const Library& loaded, Variables environment) {
  std::vector<Copy> copies = loaded.other_copies;
  FolderCache cache;
  std::vector<std::string> files;
  for (const std::string& folder : usual_places("", "", environment, cache))
    files.push_back(folder + "/libcuda.so.1");
  // In a container, the link can lead to the image's compat driver, with the host's own beside it.
  const std::string home = folder_of(loaded.path) + "/";
  for (const std::string& name : list_folder(home)) {
    if (family_of(name) == Family::kDriver) files.push_back(home + name);
  }
  for (const std::string& file : files) {
    const std::string path = real_path(file);
    if (path != loaded.path && std::ranges::count(copies, path, &Copy::path) == 0)
      copies.push_back({path, library_version(path), {file}});
  }
  std::erase_if(copies, [](const Copy& copy) {
    return ElfFile(copy.path).state() != ElfFile::State::kUsable || is_stub_driver(copy.path);
  });
  return copies;
}

// Opening a device can start it, so only the permissions are tested.
void examine_device_files(StartFailure& failure) {
  for (const char* file : {"/dev/nvidiactl", "/dev/nvidia-uvm"}) {
    if (access(file, R_OK | W_OK) == 0) continue;
    failure.device_file_problem =
        errno == ENOENT ? "does not exist" : "cannot be opened: " + errno_text(errno);
    failure.device_file = file;
    return;
  }
}

bool lacks_fabric_manager() {
  const auto is_it = [](const std::string& process) {
    return read_file("/proc/" + process + "/comm").value_or("").starts_with("nv-fabric");
  };
  return is_present("/dev/nvidia-nvswitch0") && std::ranges::none_of(list_folder("/proc"), is_it);
}

}  // namespace

void examine_failed_start(const Facts& facts, Variables environment, StartFailure& failure) {
  if (const Library* driver = facts.loaded(Family::kDriver))
    failure.other_drivers = other_drivers(*driver, environment);
  // WSL has neither the kernel module nor its device files.
  if (facts.process.kernel_module.known()) examine_device_files(failure);
  failure.lacks_fabric_manager = lacks_fabric_manager();
}

}  // namespace tfguard
