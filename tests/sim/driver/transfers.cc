// CUDA 8's functions for memory.

#include <algorithm>
#include <cstring>

#include "tests/sim/driver/gpu.h"

using sim::DeviceMemory;
using sim::Gpu;

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  SIM_CONTEXT_CALL();
  *total = sim::kDeviceBytes;
  *free = gpu.free_bytes();
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  SIM_CONTEXT_CALL();
  if (const CUresult status = gpu.check_unsafe_call()) return status;
  if (bytes > gpu.free_bytes()) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = gpu.memory.allocate(bytes, Gpu::current);
  return *address != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemGetAddressRange(CUdeviceptr* start, size_t* bytes, CUdeviceptr address) {
  SIM_CONTEXT_CALL();
  *start = address;
  *bytes = gpu.memory.size_at(address);
  return *bytes != 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  SIM_DRIVER_CALL();
  if (address < sim::DeviceMemory::kFirstAddress) return CUDA_ERROR_INVALID_VALUE;
  if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT) {
    *static_cast<CUcontext*>(value) = &gpu.primary;
  } else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) {
    *static_cast<CUdeviceptr*>(value) = address;
  } else {
    *static_cast<int*>(value) =
        attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ? CU_MEMORYTYPE_DEVICE : 0;
  }
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  SIM_CONTEXT_CALL();
  gpu.wait_for_context();
  return gpu.memory.release(address) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostRegister(void* host, size_t bytes, unsigned /*flags*/) {
  SIM_CONTEXT_CALL();
  if (const CUresult status = gpu.check_unsafe_call()) return status;
  return gpu.memory.map_host(host, bytes, Gpu::current) != 0
             ? CUDA_SUCCESS
             : CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
}

CUresult cuMemHostUnregister(void* host) {
  SIM_CONTEXT_CALL();
  return gpu.memory.release(gpu.memory.address_of(host)) ? CUDA_SUCCESS
                                                         : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned /*flags*/) {
  SIM_CONTEXT_CALL();
  *address = gpu.memory.address_of(host);
  return *address != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostAlloc(void** host, size_t bytes, unsigned flags) {
  constexpr size_t kPage = 4096;
  *host = std::aligned_alloc(kPage, (bytes / kPage + 1) * kPage);
  return cuMemHostRegister(*host, bytes, flags);
}

CUresult cuMemFreeHost(void* host) {
  const CUresult status = cuMemHostUnregister(host);
  std::free(host);
  return status;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  SIM_CONTEXT_CALL();
  const auto* first = static_cast<const std::byte*>(from);
  return gpu.enqueue(stream,
                     [to, staged = std::vector(first, first + bytes)](DeviceMemory& memory) {
                       std::copy(staged.begin(), staged.end(), memory.resolve(to, staged.size()));
                       return true;
                     });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  SIM_CONTEXT_CALL();
  const CUresult status = gpu.enqueue(stream, [=](DeviceMemory& memory) {
    std::memcpy(to, memory.resolve(from, bytes), bytes);
    return true;
  });
  // Only a copy to pinned memory is asynchronous.
  if (status != CUDA_SUCCESS || gpu.memory.address_of(to) != 0) return status;
  return gpu.wait_for(Gpu::stream_for(stream).end());
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  SIM_CONTEXT_CALL();
  return gpu.enqueue(stream, [=](DeviceMemory& memory) {
    std::memmove(memory.resolve(to, bytes), memory.resolve(from, bytes), bytes);
    return true;
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext /*to_context*/, CUdeviceptr from,
                           CUcontext /*from_context*/, size_t bytes, CUstream stream) {
  SIM_CONTEXT_CALL();
  return gpu.enqueue(stream, [=](DeviceMemory& memory) {
    std::memmove(memory.resolve(to, bytes), memory.resolve(from, bytes), bytes);
    return true;
  });
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  SIM_CONTEXT_CALL();
  if (value == ~0U && sim::setting("SIM_NO_NAN_FILL") == "1") value = 0;
  return gpu.enqueue(stream, [=](DeviceMemory& memory) {
    std::fill_n(reinterpret_cast<unsigned*>(memory.resolve(to, count * sizeof value)), count,
                value);
    return true;
  });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  const CUresult status = cuMemcpyHtoDAsync(to, from, bytes, nullptr);
  return status != CUDA_SUCCESS ? status : cuStreamSynchronize(nullptr);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  const CUresult status = cuMemcpyDtoHAsync(to, from, bytes, nullptr);
  return status != CUDA_SUCCESS ? status : cuStreamSynchronize(nullptr);
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return cuMemsetD32Async(to, value, count, nullptr);
}
