// Every status of each hooked library, by number. The names are those of the headers of CUDA 10.0
// and 13.0, of cuDNN 8.9 and 9.19, and of NCCL 2.32. A status is a fault if the header says that
// the process must be started again, or that the GPU's memory or links have failed.
#pragma once

#include "forensics/knowledge/status.h"

namespace tfguard::status_tables {

using enum Meaning;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the rows read best in this order.
struct Status {
  int32_t number;
  char name[47];  // Without the library's prefix. A pointer would have to be relocated.
  Meaning meaning = kOther;
};

// clang-format off
constexpr Status kDriver[] = {
    {1, "INVALID_VALUE", kBadArgument}, {2, "OUT_OF_MEMORY", kOutOfMemory}, {3, "NOT_INITIALIZED"},
    {4, "DEINITIALIZED", kAnswer}, {5, "PROFILER_DISABLED", kAnswer},
    {6, "PROFILER_NOT_INITIALIZED", kAnswer}, {7, "PROFILER_ALREADY_STARTED", kAnswer},
    {8, "PROFILER_ALREADY_STOPPED", kAnswer}, {34, "STUB_LIBRARY", kNoStart},
    {36, "CALL_REQUIRES_NEWER_DRIVER"}, {46, "DEVICE_UNAVAILABLE", kBusy}, {100, "NO_DEVICE", kNoStart},
    {101, "INVALID_DEVICE"}, {102, "DEVICE_NOT_LICENSED"}, {200, "INVALID_IMAGE"},
    {201, "INVALID_CONTEXT"}, {202, "CONTEXT_ALREADY_CURRENT"}, {205, "MAP_FAILED"},
    {206, "UNMAP_FAILED"}, {207, "ARRAY_IS_MAPPED"}, {208, "ALREADY_MAPPED"},
    {209, "NO_BINARY_FOR_GPU", kNoCode}, {210, "ALREADY_ACQUIRED"}, {211, "NOT_MAPPED"},
    {212, "NOT_MAPPED_AS_ARRAY"}, {213, "NOT_MAPPED_AS_POINTER"},
    {214, "ECC_UNCORRECTABLE", kFault}, {215, "UNSUPPORTED_LIMIT"}, {216, "CONTEXT_ALREADY_IN_USE"},
    {217, "PEER_ACCESS_UNSUPPORTED", kAnswer}, {218, "INVALID_PTX"},
    {219, "INVALID_GRAPHICS_CONTEXT"}, {220, "NVLINK_UNCORRECTABLE", kFault},
    {221, "JIT_COMPILER_NOT_FOUND"}, {222, "UNSUPPORTED_PTX_VERSION", kPtxTooNew},
    {223, "JIT_COMPILATION_DISABLED"}, {224, "UNSUPPORTED_EXEC_AFFINITY"},
    {225, "UNSUPPORTED_DEVSIDE_SYNC"}, {226, "CONTAINED", kFault}, {300, "INVALID_SOURCE"},
    {301, "FILE_NOT_FOUND"}, {302, "SHARED_OBJECT_SYMBOL_NOT_FOUND"},
    {303, "SHARED_OBJECT_INIT_FAILED"}, {304, "OPERATING_SYSTEM"}, {400, "INVALID_HANDLE"},
    {401, "ILLEGAL_STATE"}, {402, "LOSSY_QUERY"}, {500, "NOT_FOUND"}, {600, "NOT_READY", kAnswer},
    {700, "ILLEGAL_ADDRESS", kFault}, {701, "LAUNCH_OUT_OF_RESOURCES", kLaunchTooLarge},
    {702, "LAUNCH_TIMEOUT", kFault}, {703, "LAUNCH_INCOMPATIBLE_TEXTURING"},
    {704, "PEER_ACCESS_ALREADY_ENABLED", kAnswer}, {705, "PEER_ACCESS_NOT_ENABLED", kAnswer},
    {708, "PRIMARY_CONTEXT_ACTIVE", kAnswer}, {709, "CONTEXT_IS_DESTROYED"},
    {710, "ASSERT", kFault}, {711, "TOO_MANY_PEERS"},
    {712, "HOST_MEMORY_ALREADY_REGISTERED", kAnswer}, {713, "HOST_MEMORY_NOT_REGISTERED"},
    {714, "HARDWARE_STACK_ERROR", kFault}, {715, "ILLEGAL_INSTRUCTION", kFault},
    {716, "MISALIGNED_ADDRESS", kFault}, {717, "INVALID_ADDRESS_SPACE", kFault},
    {718, "INVALID_PC", kFault}, {719, "LAUNCH_FAILED", kFault},
    {720, "COOPERATIVE_LAUNCH_TOO_LARGE"}, {721, "TENSOR_MEMORY_LEAK", kFault},
    {800, "NOT_PERMITTED"}, {801, "NOT_SUPPORTED", kNotSupported},
    {802, "SYSTEM_NOT_READY", kNoStart}, {803, "SYSTEM_DRIVER_MISMATCH", kNoStart},
    {804, "COMPAT_NOT_SUPPORTED_ON_DEVICE", kNoStart}, {805, "MPS_CONNECTION_FAILED", kBusy},
    {806, "MPS_RPC_FAILURE", kBusy}, {807, "MPS_SERVER_NOT_READY", kBusy}, {808, "MPS_MAX_CLIENTS_REACHED", kBusy},
    {809, "MPS_MAX_CONNECTIONS_REACHED", kBusy}, {810, "MPS_CLIENT_TERMINATED", kFault},
    {811, "CDP_NOT_SUPPORTED", kNotSupported}, {812, "CDP_VERSION_MISMATCH"},
    {900, "STREAM_CAPTURE_UNSUPPORTED"}, {901, "STREAM_CAPTURE_INVALIDATED"},
    {902, "STREAM_CAPTURE_MERGE"}, {903, "STREAM_CAPTURE_UNMATCHED"},
    {904, "STREAM_CAPTURE_UNJOINED"}, {905, "STREAM_CAPTURE_ISOLATION"},
    {906, "STREAM_CAPTURE_IMPLICIT"}, {907, "CAPTURED_EVENT"}, {908, "STREAM_CAPTURE_WRONG_THREAD"},
    {909, "TIMEOUT"}, {910, "GRAPH_EXEC_UPDATE_FAILURE"}, {911, "EXTERNAL_DEVICE", kFault},
    {912, "INVALID_CLUSTER_SIZE"}, {913, "FUNCTION_NOT_LOADED"}, {914, "INVALID_RESOURCE_TYPE"},
    {915, "INVALID_RESOURCE_CONFIGURATION"}, {916, "KEY_ROTATION"}, {999, "UNKNOWN"},
};

// From cudart 10.1 on.
constexpr Status kCudart[] = {
    {1, "InvalidValue", kBadArgument}, {2, "MemoryAllocation", kOutOfMemory},
    {3, "InitializationError", kNoStart}, {4, "CudartUnloading", kAnswer},
    {5, "ProfilerDisabled", kAnswer}, {6, "ProfilerNotInitialized", kAnswer},
    {7, "ProfilerAlreadyStarted", kAnswer}, {8, "ProfilerAlreadyStopped", kAnswer},
    {9, "InvalidConfiguration"}, {12, "InvalidPitchValue"}, {13, "InvalidSymbol"},
    {16, "InvalidHostPointer"}, {17, "InvalidDevicePointer"}, {18, "InvalidTexture"},
    {19, "InvalidTextureBinding"}, {20, "InvalidChannelDescriptor"}, {21, "InvalidMemcpyDirection"},
    {22, "AddressOfConstant"}, {23, "TextureFetchFailed"}, {24, "TextureNotBound"},
    {25, "SynchronizationError"}, {26, "InvalidFilterSetting"}, {27, "InvalidNormSetting"},
    {28, "MixedDeviceExecution"}, {31, "NotYetImplemented"}, {32, "MemoryValueTooLarge"},
    {34, "StubLibrary", kNoStart}, {35, "InsufficientDriver", kNoStart},
    {36, "CallRequiresNewerDriver"}, {37, "InvalidSurface"}, {43, "DuplicateVariableName"},
    {44, "DuplicateTextureName"}, {45, "DuplicateSurfaceName"}, {46, "DevicesUnavailable", kBusy},
    {49, "IncompatibleDriverContext"}, {52, "MissingConfiguration"},
    {53, "PriorLaunchFailure", kFault}, {65, "LaunchMaxDepthExceeded"}, {66, "LaunchFileScopedTex"},
    {67, "LaunchFileScopedSurf"}, {68, "SyncDepthExceeded"}, {69, "LaunchPendingCountExceeded"},
    {98, "InvalidDeviceFunction", kNoCode}, {100, "NoDevice", kNoStart}, {101, "InvalidDevice"},
    {102, "DeviceNotLicensed"}, {103, "SoftwareValidityNotEstablished"}, {127, "StartupFailure"},
    {200, "InvalidKernelImage"}, {201, "DeviceUninitialized"}, {205, "MapBufferObjectFailed"},
    {206, "UnmapBufferObjectFailed"}, {207, "ArrayIsMapped"}, {208, "AlreadyMapped"},
    {209, "NoKernelImageForDevice", kNoCode}, {210, "AlreadyAcquired"}, {211, "NotMapped"},
    {212, "NotMappedAsArray"}, {213, "NotMappedAsPointer"}, {214, "ECCUncorrectable", kFault},
    {215, "UnsupportedLimit"}, {216, "DeviceAlreadyInUse"}, {217, "PeerAccessUnsupported", kAnswer},
    {218, "InvalidPtx"}, {219, "InvalidGraphicsContext"}, {220, "NvlinkUncorrectable", kFault},
    {221, "JitCompilerNotFound"}, {222, "UnsupportedPtxVersion", kPtxTooNew}, {223, "JitCompilationDisabled"},
    {224, "UnsupportedExecAffinity"}, {225, "UnsupportedDevSideSync"}, {226, "Contained", kFault},
    {300, "InvalidSource"}, {301, "FileNotFound"}, {302, "SharedObjectSymbolNotFound"},
    {303, "SharedObjectInitFailed"}, {304, "OperatingSystem"}, {400, "InvalidResourceHandle"},
    {401, "IllegalState"}, {402, "LossyQuery"}, {500, "SymbolNotFound"}, {600, "NotReady", kAnswer},
    {700, "IllegalAddress", kFault}, {701, "LaunchOutOfResources", kLaunchTooLarge}, {702, "LaunchTimeout", kFault},
    {703, "LaunchIncompatibleTexturing"}, {704, "PeerAccessAlreadyEnabled", kAnswer},
    {705, "PeerAccessNotEnabled", kAnswer}, {708, "SetOnActiveProcess", kAnswer},
    {709, "ContextIsDestroyed"}, {710, "Assert", kFault}, {711, "TooManyPeers"},
    {712, "HostMemoryAlreadyRegistered", kAnswer}, {713, "HostMemoryNotRegistered"},
    {714, "HardwareStackError", kFault}, {715, "IllegalInstruction", kFault},
    {716, "MisalignedAddress", kFault}, {717, "InvalidAddressSpace", kFault},
    {718, "InvalidPc", kFault}, {719, "LaunchFailure", kFault}, {720, "CooperativeLaunchTooLarge"},
    {721, "TensorMemoryLeak", kFault}, {800, "NotPermitted"}, {801, "NotSupported", kNotSupported},
    {802, "SystemNotReady", kNoStart}, {803, "SystemDriverMismatch", kNoStart},
    {804, "CompatNotSupportedOnDevice", kNoStart}, {805, "MpsConnectionFailed", kBusy},
    {806, "MpsRpcFailure", kBusy}, {807, "MpsServerNotReady", kBusy}, {808, "MpsMaxClientsReached", kBusy},
    {809, "MpsMaxConnectionsReached", kBusy}, {810, "MpsClientTerminated", kFault},
    {811, "CdpNotSupported", kNotSupported}, {812, "CdpVersionMismatch"},
    {900, "StreamCaptureUnsupported"}, {901, "StreamCaptureInvalidated"},
    {902, "StreamCaptureMerge"}, {903, "StreamCaptureUnmatched"}, {904, "StreamCaptureUnjoined"},
    {905, "StreamCaptureIsolation"}, {906, "StreamCaptureImplicit"}, {907, "CapturedEvent"},
    {908, "StreamCaptureWrongThread"}, {909, "Timeout"}, {910, "GraphExecUpdateFailure"},
    {911, "ExternalDevice", kFault}, {912, "InvalidClusterSize"}, {913, "FunctionNotLoaded"},
    {914, "InvalidResourceType"}, {915, "InvalidResourceConfiguration"}, {999, "Unknown"},
    {10000, "ApiFailureBase"},
};

constexpr Status kCudartTo10[] = {
    {1, "MissingConfiguration"}, {2, "MemoryAllocation", kOutOfMemory},
    {3, "InitializationError", kNoStart}, {4, "LaunchFailure", kFault},
    {5, "PriorLaunchFailure", kFault}, {6, "LaunchTimeout", kFault}, {7, "LaunchOutOfResources", kLaunchTooLarge},
    {8, "InvalidDeviceFunction", kNoCode}, {9, "InvalidConfiguration"}, {10, "InvalidDevice"},
    {11, "InvalidValue", kBadArgument}, {12, "InvalidPitchValue"}, {13, "InvalidSymbol"},
    {14, "MapBufferObjectFailed"}, {15, "UnmapBufferObjectFailed"}, {16, "InvalidHostPointer"},
    {17, "InvalidDevicePointer"}, {18, "InvalidTexture"}, {19, "InvalidTextureBinding"},
    {20, "InvalidChannelDescriptor"}, {21, "InvalidMemcpyDirection"}, {22, "AddressOfConstant"},
    {23, "TextureFetchFailed"}, {24, "TextureNotBound"}, {25, "SynchronizationError"},
    {26, "InvalidFilterSetting"}, {27, "InvalidNormSetting"}, {28, "MixedDeviceExecution"},
    {29, "CudartUnloading", kAnswer}, {30, "Unknown"}, {31, "NotYetImplemented"},
    {32, "MemoryValueTooLarge"}, {33, "InvalidResourceHandle"}, {34, "NotReady", kAnswer},
    {35, "InsufficientDriver", kNoStart}, {36, "SetOnActiveProcess", kAnswer},
    {37, "InvalidSurface"}, {38, "NoDevice", kNoStart}, {39, "ECCUncorrectable", kFault},
    {40, "SharedObjectSymbolNotFound"}, {41, "SharedObjectInitFailed"}, {42, "UnsupportedLimit"},
    {43, "DuplicateVariableName"}, {44, "DuplicateTextureName"}, {45, "DuplicateSurfaceName"},
    {46, "DevicesUnavailable", kBusy}, {47, "InvalidKernelImage"}, {48, "NoKernelImageForDevice", kNoCode},
    {49, "IncompatibleDriverContext"}, {50, "PeerAccessAlreadyEnabled", kAnswer},
    {51, "PeerAccessNotEnabled", kAnswer}, {54, "DeviceAlreadyInUse"},
    {55, "ProfilerDisabled", kAnswer}, {56, "ProfilerNotInitialized", kAnswer},
    {57, "ProfilerAlreadyStarted", kAnswer}, {58, "ProfilerAlreadyStopped", kAnswer},
    {59, "Assert", kFault}, {60, "TooManyPeers"}, {61, "HostMemoryAlreadyRegistered", kAnswer},
    {62, "HostMemoryNotRegistered"}, {63, "OperatingSystem"},
    {64, "PeerAccessUnsupported", kAnswer}, {65, "LaunchMaxDepthExceeded"},
    {66, "LaunchFileScopedTex"}, {67, "LaunchFileScopedSurf"}, {68, "SyncDepthExceeded"},
    {69, "LaunchPendingCountExceeded"}, {70, "NotPermitted"}, {71, "NotSupported", kNotSupported},
    {72, "HardwareStackError", kFault}, {73, "IllegalInstruction", kFault},
    {74, "MisalignedAddress", kFault}, {75, "InvalidAddressSpace", kFault},
    {76, "InvalidPc", kFault}, {77, "IllegalAddress", kFault}, {78, "InvalidPtx"},
    {79, "InvalidGraphicsContext"}, {80, "NvlinkUncorrectable", kFault},
    {81, "JitCompilerNotFound"}, {82, "CooperativeLaunchTooLarge"},
    {83, "SystemNotReady", kNoStart}, {84, "IllegalState"}, {127, "StartupFailure"},
    {900, "StreamCaptureUnsupported"}, {901, "StreamCaptureInvalidated"},
    {902, "StreamCaptureMerge"}, {903, "StreamCaptureUnmatched"}, {904, "StreamCaptureUnjoined"},
    {905, "StreamCaptureIsolation"}, {906, "StreamCaptureImplicit"}, {907, "CapturedEvent"},
    {10000, "ApiFailureBase"},
};

// From cuDNN 9 on.
constexpr Status kCudnn[] = {
    {1001, "NOT_INITIALIZED"}, {1002, "SUBLIBRARY_VERSION_MISMATCH"},
    {1003, "SERIALIZATION_VERSION_MISMATCH"}, {1004, "DEPRECATED"}, {1005, "LICENSE_ERROR"},
    {1006, "RUNTIME_IN_PROGRESS", kAnswer}, {1007, "RUNTIME_FP_OVERFLOW"},
    {1008, "SUBLIBRARY_LOADING_FAILED"}, {2000, "BAD_PARAM", kBadArgument},
    {2001, "INVALID_VALUE", kBadArgument}, {2002, "BAD_PARAM_NULL_POINTER", kBadArgument},
    {2003, "BAD_PARAM_MISALIGNED_POINTER", kBadArgument},
    {2004, "BAD_PARAM_NOT_FINALIZED", kBadArgument}, {2005, "BAD_PARAM_OUT_OF_BOUND", kBadArgument},
    {2006, "BAD_PARAM_SIZE_INSUFFICIENT", kBadArgument},
    {2007, "BAD_PARAM_STREAM_MISMATCH", kBadArgument},
    {2008, "BAD_PARAM_SHAPE_MISMATCH", kBadArgument},
    {2009, "BAD_PARAM_DUPLICATED_ENTRIES", kBadArgument},
    {2010, "BAD_PARAM_ATTRIBUTE_TYPE", kBadArgument},
    {2011, "BAD_PARAM_CUDA_GRAPH_MISMATCH", kBadArgument},
    {2012, "BAD_PARAM_DESCRIPTOR_TYPE", kBadArgument}, {3000, "NOT_SUPPORTED", kNotSupported},
    {3001, "NOT_SUPPORTED_GRAPH_PATTERN", kNotSupported},
    {3002, "NOT_SUPPORTED_SHAPE", kNotSupported}, {3003, "NOT_SUPPORTED_DATA_TYPE", kNotSupported},
    {3004, "NOT_SUPPORTED_LAYOUT", kNotSupported},
    {3005, "NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER", kNotSupported},
    {3006, "NOT_SUPPORTED_INCOMPATIBLE_CUDART", kNotSupported},
    {3007, "NOT_SUPPORTED_ARCH_MISMATCH", kNotSupported},
    {3008, "NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING", kNotSupported},
    {3009, "NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE", kNotSupported},
    {3010, "NOT_SUPPORTED_SHARED_MEMORY_INSUFFICIENT", kNotSupported},
    {3011, "NOT_SUPPORTED_PADDING", kNotSupported},
    {3012, "NOT_SUPPORTED_BAD_LAUNCH_PARAM", kNotSupported},
    {3013, "NOT_SUPPORTED_CUDA_GRAPH_NATIVE_API", kNotSupported},
    {3014, "NOT_SUPPORTED_INVALID_DYNAMIC_SHAPE", kNotSupported}, {4000, "INTERNAL_ERROR"},
    {4001, "INTERNAL_ERROR_COMPILATION_FAILED"}, {4002, "INTERNAL_ERROR_UNEXPECTED_VALUE"},
    {4003, "INTERNAL_ERROR_HOST_ALLOCATION_FAILED"},
    {4004, "INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", kOutOfMemory},
    {4005, "INTERNAL_ERROR_BAD_LAUNCH_PARAM"}, {4006, "INTERNAL_ERROR_TEXTURE_CREATION_FAILED"},
    {5000, "EXECUTION_FAILED"}, {5001, "EXECUTION_FAILED_CUDA_DRIVER"},
    {5002, "EXECUTION_FAILED_CUBLAS"}, {5003, "EXECUTION_FAILED_CUDART"},
    {5004, "EXECUTION_FAILED_CURAND"},
};

constexpr Status kCudnnTo8[] = {
    {1, "NOT_INITIALIZED"}, {2, "ALLOC_FAILED", kOutOfMemory}, {3, "BAD_PARAM", kBadArgument},
    {4, "INTERNAL_ERROR"}, {5, "INVALID_VALUE", kBadArgument}, {6, "ARCH_MISMATCH", kNotSupported},
    {7, "MAPPING_ERROR"}, {8, "EXECUTION_FAILED"}, {9, "NOT_SUPPORTED", kNotSupported},
    {10, "LICENSE_ERROR"}, {11, "RUNTIME_PREREQUISITE_MISSING"},
    {12, "RUNTIME_IN_PROGRESS", kAnswer}, {13, "RUNTIME_FP_OVERFLOW"}, {14, "VERSION_MISMATCH"},
};

constexpr Status kCublas[] = {
    {1, "NOT_INITIALIZED"}, {3, "ALLOC_FAILED", kOutOfMemory}, {7, "INVALID_VALUE", kBadArgument},
    {8, "ARCH_MISMATCH", kNotSupported}, {11, "MAPPING_ERROR"}, {13, "EXECUTION_FAILED"},
    {14, "INTERNAL_ERROR"}, {15, "NOT_SUPPORTED", kNotSupported}, {16, "LICENSE_ERROR"},
};

constexpr Status kCusolver[] = {
    {1, "NOT_INITIALIZED"}, {2, "ALLOC_FAILED", kOutOfMemory}, {3, "INVALID_VALUE", kBadArgument},
    {4, "ARCH_MISMATCH", kNotSupported}, {5, "MAPPING_ERROR"}, {6, "EXECUTION_FAILED"},
    {7, "INTERNAL_ERROR"}, {8, "MATRIX_TYPE_NOT_SUPPORTED", kNotSupported},
    {9, "NOT_SUPPORTED", kNotSupported}, {10, "ZERO_PIVOT"}, {11, "INVALID_LICENSE"},
    {12, "IRS_PARAMS_NOT_INITIALIZED"}, {13, "IRS_PARAMS_INVALID", kBadArgument},
    {14, "IRS_PARAMS_INVALID_PREC", kBadArgument}, {15, "IRS_PARAMS_INVALID_REFINE", kBadArgument},
    {16, "IRS_PARAMS_INVALID_MAXITER", kBadArgument}, {20, "IRS_INTERNAL_ERROR"},
    {21, "IRS_NOT_SUPPORTED", kNotSupported}, {22, "IRS_OUT_OF_RANGE"},
    {23, "IRS_NRHS_NOT_SUPPORTED_FOR_REFINE_GMRES", kNotSupported},
    {25, "IRS_INFOS_NOT_INITIALIZED"}, {26, "IRS_INFOS_NOT_DESTROYED"}, {30, "IRS_MATRIX_SINGULAR"},
    {31, "INVALID_WORKSPACE", kBadArgument},
};

constexpr Status kCufft[] = {
    {1, "INVALID_PLAN", kBadArgument}, {2, "ALLOC_FAILED", kOutOfMemory},
    {3, "INVALID_TYPE", kBadArgument}, {4, "INVALID_VALUE", kBadArgument}, {5, "INTERNAL_ERROR"},
    {6, "EXEC_FAILED"}, {7, "SETUP_FAILED"}, {8, "INVALID_SIZE", kBadArgument},
    {9, "UNALIGNED_DATA", kBadArgument}, {10, "INCOMPLETE_PARAMETER_LIST", kBadArgument},
    {11, "INVALID_DEVICE"}, {12, "PARSE_ERROR"}, {13, "NO_WORKSPACE"},
    {14, "NOT_IMPLEMENTED", kNotSupported}, {15, "LICENSE_ERROR"},
    {16, "NOT_SUPPORTED", kNotSupported}, {17, "MISSING_DEPENDENCY"}, {18, "NVRTC_FAILURE"},
    {19, "NVJITLINK_FAILURE"}, {20, "NVSHMEM_FAILURE"},
};

constexpr Status kNccl[] = {
    {1, "UnhandledCudaError"}, {2, "SystemError"}, {3, "InternalError"},
    {4, "InvalidArgument", kBadArgument}, {5, "InvalidUsage", kBadArgument}, {6, "RemoteError"},
    {7, "InProgress", kAnswer}, {8, "Timeout"},
};
// clang-format on

}  // namespace tfguard::status_tables
