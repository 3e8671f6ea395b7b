#include "shim/load_watcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "forensics/launcher.h"
#include "shim/guard/guard.h"
#include "shim/interpose/loader_events.h"
#include "shim/job_end.h"
#include "shim/loads/frameworks.h"
#include "shim/ops/ops.h"
#include "shim/session/job_environment.h"
#include "shim/session/open_line.h"
#include "shim/session/this_process.h"
#include "shim/sites/callers.h"
#include "shim/sites/python_api.h"
#include "shim/sites/sites.h"

namespace tfguard {

LoadWatcher& LoadWatcher::of(Session& session) {
  static constinit LoadWatcher* watcher = nullptr;
  if (!watcher) {
    watcher = new LoadWatcher(session);
    if (session.settings().catches_signals) catch_crashes();
    find_python();
    // A process in a distributed job may use NCCL. Frameworks link it statically, so no load shows
    // it.
    const std::vector<std::string> environment = job_environment();
    if (rank_in(environment) || value_in(environment, "TF_CONFIG")) wait_only_for_streams();
    if (!has_load_callback()) {
      session.record_obstacle(
          "this program was built with -pg, which hides library loads from tfguard. So tfguard may "
          "miss calls into libraries that are loaded later");
    }
  }
  return *watcher;
}

// After the first scan, the load callback keeps the object list up to date.
void LoadWatcher::look_once() {
  if (objects_.entries().empty() || !has_load_callback()) look_from_outside();
}

void LoadWatcher::begin_request(ThreadKey thread, const DlopenRequest& request) {
  end_request(thread, "");  // A thread that has exited may have left a request with this key.
  look_once();
  requests_[thread] = {request, log_.note_request(request)};
}

void LoadWatcher::end_request(ThreadKey thread, const std::string& message) {
  const auto open = requests_.find(thread);
  if (open == requests_.end()) return;
  const auto [request, seemed_loaded] = open->second;
  if (!seemed_loaded && message.empty()) look_from_outside();

  if (requests_.erase(thread) == 0) {
    const Library* driver = session_.facts().loaded(Family::kDriver);
    const auto& failures = session_.facts().start_failures;
    const bool is_stub =
        driver && driver->name == request.name &&
        std::any_of(failures.begin(), failures.end(), std::mem_fn(&StartFailure::driver_is_stub));
    if (has_load_callback() && is_hooked(family_of(request.name)) && !is_stub) {
      session_.record_obstacle(
          request.name +
          " was built without the usual start-up code, so tfguard may miss calls into it");
    }
  } else if (!seemed_loaded || message.starts_with(request.name + ": cannot")) {
    log_.note_nothing_loaded(request, message);
  }
}

void LoadWatcher::end_all_requests() {
  while (!requests_.empty()) end_request(requests_.begin()->first, "");
}

void LoadWatcher::note_failure(const DlopenRequest& request, const std::string& message) {
  look_once();
  log_.note_failure(request, message);
  session_.review();
}

// Each library of one dlopen triggers the callback. Only the first callback finds new objects.
void LoadWatcher::on_load(const DlopenRequest& request) {
  const size_t hooked_before = hooked_.size();
  // Reloading a library at the same address does not change the fingerprint.
  if (!hooked_.empty()) drop_unloaded(loaded_objects());
  if (link_map_fingerprint() == fingerprint_ && hooked_.size() == hooked_before &&
      unpatched_.empty())
    return;
  // The file may turn out to be a CUDA library under another name.
  if (!request.name.empty()) requests_[this] = {request};
  catch_up(true);
  requests_.erase(this);
  // Its constructors run next, and nothing can be recorded if they crash.
  constexpr std::string_view kFolder = "-packages/";
  if (const size_t at = request.name.rfind(kFolder); at != std::string::npos && Session::recorder())
    session_.trace().mark_load(request.name.substr(at + kFolder.size()));
}

void LoadWatcher::catch_up(bool holds_loader_lock) {
  const auto with_list = [&](const std::function<void()>& action) {
    holds_loader_lock ? action() : with_link_map_locked(action);
  };
  with_list([&] {
    fingerprint_ = link_map_fingerprint();
    objects_.update(loaded_objects());
  });
  note_new_objects();
  with_list([&] {
    const std::vector<LoadedObject> loaded = loaded_objects();
    drop_unloaded(loaded);
    hook_new_libraries(loaded);
    if (!holds_loader_lock) return;
    if (session_.settings().finds_sites && session_.facts().framework) show_to_sites(loaded);
    if (python() && !std::exchange(follows_python_, true)) {
      for (const LoadedObject& object : loaded) {
        if (is_pythons_own_code(object.map->l_ld)) follow_writes_of(object);
      }
    }
    for (const HookedLibrary* library : std::exchange(unpatched_, {})) {
      for (const LoadedObject& user : loaded) library->redirection().patch(user);
    }
  });
}

void LoadWatcher::show_to_sites(const std::vector<LoadedObject>& loaded) {
  // Objects keep their order, and most often the list has only grown.
  const auto key = [](const LoadedObject& object) -> const void* { return object.map->l_ld; };
  const auto [shown, changed] = std::ranges::mismatch(shown_to_sites_, loaded, {}, {}, key);
  std::vector<LoadedObject> unseen;
  std::copy_if(changed, loaded.end(), std::back_inserter(unseen),
               [&, from = shown](const auto& one) {
                 return std::find(from, shown_to_sites_.end(), key(one)) == shown_to_sites_.end();
               });
  shown_to_sites_.erase(shown, shown_to_sites_.end());
  std::transform(changed, loaded.end(), std::back_inserter(shown_to_sites_), key);
  watch_frameworks(unseen);
  watch_ops(session_, unseen);
}

void LoadWatcher::drop_unloaded(const std::vector<LoadedObject>& loaded) {
  std::erase_if(hooked_, [&](const std::unique_ptr<HookedLibrary>& library) {
    const auto is_it = [&](const LoadedObject& object) {
      return library->redirection().applies_to(*object.map);
    };
    if (std::any_of(loaded.begin(), loaded.end(), is_it)) return false;
    std::erase(unpatched_, library.get());
    return true;
  });
}

void LoadWatcher::hook_new_libraries(const std::vector<LoadedObject>& loaded) {
  for (const LoadedObject& object : loaded) {
    const auto id = library_ids_.find(std::string_view(object.map->l_name));
    const Library* library =
        id == library_ids_.end() ? nullptr : session_.facts().library(id->second);
    const auto is_it = [&](const auto& hooked) {
      return hooked->redirection().applies_to(*object.map);
    };
    if (!library || !is_hooked(library->family()) ||
        std::any_of(hooked_.begin(), hooked_.end(), is_it))
      continue;

    unpatched_.push_back(
        hooked_.emplace_back(std::make_unique<HookedLibrary>(*object.map, *library)).get());
    const Redirection& redirection = hooked_.back()->redirection();
    session_.log().write(
        LogLevel::kDebug,
        {fmt::format("hooked {} functions of {}", redirection.thunks().size(), library->path)});
    if (!redirection.is_whole()) {
      session_.record_obstacle(
          library->path + " could not be hooked completely, so tfguard may miss calls into it");
    }
  }
}

void LoadWatcher::note_new_objects() {
  const std::vector<ObjectList::Entry>& entries = objects_.entries();
  bool needs_review = false;
  // The core library knows more than Python's module, which needs it and so comes before it.
  const auto framework = std::find_if(entries.rbegin(), entries.rend(), [](const auto& entry) {
    return entry.is_new && is_framework_library(entry.loader_name);
  });
  if (framework != entries.rend()) needs_review = note_framework(session_, framework->object.path);
  for (const ObjectList::Entry& entry : entries) {
    if (!entry.is_new) continue;
    note_code_file(session_, entry.extent, entry.load_address, entry.object.path);
    if (entry.defines_nccl) wait_only_for_streams();
    needs_review |= log_.dependency_log().note_success(entry.object.path);
    if (entry.family() == Family::kNone) continue;
    const std::optional<DlopenRequest> request = take_request_for(entry);
    library_ids_[entry.loader_name] = log_.note_load(entry, request ? &*request : nullptr);
    needs_review = true;
  }
  if (!needs_review) return;
  session_.record_gpu_code();
  session_.review();
}

std::optional<DlopenRequest> LoadWatcher::take_request_for(const ObjectList::Entry& entry) {
  const auto open = std::find_if(requests_.begin(), requests_.end(), [&](const auto& request) {
    const std::string& name = request.second.request.name;
    const bool is_literal_path =
        name.find('/') != std::string::npos && name.find('$') == std::string::npos;
    return is_literal_path ? name == entry.loader_name
                           : file_name(name) == file_name(entry.loader_name);
  });
  if (open == requests_.end()) return std::nullopt;
  return requests_.extract(open).mapped().request;
}

}  // namespace tfguard
