#include "forensics/knowledge/exception_topic.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/pins.h"

namespace tfguard {

Topic topic_of(std::string_view exception_type, std::string_view message) {
  if (!pin_symptoms_in(message).empty() ||
      has_any(message, {"numpy.dtype size changed", "multiarray failed to import",
                        "was removed in the NumPy", "Protobuf Gencode", "operator torchvision::",
                        "compiled with different CUDA", "jaxlib is version", "jaxlib version",
                        "Another metric with the same name", "module 'ml_dtypes' has no"}))
    return Topic::kPackages;
  if (exception_type == "ImportError" ||
      has_any(message, {"shared object", "undefined symbol", "' not found (required by",
                        "ELF header", "ELF class", "file too short"}))
    return Topic::kLoading;
  if (has_any(message, {"by allocator cpu", "by allocator mklcpu"})) return Topic::kOther;
  if (has_any(message,
              {"libdevice", "ptxas", "No PTX compilation provider", "JIT compilation failed"}))
    return Topic::kXlaTools;
  if (has_any(exception_type, {"ResourceExhaustedError", "OutOfMemoryError"}) ||
      has_any(message, {"CUDA out of memory", "RESOURCE_EXHAUSTED"}))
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
  const bool is_gpu =
      says({"blas", "cublas", "cublaslt", "cuda", "cudnn", "cufft", "cusolver", "dnn", "fft", "gpu",
            "gpus", "nccl", "nvidia", "ptx"}) ||
      has_any(exception_type, {"InternalError", "UnknownError", "XlaRuntimeError"}) ||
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
