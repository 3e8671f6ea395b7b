#pragma once

#include <link.h>

#include <functional>
#include <span>
#include <vector>

#include "loader/shared_object.h"

namespace tfguard {

struct LoadedObject {
  const link_map* map = nullptr;
  std::span<const Elf64_Phdr> segments;

  SharedObject describe() const;
};

// Counts the loads and unloads so far.
uint64_t link_map_changes();

// Runs `action` while no object can join or leave the list. The program comes first. A child that
// is forked meanwhile would hang on the loader's lock, so the caller must hold off fork.
void with_loaded_objects(const std::function<void(const std::vector<LoadedObject>&)>& action);

}  // namespace tfguard
