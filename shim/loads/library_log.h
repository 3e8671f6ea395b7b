#pragma once

#include <chrono>
#include <set>
#include <string>

#include "forensics/survey/survey.h"
#include "shim/loads/dependency_log.h"
#include "shim/loads/object_list.h"
#include "shim/session/session.h"

namespace tfguard {

struct DlopenRequest {
  std::string name;
  const void* caller = nullptr;
};

// Turns requests, loads and the loader's messages into facts and log lines.
class LibraryLog {
 public:
  LibraryLog(Session& session, const ObjectList& objects);

  // Records a request for a CUDA library. Returns whether the library seems to be loaded already.
  bool note_request(const DlopenRequest& request);

  // Records that a CUDA library has loaded, and returns its id. `request` is the dlopen call that
  // named the library, or null.
  uint32_t note_load(const ObjectList::Entry& entry, const DlopenRequest* request);

  DependencyLog& dependency_log() { return dependency_log_; }

  // Records that the dlopen of a CUDA library ended without loading anything. `message` is the
  // loader's error, or empty if the shim did not see it.
  void note_nothing_loaded(const DlopenRequest& request, const std::string& message);

  // Records a failed dlopen of any file. The cause may be one of the file's dependencies.
  void note_failure(const DlopenRequest& request, const std::string& message);

  // Returns the CUDA library that a loader error is about, or an empty string. Does not allocate.
  static std::string_view cuda_library_in(std::string_view message);

 private:
  // The folders' contents are remembered for a while, and until the loader contradicts them.
  Survey survey();
  void forget_folders();
  Requesters requesters_of(const DlopenRequest& request) const;

  bool note_if_loaded(const Library& wanted, bool (*matches)(const Library&, const SharedObject&));
  void note_damaged_dependencies(const std::string& root);
  void note_if_stub(const DlopenRequest& request, const std::string& file);
  bool is_preloaded(const ObjectList::Entry& entry) const;
  uint32_t publish(Library library);

  Session& session_;
  const ObjectList& objects_;
  DependencyLog dependency_log_;
  const SystemLoader system_;
  std::shared_ptr<FolderCache> folders_;
  std::chrono::steady_clock::time_point folders_expire_;
  uint32_t next_id_ = 0;
  // Pairs of the requested name and the path of the caller.
  std::set<std::pair<std::string, std::string>> requests_seen_;
  // Pairs of the requested name and the loader's error.
  std::set<std::pair<std::string, std::string>> failures_seen_;
};

// Records the version that the library with this id reported to the job.
void note_version_answer(Session& session, uint32_t library, const Version& answer);

}  // namespace tfguard
