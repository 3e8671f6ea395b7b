#include "shim/loads/dependency_log.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "forensics/survey/unmet_dependencies.h"

namespace tfguard {
namespace {

// If libtorch_global_deps.so fails to load, PyTorch loads pip's CUDA libraries by path and retries.
bool will_be_retried(const UnmetDependencies& unmet) {
  return file_name(unmet.failed_file) == "libtorch_global_deps.so" && unmet.versions.empty() &&
         !unmet.libraries.empty() &&
         std::all_of(unmet.libraries.begin(), unmet.libraries.end(),
                     [](const MissingLibrary& library) {
                       return !library.elsewhere.empty() &&
                              has_any(library.elsewhere.front().path, {"/nvidia/"});
                     });
}

}  // namespace

std::optional<UnmetDependencies> DependencyLog::if_not_found(Survey& survey, const Library& library,
                                                             const Requesters& requesters) const {
  const Facts& facts = session_.facts();
  const Framework* framework = facts.framework ? &*facts.framework : nullptr;
  // TensorFlow opens its libraries one at a time. Use the search model to find all the missing
  // ones now.
  if (framework &&
      std::count(framework->needs.begin(), framework->needs.end(), library.name) != 0) {
    if (!framework->holds(library.requested_by) || facts.unmet_dependencies_of("")) return {};
    return find_unmet_needs(survey, *framework, requesters, objects_.sonames());
  }
  if (has_any(library.name, {"/"}) || facts.unmet_dependencies_of(library.name)) return {};
  UnmetDependencies unmet;
  unmet.failed_file = library.name;
  unmet.libraries = {survey.missing(library)};
  unmet.library_path_now = survey.changed_library_path();
  // Frameworks probe for optional libraries, so one that is not installed anywhere is not recorded.
  // The driver and cuDNN's sub-libraries are always recorded.
  if (!framework || !unmet.libraries.front().elsewhere.empty() ||
      library.family() == Family::kDriver || library.family() == Family::kCudnnPart) {
    return unmet;
  }
  return {};
}

void DependencyLog::note_failed_load(Survey& survey, const std::string& file,
                                     const std::vector<Dependency>& dependencies,
                                     const std::string& message) {
  UnmetDependencies unmet = find_unmet_dependencies(survey, file, dependencies);
  if (will_be_retried(unmet)) return;
  unmet.loader_message = message;
  for (MissingVersions& missing : unmet.versions)
    missing.loaded_by = first_dependent_of(missing.path);
  if (!unmet.empty() || has_any(message, {"undefined symbol"}))
    add_missing_symbols(survey, unmet, dependencies, objects_.sonames());
  if (!unmet.empty()) session_.record(unmet);
}

bool DependencyLog::note_success(const std::string& file) {
  const std::vector<UnmetDependencies>& unmet_dependencies = session_.facts().unmet_dependencies;
  const auto resolved = std::find_if(
      unmet_dependencies.begin(), unmet_dependencies.end(), [&](const UnmetDependencies& unmet) {
        return !unmet.empty() && unmet.failed_file.starts_with('/') &&
               is_same_file(unmet.failed_file, file);
      });
  if (resolved == unmet_dependencies.end()) return false;
  UnmetDependencies none;
  none.failed_file = resolved->failed_file;
  session_.record(none);
  return true;
}

// Returns the path of the first loaded object that depends on `path`. Returns an empty string if
// the file is not loaded or nothing depends on it.
std::string DependencyLog::first_dependent_of(const std::string& path) const {
  for (const ObjectList::Entry& entry : objects_.entries()) {
    if (!is_same_file(entry.object.path, path)) continue;
    const ObjectList::Entry* user = objects_.needed_by(entry).first;
    return user ? real_path(user->object.path) : "";
  }
  return "";
}

}  // namespace tfguard
