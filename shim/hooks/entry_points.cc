#include "shim/hooks/entry_points.h"

#include <algorithm>

#include "base/text.h"
#include "shim/hooks/arguments.h"
#include "shim/hooks/backend_descriptors.h"
#include "shim/hooks/handlers.h"

namespace tfguard {
namespace {

// The next four functions make roles whose handlers also run when one CUDA library calls another.
constexpr Role before(Role::Handler handler) {
  return {.before = handler, .matters_when_nested = true};
}
constexpr Role after(Role::Handler handler) {
  return {.after_success = handler, .matters_when_nested = true};
}

constexpr Role unrecorded(Role::Handler handler) {
  return {.after_success = handler, .matters_when_nested = true, .stays_out_of_trace = true};
}

constexpr Role unrecorded_before(Role::Handler handler) {
  return {.before = handler, .matters_when_nested = true, .stays_out_of_trace = true};
}

// The roles that several functions share.
constexpr Role kGemm{.decode = decode_gemm, .output = OutputKind::kGemm};
constexpr Role kConvolution{.decode = decode_convolution, .output = OutputKind::kConvolution};
constexpr Role kCreatesHandle{.after_success = after_new_handle};
constexpr Role kGivesProperty{.after_success = after_version_property};
constexpr Role kWaitsForAll{.after_success = after_wait, .waits = Waits::kForAllStreams};
constexpr Role kWaitsForStream{.after_success = after_wait, .waits = Waits::kForItsStream};
constexpr Role kWaitsForEvent{.after_success = after_wait, .waits = Waits::kForAnEvent};
constexpr Role kCopiesAndWaits{.after_success = after_wait, .waits = Waits::kForDefaultStream};
constexpr Role kLaunchesGraph{.after_success = after_graph_launch};
constexpr Role kLoadsCode{.loads_code = true};
constexpr Role kPolls{.after_success = after_wait, .polls = true};
constexpr Role kGivesProcAddress = after(after_proc_address);
constexpr Role kAllocatesUncounted = after(after_uncounted_allocation);
constexpr Role kReleasesDevice = after(after_device_release);
constexpr Role kBeginsCapture = before(before_stream_capture);
constexpr Role kDestroysContext = before(before_context_destruction);
constexpr Role kResetsDevice = before(before_device_reset);
constexpr Role kResetsCurrentDevice = before(before_current_device_reset);

// clang-format off
#define BLAS(name, type, batching, names_algorithm, is_gemv)                                     \
  {name, kGemm, {ElementType::type, Batching::batching, names_algorithm, false, is_gemv}}, \
  {name "_64", kGemm, {ElementType::type, Batching::batching, names_algorithm, true, is_gemv}}
#define GEMM(name, type, batching, names_algorithm) BLAS(name, type, batching, names_algorithm, false)
#define ALL_BATCHINGS(stem, plain_suffix, type, is_gemv)        \
  BLAS(stem plain_suffix, type, kNone, false, is_gemv),         \
  BLAS(stem "Batched", type, kPointerArrays, false, is_gemv),   \
  BLAS(stem "StridedBatched", type, kStrided, false, is_gemv)
#define TYPED_GEMMS(prefix, type) \
  ALL_BATCHINGS(prefix "gemm", "_v2", type, false), ALL_BATCHINGS(prefix "gemv", "_v2", type, true)
#define BOTH_VERSIONS(name, role) {name, role}, {name "_v2", role}

constexpr EntryPoint kEntryPoints[] = {
    ALL_BATCHINGS("cublasHgemm", "", kF16, false),
    TYPED_GEMMS("cublasS", kF32),
    TYPED_GEMMS("cublasD", kF64),
    TYPED_GEMMS("cublasC", kComplex32),
    TYPED_GEMMS("cublasZ", kComplex64),
    GEMM("cublasSgemmEx", kUnsupported, kNone, false),
    GEMM("cublasCgemmEx", kUnsupported, kNone, false),
    GEMM("cublasGemmEx", kUnsupported, kNone, true),
    GEMM("cublasGemmBatchedEx", kUnsupported, kPointerArrays, true),
    GEMM("cublasGemmStridedBatchedEx", kUnsupported, kStrided, true),
    {"cublasLtMatmul", {.decode = decode_lt_matmul, .output = OutputKind::kGemm}},
    {"cudnnConvolutionForward", kConvolution, {}, {Written::kActivations, 2, 4, 11, 0, 7, 10}},
    {"cudnnConvolutionBiasActivationForward", kConvolution, {}, {Written::kActivations, 2, 4, 16, 0, 7, 0}},
    {"cudnnConvolutionBackwardData", kConvolution, {}, {Written::kInputGradient, 11, 2, 11, 4, 7, 10}},
    {"cudnnConvolutionBackwardFilter", kConvolution, {}, {Written::kFilterGradient, 2, 11, 11, 4, 7, 10}},
    {"cudnnConvolutionBackwardBias", kConvolution, {}, {Written::kBiasGradient, 2, 0, 5, 2, 0, 0}},
    {"cudnnBackendExecute", {.decode = decode_backend_execution, .output = OutputKind::kConvolution}},

    {"cudnnBackendCreateDescriptor", {.after_success = after_descriptor_creation}},
    {"cudnnBackendSetAttribute", {.after_success = after_attribute_set}},
    {"cudnnBackendGetAttribute", {.after_success = after_attribute_read}},
    {"cudnnBackendInitialize", {.before = before_descriptor_reset}},
    {"cudnnBackendDestroyDescriptor", {.before = before_descriptor_reset}},

    {"cublasCreate_v2", kCreatesHandle},
    {"cublasLtCreate", kCreatesHandle},
    {"cudnnCreate", kCreatesHandle},
    {"cublasDestroy_v2", before(before_handle_destruction)},
    {"cudnnDestroy", before(before_handle_destruction)},
    {"cublasGetProperty", kGivesProperty},
    {"cublasGetMatrix", kCopiesAndWaits},
    {"cublasGetVector", kCopiesAndWaits},

    {"cublasLtGetProperty", kGivesProperty},

    {"cudnnGetProperty", kGivesProperty},
    {"cudnnGetVersion", {.after_success = after_cudnn_version}},

    {"cudaRuntimeGetVersion", {.after_success = after_runtime_version}},
    {"cudaDeviceSynchronize", kWaitsForAll},
    {"cudaThreadSynchronize", kWaitsForAll},
    {"cudaStreamSynchronize", kWaitsForStream},
    {"cudaEventSynchronize", kWaitsForEvent},
    {"cudaMemcpy", kCopiesAndWaits},
    {"cudaMemcpy2D", kCopiesAndWaits},
    {"cudaStreamQuery", kPolls},
    {"cudaEventQuery", kPolls},
    {"cudaGraphLaunch", kLaunchesGraph},
    {"cudaDeviceReset", kResetsCurrentDevice},
    {"cudaThreadExit", kResetsCurrentDevice},

    {"ncclCommGetAsyncError", {.after_success = after_nccl_error_query, .polls = true}},

    {"_fini", {.is_finalizer = true}},

    // The only hooked driver functions are these and the ones that may write device memory.
    {"cuDriverGetVersion", unrecorded(after_driver_version)},
    {"cuInit", {.after_success = after_driver_start, .matters_when_nested = true, .starts_driver = true}},
    {"cuGetProcAddress", kGivesProcAddress},
    {"cuGetProcAddress_v2", kGivesProcAddress},
    {"cuDevicePrimaryCtxRetain"},
    {"cuCtxCreate_v2"},
    {"cuCtxCreate_v3"},
    {"cuCtxCreate_v4"},
    {"cuGraphLaunch", kLaunchesGraph},
    // cudart's functions for graphs call these. An update from another graph brings that one's checks.
    BOTH_VERSIONS("cuGraphAddKernelNode", unrecorded(after_node_added)),
    BOTH_VERSIONS("cuGraphAddNode", unrecorded(after_node_added)),
    BOTH_VERSIONS("cuGraphKernelNodeSetParams", unrecorded_before(before_node_edit)),
    BOTH_VERSIONS("cuGraphNodeSetParams", unrecorded_before(before_node_edit)),
    BOTH_VERSIONS("cuGraphExecKernelNodeSetParams", unrecorded_before(before_executable_edit)),
    BOTH_VERSIONS("cuGraphExecNodeSetParams", unrecorded_before(before_executable_edit)),
    BOTH_VERSIONS("cuGraphRemoveDependencies", unrecorded_before(before_graph_rewiring)),
    {"cuGraphKernelNodeSetAttribute", unrecorded_before(before_node_edit)},
    {"cuGraphNodeSetEnabled", unrecorded_before(before_executable_edit)},
    {"cuGraphClone", unrecorded_before(before_graph_rewiring)},
    {"cuGraphDestroyNode", unrecorded_before(before_node_destruction)},
    {"cuGraphDestroy", unrecorded_before(before_graph_destruction)},
    BOTH_VERSIONS("cuEventElapsedTime", unrecorded(after_event_timing)),
    {"cuLaunchKernel", {.kernel_argument = 0}},
    {"cuLaunchCooperativeKernel", {.kernel_argument = 0}},
    {"cuLaunchKernelEx", {.kernel_argument = 1}},
    {"cuModuleLoad", kLoadsCode},
    {"cuModuleLoadData", kLoadsCode},
    {"cuModuleLoadDataEx", kLoadsCode},
    {"cuModuleLoadFatBinary", kLoadsCode},
    {"cuLibraryLoadData", kLoadsCode},
    {"cuLibraryLoadFromFile", kLoadsCode},
    {"cuModuleGetFunction", unrecorded(after_kernel_lookup)},
    {"cuLibraryGetKernel", unrecorded(after_kernel_lookup)},
    {"cuKernelGetFunction", unrecorded(after_kernel_conversion)},
    {"cuModuleUnload", unrecorded(after_code_unload)},
    {"cuLibraryUnload", unrecorded(after_code_unload)},
    {"cuMemcpyDtoHAsync_v2", unrecorded(after_read_back)},
    {"cuStreamBeginCapture", kBeginsCapture},
    {"cuStreamBeginCapture_v2", kBeginsCapture},
    {"cuStreamBeginCaptureToGraph", kBeginsCapture},
    {"cuCtxSetCurrent", {.polls = true}},
    {"cuMemGetInfo_v2", unrecorded(after_memory_query)},
    {"cuMemAlloc_v2", after(after_allocation)},
    {"cuMemFree_v2", before(before_free)},
    {"cuMemAllocAsync", kAllocatesUncounted},
    {"cuMemAllocFromPoolAsync", kAllocatesUncounted},
    {"cuMemAllocManaged", kAllocatesUncounted},
    {"cuMemAllocPitch_v2", kAllocatesUncounted},
    {"cuMemCreate", kAllocatesUncounted},
    {"cuCtxSynchronize", kWaitsForAll},
    {"cuCtxSynchronize_v2", kWaitsForAll},
    {"cuStreamSynchronize", kWaitsForStream},
    {"cuEventSynchronize", kWaitsForEvent},
    {"cuMemcpyDtoH_v2", kCopiesAndWaits},
    {"cuMemcpyPeer"},
    {"cuMemcpyPeerAsync"},
    {"cuStreamQuery", kPolls},
    {"cuEventQuery", kPolls},
    {"cuCtxDetach", kDestroysContext},
    {"cuCtxDestroy", kDestroysContext},
    {"cuCtxDestroy_v2", kDestroysContext},
    {"cuDevicePrimaryCtxReset", kResetsDevice},
    {"cuDevicePrimaryCtxReset_v2", kResetsDevice},
    {"cuDevicePrimaryCtxRelease", kReleasesDevice},
    {"cuDevicePrimaryCtxRelease_v2", kReleasesDevice},
};
#undef BOTH_VERSIONS
#undef TYPED_GEMMS
#undef ALL_BATCHINGS
#undef GEMM
#undef BLAS
// clang-format on

constexpr EntryPoint kPlain;

// These functions return text, a number or nothing, instead of a status.
constexpr std::string_view kWithoutStatus[] = {"cudaGetErrorName",
                                               "cudaGetErrorString",
                                               "cudaCreateChannelDesc",
                                               "cublasGetStatusName",
                                               "cublasGetStatusString",
                                               "cublasGetCudartVersion",
                                               "cublasXerbla",
                                               "cublasLtGetStatusName",
                                               "cublasLtGetStatusString",
                                               "cublasLtGetVersion",
                                               "cublasLtGetCudartVersion",
                                               "cublasLtDisableCpuInstructionsSetMask",
                                               "cudnnGetErrorString",
                                               "cudnnGetLastErrorString",
                                               "cudnnGetVersion",
                                               "cudnnGetCudartVersion",
                                               "cudnnGetMaxDeviceVersion",
                                               "cufftDebug",
                                               "cufftEnterCS",
                                               "cufftLeaveCS",
                                               "ncclGetErrorString",
                                               "ncclGetLastError",
                                               "ncclParamDumpAll",
                                               "ncclResetDebugInit",
                                               "ncclResetDebugInitInternal"};

// Arguments are counted in eight-byte words, of which a dim3 takes two.
constexpr std::pair<std::string_view, uint8_t> kStreamArguments[] = {
    {"cuGraphLaunch", 1},         {"cuLaunchCooperativeKernel", 8}, {"cuLaunchHostFunc", 0},
    {"cuLaunchKernel", 8},        {"cuMemcpy2DAsync_v2", 1},        {"cuMemcpy3DAsync_v2", 1},
    {"cuMemcpyAsync", 3},         {"cuMemcpyDtoDAsync_v2", 3},      {"cuMemcpyHtoDAsync_v2", 3},
    {"cuMemcpyPeerAsync", 5},     {"cuMemsetD16Async", 3},          {"cuMemsetD32Async", 3},
    {"cuMemsetD8Async", 3},       {"cudaGraphLaunch", 1},           {"cudaLaunchKernel", 7},
    {"cudaMemcpy2DAsync", 7},     {"cudaMemcpyAsync", 4},           {"cudaMemcpyPeerAsync", 5},
    {"cudaMemsetAsync", 3},       {"cublasLtMatmul", 15},           {"cuStreamSynchronize", 0},
    {"cudaStreamSynchronize", 0}, {"__cudaLaunchKernel", 7}};

// The variants for the per-thread default stream behave like the plain functions.
std::string_view without_stream_suffix(std::string_view function) {
  if (function.ends_with("_ptsz") || function.ends_with("_ptds")) function.remove_suffix(5);
  return function;
}

bool is_from_driver(std::string_view function) {
  return function.size() > 2 && function[2] >= 'A' && function[2] <= 'Z';
}

}  // namespace

// cuSOLVER is hooked so that the GEMMs it runs on its own scratch memory count as nested.
bool is_hooked(Family family) {
  return family == Family::kDriver || family == Family::kCudart || family == Family::kCublas ||
         family == Family::kCublasLt || family == Family::kCudnn || family == Family::kCudnnPart ||
         family == Family::kCusolver || family == Family::kCufft || family == Family::kNccl;
}

bool is_hooked(Family family, std::string_view function) {
  if (family == Family::kDriver)
    return &entry_point(function) != &kPlain || (is_from_driver(function) && may_write(function));
  if (family == Family::kNccl) return function.starts_with("nccl");
  // The other __cuda functions are the compiler's registration code, not API.
  return function.starts_with("cu") || function.starts_with("__cudaLaunchKernel");
}

bool is_recorded(Family family, std::string_view function) {
  const EntryPoint& entry = entry_point(function);
  return family != Family::kDriver || (&entry != &kPlain && !entry.role.stays_out_of_trace);
}

bool may_write(std::string_view function) {
  if (is_from_driver(function)) {
    return has_any(function, {"cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuMemset", "cuStreamWrite",
                              "cuStreamBatchMemOp", "cuMemBatchDecompress", "cuMemDiscard"}) &&
           !has_any(function, {"toH"});
  }
  if (function.starts_with("nccl"))
    return has_any(function,
                   {"Reduce", "Gather", "Scatter", "cast", "Send", "Recv", "toAll", "GroupEnd"});
  if (function.starts_with("cufft")) return has_any(function, {"Exec", "Memcpy"});
  return function == "cudnnSetTensor" || has_any(function, {"SetVector", "SetMatrix"}) ||
         !has_any(function, {"Get", "Set", "Peek", "Create", "Destroy", "Alloc", "alloc", "Free",
                             "Synchronize", "Query", "Init", "Event", "Register", "Capturing",
                             "Attribute", "Finalize", "_bufferSize"});
}

OutputKind output_kind_of(std::string_view function) {
  if (const Role& role = entry_point(function).role; role.decode) return role.output;
  const bool computes_products = has_any(
      function, {"gemm", "Gemm", "gemv", "GraphLaunch", "PopulateCudaGraph", "FusedOpsExecute",
                 "RNNForward", "RNNBackward", "AttnForward", "AttnBackward"});
  return computes_products && may_write(function) ? OutputKind::kOutOfScope : OutputKind::kNone;
}

std::optional<StreamArgument> stream_argument(std::string_view function) {
  if (has_any(function, {"LaunchKernelEx"})) return StreamArgument{0, true};
  for (const auto& [name, argument] : kStreamArguments) {
    if (name == without_stream_suffix(function)) return StreamArgument{argument};
  }
  return std::nullopt;
}

const EntryPoint& entry_point(std::string_view function) {
  function = without_stream_suffix(function);
  const auto* const found =
      std::find_if(std::begin(kEntryPoints), std::end(kEntryPoints),
                   [&](const EntryPoint& entry) { return entry.name == function; });
  return found == std::end(kEntryPoints) ? kPlain : *found;
}

bool returns_status(std::string_view function, bool has_v2) {
  // cuBLAS's legacy functions, such as cublasSdot, return the result itself.
  if (has_v2 && function.starts_with("cublas") && function != "cublasGetVersion") return false;
  // NCCL's device API computes teams, ranks and sizes.
  if (function.starts_with("ncclTeam") || function.ends_with("CalcSlots")) return false;
  return std::find(std::begin(kWithoutStatus), std::end(kWithoutStatus), function) ==
         std::end(kWithoutStatus);
}

}  // namespace tfguard
