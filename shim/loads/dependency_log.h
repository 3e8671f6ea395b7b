#pragma once

#include "forensics/survey/survey.h"
#include "shim/loads/object_list.h"
#include "shim/session/session.h"

namespace tfguard {

// Records all the unmet dependencies of each load that fails.
class DependencyLog {
 public:
  DependencyLog(Session& session, const ObjectList& objects)
      : session_(session), objects_(objects) {}

  // Returns what to record if the loader finds no file with the requested name.
  std::optional<UnmetDependencies> if_not_found(Survey& survey, const Library& library,
                                                const Requesters& requesters) const;
  // Call this when the file exists but could not be loaded.
  void note_failed_load(Survey& survey, const std::string& file,
                        const std::vector<Dependency>& dependencies, const std::string& message);
  // Clears the unmet dependencies of a file that has now loaded. Returns whether any were recorded.
  bool note_success(const std::string& file);

 private:
  std::string first_dependent_of(const std::string& path) const;

  Session& session_;
  const ObjectList& objects_;
};

}  // namespace tfguard
