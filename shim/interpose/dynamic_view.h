#pragma once

#include <link.h>

#include <span>
#include <string_view>

namespace tfguard {

// Reads the tables of a loaded object. It neither allocates nor calls the loader, whose functions
// take locks and clear the job's dlerror.
class DynamicView {
 public:
  explicit DynamicView(const link_map& map) : map_(&map) {}

  const Elf64_Dyn* entry(Elf64_Sxword tag) const;
  uint64_t value(Elf64_Sxword tag) const;

  template <class T>
  const T* table(Elf64_Sxword tag) const {
    return reinterpret_cast<const T*>(address(tag));
  }

  const char* string(uint64_t offset) const { return table<char>(DT_STRTAB) + offset; }
  // The soname, or else the path.
  std::string_view name() const;
  std::span<const Elf64_Sym> symbols() const;

  // The default version of an exported function; null if there is none.
  void* function(std::string_view name) const;

 private:
  uintptr_t address(Elf64_Sxword tag) const;

  const link_map* map_;
};

// The objects of the main namespace, in load order.
const link_map* first_loaded_object();

// The kernel's own object, whose tables old loaders leave in a state that cannot be read.
bool is_vdso(const link_map& map);

// Like dlsym(RTLD_NEXT, name), for a function that libc or libdl is sure to have.
void* next_definition(std::string_view name);

}  // namespace tfguard
