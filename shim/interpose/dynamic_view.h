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
  // Returns the soname, or the path if there is no soname.
  std::string_view name() const;
  std::span<const Elf64_Sym> symbols() const;

  // Returns the default version of an exported function, or null if there is none.
  void* function(std::string_view name) const { return find(name, STT_FUNC); }
  // Sets a pointer that is still null to the first of these functions that the object has.
  template <class Function>
  void take(Function*& pointer, std::initializer_list<std::string_view> names) const {
    for (const std::string_view name : names) {
      if (!pointer) pointer = reinterpret_cast<Function*>(function(name));
    }
  }
  void* variable(std::string_view name) const { return find(name, STT_OBJECT); }

 private:
  uintptr_t address(Elf64_Sxword tag) const;
  void* find(std::string_view name, int type) const;

  const link_map* map_;
};

// Returns the head of the list of objects in the main namespace, which is in load order.
const link_map* first_loaded_object();

// Returns whether `map` is the kernel's vDSO. Old loaders leave its tables in an unreadable state.
bool is_vdso(const link_map& map);

// Works like dlsym(RTLD_NEXT, name). Use it only for a function that libc or libdl always defines.
void* next_definition(std::string_view name);

}  // namespace tfguard
