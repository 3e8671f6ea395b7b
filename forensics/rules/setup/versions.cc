// Rules for libraries that load, but whose versions do not fit each other or the framework.

#include "base/files.h"
#include "forensics/knowledge/drivers.h"
#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

// Only full file names and binaries give the patch level. A soname does not identify a release.
Version release_of(const Version& version) {
  return version.parts.size() >= 3 ? version.truncated(3) : Version();
}

// Returns the cuBLAS or cuDNN that `part` belongs to, or null unless exactly one file can be it.
const Library* parent_library_of(const Facts& facts, const Library& part) {
  const Family family = parent_family(part.family());
  const Library* whole = nullptr;
  for (const Library& library : facts.libraries) {
    if (family == part.family() || !library.is_first_load() || library.family() != family ||
        library.version_on_disk.major_part() != part.version_on_disk.major_part())
      continue;
    if (whole && whole->path != library.path) return nullptr;
    whole = &library;
  }
  return whole;
}

void find_mixed_release(const Facts& facts, const Library& part, Problems& found) {
  const Library* whole = parent_library_of(facts, part);
  const Version own = release_of(part.version_on_disk);
  const Version wanted = whole ? release_of(whole->version_on_disk) : Version();
  if (!whole || !own.known() || !wanted.known() || own == wanted) return;
  const auto copy_of = [&](const Library& library, const Version& release) {
    return shadowed_copy(facts, library, [&](const Copy& copy) {
      return release_of(copy.version.number) == release;
    });
  };
  const std::optional<Shadowed> better_part = copy_of(part, wanted);
  // The subject is the parent library, so sub-libraries that load later add no new problem.
  add(found, Id::kLibraryMixed,
      MixedRelease{*whole, part, better_part ? better_part : copy_of(*whole, own)}, whole->path)
      .family = whole->family();
}

// libcudnn.so and libcudnn.so.7.6.5 are both valid names for libcudnn.so.7.
void find_misnamed(const Facts& facts, const Library& library, Problems& found) {
  const Version asked = version_in_name(library.name);
  const Version own = version_in_name(library.soname);
  if (!asked.known() || !own.known() ||
      asked.truncated(own.parts.size()) == own.truncated(asked.parts.size()) ||
      library.family() == Family::kDriver || library.found_by == SearchSource::kPath ||
      library.found_by == SearchSource::kPreload ||
      asked == library.version_on_disk.truncated(asked.parts.size()))
    return;
  const auto is_genuine = [&](const Copy& copy) {
    return file_name(copy.found_at.path) == library.name &&
           copy.version.number.truncated(asked.parts.size()) == asked;
  };
  add(found, Id::kLibraryMisnamed,
      MisnamedLibrary{library, shadowed_copy(facts, library, is_genuine)}, library.name,
      Severity::kWarning, Confidence::kPossible);
}

// Returns the cuDNN that the framework uses. Other packages can load their own cuDNN without harm.
// Until the framework loads one, this is the first cuDNN with the name that it will request.
const Library* cudnn_of(const Facts& facts, const Version& compiled) {
  if (!facts.tensorflow() && !compiled.known()) return facts.loaded(Family::kCudnn);
  const std::string wanted = "libcudnn.so." + compiled.truncated(1).text();
  const Library* chosen = nullptr;
  for (const Library& library : facts.libraries) {
    if (!library.is_first_load() || library.family() != Family::kCudnn) continue;
    if (facts.framework->holds(library.requested_by)) return &library;
    if (!chosen && (library.soname == wanted || library.name == wanted)) chosen = &library;
  }
  return chosen;
}

bool is_other_cuda(const Facts& facts, const Version& cuda) {
  return is_too_new_for_driver(facts, cuda) ||
         (cuda.known() && facts.framework && facts.framework->cuda.known() &&
          facts.framework->cuda.major_part() != cuda.major_part());
}

bool is_certain(VersionSource source) {
  return source == VersionSource::kAnswer || source == VersionSource::kBinary ||
         source == VersionSource::kBuildInfo;
}

}  // namespace

std::optional<Shadowed> shadowed_copy(const Facts& facts, const Library& loaded,
                                      const std::function<bool(const Copy&)>& fits) {
  // A later request that reused this file may have had other copies on its own search path.
  for (const Library& request : facts.libraries) {
    if (request.path != loaded.path) continue;
    const auto copy = std::ranges::find_if(request.other_copies, fits);
    if (copy == request.other_copies.end()) continue;
    const bool is_later = request.id != loaded.id && !loaded.requested_by.empty();
    return Shadowed{
        loaded, *copy, is_later,
        is_later && loaded.requested_by != request.requested_by ? loaded.requested_by : ""};
  }
  return std::nullopt;
}

void find_mixtures(const Facts& facts, Problems& found) {
  BorrowedLibraries borrowed;
  for (const Library& library : facts.libraries) {
    if (!library.is_first_load()) continue;
    find_misnamed(facts, library, found);
    find_mixed_release(facts, library, found);
    if (!library.environment_holds.empty()) borrowed.libraries.push_back(library);
  }
  if (!borrowed.libraries.empty())
    add(found, Id::kLibraryMixed, borrowed, "borrowed", Severity::kNote);
}

void find_cudnn_faults(const Facts& facts, Problems& found) {
  const CudnnRange needed = facts.framework ? CudnnRange::of(*facts.framework) : CudnnRange();
  const Library* library = cudnn_of(facts, needed.compiled.number);
  if (!library) return;
  const auto add_unfit = [&](Id id, const std::string& subject, bool is_proven) -> Problem& {
    const auto fits = [&](const Copy& copy) {
      return copy.version.number.has_minor() && needed.accepts(copy.version.number) &&
             !is_other_cuda(facts, copy.built_for_cuda);
    };
    Problem& problem =
        add(found, id, UnfitCudnn{*library, needed, shadowed_copy(facts, *library, fits)}, subject,
            Severity::kError, is_proven ? Confidence::kProven : Confidence::kLikely);
    problem.may_need_another_build = true;
    return problem;
  };
  const SourcedVersion& loaded = library->version;
  if (loaded.number.known() && !needed.accepts(loaded.number)) {
    add_unfit(Id::kCudnnMismatch, library->path + " " + loaded.number.truncated(2).text(),
              is_certain(needed.compiled.source) && is_certain(loaded.source));
  } else if (is_other_cuda(facts, library->built_for_cuda) &&
             !is_driver_older_than_framework(facts)) {
    // cuDNN links its own cudart statically, so it sometimes works with another CUDA.
    add_unfit(Id::kCudnnWrongCuda, library->path,
              is_too_new_for_driver(facts, library->built_for_cuda))
        .family = Family::kCudnn;
  }
}

}  // namespace tfguard
