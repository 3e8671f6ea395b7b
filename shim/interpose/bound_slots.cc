#include "shim/interpose/bound_slots.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>

#include "shim/interpose/dynamic_view.h"
#include "shim/interpose/probe.h"

namespace tfguard {
namespace {

bool holds_an_address(const Elf64_Rela& relocation) {
  const auto type = ELF64_R_TYPE(relocation.r_info);
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
         (type == R_X86_64_64 && relocation.r_offset % sizeof(void*) == 0);
}

void overwrite(const LoadedObject& user, void*& slot, void* value) {
  const auto address = reinterpret_cast<uintptr_t>(&slot);
  const uintptr_t page = address & ~(kPageBytes - 1);
  bool is_data = false;
  bool is_relro = false;
  for (const Elf64_Phdr& segment : user.segments()) {
    const uintptr_t start = user.map->l_addr + segment.p_vaddr;
    const uintptr_t end = start + segment.p_memsz;
    is_data |= segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0 && address >= start &&
               address < end;
    // The loader rounds both ends of the RELRO segment down to a page boundary.
    is_relro |=
        segment.p_type == PT_GNU_RELRO && page + kPageBytes > start && page + kPageBytes <= end;
  }
  void* const memory = reinterpret_cast<void*>(page);
  if (!is_data || (is_relro && mprotect(memory, kPageBytes, PROT_READ | PROT_WRITE) != 0)) return;
  std::atomic_ref(slot).store(value);
  if (is_relro) mprotect(memory, kPageBytes, PROT_READ);
}

// Matches each slot by the address that it holds. Resolving the symbol again could give another
// result.
void rebind(const LoadedObject& user, const AddressRange range, const auto& replacement) {
  const DynamicView view(*user.map);
  const auto patch_table = [&](Elf64_Sxword table, Elf64_Sxword size, size_t skipped) {
    const auto* relocations = view.table<Elf64_Rela>(table);
    const size_t count = relocations ? view.value(size) / sizeof(Elf64_Rela) : 0;
    for (size_t i = skipped; i < count; ++i) {
      if (!holds_an_address(relocations[i])) continue;
      void*& slot = *reinterpret_cast<void**>(user.map->l_addr + relocations[i].r_offset);
      if (!range.holds(reinterpret_cast<uintptr_t>(slot))) continue;
      void* const wanted = replacement(slot, relocations[i].r_info);
      if (wanted != slot) overwrite(user, slot, wanted);
    }
  };
  patch_table(DT_RELA, DT_RELASZ, view.value(DT_RELACOUNT));
  patch_table(DT_JMPREL, DT_PLTRELSZ, 0);
}

}  // namespace

void rebind_slots(const LoadedObject& user, const AddressRange& range,
                  const std::function<void*(void*, const char*)>& replacement) {
  const DynamicView view(*user.map);
  const auto* const symbols = view.table<Elf64_Sym>(DT_SYMTAB);
  const char* const names = view.string(0);
  rebind(user, range, [&](void* address, Elf64_Xword info) {
    return replacement(address, names + symbols[ELF64_R_SYM(info)].st_name);
  });
}

uint32_t wrap_functions(const LoadedObject& user, std::span<const Wrapped> functions) {
  uint32_t found = 0;
  AddressRange range{UINTPTR_MAX, 0};
  for (const Wrapped& one : functions) {
    if (const auto real = reinterpret_cast<uintptr_t>(one.real))
      range = {std::min(range.start, real), std::max(range.end, real + 1)};
  }
  if (range.end == 0) return 0;
  rebind(user, range, [&](void* address, Elf64_Xword info) {
    for (size_t i = 0; i < functions.size(); ++i) {
      if (functions[i].real != address) continue;
      if (functions[i].slots == Slots::kInTables && ELF64_R_TYPE(info) != R_X86_64_64) continue;
      found |= 1 << i;
      return functions[i].wrapper;
    }
    return address;
  });
  return found;
}

}  // namespace tfguard
