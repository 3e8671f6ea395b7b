#include "loader/elf_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/hash.h"
#include "loader/dynamic_section.h"

namespace tfguard {
namespace {

// These limits stop a damaged file from causing very large reads.
constexpr uint64_t kMaxSymbolBytes = 1 << 16;
constexpr uint64_t kMaxDynamicBytes = 1 << 16;
constexpr uint64_t kMaxStringBytes = 1 << 18;
constexpr int kMaxVersions = 4096;
constexpr uint64_t kLongestHashChain = 4096;

// The first section of a given type, with its string table. If there is no such section, `data` is
// null, which libelf treats as an empty table.
struct Table {
  Table(Elf* file, uint32_t type) : elf(file) {
    for (Elf_Scn* section = nullptr; !data && (section = elf_nextscn(elf, section));) {
      GElf_Shdr header{};
      if (!gelf_getshdr(section, &header) || header.sh_type != type) continue;
      data = elf_getdata(section, nullptr);
      strings = header.sh_link;
    }
  }

  const char* text(size_t offset) const {
    const char* found = elf_strptr(elf, strings, offset);
    return found ? found : "";
  }

  Elf* elf;
  Elf_Data* data = nullptr;
  size_t strings = 0;
};

}  // namespace

ElfFile::ElfFile(std::string path)
    : path_(std::move(path)),
      file_(FileDescriptor::open_for_reading(path_)),
      elf_(nullptr, elf_end),
      state_(inspect()) {}

ElfFile::State ElfFile::refuse(State state, std::string problem) {
  problem_ = std::move(problem);
  segments_.clear();
  return state;
}

ElfFile::State ElfFile::inspect() {
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) != 0) {
    return refuse(State::kUnreadable, "cannot be read: " + errno_text(errno));
  }
  if (!S_ISREG(status.st_mode)) return refuse(State::kDamaged, "is not a regular file");
  const auto size = static_cast<uint64_t>(status.st_size);
  if (size < sizeof(Elf64_Ehdr)) {
    return refuse(State::kDamaged, fmt::format("is only {} bytes long", size));
  }

  elf_version(EV_CURRENT);
  elf_.reset(elf_begin(file_.get(), ELF_C_READ, nullptr));
  GElf_Ehdr header{};
  if (!elf_ || !gelf_getehdr(elf_.get(), &header)) {
    return refuse(State::kDamaged, "has no valid ELF header");
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64) {
    return refuse(State::kForeign, "is built for another processor than x86-64");
  }

  for (int index = 0; index < header.e_phnum; ++index) {
    GElf_Phdr segment{};
    if (!gelf_getphdr(elf_.get(), index, &segment)) {
      return refuse(State::kDamaged, "is cut off within its headers");
    }
    if (segment.p_type == PT_LOAD &&
        (segment.p_offset > size || segment.p_filesz > size - segment.p_offset)) {
      return refuse(State::kDamaged, fmt::format("is cut off: it has {} bytes of at least {}", size,
                                                 segment.p_offset + segment.p_filesz));
    }
    segments_.push_back(segment);
  }
  return State::kUsable;
}

std::span<const uint8_t> ElfFile::bytes_at(uint64_t address, uint64_t max_bytes) const {
  for (const Elf64_Phdr& segment : segments_) {
    const uint64_t offset = address - segment.p_vaddr;
    if (segment.p_type != PT_LOAD || offset >= segment.p_filesz) continue;
    const Elf_Data* data =
        elf_getdata_rawchunk(elf_.get(), static_cast<int64_t>(segment.p_offset + offset),
                             std::min(max_bytes, segment.p_filesz - offset), ELF_T_BYTE);
    if (data && data->d_buf) return {static_cast<const uint8_t*>(data->d_buf), data->d_size};
  }
  return {};
}

