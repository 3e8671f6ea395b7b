#pragma once

#include <map>
#include <memory>
#include <vector>

#include "shim/hooks/hooked_library.h"
#include "shim/loads/library_log.h"
#include "shim/loads/object_list.h"
#include "shim/session/session.h"

namespace tfguard {

// Watches the link map after a session has started, and logs and hooks each new CUDA library. It is
// used only under the session's lock.
class LoadWatcher {
 public:
  // Any value that distinguishes live threads, and that stays the same in a forked child.
  using ThreadKey = const void*;

  static LoadWatcher& of(Session& session);

  // Called just before a thread calls dlopen for a CUDA library.
  void begin_request(ThreadKey thread, const DlopenRequest& request);
  // Called after that dlopen returns. If it loaded nothing, `message` may hold the reason.
  void end_request(ThreadKey thread, const std::string& message);
  void end_all_requests();
  // Called when dlopen fails for a library that is not a CUDA library.
  void note_failure(const DlopenRequest& request, const std::string& message);

  // Called by the load callback. `request` is the thread's latest dlopen of a non-CUDA name.
  void on_load(const DlopenRequest& request);

  // Scans the link map for loads that did not trigger the callback.
  void look_from_outside() { catch_up(false); }

 private:
  struct OpenRequest {
    DlopenRequest request;
    // The library appeared to be loaded already. This is uncertain, because unloads have no
    // callback.
    bool seemed_loaded = false;
  };

  explicit LoadWatcher(Session& session) : session_(session), log_(session, objects_) {}

  void look_once();
  void catch_up(bool holds_loader_lock);
  void drop_unloaded(const std::vector<LoadedObject>& loaded);
  void note_new_objects();
  void show_to_sites(const std::vector<LoadedObject>& loaded);
  void hook_new_libraries(const std::vector<LoadedObject>& loaded);
  std::optional<DlopenRequest> take_request_for(const ObjectList::Entry& entry);

  Session& session_;
  ObjectList objects_;
  LibraryLog log_;
  size_t fingerprint_ = 0;
  std::vector<const void*> shown_to_sites_;  // The objects' dynamic sections.
  bool follows_python_ = false;
  std::map<ThreadKey, OpenRequest> requests_;
  std::map<std::string, uint32_t, std::less<>> library_ids_;  // Keyed by the loader's file name.
  std::vector<std::unique_ptr<HookedLibrary>> hooked_;
  // Libraries whose already bound addresses still need patching. That is safe only in the load
  // callback, because at other times another thread may still be relocating those addresses.
  std::vector<const HookedLibrary*> unpatched_;
};

}  // namespace tfguard
