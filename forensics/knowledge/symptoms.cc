#include "forensics/knowledge/symptoms.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/pins.h"
#include "forensics/knowledge/status.h"

namespace tfguard {
namespace {

using enum Id;

struct Symptom {
  std::string_view wordings;  // Separated by "|". In one of them, "..." stands for any text.
  std::string_view meaning;
  std::vector<Id> causes;
  // Set if this decides what an exception is about. The first such row wins.
  std::optional<Topic> topic = {};
};

// clang-format off
std::vector<Symptom> symptom_table() { return {
  {"Illegal instruction (core dumped)|compiled to use AVX instructions|built using AVX instructions",
   "The build uses instructions that this processor lacks.", {kCpuUnsupported}},
  {"Descriptors cannot not be created directly|Descriptors cannot be created directly|Protobuf Gencode|cannot import name 'builder' from 'google.protobuf",
   "The installed protobuf does not fit the framework.", {kPackageConflict}, Topic::kPackages},
  {"_ARRAY_API not found|compiled using NumPy 1.x|Numpy is not available|numpy.dtype size changed|multiarray failed to import|"
   "module 'numpy' has no attribute|was removed in the NumPy|Cannot convert a symbolic Tensor...numpy",
   "The installed NumPy does not fit the framework, or one of its add-ons.", {kPackageConflict}, Topic::kPackages},
  {"operator torchvision::|compiled with different CUDA|jaxlib version...incompatible|jaxlib is version|Keras requires TensorFlow|"
   "Another metric with the same name|module 'ml_dtypes' has no|'str' object has no attribute 'decode'",
   "Two packages that must be of matching releases are not.", {kPackageConflict}, Topic::kPackages},
  {"GLIBCXX_...not found|CXXABI_...not found", "The C++ runtime that was loaded is too old.", {kLibstdcxxTooOld}, Topic::kLoading},
  {"GLIBC_2...not found", "The machine's C library is too old for this build.", {kGlibcTooOld}, Topic::kLoading},
  {"Loaded runtime CuDNN library|cuDNN version incompatibility|Outdated cuDNN installation",
   "The cuDNN that was loaded is not a version that the framework accepts.", {kCudnnMismatch}},
  {"libcuda.so.1: cannot open|Found no NVIDIA driver|kernel driver does not appear to be running",
   "NVIDIA's driver is not visible to the job.", {kDriverMissing, kLibraryOffPath}},
  {"driver is a stub library", "The job loaded a libcuda.so.1 that is only for linking.", {kDriverStub}},
  {"Driver/library version mismatch|does not match DSO version|unsupported display driver|forward compatibility was attempted",
   "The driver's library and its kernel module are of different versions.", {kDriverMismatch}},
  {"driver version is insufficient|driver on your system is too old",
   "The job found no driver that is new enough. CUDA says this too if it finds no driver at all.", {kDriverTooOld, kDriverMissing, kDriverStub}},
  {"compiled with an unsupported toolchain", "The driver is too old to compile this GPU code.", {kDriverTooOld}},
  {"no kernel image is available|is not compatible with the current PyTorch|invalid device function|invalid value for --gpu-architecture|Ignoring visible gpu device",
   "The build has no code for this GPU.", {kGpuUnsupported}},
  {"will be jit-compiled from PTX", "The build has no compiled code for this GPU.", {kGpuJit, kGpuUnsupported}},
  {"libdevice not found|Can't find libdevice|No PTX compilation provider|Couldn't invoke ptxas|Failed to launch ptxas|ptxas does not support|JIT compilation failed",
   "XLA lacks a tool that it needs to compile for the GPU.", {kXlaToolsMissing}, Topic::kXlaTools},
  {"invalid ELF header|file too short|wrong ELF class", "A library's file is not what its name says.", {kLibraryDamaged}, Topic::kLoading},
  {"cannot enable executable stack",
   "glibc 2.41 and later refuse a library that asks for an executable stack, as some old builds do. To cure that, run: patchelf --clear-execstack FILE", {kJobFailed}, Topic::kLoading},
  {"undefined symbol: _Z", "A C++ library lacks a function that another file needs.", {kPackageConflict, kCxxAbiMismatch, kLibraryMixed}},
  {"undefined symbol", "A library lacks a function that another file needs. The file that the message names is rarely the wrong one.", {kLibraryMixed, kPackageConflict}, Topic::kLoading},
  {"cannot open shared object file|Could not load dynamic library|Could not dlopen library",
   "The loader did not find a library. That is harmless for TensorRT's libnvinfer. A library that is not CUDA's, such as libGL, comes from a package of the system.", {kLibraryOffPath, kLibraryMissing}},
  {"Cannot dlopen some GPU libraries|Skipping registering GPU devices|Could not find cuda drivers|Falling back to cpu",
   "The framework gave up on the GPU, and runs on the CPU.", {kCpuFallback, kLibraryMissing, kLibraryOffPath, kDriverMissing}},
  {"Torch not compiled with CUDA enabled|CUDA-enabled jaxlib is not installed",
   "The installed build is for the CPU only. tfguard doctor --want plans an environment with a build for the GPU.", {kCpuFallback}},
  {"system not yet initialized", "On a machine with NVSwitch, NVIDIA's fabric manager is not running.", {kCallFailed}},
  {"no CUDA-capable device is detected|No CUDA GPUs are available", "The driver sees no GPU.", {kGpuHidden, kDriverMissing, kDriverMismatch}},
  {"busy or unavailable", "The GPU does not admit this process.", {kGpuBusy}},
  {"re-initialize CUDA in forked|CUDA error: initialization error", "CUDA could not start in this process.", {kCudaAfterFork}},
  {"uncorrectable ECC|uncorrectable NVLink|fallen off the bus|GPU is lost", "The GPU's hardware has failed.", {kGpuHardware}},
  {"illegal memory access|device-side assert|unspecified launch failure|misaligned address|illegal instruction was encountered",
   "An earlier kernel has faulted. The call that reports this is rarely the cause.", {kGpuFault}},
  {"by allocator cpu|by allocator mklcpu|DefaultCPUAllocator",
   "The job ran out of the host's memory, and not of the GPU's. Use a smaller batch, or ask the scheduler for more memory.", {kJobFailed}, Topic::kOther},
  {"OOM when allocating|CUDA out of memory|ResourceExhaustedError|RESOURCE_EXHAUSTED|ran out of memory trying to allocate",
   "The framework could not get the GPU memory that it asked for.", {kGpuMemory}, Topic::kGpuMemory},
  {"Blas ... launch failed|failed to run cuBLAS routine|failed to create cublas handle|without BLAS support",
   "cuBLAS could not start, or could not run a matrix product.", {kGpuUnsupported, kGpuMemory, kGpuFault, kLibraryMixed}},
  {"Failed to get convolution algorithm|Could not create cudnn handle|DNN library is not found|DNN library initialization failed|"
   "No algorithm worked|Unable to find a valid cuDNN algorithm|unable to find an engine",
   "cuDNN could not start, or could not run a convolution.", {kGpuMemory, kCudnnMismatch, kCudnnWrongCuda, kGpuUnsupported, kLibraryMixed}},
  {"had NaN values|had Inf values|loss: nan|loss = nan|Nan in summary histogram|returned nan values|NaN loss",
   "A value of the job has become NaN or Inf.", {kNonfiniteOutput, kGpuUnsupported, kKnownDefect}},
  {"Unable to register ... factory|TF-TRT Warning|NUMA node read from SysFS|binary is optimized|Your CPU supports instructions",
   "This message is harmless. Healthy jobs print it too.", {}},
}; }
// clang-format on

KnownMessage failed_start_named(const std::string& name, const std::string& letters) {
  const char* meaning = "CUDA could not start.";
  if (has_any(letters, {"stub"})) return {name, meaning, {kDriverStub}};
  if (has_any(letters, {"mismatch", "compat"})) return {name, meaning, {kDriverMismatch}};
  if (has_any(letters, {"insufficient"}))
    return {name, meaning, {kDriverTooOld, kDriverMissing, kDriverStub}};
  if (has_any(letters, {"nodevice"}))
    return {name, meaning, {kGpuHidden, kDriverMissing, kDriverMismatch}};
  return {name, meaning, {kCudaAfterFork, kCallFailed}};
}

KnownMessage about_status(const NamedStatus& status) {
  const std::string& name = status.name;
  switch (status.meaning) {
    case Meaning::kAnswer:
      return {name, "This status is an answer to a question, and not a failure.", {}};
    case Meaning::kNoStart:
      return failed_start_named(name, letters_and_digits(name));
    case Meaning::kOutOfMemory:
      return {name, "The library could not allocate memory.", {kGpuMemory}};
    case Meaning::kFault:
      if (is_hardware_fault(name)) return {name, "The GPU's hardware has failed.", {kGpuHardware}};
      return {name,
              "An earlier kernel has faulted. The call that reports this is rarely the cause.",
              {kGpuFault}};
    case Meaning::kNoCode:
      return {name, "There is no code that this GPU can run.", {kGpuUnsupported}};
    case Meaning::kPtxTooNew:
      return {name, "The driver is too old to compile this GPU code.", {kDriverTooOld}};
    case Meaning::kBusy:
      return {name, "The GPU does not admit this process.", {kGpuBusy}};
    case Meaning::kLaunchTooLarge:
      return {name, "A kernel needs more registers or threads than this GPU has.", {kCallFailed}};
    case Meaning::kNotSupported:
      return {name,
              "The library does not support this type or shape, at least on this GPU.",
              {kCallFailed, kGpuUnsupported}};
    case Meaning::kBadArgument:
      return {name, "The library refused an argument of the call.", {kCallFailed, kLibraryMixed}};
    default:
      if (has_any(name, {"PTX", "Ptx"}))
        return {
            name, "The driver could not compile the GPU code.", {kGpuUnsupported, kDriverTooOld}};
      if (!name.starts_with("CUBLAS") && !name.starts_with("CUDNN"))
        return {name, "A call failed. The status alone does not say why.", {kCallFailed}};
      return {name,
              "A call failed. The status alone does not say why.",
              {kGpuMemory, kGpuUnsupported, kGpuFault, kLibraryMixed, kCallFailed}};
  }
}

bool has_wording(const std::string& letters, std::string_view wording) {
  constexpr size_t kLongestGap = 200;
  const size_t gap = std::min(wording.find("..."), wording.size());
  const std::string start = letters_and_digits(wording.substr(0, gap));
  const std::string end = letters_and_digits(wording.substr(gap));
  for (size_t at = 0; (at = letters.find(start, at)) != std::string::npos; ++at) {
    if (has_any(std::string_view(letters).substr(at + start.size(), kLongestGap), {end}))
      return true;
  }
  return false;
}

std::optional<std::string> wording_in(const std::string& letters, const Symptom& symptom) {
  for (const std::string& wording : split(symptom.wordings, "|")) {
    if (has_wording(letters, wording)) return wording;
  }
  return std::nullopt;
}

std::vector<KnownMessage> statuses_in(std::string_view pasted, const std::string& letters) {
  std::vector<NamedStatus> found = all_statuses();
  std::erase_if(found, [&](const NamedStatus& one) { return !has_wording(letters, one.name); });
  // The driver and cudart spell some statuses with the same letters, and one name can start
  // another.
  std::ranges::stable_sort(found, std::greater(), [&](const NamedStatus& one) {
    return std::pair(letters_and_digits(one.name).size(), has_any(pasted, {one.name}));
  });
  std::vector<KnownMessage> distinct;
  for (const NamedStatus& status : found) {
    const auto holds_it = [&](const KnownMessage& longer) {
      return has_wording(letters_and_digits(longer.text), status.name);
    };
    if (std::ranges::none_of(distinct, holds_it)) distinct.push_back(about_status(status));
  }
  return distinct;
}

}  // namespace

std::vector<KnownMessage> known_messages_in(std::string_view pasted) {
  const std::string letters = letters_and_digits(pasted);
  std::vector<KnownMessage> found;
  for (const Symptom& symptom : symptom_table()) {
    const std::optional<std::string> wording = wording_in(letters, symptom);
    const auto says_more = [&](const KnownMessage& earlier) {
      return earlier.text.starts_with(*wording);
    };
    if (!wording || std::ranges::any_of(found, says_more)) continue;
    found.push_back({*wording, std::string(symptom.meaning), symptom.causes});
  }
  // TensorFlow reports a lack of either memory in the same words.
  if (has_any(pasted, {"by allocator cpu", "by allocator mklcpu"}))
    std::erase_if(found,
                  [](const KnownMessage& one) { return one.causes == std::vector{kGpuMemory}; });
  std::ranges::move(statuses_in(pasted, letters), std::back_inserter(found));
  std::stable_partition(found.begin(), found.end(),
                        [](const KnownMessage& one) { return !one.causes.empty(); });
  return found;
}

Topic topic_of(std::string_view exception_type, std::string_view message) {
  const std::string letters = letters_and_digits(message);
  std::optional<Topic> listed;
  for (const Symptom& symptom : symptom_table()) {
    if (!listed && wording_in(letters, symptom)) listed = symptom.topic;
  }
  if (listed == Topic::kPackages || !pin_symptoms_in(message).empty()) return Topic::kPackages;
  if (exception_type == "ImportError" ||
      has_any(message, {"shared object", "' not found (required by"}))
    return Topic::kLoading;
  if (listed) return *listed;
  if (has_any(message, {"libdevice", "ptxas"})) return Topic::kXlaTools;
  if (has_any(exception_type, {"ResourceExhaustedError", "OutOfMemoryError"}))
    return Topic::kGpuMemory;
  if (has_any(exception_type, {"NotFoundError", "KeyError", "PermissionError"}) &&
      !has_any(message, {"algorithm"}))
    return Topic::kOther;
  // Only whole words count. A path can hold any word, and so can the frames that TensorFlow quotes.
  std::vector<std::string> words;
  for (const std::string& line : split(lower_case(std::string(message)), "\n")) {
    if (has_any(line, {"file \""})) continue;
    for (const std::string& token : split(line, " \t")) {
      if (has_any(token, {"/"})) continue;
      for (std::string& word : split(token, ",.:;!?()[]{}'\"`=_-"))
        words.push_back(std::move(word));
    }
  }
  const auto says = [&](std::initializer_list<std::string_view> wanted) {
    return std::ranges::find_first_of(words, wanted) != words.end();
  };
  if (says({"nan", "nans", "inf", "infinity", "finite", "nonfinite", "diverged"}))
    return Topic::kBadValue;
  // Those types also wrap what the job's own Python raised in a generator or a callback.
  const bool is_from_callback = has_any(message, {"Traceback (most recent call last)"});
  const bool is_gpu =
      says({"blas", "cublas", "cublaslt", "cuda", "cudnn", "cufft", "cusolver", "dnn", "fft", "gpu",
            "gpus", "nccl", "nvidia", "ptx"}) ||
      (has_any(exception_type, {"InternalError", "UnknownError", "XlaRuntimeError"}) &&
       !is_from_callback) ||
      has_any(message, {"/device:GPU", "cudaGet", "cuInit", "No algorithm worked"});
  return is_gpu ? Topic::kGpu : Topic::kOther;
}

Symptoms symptoms_of(const UncaughtException& exception) {
  const std::string& message = exception.message;
  const bool lacks_package = message.starts_with("No module named") && !has_any(message, {"."});
  Symptoms symptoms{
      lacks_package || has_any(message, {"shared object", "' not found (required by"}),
      pin_symptoms_in(message)};
  if (exception.imports.empty() && exception.topic != Topic::kPackages &&
      exception.topic != Topic::kLoading)
    return symptoms;
  std::string words = normalized_package_name(message);
  std::ranges::replace_if(
      words,
      [](char c) {
        return c != '-' && letters_and_digits({&c, 1}).empty();
      },
      ' ');
  symptoms.names = split(words, " ");
  std::erase(symptoms.names, "");
  return symptoms;
}

}  // namespace tfguard
