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

// Another package may have loaded a library that the framework never asks for.
bool is_frameworks(const Facts& facts, const Library& library) {
  if (!facts.framework) return false;
  const std::vector<std::string>& kernels = facts.framework->kernel_files;
  return facts.prediction || facts.framework->holds(library.requested_by) ||
         std::ranges::count(kernels, library.requested_by) != 0;
}

bool has_failed(const Facts& facts, const Library& library) {
  return std::ranges::count(facts.failed_calls, library.id, &FailedCall::library) != 0 ||
         std::ranges::any_of(facts.bad_calls, [&](const BadCall& bad) {
           return bad.library == library.id && bad.as<Failed>();
         });
}

// Most libraries do not name their CUDA, but their PTX shows the oldest that it can be.
Version cuda_needed_by(const Facts& facts, const Library& library) {
  if (library.built_for_cuda.known()) return library.built_for_cuda;
  const auto code = std::ranges::find(facts.gpu_code, library.path, &GpuCode::path);
  return code == facts.gpu_code.end() || !code->ptx_version.known()
             ? Version()
             : first_cuda_for_ptx(code->ptx_version);
}

void find_too_new(const Facts& facts, const Library& library, Problems& found) {
  const Family family = library.family();
  const Version cuda = cuda_needed_by(facts, library);
  const auto is_too_new_runtime = [&](const Library& one) {
    return one.family() == Family::kCudart && is_too_new_for_driver(facts, one.version.number);
  };
  // Other rules judge cuDNN, and a whole CUDA that is too new. cuBLAS stands for cuBLASLt.
  if (parent_family(family) == Family::kCudnn || family == Family::kCublasLt ||
      !is_too_new_for_driver(facts, cuda) || is_driver_older_than_framework(facts) ||
      std::ranges::any_of(facts.libraries, is_too_new_runtime))
    return;
  const auto is_older = [&](const Copy& copy) {
    return copy.built_for_cuda.known()
               ? !is_too_new_for_driver(facts, copy.built_for_cuda)
               : copy.version.number.has_minor() &&
                     copy.version.number.truncated(2) < library.version_on_disk.truncated(2);
  };
  // Nearly every job multiplies, but many never call the other libraries that they load.
  const bool matters =
      has_failed(facts, library) || (family == Family::kCublas && is_frameworks(facts, library));
  add(found, Id::kLibraryMixed,
      UnfitLibrary{library, {}, cuda, shadowed_copy(facts, library, is_older)},
      library.path + " too new", matters ? Severity::kError : Severity::kNote)
      .family = family;
}

void find_too_old(const Facts& facts, const Library& library, Problems& found) {
  if (!facts.framework || !facts.variable("JAX_SKIP_CUDA_CONSTRAINTS_CHECK").empty()) return;
  const auto row = facts.framework->minimums.find(std::string(stem_of(library.family())));
  if (row == facts.framework->minimums.end()) return;
  const Version& minimum = row->second;
  const Version& own = library.version.number;
  // The framework never opens the soname of an earlier CUDA.
  if (!own.has_minor() || own.major_part() != minimum.major_part() ||
      own >= minimum.truncated(own.parts.size()))
    return;
  const auto is_new_enough = [&](const Copy& copy) { return copy.version.number >= minimum; };
  add(found, Id::kLibraryMixed,
      UnfitLibrary{library, minimum, {}, shadowed_copy(facts, library, is_new_enough)},
      library.path + " too old")
      .family = library.family();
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
    find_too_new(facts, library, found);
    find_too_old(facts, library, found);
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
