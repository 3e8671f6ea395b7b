#pragma once

#include <elf.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "loader/shared_object.h"

struct Elf;

namespace tfguard {

// An x86-64 ELF file, read with libelf. The file is never mapped, so reading a damaged file cannot
// cause a memory fault.
class ElfFile {
 public:
  enum class State {
    kUsable,
    kUnreadable,  // The loader skips the file.
    kForeign,     // The file is for another processor, so the loader skips it too.
    kDamaged,     // The loader stops searching and fails.
  };

  explicit ElfFile(std::string path);

  State state() const { return state_; }
  // Returns why the file is not usable, as a phrase to put after its name.
  const std::string& problem() const { return problem_; }

  SharedObject describe() const;
  // Returns an identifier that does not depend on the file's name: the build id or, if there is
  // none, the size of the code and a hash of samples of it.
  std::string fingerprint() const;

  struct Range {
    uint64_t offset = 0;
    uint64_t bytes = 0;
  };
  // Returns the section's range in the file, or an empty range if there is no such section.
  Range section(std::string_view name) const;
  // Reads part of the file. Use this for sections that are too large to read whole.
  bool read_at(uint64_t offset, void* buffer, size_t bytes) const;

  // Returns the code or data of an exported symbol that has one of `names`, or an empty span. The
  // span is valid for the lifetime of this object.
  std::span<const uint8_t> symbol_bytes(std::initializer_list<std::string_view> names) const;
  // Returns the function's virtual address, or 0 if the file does not export it.
  uint64_t address_of(std::string_view name) const;
  // Returns what is at a virtual address, or an empty span.
  std::span<const uint8_t> bytes_at(uint64_t address, uint64_t max_bytes) const;

  struct Symbol {
    std::string_view name;
    bool is_defined = false;
    bool is_weak = false;
    Range place;  // The symbol's virtual address and size, not its file offset.
  };
  // Calls `visit` for each symbol until it returns false. A stripped file has no SHT_SYMTAB.
  void for_each_symbol(const std::function<bool(const Symbol&)>& visit,
                       uint32_t section_type = SHT_DYNSYM) const;

  // A symbol version that the file requires, such as GLIBC_2.27 from libm.so.6.
  struct VersionNeed {
    std::string library;
    std::string version;
    uint16_t index = 0;
  };
  std::vector<VersionNeed> version_needs() const;
  std::vector<std::string> defined_versions() const;
  // Returns the library from which the file expects each of its undefined symbols. Only versioned
  // symbols name one.
  std::map<std::string, std::string> libraries_of_symbols() const;

 private:
  State inspect();
  State refuse(State state, std::string problem);
  std::optional<Elf64_Sym> look_up(std::string_view name, Range table) const;
  Range place_of(std::initializer_list<std::string_view> names) const;

  std::string path_;
  FileDescriptor file_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  std::vector<Elf64_Phdr> segments_;
  std::string problem_;
  State state_;
};

}  // namespace tfguard
