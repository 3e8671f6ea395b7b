#pragma once

#include <set>
#include <string>

#include "loader/search.h"
#include "shim/session/object_list.h"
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

  // A CUDA library is asked for. Returns whether it seems to be loaded already.
  bool note_request(const DlopenRequest& request);

  // A CUDA library has appeared; `request` is the dlopen that named it, if any. Returns its id.
  uint32_t note_load(const ObjectList::Entry& entry, const DlopenRequest* request);

  void note_framework(const std::string& library_path);

  // The dlopen of a CUDA library is over and loaded nothing. `message` is empty if it was not seen.
  void note_no_load(const DlopenRequest& request, const std::string& message);

  // Some other dlopen failed, perhaps over a CUDA library that it depends on.
  void note_failed_dependency(const DlopenRequest& request, const std::string& message);

  // The CUDA library that a message of the loader's is about; empty if none. Does not allocate.
  static std::string_view cuda_library_in(std::string_view message);

 private:
  LibrarySearch search() const;
  Requesters requesters_of(const DlopenRequest& request) const;
  Library unloaded(const std::string& name, const Requesters& requesters) const;
  bool note_if_loaded(const Library& wanted, bool (*is_it)(const Library&, const SharedObject&));
  void note_damaged_dependencies(const std::string& root);
  void note_shortage(const std::string& failed_import, const std::vector<Library>& missing);
  void note_missing_needs(const DlopenRequest& request);
  void note_failed_import(const std::string& module, const std::vector<Dependency>& dependencies);
  bool is_preloaded(const ObjectList::Entry& entry) const;
  uint32_t publish(Library library);

  Session& session_;
  const ObjectList& objects_;
  const SystemLoader system_;
  std::set<std::pair<std::string, std::string>> requests_seen_;  // The name, and who asked.
};

// The library with this id has told the job its version.
void note_version_answer(Session& session, uint32_t library, const Version& answer);

}  // namespace tfguard
