// The entry points for loader events, start-up and exit. Until a CUDA or framework library appears,
// this code only compares names: it does not allocate, take a lock or open a file.

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "loader/elf_file.h"
#include "shim/hooks/fail_on.h"
#include "shim/interpose/dynamic_view.h"
#include "shim/interpose/loader_events.h"
#include "shim/interpose/no_cancellation.h"
#include "shim/job_end.h"
#include "shim/load_watcher.h"
#include "shim/session/start_up.h"
#include "shim/sites/nvtx.h"
#include "shim/sites/python_watch.h"

namespace tfguard {
namespace {

// This thread's latest dlopen. Keep it small, because thread-local storage uses every thread's
// stack.
struct LatestRequest {
  std::array<char, 512> name;  // Empty if the name is too long, or once the job has read the error.
  const void* caller;
  bool awaits_outcome;
};

constinit thread_local LatestRequest latest{};
constinit bool is_libc_ready = false;

template <class Action>
void with_watcher(Action action) {
  Session::with([&](Session& session) { action(LoadWatcher::of(session)); });
  end_the_job_if_asked();
}

// The caller must hold the loader's lock. Every library in a group triggers the load callback, so
// an unchanged link map is skipped.
bool has_anything_to_watch() {
  static constinit size_t last_ignored_fingerprint = 0;
  const size_t fingerprint = link_map_fingerprint();
  if (fingerprint == last_ignored_fingerprint) return false;

  for (const link_map* map = first_loaded_object(); map; map = map->l_next) {
    if (is_vdso(*map)) continue;
    if (is_framework_library(map->l_name) ||
        family_of(DynamicView(*map).name(), map->l_name) != Family::kNone) {
      return true;
    }
  }
  last_ignored_fingerprint = fingerprint;
  return false;
}

// Called after a file has failed to load. This is the only case in which the shim reads a file
// before a CUDA library has appeared.
bool links_cuda_or_a_framework(const char* path) noexcept {
  const NoCancellation no_cancellation;
  try {
    const std::vector<std::string> needed = ElfFile(path).describe().needed;
    return std::any_of(needed.begin(), needed.end(), [](const std::string& name) {
      return family_of(name) != Family::kNone || is_framework_library(name);
    });
  } catch (const std::bad_alloc&) {
    return false;
  }
}

bool is_relevant_failure(const char* name, std::string_view message) {
  // A forked child has no recorder until it uses CUDA itself.
  if (Session::recorder() || is_framework_library(name) ||
      !LibraryLog::cuda_library_in(message).empty())
    return true;
  const bool is_absent =
      message.starts_with(name) && message.find(": cannot open") != std::string_view::npos;
  return std::strchr(name, '/') && !is_absent && links_cuda_or_a_framework(name);
}

void end_request(const char* message) {
  with_watcher([&](LoadWatcher& watcher) { watcher.end_request(&latest, message ? message : ""); });
  latest.awaits_outcome = false;
}

// Also calls on_load, because a program built with -pg never triggers the load callback.
__attribute__((constructor)) void start_up(int /*count*/, char** arguments) {
  const int saved = errno;
  is_libc_ready = true;
  remember_command(arguments);
  on_load();
  errno = saved;
}

__attribute__((destructor)) void shut_down() {
  note_process_exiting();
  note_libraries_closing();
}

}  // namespace

void on_dlopen(const char* name, int flags, const void* caller) noexcept {
  if (environ) remember_start_up();
  if (latest.awaits_outcome) end_request(take_unread_dlerror());
  const std::string_view text = name && (flags & RTLD_NOLOAD) == 0 ? name : "";
  const bool fits = text.size() < latest.name.size();
  latest.name[fits ? text.copy(latest.name.data(), text.size()) : 0] = '\0';
  latest.caller = caller;

  if (family_of(text) != Family::kNone) {
    latest.name.front() = '\0';
    with_watcher([&](LoadWatcher& watcher) {
      watcher.begin_request(&latest, {name, caller});
      latest.awaits_outcome = true;
    });
  } else if (!has_load_callback() && (Session::started() || is_framework_library(text))) {
    with_watcher([](LoadWatcher& watcher) { watcher.look_from_outside(); });
  }
  attach_to_python();
}

void on_dlerror(const char* message) noexcept {
  if (latest.awaits_outcome) {
    end_request(message);
  } else if (message && latest.name.front() != '\0' &&
             is_relevant_failure(latest.name.data(), message)) {
    with_watcher([&](LoadWatcher& watcher) {
      watcher.note_failure({latest.name.data(), latest.caller}, message);
    });
  }
  latest.name.front() = '\0';
}

void on_load() noexcept {
  // A library that does not depend on libc can be initialised before libc. In that case, start_up
  // calls this function again later.
  if (!is_libc_ready && !environ) return;
  remember_start_up();
  if (!Session::started() && !has_anything_to_watch()) return;
  const bool is_first = !Session::started();
  with_watcher([](LoadWatcher& watcher) { watcher.on_load({latest.name.data(), latest.caller}); });
  if (is_first) attach_to_python();
  latest.name.front() = '\0';
}

}  // namespace tfguard

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtx2(
    const void* (*table_with)(uint32_t)) {
  return tfguard::answer_nvtx(table_with);
}