// Uses only the program headers, as the loader does.
SharedObject ElfFile::describe() const {
  std::vector<Elf64_Dyn> entries;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_DYNAMIC) continue;
    const auto bytes = bytes_at(segment.p_vaddr, std::min(segment.p_filesz, kMaxDynamicBytes));
    entries.resize(bytes.size() / sizeof(Elf64_Dyn));
    std::copy_n(bytes.begin(), entries.size() * sizeof(Elf64_Dyn),
                reinterpret_cast<uint8_t*>(entries.data()));
  }
  entries.push_back({DT_NULL, {0}});

  const auto strings = std::find_if(entries.begin(), entries.end(), [](const Elf64_Dyn& entry) {
    return entry.d_tag == DT_STRTAB;
  });
  const auto string_at = [&](uint64_t offset) {
    for (uint64_t max_bytes = 256; strings != entries.end() && max_bytes <= kMaxStringBytes;
         max_bytes *= 32) {
      const auto bytes = bytes_at(strings->d_un.d_ptr + offset, max_bytes);
      const auto end = std::find(bytes.begin(), bytes.end(), 0);
      if (end != bytes.end()) return std::string(bytes.begin(), end);
    }
    return std::string();
  };
  return describe_dynamic_section(path_, entries.data(), string_at);
}

std::string ElfFile::fingerprint() const {
  if (state_ != State::kUsable) return "";
  constexpr size_t kNoteHeader = sizeof(Elf64_Nhdr) + sizeof "GNU";
  const Range note = section(".note.gnu.build-id");
  std::vector<uint8_t> id(note.bytes > kNoteHeader && note.bytes <= 128 ? note.bytes - kNoteHeader
                                                                        : 0);
  if (!id.empty() && read_at(note.offset + kNoteHeader, id.data(), id.size()))
    return fmt::format("{:02x}", fmt::join(id, ""));

  // Without a build id, hash samples of the code. Packagers rewrite search paths but not the code.
  constexpr uint64_t kPieces = 4;
  const Range code = section(".text");
  const uint64_t piece = std::min<uint64_t>(code.bytes / kPieces, 4096);
  std::string samples(kPieces * piece, '\0');
  for (uint64_t i = 0; i < kPieces; ++i)
    read_at(code.offset + i * (code.bytes / kPieces), &samples[i * piece], piece);
  return fmt::format("{:016x}-{}", stable_hash(samples), code.bytes);
}

ElfFile::Range ElfFile::section(std::string_view name) const {
  size_t names = 0;
  if (state_ != State::kUsable || elf_getshdrstrndx(elf_.get(), &names) != 0) return {};
  for (Elf_Scn* next = nullptr; (next = elf_nextscn(elf_.get(), next));) {
    GElf_Shdr header{};
    const char* own_name =
        gelf_getshdr(next, &header) ? elf_strptr(elf_.get(), names, header.sh_name) : nullptr;
    if (own_name && name == own_name) return {header.sh_offset, header.sh_size};
  }
  return {};
}

bool ElfFile::read_at(uint64_t offset, void* buffer, size_t bytes) const {
  return pread(file_.get(), buffer, bytes, static_cast<off_t>(offset)) ==
         static_cast<ssize_t>(bytes);
}

void ElfFile::for_each_symbol(const std::function<bool(const Symbol&)>& visit,
                              uint32_t section_type) const {
  const Table table(state_ == State::kUsable ? elf_.get() : nullptr, section_type);
  GElf_Sym symbol{};
  for (int index = 0; gelf_getsym(table.data, index, &symbol); ++index) {
    const Symbol described{table.text(symbol.st_name),
                           symbol.st_shndx != SHN_UNDEF,
                           GELF_ST_BIND(symbol.st_info) == STB_WEAK,
                           {symbol.st_value, symbol.st_size}};
    if (!described.name.empty() && !visit(described)) return;
  }
}

// The .gnu.hash table has a 4-word header, a Bloom filter, the buckets, and a hash for each
// exported symbol.
std::optional<Elf64_Sym> ElfFile::look_up(std::string_view name, Range table) const {
  const auto word = [&](uint64_t index) -> uint64_t {
    uint32_t value = 0;
    read_at(table.offset + index * sizeof value, &value, sizeof value);
    return value;
  };
  const uint64_t bucket_count = word(0);
  const uint64_t first_exported = word(1);
  const uint64_t buckets = 4 + 2 * word(2);
  const uint64_t first = bucket_count == 0 ? 0 : word(buckets + gnu_hash(name) % bucket_count);
  if (first == 0 || first < first_exported) return std::nullopt;

  for (uint64_t index = first; index < first + kLongestHashChain; ++index) {
    const uint64_t hash = word(buckets + bucket_count + index - first_exported);
    Elf64_Sym symbol{};
    std::string found(name.size() + 1, '\0');
    if ((hash | 1) == (gnu_hash(name) | 1) &&
        read_at(section(".dynsym").offset + index * sizeof symbol, &symbol, sizeof symbol) &&
        read_at(section(".dynstr").offset + symbol.st_name, found.data(), found.size()) &&
        name == found.c_str() && symbol.st_shndx != SHN_UNDEF)
      return symbol;
    if (hash % 2 != 0) break;  // The low bit marks the end of the chain.
  }
  return std::nullopt;
}

