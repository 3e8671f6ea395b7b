// The frameworks that tfguard knows. What a row cannot say is in a switch without a default, so a
// new row does not compile until each of those handles it.
#pragma once

#include <array>
#include <string_view>

namespace tfguard {

// TensorFlow's installation guide asks for AVX from 1.6 on, and JAX tests for it in its import.
// In `packages`, a star stands for any text. The first of `aliases` uses the GPU.
// clang-format off
#define TFGUARD_FRAMEWORKS(X)                                                                      \
  X(kTensorFlow, .id = "tensorflow", .title = "TensorFlow", .short_id = "tf",                      \
    .module = "tensorflow", .packages = "tensorflow tensorflow-gpu tensorflow-cpu nvidia-tensorflow", \
    .aliases = "nvidia-tensorflow tensorflow-gpu tensorflow tensorflow-base tensorflow-cpu tf",    \
    .conda_package = "tensorflow-gpu", .needs_avx_from = "1.6", .has_xla_from = "1.12",            \
    .has_channels_last = true, .memory_errors = "ResourceExhaustedError InternalError")            \
  X(kPyTorch, .id = "pytorch", .title = "PyTorch", .short_id = "pytorch",                          \
    .module = "torch", .packages = "torch", .aliases = "torch pytorch pytorch-gpu",                \
    .conda_package = "pytorch-gpu", .needs_avx_from = "", .has_xla_from = "",                      \
    .has_channels_last = false, .memory_errors = "OutOfMemoryError RuntimeError")                  \
  X(kJax, .id = "jax", .title = "JAX", .short_id = "jax",                                          \
    .module = "jaxlib", .packages = "jax jaxlib jax-cuda*", .aliases = "jaxlib jax",               \
    .conda_package = "jax", .needs_avx_from = "0", .has_xla_from = "0",                            \
    .has_channels_last = true, .memory_errors = "XlaRuntimeError JaxRuntimeError ValueError")
// clang-format on

#define TFGUARD_ENUMERATOR(name, ...) name,
enum class FrameworkName { TFGUARD_FRAMEWORKS(TFGUARD_ENUMERATOR) };
#undef TFGUARD_ENUMERATOR

struct FrameworkRow {
  FrameworkName name;
  std::string_view id;  // In traces and in JSON.
  std::string_view title;
  std::string_view short_id;  // In the name of a new environment.
  std::string_view module;    // The folder in site-packages that holds its native code.
  std::string_view packages;  // Those that it consists of.
  std::string_view aliases;   // What users write in a list of packages.
  std::string_view conda_package;
  std::string_view needs_avx_from;  // A version. Empty stands for never.
  std::string_view has_xla_from;
  bool has_channels_last;
  std::string_view memory_errors;  // The exceptions that it raises for a lack of GPU memory.
};

#define TFGUARD_ROW(enumerator, ...) FrameworkRow{.name = FrameworkName::enumerator, __VA_ARGS__},
inline constexpr std::array kFrameworks = {TFGUARD_FRAMEWORKS(TFGUARD_ROW)};
#undef TFGUARD_ROW

constexpr const FrameworkRow& row_of(FrameworkName name) {
  return kFrameworks.at(static_cast<size_t>(name));
}

}  // namespace tfguard
