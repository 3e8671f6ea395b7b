#include "shim/sites/callers.h"

#include <unwind.h>

#include <algorithm>
#include <map>

#include "base/files.h"
#include "loader/symbols.h"

namespace tfguard {

namespace {

struct CodeLocation {
  std::string file;
  uint64_t address = 0;  // The address in the terms of the file's symbol table.

  bool operator==(const CodeLocation&) const = default;
};

constexpr size_t kMaxCallers = 1024;
constexpr size_t kProbes = 16;
constexpr int kNumberBits = 16;

// Each entry holds a return address in its high bits and the caller's number in its low bits.
constinit std::array<std::atomic<uint64_t>, 2 * kMaxCallers> known_addresses{};

// Returns the callers, indexed by CallerNumber. Needs the session's lock. The vector is never
// destroyed, because calls still arrive during exit.
std::vector<CodeLocation>& callers() {
  static auto* const all = new std::vector<CodeLocation>(1);
  return *all;
}

struct CodeFile {
  AddressRange extent;
  uintptr_t load_address = 0;
  std::string path;
};

// Keyed by the end of the extent. Needs the session's lock, and is never destroyed either.
std::map<uintptr_t, CodeFile>& code_files() {
  static auto* const all = new std::map<uintptr_t, CodeFile>;
  return *all;
}

// dladdr would take the loader's lock.
CodeLocation locate(uintptr_t return_address) {
  const auto found = code_files().lower_bound(return_address);
  if (found == code_files().end() || !found->second.extent.holds(return_address - 1)) return {};
  const CodeFile& file = found->second;
  const std::string resolved = real_path(file.path);
  return {resolved.empty() ? file.path : resolved, return_address - 1 - file.load_address};
}

[[gnu::noinline]] CallerNumber add_caller(uintptr_t return_address, std::atomic<uint64_t>& entry) {
  CallerNumber number = 0;
  Session::with([&](Session& /*locked*/) {
    const CodeLocation location = locate(return_address);
    const auto index = static_cast<size_t>(std::find(callers().begin(), callers().end(), location) -
                                           callers().begin());
    if (index < kMaxCallers) {
      if (index == callers().size()) callers().push_back(location);
      number = static_cast<CallerNumber>(index);
    }
    entry = return_address << kNumberBits | number;
  });
  return number;
}

}  // namespace

std::vector<uintptr_t> native_frames(size_t limit) {
  std::vector<uintptr_t> frames;
  frames.reserve(limit);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& found = *static_cast<std::vector<uintptr_t>*>(data);
        found.push_back(_Unwind_GetIP(context) - 1);
        return found.size() == found.capacity() ? _URC_END_OF_STACK : _URC_NO_REASON;
      },
      &frames);
  return frames;
}

CallerNumber caller_at(uintptr_t return_address) {
  for (size_t probe = 0; probe < kProbes; ++probe) {
    std::atomic<uint64_t>& entry =
        known_addresses[(return_address / 4 + probe) % known_addresses.size()];
    const uint64_t known = entry.load(std::memory_order_relaxed);
    if (known >> kNumberBits == return_address) return static_cast<CallerNumber>(known);
    if (known == 0) return add_caller(return_address, entry);
  }
  return 0;
}

Caller describe_caller(const Session& /*locked*/, CallerNumber number) {
  if (number == 0) return {};
  const CodeLocation& location = callers().at(number);
  return {location.file, function_at(location.file, location.address)};
}

std::string file_of_caller(const Session& /*locked*/, CallerNumber number) {
  return number < callers().size() ? callers()[number].file : "";
}

void note_code_file(const Session& /*locked*/, AddressRange extent, uintptr_t load_address,
                    const std::string& path) {
  if (extent.start >= extent.end) return;
  auto& files = code_files();
  auto unloaded = files.upper_bound(extent.start);
  while (unloaded != files.end() && unloaded->second.extent.start < extent.end)
    unloaded = files.erase(unloaded);
  files[extent.end] = {extent, load_address, path};
  for (std::atomic<uint64_t>& entry : known_addresses) {
    if (extent.holds(entry.load(std::memory_order_relaxed) >> kNumberBits)) entry = 0;
  }
}

}  // namespace tfguard
