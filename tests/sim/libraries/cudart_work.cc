// What PyTorch and XLA ask of cudart beyond what TensorFlow does: memory, streams and graphs.

#include "tests/sim/libraries/driver_link.h"

// NOLINTBEGIN(readability-identifier-naming): cudart's names.

SIM_EXPORT int cudaGetDeviceProperties(void* properties, int device);
SIM_EXPORT int cudaGetDeviceProperties_v2(void* properties, int device) {
  return cudaGetDeviceProperties(properties, device);
}

// The driver's function of like name takes the same arguments, and its statuses have like numbers.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments bring their own.
#define FORWARD(name, function, parameters, arguments)                     \
  SIM_EXPORT int name parameters {                                         \
    if (const CUresult status = sim::use_primary_context()) return status; \
    return SIM_DRIVER(function) arguments;                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

FORWARD(cudaDriverGetVersion, cuDriverGetVersion, (int* version), (version))
FORWARD(cudaDeviceSynchronize, cuCtxSynchronize, (), ())
FORWARD(cudaMalloc, cuMemAlloc, (CUdeviceptr * address, size_t bytes), (address, bytes))
FORWARD(cudaHostAlloc, cuMemHostAlloc, (void** host, size_t bytes, unsigned flags),
        (host, bytes, flags))
FORWARD(cudaStreamCreateWithPriority, cuStreamCreate, (CUstream * stream, unsigned flags),
        (stream, flags))
FORWARD(cudaStreamBeginCapture, cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode),
        (stream, mode))
FORWARD(cudaStreamEndCapture, cuStreamEndCapture, (CUstream stream, CUgraph* graph),
        (stream, graph))
FORWARD(cudaStreamIsCapturing, cuStreamIsCapturing,
        (CUstream stream, CUstreamCaptureStatus* capture), (stream, capture))
FORWARD(cudaThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode,
        (CUstreamCaptureMode * mode), (mode))
FORWARD(cudaGraphGetNodes, cuGraphGetNodes, (CUgraph graph, CUgraphNode* nodes, size_t* count),
        (graph, nodes, count))
FORWARD(cudaGraphInstantiateWithFlags, cuGraphInstantiate,
        (CUgraphExec * ready, CUgraph graph, uint64_t flags), (ready, graph, flags))
FORWARD(cudaGraphLaunch, cuGraphLaunch, (CUgraphExec graph, CUstream stream), (graph, stream))

// XLA launches its built-in kernels through the driver. They do nothing.
SIM_EXPORT int cudaGetFuncBySymbol(CUfunction* function, const void* /*symbol*/) {
  CUmodule module = nullptr;
  if (const CUresult status = SIM_DRIVER(cuModuleLoadData)(&module, "")) return status;
  return SIM_DRIVER(cuModuleGetFunction)(function, module, "built_in");
}

SIM_EXPORT int cudaStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* capture,
                                           uint64_t* id) {
  if (id) *id = 1;
  return cudaStreamIsCapturing(stream, capture);
}

SIM_EXPORT int cudaMemcpyAsync(void* to, void* from, size_t bytes, int kind, CUstream stream) {
  constexpr int kToDevice = 1;
  constexpr int kToHost = 2;
  const auto address = [](void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); };
  if (const CUresult status = sim::use_primary_context()) return status;
  if (kind == kToDevice) return SIM_DRIVER(cuMemcpyHtoDAsync)(address(to), from, bytes, stream);
  if (kind == kToHost) return SIM_DRIVER(cuMemcpyDtoHAsync)(to, address(from), bytes, stream);
  return SIM_DRIVER(cuMemcpyDtoDAsync)(address(to), address(from), bytes, stream);
}

// NOLINTEND(readability-identifier-naming)
