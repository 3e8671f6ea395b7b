// Rules for loads that fail, because a file is damaged or missing, or lacks a symbol.

#include "base/files.h"
#include "forensics/knowledge/drivers.h"
#include "forensics/knowledge/library_sets.h"
#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

// Callers try several names in turn. cuDNN aborts if its last name for a sub-library fails.
bool is_last_try(const std::string& name) {
  const Version version = version_in_name(name);
  return family_of(name) == Family::kDriver ||
         (family_of(name) == Family::kCudnnPart && (!version.known() || version.major_part() == 8));
}

// cuDNN's several names for a part are one request. Returns the one under which a file is
// installed, or null.
const UnmetDependencies* installed_try(const Facts& facts, const std::string& name) {
  if (family_of(name) != Family::kCudnnPart) return nullptr;
  for (const UnmetDependencies& unmet : facts.unmet_dependencies) {
    if (unmet.is_bare_name() && library_stem(unmet.failed_file) == library_stem(name) &&
        !unmet.libraries.empty() && !unmet.libraries.front().elsewhere.empty())
      return &unmet;
  }
  return nullptr;
}

// Returns whether the job probably needs the file that failed to load.
bool matters(const Facts& facts, const UnmetDependencies& unmet) {
  if (is_add_ons_own_fault(facts, unmet)) return false;
  const auto is_it_by_another_name = [&](const Library& library) {
    return library.state == LoadState::kLoaded &&
           library_stem(library.name) == library_stem(unmet.failed_file);
  };
  if (unmet.is_bare_name()) {
    const UnmetDependencies* installed = installed_try(facts, unmet.failed_file);
    return std::ranges::none_of(facts.libraries, is_it_by_another_name) &&
           (!installed || installed->failed_file == unmet.failed_file) &&
           !is_on_the_cpu_on_purpose(facts);
  }
  // That list is TensorFlow's, which is idle if another framework has taken the GPU.
  if (unmet.failed_file.empty() && !facts.other_frameworks.empty() && !facts.tensorflow())
    return false;
  // Without a GPU, TensorFlow does not need the libraries that it opens after the import.
  const bool is_opened_by_tensorflow =
      unmet.failed_file.empty() ||
      (facts.tensorflow() && family_of(unmet.failed_file) != Family::kNone);
  return !is_opened_by_tensorflow || !facts.driver.devices.empty() ||
         (facts.prediction && !is_on_the_cpu_on_purpose(facts));
}

// cuDNN opens its parts for whoever loaded it.
std::string file_that_needs(const Facts& facts, const UnmetDependencies& unmet,
                            const MissingLibrary& library) {
  if (!unmet.is_bare_name() || family_of(library.name) != Family::kCudnnPart)
    return unmet.failed_file;
  const auto cudnn = std::ranges::find(facts.libraries, library.requested_by, &Library::path);
  return cudnn == facts.libraries.end() || library.requested_by.empty() ? unmet.failed_file
                                                                        : cudnn->requested_by;
}

// Another rule reports a driver that is nowhere, and a damaged file.
bool counts_as_missing(const Facts& facts, const MissingLibrary& missing) {
  const auto is_damaged = [&](const Library& library) {
    return library.name == missing.name && !library.damaged_file.empty();
  };
  return (family_of(missing.name) != Family::kDriver || !missing.elsewhere.empty()) &&
         !facts.has_loaded(missing.name) && std::ranges::none_of(facts.libraries, is_damaged);
}

void find_missing(const Facts& facts, bool are_optional, bool are_elsewhere, Problems& found) {
  MissingLibraries list{{}, {}, {}, are_elsewhere};
  bool is_final = false;  // TensorFlow stops using the GPU if a library on its list is missing.
  for (const UnmetDependencies& unmet : facts.unmet_dependencies) {
    if (!matters(facts, unmet) || is_optional(facts, unmet) != are_optional) continue;
    for (const MissingLibrary& library : unmet.libraries) {
      if (library.elsewhere.empty() == are_elsewhere || !counts_as_missing(facts, library))
        continue;
      is_final |= unmet.failed_file.empty();
      if (list.libraries.empty()) list.needed_by = file_that_needs(facts, unmet, library);
      if (!unmet.library_path_now.empty()) list.library_path_now = unmet.library_path_now;
      if (std::ranges::count(list.libraries, library.name, &MissingLibrary::name) == 0)
        list.libraries.push_back(library);
    }
  }
  if (list.libraries.empty()) return;
  // The subject is only the first name, so that a longer list does not count as a new problem.
  Problem& problem = add(found, are_elsewhere ? Id::kLibraryOffPath : Id::kLibraryMissing, list,
                         list.libraries.front().name + (are_optional ? " optional" : ""),
                         are_optional ? Severity::kNote : Severity::kError);
  problem.is_provisional = !is_final;
  problem.may_need_another_build =
      facts.framework &&
      std::ranges::any_of(list.libraries, is_from_toolkit, &MissingLibrary::name);
}

Id id_for(const MissingVersions& missing) {
  const std::string& version = missing.versions.back();
  if (version.starts_with("GLIBC_")) return Id::kGlibcTooOld;
  if (library_stem(missing.name) == "libstdc++" || library_stem(missing.name) == "libgcc_s")
    return Id::kLibstdcxxTooOld;
  // An NVIDIA library has one symbol version, which is named after its soname.
  return version == missing.name ? Id::kLibraryMisnamed : Id::kLibraryMixed;
}

