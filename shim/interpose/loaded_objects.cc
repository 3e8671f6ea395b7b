#include "shim/interpose/loaded_objects.h"

#include <exception>

#include "loader/dynamic_section.h"
#include "shim/interpose/dynamic_view.h"

namespace tfguard {
namespace {

// Visits until `visit` returns true. An exception must not unwind through glibc.
template <class Visit>
void iterate(Visit visit) {
  struct State {
    Visit& visit;
    std::exception_ptr error;
  } state{visit, nullptr};
  const auto trampoline = [](dl_phdr_info* info, size_t, void* data) {
    auto& own = *static_cast<State*>(data);
    try {
      return own.visit(*info) ? 1 : 0;
    } catch (...) {
      own.error = std::current_exception();
      return 1;
    }
  };
  dl_iterate_phdr(trampoline, &state);
  if (state.error) std::rethrow_exception(state.error);
}

// Needs the list to be held still. dl_iterate_phdr follows the link map.
std::vector<LoadedObject> list_objects() {
  std::vector<LoadedObject> objects;
  const link_map* map = first_loaded_object();
  iterate([&](const dl_phdr_info& info) {
    if (!map || map->l_addr != info.dlpi_addr) return true;
    if (map->l_ld && !is_vdso(*map)) objects.push_back({map, {info.dlpi_phdr, info.dlpi_phnum}});
    map = map->l_next;
    return false;
  });
  return objects;
}

}  // namespace

SharedObject LoadedObject::describe() const {
  const DynamicView view(*map);
  return describe_dynamic_section(map->l_name, map->l_ld,
                                  [&](uint64_t offset) { return view.string(offset); });
}

uint64_t link_map_changes() {
  uint64_t changes = 0;
  iterate([&](const dl_phdr_info& info) {
    changes = info.dlpi_adds + info.dlpi_subs;
    return true;
  });
  return changes;
}

// dl_iterate_phdr holds the list's lock, which is recursive, while it calls back.
void with_loaded_objects(const std::function<void(const std::vector<LoadedObject>&)>& action) {
  iterate([&](const dl_phdr_info&) {
    action(list_objects());
    return true;
  });
}

}  // namespace tfguard
