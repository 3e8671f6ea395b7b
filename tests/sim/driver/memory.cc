#include "tests/sim/driver/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <string>

namespace sim {

uint64_t DeviceMemory::add(const Region& region) {
  constexpr uint64_t kGap = 1 << 21;
  const uint64_t address = next_address_;
  next_address_ += (region.bytes / kGap + 2) * kGap;
  regions_[address] = region;
  return address;
}

uint64_t DeviceMemory::allocate(size_t bytes, const void* owner) {
  void* host = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return host == MAP_FAILED ? 0 : add({static_cast<std::byte*>(host), bytes, owner, false});
}

uint64_t DeviceMemory::map_host(void* host, size_t bytes, const void* owner) {
  return address_of(host) != 0 ? 0 : add({static_cast<std::byte*>(host), bytes, owner, true});
}

uint64_t DeviceMemory::address_of(const void* host) const {
  for (const auto& [address, region] : regions_) {
    const uint64_t offset =
        reinterpret_cast<uintptr_t>(host) - reinterpret_cast<uintptr_t>(region.host);
    if (region.is_borrowed && offset < region.bytes) return address + offset;
  }
  return 0;
}

bool DeviceMemory::release(uint64_t address) {
  const auto node = regions_.extract(address);
  if (node && !node.mapped().is_borrowed) munmap(node.mapped().host, node.mapped().bytes);
  return !node.empty();
}

void DeviceMemory::release_all_of(const void* owner) {
  for (auto next = regions_.begin(); next != regions_.end();) {
    const auto region = next++;
    if (region->second.owner == owner) release(region->first);
  }
}

size_t DeviceMemory::allocated_bytes() const {
  size_t total = 0;
  for (const auto& [address, region] : regions_) total += region.is_borrowed ? 0 : region.bytes;
  return total;
}

std::byte* DeviceMemory::resolve(uint64_t address, size_t bytes) {
  // With unified addressing, the device can also use the host's address of pinned memory.
  if (address < kFirstAddress)
    address = std::max(address, address_of(reinterpret_cast<void*>(address)));
  if (auto after = regions_.upper_bound(address); after != regions_.begin()) {
    const auto& [start, region] = *--after;
    if (address - start + bytes <= region.bytes) return region.host + (address - start);
  }
  throw ptx::Fault("illegal address " + std::to_string(address));
}

}  // namespace sim
