#include "shim/load_watcher.h"

#include <fmt/format.h>

#include <algorithm>

#include "loader/files.h"
#include "shim/interpose/loader_events.h"

namespace tfguard {

LoadWatcher& LoadWatcher::of(Session& session) {
  static constinit LoadWatcher* watcher = nullptr;
  if (!watcher) {
    watcher = new LoadWatcher(session);
    if (!receives_loads()) {
      session.record_obstacle(
          "this program is built with -pg and takes the load callback, so calls into libraries "
          "that it loads later may go unseen");
    }
  }
  return *watcher;
}

bool LoadWatcher::begin_request(ThreadKey thread, const DlopenRequest& request) {
  catch_up(false);
  const bool awaits_outcome = log_.note_request(request);
  if (awaits_outcome) requests_[thread] = request;
  session_.review();
  return awaits_outcome;
}

void LoadWatcher::end_request(ThreadKey thread, const std::string& message) {
  const auto open = requests_.find(thread);
  if (open == requests_.end()) return;
  const DlopenRequest request = open->second;
  catch_up(false);
  if (requests_.erase(thread) != 0) {
    log_.note_no_load(request, message);
    session_.review();
  } else if (receives_loads() && is_hooked(family_of(request.name))) {
    session_.record_obstacle(
        fmt::format("{} was loaded without the usual start-up code, so calls into it may go unseen",
                    request.name));
  }
}

void LoadWatcher::end_all_requests() {
  while (!requests_.empty()) end_request(requests_.begin()->first, "");
}

void LoadWatcher::note_failure(const DlopenRequest& request, const std::string& message) {
  catch_up(false);
  log_.note_failed_dependency(request, message);
  session_.review();
}

void LoadWatcher::on_load(const DlopenRequest& request) {
  // The file may turn out to be a CUDA library under another name.
  if (!request.name.empty()) requests_[this] = request;
  catch_up(true);
  requests_.erase(this);
}

void LoadWatcher::catch_up(bool holds_loader_lock) {
  const bool has_changed = link_map_changes() != changes_seen_;
  if (!has_changed && (!holds_loader_lock || unpatched_.empty())) return;

  with_loaded_objects([&](const std::vector<LoadedObject>& loaded) {
    changes_seen_ = link_map_changes();
    take_stock(loaded);
    if (!holds_loader_lock) return;
    for (const HookedLibrary* library : std::exchange(unpatched_, {})) {
      for (const LoadedObject& user : loaded) library->redirection().patch(user);
    }
  });
}

void LoadWatcher::take_stock(const std::vector<LoadedObject>& loaded) {
  std::erase_if(hooked_, [&](const std::unique_ptr<HookedLibrary>& library) {
    const auto is_it = [&](const LoadedObject& object) {
      return library->redirection().applies_to(*object.map);
    };
    if (std::any_of(loaded.begin(), loaded.end(), is_it)) return false;
    std::erase(unpatched_, library.get());
    return true;
  });
  objects_.update(loaded);
  note_new_objects();

  for (size_t i = 0; i < loaded.size(); ++i) {
    const ObjectList::Entry& entry = objects_.entries()[i];
    const link_map& map = *loaded[i].map;
    const auto is_it = [&](const auto& library) { return library->redirection().applies_to(map); };
    if (!is_hooked(entry.family()) || std::any_of(hooked_.begin(), hooked_.end(), is_it)) continue;
    const Library* library = session_.facts().library(library_ids_.at(entry.loader_name));
    unpatched_.push_back(
        hooked_.emplace_back(std::make_unique<HookedLibrary>(map, *library)).get());
    const Redirection& redirection = hooked_.back()->redirection();
    session_.log().write(
        LogLevel::kDebug,
        {fmt::format("hooked {} functions of {}", redirection.thunks().size(), library->path)});
    if (!redirection.is_whole()) {
      session_.record_obstacle(library->path +
                               " could not be hooked in full, so calls into it may go unseen");
    }
  }
}

void LoadWatcher::note_new_objects() {
  const std::vector<ObjectList::Entry>& entries = objects_.entries();
  bool has_news = false;
  // The core library knows more than Python's module, which needs it and so comes before it.
  const auto framework = std::find_if(entries.rbegin(), entries.rend(), [](const auto& entry) {
    return entry.is_new && is_framework_library(entry.loader_name);
  });
  if (framework != entries.rend() && !session_.facts().framework) {
    log_.note_framework(*framework);
    has_news = true;
  }
  for (const ObjectList::Entry& entry : entries) {
    if (entry.family() == Family::kNone) continue;
    // A library that is reloaded at its old address looks unchanged, but for the request.
    const std::optional<DlopenRequest> request = take_request_for(entry);
    if (!entry.is_new && !request) continue;
    library_ids_[entry.loader_name] = log_.note_load(entry, request ? &*request : nullptr);
    has_news = true;
  }
  if (has_news) session_.review();
}

std::optional<DlopenRequest> LoadWatcher::take_request_for(const ObjectList::Entry& entry) {
  const auto open = std::find_if(requests_.begin(), requests_.end(), [&](const auto& request) {
    const std::string& name = request.second.name;
    const bool is_literal_path =
        name.find('/') != std::string::npos && name.find('$') == std::string::npos;
    return is_literal_path ? name == entry.loader_name
                           : file_name(name) == file_name(entry.loader_name);
  });
  if (open == requests_.end()) return std::nullopt;
  return requests_.extract(open).mapped();
}

}  // namespace tfguard
