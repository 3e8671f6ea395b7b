#include "shim/interpose/dynamic_view.h"

#include <sys/auxv.h>

#include <algorithm>

#include "base/hash.h"

namespace tfguard {
namespace {

constexpr Elf64_Half kHiddenVersion = 0x8000;

struct GnuHashTable {
  uint32_t bucket_count;
  uint32_t first_symbol;
  uint32_t bloom_words;
  uint32_t bloom_shift;

  std::span<const uint32_t> buckets() const {
    const auto* bloom = reinterpret_cast<const uint64_t*>(this + 1);
    return {reinterpret_cast<const uint32_t*>(bloom + bloom_words), bucket_count};
  }

  // Returns the index after the last symbol in the chain that starts at `symbol`.
  uint32_t chain_end(uint32_t symbol) const {
    if (symbol < first_symbol) return symbol;
    const uint32_t* hashes = buckets().data() + bucket_count;
    while ((hashes[symbol - first_symbol] & 1) == 0) ++symbol;
    return symbol + 1;
  }
};

}  // namespace

const Elf64_Dyn* DynamicView::entry(Elf64_Sxword tag) const {
  for (const Elf64_Dyn* entry = map_->l_ld; entry && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry;
  }
  return nullptr;
}

uint64_t DynamicView::value(Elf64_Sxword tag) const {
  const Elf64_Dyn* found = entry(tag);
  return found ? found->d_un.d_val : 0;
}

// The loader has already added the load address to the entry, unless the dynamic section is
// read-only.
uintptr_t DynamicView::address(Elf64_Sxword tag) const {
  const auto stored = static_cast<int64_t>(value(tag));
  const auto bias = static_cast<int64_t>(map_->l_addr);
  return static_cast<uintptr_t>(stored != 0 && stored < bias ? stored + bias : stored);
}

std::string_view DynamicView::name() const {
  const Elf64_Dyn* soname = entry(DT_SONAME);
  return soname ? string(soname->d_un.d_val) : map_->l_name;
}

// Only the hash tables say how many symbols there are.
std::span<const Elf64_Sym> DynamicView::symbols() const {
  uint32_t count = 0;
  if (const auto* classic = table<uint32_t>(DT_HASH)) {
    count = classic[1];
  } else if (const auto* gnu = table<GnuHashTable>(DT_GNU_HASH); gnu && gnu->bucket_count != 0) {
    const auto buckets = gnu->buckets();
    count = std::max(gnu->first_symbol,
                     gnu->chain_end(*std::max_element(buckets.begin(), buckets.end())));
  }
  return {table<Elf64_Sym>(DT_SYMTAB), count};
}

void* DynamicView::find(std::string_view name, int type) const {
  uint32_t index = 0;
  size_t end = 0;
  if (const auto* gnu = table<GnuHashTable>(DT_GNU_HASH); gnu && gnu->bucket_count != 0) {
    index = gnu->buckets()[gnu_hash(name) % gnu->bucket_count];
    end = gnu->chain_end(index);
  } else {
    end = symbols().size();
  }

  const auto* all = table<Elf64_Sym>(DT_SYMTAB);
  const auto* versions = table<Elf64_Half>(DT_VERSYM);
  const char* names = string(0);
  for (; index < end; ++index) {
    const Elf64_Sym& symbol = all[index];
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == type &&
        !(versions && (versions[index] & kHiddenVersion) != 0) && name == names + symbol.st_name) {
      return reinterpret_cast<void*>(map_->l_addr + symbol.st_value);
    }
  }
  return nullptr;
}

const link_map* first_loaded_object() { return _r_debug.r_map; }

bool is_vdso(const link_map& map) {
  // This runs for each object at each load, and getauxval is slow.
  if (map.l_name && map.l_name[0] == '/') return false;
  return reinterpret_cast<uintptr_t>(map.l_ld) - getauxval(AT_SYSINFO_EHDR) < 4096;
}

}  // namespace tfguard

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): set by the linker.
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[];

// The search ends at an object that was loaded at start-up. Such objects are never unloaded, so no
// lock is needed. The shim is recognised by its load address, because patchelf can move the dynamic
// section.
void* tfguard::next_definition(std::string_view name) {
  bool is_after_us = false;
  for (const link_map* map = first_loaded_object(); map; map = map->l_next) {
    if (is_after_us && !is_vdso(*map)) {
      if (void* function = DynamicView(*map).function(name)) return function;
    }
    is_after_us |= map->l_addr == reinterpret_cast<uintptr_t>(__ehdr_start);
  }
  return nullptr;
}
