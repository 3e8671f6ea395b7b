// The virtual memory calls. A reserved range holds the data, and a handle only uses up memory.

#include <sys/mman.h>

#include "tests/sim/driver/gpu.h"

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* /*properties*/,
                                       CUmemAllocationGranularity_flags /*which*/) {
  *bytes = size_t{2} << 20;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t /*alignment*/,
                             CUdeviceptr /*wanted*/, unsigned long long /*flags*/) {
  SIM_DRIVER_CALL();
  void* const host = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (host == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = gpu.memory.map_host(host, bytes, nullptr);
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  SIM_DRIVER_CALL();
  munmap(gpu.memory.resolve(address, bytes), bytes);
  gpu.memory.release(address);
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long /*flags*/) {
  SIM_DRIVER_CALL();
  // As on a machine without an IMEX channel.
  constexpr int kFabricHandle = 8;
  if ((properties->requestedHandleTypes & kFabricHandle) != 0) return CUDA_ERROR_NOT_PERMITTED;
  if (bytes > gpu.free_bytes()) return CUDA_ERROR_OUT_OF_MEMORY;
  *handle = gpu.memory.allocate(bytes, nullptr);
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  SIM_DRIVER_CALL();
  return gpu.memory.release(handle) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemMap(CUdeviceptr /*address*/, size_t /*bytes*/, size_t /*offset*/,
                  CUmemGenericAllocationHandle /*handle*/, unsigned long long /*flags*/) {
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr /*address*/, size_t /*bytes*/) { return CUDA_SUCCESS; }

CUresult cuMemSetAccess(CUdeviceptr /*address*/, size_t /*bytes*/,
                        const CUmemAccessDesc* /*access*/, size_t /*count*/) {
  return CUDA_SUCCESS;
}
