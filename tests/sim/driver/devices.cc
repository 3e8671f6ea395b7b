// CUDA 8's functions for the device and its contexts.

#include <algorithm>
#include <map>
#include <utility>

#include "tests/sim/driver/gpu.h"

using sim::Gpu;

namespace {

const std::map<CUdevice_attribute, int> kAttributes = {

    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 80},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 49152},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 98304},
    {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1530000},
    {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 877000},
    {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 4096}};

constexpr int kHasFabricHandles = 128;
const std::map<int, int> kNewestAttributes = {
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 98304},
    {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
    {kHasFabricHandles, 1}};

template <class T, class Value>
CUresult give(T* out, Value value) {
  *out = static_cast<T>(value);
  return CUDA_SUCCESS;
}

std::string card_number() {
  return sim::setting("SIM_CARD").empty() ? "0" : sim::setting("SIM_CARD");
}

CUresult give_text(char* out, int size, const char* text) {
  std::snprintf(out, static_cast<size_t>(size), "%s", text);
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuInit(unsigned /*flags*/) {
  SIM_DRIVER_CALL();
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible && visible[0] != '0') return CUDA_ERROR_NO_DEVICE;
  gpu.is_initialised = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) { return give(version, sim::kDriverVersion); }

CUresult cuDeviceGetCount(int* count) {
  SIM_DRIVER_CALL();
  return gpu.is_initialised ? give(count, 1) : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  SIM_ENTER(CUresult);
  return ordinal == 0 ? give(device, 0) : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  SIM_ENTER(CUresult);
  return give_text(name, size, "Simulated GPU");
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice /*device*/) {
  return give_text(id, size, ("0000:0" + card_number() + ":00.0").c_str());
}

// CUDA 13's header renames this function, so its symbol is given here.
extern "C" [[gnu::visibility("default")]] CUresult device_uuid(CUuuid* uuid,
                                                               CUdevice) asm("cuDeviceGetUuid");
CUresult device_uuid(CUuuid* uuid, CUdevice /*device*/) {
  *uuid = {"simulated GPU 0"};
  uuid->bytes[14] = card_number().front();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  SIM_ENTER(CUresult);
  const std::string gpu = sim::setting("SIM_GPU").empty() ? "7.0" : sim::setting("SIM_GPU");
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return give(value, std::stoi(gpu));
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
    return give(value, gpu.back() - '0');
  if (sim::kDriverVersion >= 13000 && kNewestAttributes.contains(attribute))
    return give(value, kNewestAttributes.at(attribute));
  return give(value, kAttributes.contains(attribute) ? kAttributes.at(attribute) : 0);
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

CUresult cuDeviceGetProperties(CUdevprop* properties, CUdevice /*device*/) {
  *properties = {
      1024, {1024, 1024, 64}, {INT32_MAX, 65535, 65535}, 49152, 65536, 32, 0, 65536, 1530000, 512};
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  return give(bytes, sim::kDeviceBytes);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice /*device*/, unsigned* flags, int* active) {
  SIM_DRIVER_CALL();
  *flags = 0;
  return give(active, gpu.primary.id != 0);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  SIM_DRIVER_CALL();
  if (!gpu.is_initialised) return CUDA_ERROR_NOT_INITIALIZED;
  if (gpu.primary.id == 0 && gpu.free_bytes() == 0) return CUDA_ERROR_OUT_OF_MEMORY;
  if (gpu.primary.id == 0) gpu.start_context(gpu.primary);
  ++gpu.primary_users;
  return give(context, &gpu.primary);
}

// NOLINTBEGIN(readability-identifier-naming): CUDA 8's names, which today's header lacks.
#undef cuDevicePrimaryCtxRelease
SIM_EXPORT CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  SIM_DRIVER_CALL();
  if (--gpu.primary_users == 0) gpu.destroy_context(gpu.primary);
  return CUDA_SUCCESS;
}

#undef cuDevicePrimaryCtxReset
SIM_EXPORT CUresult cuDevicePrimaryCtxReset(CUdevice /*device*/) {
  SIM_DRIVER_CALL();
  gpu.destroy_context(gpu.primary);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuCtxCreate_v2(CUcontext* context, unsigned /*flags*/, CUdevice /*device*/) {
  SIM_DRIVER_CALL();
  const auto dead = std::find_if(gpu.other_contexts.begin(), gpu.other_contexts.end(),
                                 [](const CUctx_st& other) { return other.id == 0; });
  Gpu::current = dead == gpu.other_contexts.end() ? &gpu.other_contexts.emplace_back() : &*dead;
  gpu.start_context(*Gpu::current);
  return give(context, Gpu::current);
}

// NOLINTEND(readability-identifier-naming)

CUresult cuCtxDestroy(CUcontext context) {
  SIM_DRIVER_CALL();
  gpu.destroy_context(*context);
  if (Gpu::current == context) Gpu::current = nullptr;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  SIM_ENTER(CUresult);
  return give(context, Gpu::current);
}

CUresult cuCtxSetCurrent(CUcontext context) { return give(&Gpu::current, context); }

CUresult cuCtxGetDevice(CUdevice* device) {
  return Gpu::current ? give(device, 0) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  return give(greatest, 0);
}

CUresult cuCtxSynchronize() {
  SIM_CONTEXT_CALL();
  // In every mode, this is illegal during a capture.
  const CUstreamCaptureMode mode = std::exchange(Gpu::capture_mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
  const CUresult status = gpu.check_unsafe_call();
  Gpu::capture_mode = mode;
  return status != CUDA_SUCCESS ? status : gpu.wait_for_context();
}
