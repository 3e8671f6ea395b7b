#include "shim/hooks/entry_points.h"

#include <algorithm>

namespace tfguard {
namespace {

// clang-format off
#define GEMM(name, type, is_strided)                                           \
  {name, Role::kBatchedGemm, {ElementType::type, is_strided, false}},          \
  {name "_64", Role::kBatchedGemm, {ElementType::type, is_strided, true}}

constexpr EntryPoint kEntryPoints[] = {
    GEMM("cublasHgemmBatched", kF16, false),
    GEMM("cublasSgemmBatched", kF32, false),
    GEMM("cublasDgemmBatched", kF64, false),
    GEMM("cublasCgemmBatched", kComplex32, false),
    GEMM("cublasZgemmBatched", kComplex64, false),
    GEMM("cublasGemmBatchedEx", kUnsupported, false),
    GEMM("cublasHgemmStridedBatched", kF16, true),
    GEMM("cublasSgemmStridedBatched", kF32, true),
    GEMM("cublasDgemmStridedBatched", kF64, true),
    GEMM("cublasCgemmStridedBatched", kComplex32, true),
    GEMM("cublasZgemmStridedBatched", kComplex64, true),
    GEMM("cublasGemmStridedBatchedEx", kUnsupported, true),
    {"cublasCreate_v2", Role::kCreatesBlasHandle},
    {"cublasGetProperty", Role::kGivesProperty},
    {"cublasGetMatrix", Role::kWaits},
    {"cublasGetVector", Role::kWaits},

    {"cublasLtGetProperty", Role::kGivesProperty},

    {"cudnnGetProperty", Role::kGivesProperty},
    {"cudnnGetVersion", Role::kGivesCudnnVersion},

    {"cudaRuntimeGetVersion", Role::kGivesRuntimeVersion},
    {"cudaDeviceSynchronize", Role::kWaits},
    {"cudaThreadSynchronize", Role::kWaits},
    {"cudaStreamSynchronize", Role::kWaits},
    {"cudaEventSynchronize", Role::kWaits},
    {"cudaMemcpy", Role::kWaits},
    {"cudaMemcpy2D", Role::kWaits},
    {"cudaStreamQuery", Role::kPolls},
    {"cudaEventQuery", Role::kPolls},
    {"cudaDeviceReset", Role::kResetsCurrentDevice},
    {"cudaThreadExit", Role::kResetsCurrentDevice},

    // Of the driver, only these are hooked.
    {"cuInit", Role::kInitialisesDriver},
    {"cuGetProcAddress", Role::kGivesProcAddress},
    {"cuGetProcAddress_v2", Role::kGivesProcAddress},
    {"cuCtxSynchronize", Role::kWaits},
    {"cuCtxSynchronize_v2", Role::kWaits},
    {"cuStreamSynchronize", Role::kWaits},
    {"cuEventSynchronize", Role::kWaits},
    {"cuMemcpyDtoH_v2", Role::kWaits},
    {"cuStreamQuery", Role::kPolls},
    {"cuEventQuery", Role::kPolls},
    {"cuCtxDetach", Role::kDestroysContext},
    {"cuCtxDestroy", Role::kDestroysContext},
    {"cuCtxDestroy_v2", Role::kDestroysContext},
    {"cuDevicePrimaryCtxReset", Role::kResetsDevice},
    {"cuDevicePrimaryCtxReset_v2", Role::kResetsDevice},
    {"cuDevicePrimaryCtxRelease", Role::kReleasesDevice},
    {"cuDevicePrimaryCtxRelease_v2", Role::kReleasesDevice},
};
#undef GEMM
// clang-format on

constexpr EntryPoint kPlain;

// They return text, a number or nothing.
constexpr std::string_view kWithoutStatus[] = {
    "cudaGetErrorName",      "cudaGetErrorString",       "cudaCreateChannelDesc",
    "cublasGetStatusName",   "cublasGetStatusString",    "cublasGetCudartVersion",
    "cublasXerbla",          "cublasLtGetStatusName",    "cublasLtGetStatusString",
    "cublasLtGetVersion",    "cublasLtGetCudartVersion", "cublasLtDisableCpuInstructionsSetMask",
    "cudnnGetErrorString",   "cudnnGetLastErrorString",  "cudnnGetVersion",
    "cudnnGetCudartVersion", "cudnnGetMaxDeviceVersion"};

}  // namespace

// cuSOLVER is hooked so that the GEMMs it runs on its own scratch memory count as nested.
bool is_hooked(Family family) {
  return family == Family::kDriver || family == Family::kCudart || family == Family::kCublas ||
         family == Family::kCublasLt || family == Family::kCudnn || family == Family::kCudnnPart ||
         family == Family::kCusolver;
}

bool is_hooked(Family family, std::string_view function) {
  if (family == Family::kDriver) return &entry_point(function) != &kPlain;
  // The other __cuda functions are the compiler's registration code, not API.
  return function.starts_with("cu") || function.starts_with("__cudaLaunchKernel");
}

const EntryPoint& entry_point(std::string_view function) {
  // The forms for the per-thread default stream behave alike.
  if (function.ends_with("_ptsz") || function.ends_with("_ptds")) function.remove_suffix(5);
  const auto* const found =
      std::find_if(std::begin(kEntryPoints), std::end(kEntryPoints),
                   [&](const EntryPoint& entry) { return entry.name == function; });
  return found == std::end(kEntryPoints) ? kPlain : *found;
}

bool returns_status(std::string_view function, bool has_v2) {
  // cuBLAS's legacy functions, such as cublasSdot, return the result itself.
  if (has_v2 && function.starts_with("cublas") && function != "cublasGetVersion") return false;
  return std::find(std::begin(kWithoutStatus), std::end(kWithoutStatus), function) ==
         std::end(kWithoutStatus);
}

}  // namespace tfguard
