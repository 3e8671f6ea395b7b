// Enough of cudart for TensorFlow. Its kernels do nothing. The declarations are our own, because
// CUDA 12 and 13 changed the headers' names and layouts.

#include <algorithm>
#include <array>
#include <cstddef>

#include "tests/sim/libraries/driver_link.h"

namespace {

// cudaDeviceProp, as far as CUDA 10.0 to 11.8 agree on it. CUDA 13 dropped some members.
struct DeviceProperties {
  std::array<char, 256> name{"Simulated GPU"};
  std::array<char, 32> identifiers{};
  size_t global_memory = size_t{16} << 30;
  size_t shared_memory_per_block = 49152;
  int registers_per_block = 65536;
  int warp_size = 32;
  size_t pitch = 0;
  int threads_per_block = 1024;
  std::array<int, 3> block_limits{1024, 1024, 64};
  std::array<int, 3> grid_limits{INT32_MAX, 65535, 65535};
  int clock_rate = 1530000;  // Padding in CUDA 13.
  size_t constant_memory = 65536;
  int major = 7;
  int minor = 0;
  std::array<char, SIM_MAJOR >= 13 ? 16 : 20> textures{};
  int multiprocessors = 80;
  std::array<char, SIM_MAJOR >= 13 ? 216 : 232> unused{};
  int threads_per_multiprocessor = 2048;
  std::array<char, SIM_MAJOR >= 13 ? 64 : 68> rest{};
  size_t most_shared_memory_per_block = 98304;
  std::array<char, 8> last{};
};
static_assert(sizeof(DeviceProperties) == (SIM_MAJOR >= 13 ? 688 : 712));

constexpr bool kHasOldNumbers = SIM_MAJOR * 100 + SIM_MINOR <= 1000;
constexpr int kInsufficientDriver = 35;

int start() { return sim::use_primary_context() == CUDA_SUCCESS ? 0 : kInsufficientDriver; }

int give_number(int* out, int value) {
  *out = value;
  return 0;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): cudart's names.

SIM_EXPORT void** __cudaRegisterFatBinary(void* /*binary*/) {
  static void* handle = nullptr;
  return &handle;
}
SIM_ACCEPT(__cudaRegisterFatBinaryEnd)
SIM_ACCEPT(__cudaUnregisterFatBinary)
SIM_ACCEPT(__cudaRegisterFunction)
SIM_ACCEPT(__cudaRegisterVar)
SIM_ACCEPT(__cudaPushCallConfiguration)
SIM_ACCEPT(__cudaPopCallConfiguration)
SIM_ACCEPT(cudaLaunchKernel)
SIM_ACCEPT(cudaGetLastError)
SIM_ACCEPT(cudaPeekAtLastError)
SIM_ACCEPT(cudaSetDevice)

SIM_EXPORT const char* cudaGetErrorString(int status) {
  return status == 0 ? "no error" : "simulated error";
}

SIM_EXPORT int cudaRuntimeGetVersion(int* version) {
  return give_number(version, SIM_MAJOR * 1000 + SIM_MINOR * 10);
}
SIM_EXPORT int cudaGetDevice(int* device) { return give_number(device, 0); }

SIM_EXPORT int cudaGetDeviceCount(int* count) {
  SIM_ENTER(int);
  if (!SIM_DRIVER(cuInit) || SIM_DRIVER(cuInit)(0) != CUDA_SUCCESS) return kInsufficientDriver;
  return give_number(count, 1);
}

SIM_EXPORT int cudaGetDeviceProperties(void* properties, int /*device*/) {
  DeviceProperties all;
  // CUDA 13 has no code for the default GPU, so its jobs set SIM_GPU.
  if (SIM_MAJOR >= 13) {
    SIM_DRIVER(cuDeviceGetAttribute)(&all.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
    SIM_DRIVER(cuDeviceGetAttribute)(&all.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
  }
  const auto* const bytes = reinterpret_cast<const char*>(&all);
  // Before CUDA 10 there were no identifiers, and the end was shorter.
  const size_t start = offsetof(DeviceProperties, global_memory);
  const size_t end = SIM_MAJOR >= 10 ? sizeof all : offsetof(DeviceProperties, rest);
  char* const out =
      std::copy_n(bytes, SIM_MAJOR >= 10 ? start : sizeof all.name, static_cast<char*>(properties));
  std::copy(bytes + start, bytes + end, out);
  return 0;
}

SIM_EXPORT int cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  return give_number(greatest, -1);
}

SIM_EXPORT int cudaFree(CUdeviceptr address) {
  SIM_ENTER(int);
  if (const int status = start()) return status;
  return address == 0 ? 0 : SIM_DRIVER(cuMemFree)(address);
}

SIM_EXPORT int cudaStreamSynchronize(CUstream stream) {
  SIM_ENTER(int);
  return SIM_DRIVER(cuStreamSynchronize)(stream);
}

SIM_EXPORT int cudaStreamQuery(CUstream stream) {
  SIM_ENTER(int);
  constexpr int kNotReady = kHasOldNumbers ? 34 : 600;
  const CUresult status = SIM_DRIVER(cuStreamQuery)(stream);
  return status == CUDA_ERROR_NOT_READY ? kNotReady : status;
}

SIM_EXPORT int cudaDeviceReset() {
  SIM_DRIVER(cuCtxSetCurrent)(nullptr);
  return reinterpret_cast<int (*)(int)>(sim::driver_function("cuDevicePrimaryCtxReset"))(0);
}

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
