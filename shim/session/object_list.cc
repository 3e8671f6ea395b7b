#include "shim/session/object_list.h"

#include <algorithm>

#include "loader/files.h"

namespace tfguard {
namespace {

ObjectList::Entry locate(const LoadedObject& loaded) {
  ObjectList::Entry entry;
  entry.start = UINTPTR_MAX;
  for (const Elf64_Phdr& segment : loaded.segments) {
    if (segment.p_type != PT_LOAD) continue;
    entry.start = std::min(entry.start, loaded.map->l_addr + segment.p_vaddr);
    entry.end = std::max(entry.end, loaded.map->l_addr + segment.p_vaddr + segment.p_memsz);
  }
  return entry;
}

}  // namespace

void ObjectList::update(const std::vector<LoadedObject>& loaded) {
  std::vector<Entry> updated;
  updated.reserve(loaded.size());
  // Objects keep their order, so one pass finds those that were there before.
  auto unmatched = entries_.begin();
  for (const LoadedObject& object : loaded) {
    Entry entry = locate(object);
    const auto known = std::find_if(unmatched, entries_.end(), [&](const Entry& old) {
      return old.start == entry.start && old.loader_name == object.map->l_name;
    });
    if (known != entries_.end()) {
      entry = std::move(*known);
      entry.is_new = false;
      unmatched = known + 1;
    } else {
      entry.loader_name = object.map->l_name;
      entry.object = object.describe();
      entry.object.path = updated.empty() ? this_executable() : absolute_path(entry.loader_name);
    }
    updated.push_back(std::move(entry));
  }
  entries_ = std::move(updated);
}

const ObjectList::Entry& ObjectList::containing(const void* address) const {
  const auto at = reinterpret_cast<uintptr_t>(address);
  const auto found = std::find_if(entries_.begin(), entries_.end(), [at](const Entry& entry) {
    return at >= entry.start && at < entry.end;
  });
  return found == entries_.end() ? entries_.front() : *found;
}

// Dependencies load breadth first, so whoever brought one in is the first in the list to name it.
std::pair<const ObjectList::Entry*, std::string> ObjectList::needed_by(const Entry& entry) const {
  for (const Entry* earlier = entries_.data(); earlier != &entry; ++earlier) {
    for (const std::string& name : earlier->object.needed) {
      if (file_name(name) == file_name(entry.loader_name)) return {earlier, name};
    }
  }
  return {};
}

Requesters ObjectList::requesters(const Entry& asker) const {
  Requesters chain;
  for (const Entry* link = &asker; link; link = needed_by(*link).first)
    chain.push_back(link->object);
  return chain;
}

}  // namespace tfguard