ElfFile::Range ElfFile::place_of(std::initializer_list<std::string_view> names) const {
  // Prefer the hash table. TensorFlow has megabytes of symbol names, and reading them all would be
  // much of the time that tfguard adds to the import.
  if (const Range table = section(".gnu.hash"); table.bytes != 0) {
    for (const std::string_view name : names) {
      if (const std::optional<Elf64_Sym> symbol = look_up(name, table))
        return {symbol->st_value, symbol->st_size};
    }
    return {};
  }
  Range place;
  for_each_symbol([&](const Symbol& symbol) {
    if (!symbol.is_defined || std::count(names.begin(), names.end(), symbol.name) == 0) return true;
    place = symbol.place;
    return false;
  });
  return place;
}

std::span<const uint8_t> ElfFile::symbol_bytes(
    std::initializer_list<std::string_view> names) const {
  const Range place = place_of(names);
  if (place.bytes == 0) return {};
  return bytes_at(place.offset, std::min(place.bytes, kMaxSymbolBytes));
}

uint64_t ElfFile::address_of(std::string_view name) const { return place_of({name}).offset; }

std::vector<ElfFile::VersionNeed> ElfFile::version_needs() const {
  const Table table(state_ == State::kUsable ? elf_.get() : nullptr, SHT_GNU_verneed);
  std::vector<VersionNeed> needs;
  GElf_Verneed library{};
  GElf_Vernaux version{};
  for (int at = 0, left = kMaxVersions; --left > 0 && gelf_getverneed(table.data, at, &library);
       at += library.vn_next) {
    for (int next = at + library.vn_aux; --left > 0 && gelf_getvernaux(table.data, next, &version);
         next += version.vna_next) {
      if ((version.vna_flags & VER_FLG_WEAK) == 0) {
        needs.push_back(
            {table.text(library.vn_file), table.text(version.vna_name), version.vna_other});
      }
      if (version.vna_next == 0) break;
    }
    if (library.vn_next == 0) break;
  }
  return needs;
}

std::vector<std::string> ElfFile::defined_versions() const {
  const Table table(state_ == State::kUsable ? elf_.get() : nullptr, SHT_GNU_verdef);
  std::vector<std::string> versions;
  GElf_Verdef version{};
  GElf_Verdaux name{};
  for (int at = 0, left = kMaxVersions; --left > 0 && gelf_getverdef(table.data, at, &version);
       at += version.vd_next) {
    if (gelf_getverdaux(table.data, at + version.vd_aux, &name)) {
      versions.emplace_back(table.text(name.vda_name));
    }
    if (version.vd_next == 0) break;
  }
  return versions;
}

std::map<std::string, std::string> ElfFile::libraries_of_symbols() const {
  Elf* const elf = state_ == State::kUsable ? elf_.get() : nullptr;
  const Table symbols(elf, SHT_DYNSYM);
  const Table versions(elf, SHT_GNU_versym);
  const std::vector<VersionNeed> needs = version_needs();
  std::map<std::string, std::string> libraries;
  GElf_Sym symbol{};
  GElf_Versym version = 0;
  for (int index = 0;
       gelf_getsym(symbols.data, index, &symbol) && gelf_getversym(versions.data, index, &version);
       ++index) {
    if (symbol.st_shndx != SHN_UNDEF) continue;
    const auto need = std::ranges::find(needs, version, &VersionNeed::index);
    if (need != needs.end()) libraries[symbols.text(symbol.st_name)] = need->library;
  }
  return libraries;
}

}  // namespace tfguard