void find_missing_versions(const Facts& facts, std::vector<MissingVersions> all, Problems& found) {
  std::erase_if(all, [](const MissingVersions& missing) { return missing.versions.empty(); });
  // libc and libm share one problem, which must name the newest missing version.
  std::ranges::stable_sort(all, std::greater(), [](const MissingVersions& missing) {
    return version_after(missing.versions.back(), "GLIBC_");
  });
  for (const MissingVersions& missing : all) {
    const bool is_glibc = id_for(missing) == Id::kGlibcTooOld;
    add(found, id_for(missing), MissingVersion{missing}, is_glibc ? "" : missing.path)
        .may_need_another_build =
        is_glibc && facts.framework && is_frameworks_file(facts, missing.needed_by);
  }
}

// A library that cannot run on the GPU must be replaced with all its parts, whichever they are.
bool must_go_anyway(const Facts& facts, const Library& library) {
  const Family family = parent_family(library.family());
  return facts.prediction && family != Family::kNone &&
         std::ranges::any_of(facts.gpu_code, [&](const GpuCode& code) {
           return parent_family(family_of(code.path)) == family && is_essential(facts, code) &&
                  folder_of(code.path) == folder_of(library.path) &&
                  fit_of(facts, code.path) == Fit::kNoCode;
         });
}

bool is_overwritten(const Facts& facts, const Library& library) {
  return facts.packages && facts.framework &&
         std::ranges::any_of(facts.packages->shared_files, [&](const SharedFile& file) {
           return file.path == library.path &&
                  file.overwritten == wheel_of(file.path, facts.framework->cuda).package;
         });
}

void find_missing_symbols(const Facts& facts, const UnmetDependencies& unmet, Problems& found) {
  std::vector<MissingSymbol> in_other_abi;
  std::vector<MissingSymbol> absent;
  for (const MissingSymbol& symbol : unmet.symbols)
    (symbol.other_abi_in.empty() ? absent : in_other_abi).push_back(symbol);
  const std::optional<Library>& provider = unmet.provider;
  if (!in_other_abi.empty()) {
    // The rest are probably symbols such as templates, whose other ABI form tfguard cannot find.
    add(found, Id::kCxxAbiMismatch, OtherAbi{in_other_abi, absent}, in_other_abi.front().needed_by);
    return;
  }
  if (absent.empty() ||
      (provider && (is_overwritten(facts, *provider) || must_go_anyway(facts, *provider))))
    return;
  const std::string& user = absent.front().needed_by;
  if (provider && provider->family() == Family::kDriver && provider->other_copies.empty()) {
    add(found, Id::kDriverTooOld,
        OldDriver{OldDriver::For::kSymbol, driver_cuda_of(facts), {}, {}, absent[0].name, user});
    return;
  }
  add(found, Id::kLibraryMixed, UnboundSymbols{absent, provider}, user, Severity::kError,
      provider ? Confidence::kProven : Confidence::kLikely)
      .may_need_another_build = !provider && facts.framework && facts.framework->holds(user);
}

}  // namespace

bool is_frameworks_file(const Facts& facts, const std::string& path) {
  return !is_full_path(path) || is_framework_library(path) ||
         (facts.framework && facts.framework->holds(path));
}

bool is_optional(const Facts& facts, const UnmetDependencies& unmet) {
  if (unmet.is_bare_name())
    return !is_last_try(unmet.failed_file) && !installed_try(facts, unmet.failed_file);
  bool needs_cuda = unmet.failed_file.empty() || family_of(unmet.failed_file) != Family::kNone;
  for (const MissingLibrary& library : unmet.libraries) {
    if (library.name.starts_with("libnvinfer") && !is_framework_library(unmet.failed_file))
      return true;
    needs_cuda |= family_of(library.name) != Family::kNone;
  }
  return !needs_cuda && !(facts.framework && facts.framework->holds(unmet.failed_file));
}

void find_damaged_libraries(const Facts& facts, Problems& found) {
  for (const Library& library : facts.libraries) {
    const auto replaces_it = [&](const Library& other) {
      return other.state == LoadState::kLoaded && other.id > library.id &&
             other.family() == library.family();
    };
    if (library.damaged_file.empty() || std::ranges::any_of(facts.libraries, replaces_it)) continue;
    DamagedLibrary damaged{library, {}};
    damaged.library.path = library.damaged_file;
    damaged.library.soname = library.name;
    damaged.library.found_by = library.damaged_file_rule;
    for (const Copy& copy : library.other_copies) {
      if (!damaged.sound_copy && copy.version.number.known()) damaged.sound_copy = copy;
    }
    // A truncated file kills the process with SIGBUS in the loader, so the job cannot retry.
    add(found, Id::kLibraryDamaged, damaged, library.damaged_file).is_provisional =
        !library.is_cut_off();
  }
}

void find_missing_libraries(const Facts& facts, Problems& found) {
  for (const bool are_optional : {false, true}) {
    for (const bool are_elsewhere : {false, true})
      find_missing(facts, are_optional, are_elsewhere, found);
  }
}

void find_unbound_symbols(const Facts& facts, Problems& found) {
  const size_t first = found.size();
  for (const UnmetDependencies& unmet : facts.unmet_dependencies) {
    if (!matters(facts, unmet)) continue;
    find_missing_versions(facts, unmet.versions, found);
    find_missing_symbols(facts, unmet, found);
  }
  for (size_t i = first; i < found.size(); ++i) found[i].is_provisional = true;
}

}  // namespace tfguard
