#pragma once

#include <map>
#include <memory>
#include <vector>

#include "shim/hooks/hooked_library.h"
#include "shim/session/library_log.h"
#include "shim/session/object_list.h"
#include "shim/session/session.h"

namespace tfguard {

// Follows the link map once a session has started: logs CUDA libraries as they come, and hooks
// them. Used only under the session's lock.
class LoadWatcher {
 public:
  // Any value that tells threads apart, and that a forked child keeps.
  using ThreadKey = const void*;

  static LoadWatcher& of(Session& session);

  // Returns whether the request awaits an outcome.
  bool begin_request(ThreadKey thread, const DlopenRequest& request);
  // The thread's dlopen has returned. If it loaded nothing, `message` may say why.
  void end_request(ThreadKey thread, const std::string& message);
  void end_all_requests();
  void note_failure(const DlopenRequest& request, const std::string& message);

  // For the load callback. `request` is the thread's latest dlopen of a name that is not CUDA's.
  void on_load(const DlopenRequest& request);

  // Looks for what has come and gone. Addresses that are bound already can be patched only under
  // the loader's lock; until then another thread may still be relocating them.
  void catch_up(bool holds_loader_lock);

 private:
  explicit LoadWatcher(Session& session) : session_(session), log_(session, objects_) {}

  void take_stock(const std::vector<LoadedObject>& loaded);
  void note_new_objects();
  std::optional<DlopenRequest> take_request_for(const ObjectList::Entry& entry);

  Session& session_;
  ObjectList objects_;
  LibraryLog log_;
  uint64_t changes_seen_ = 0;
  std::map<ThreadKey, DlopenRequest> requests_;
  std::map<std::string, uint32_t> library_ids_;  // By the loader's name for the file.
  std::vector<std::unique_ptr<HookedLibrary>> hooked_;
  std::vector<const HookedLibrary*> unpatched_;
};

}  // namespace tfguard
