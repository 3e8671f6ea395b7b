// The names of enumerators in the log, the JSON and the trace. Never change a name.
#pragma once

#include <array>
#include <string_view>
#include <tuple>

#include "forensics/facts/facts.h"

namespace tfguard {

template <class... Words>
constexpr std::array<std::string_view, sizeof...(Words)> words(Words... list) {
  return {list...};
}

constexpr auto names(SearchSource /*tag*/) {
  return words("unknown", "path", "rpath", "ld_library_path", "runpath", "ld.so.cache", "default",
               "preload", "already-loaded");
}
constexpr auto names(VersionSource /*tag*/) {
  return words("unknown", "answer", "binary", "file-name", "package", "soname", "build-info",
               "table");
}
constexpr auto names(Topic /*tag*/) {
  return words("other", "loading", "gpu", "gpu-memory", "bad-value", "packages", "xla-tools");
}
constexpr auto names(FrameworkName /*tag*/) {
  return std::apply([](const auto&... rows) { return words(rows.id...); }, kFrameworks);
}
constexpr auto names(LoadState /*tag*/) { return words("requested", "loaded", "failed"); }
constexpr auto names(ElementType /*tag*/) {
  return words("other", "fp16", "bf16", "fp32", "fp64", "complex64", "complex128");
}
constexpr auto names(Transpose /*tag*/) { return words("N", "T", "C"); }
constexpr auto names(Precision /*tag*/) {
  return words("unknown", "fp16", "bf16", "tf32", "fp32", "fp64");
}
constexpr auto names(Verdict /*tag*/) {
  return words("unknown", "right", "wrong", "bad-a", "bad-b", "bad-alpha", "bad-bias", "overflow",
               "may-overflow", "library");
}
constexpr auto names(Written /*tag*/) {
  return words("activations", "input-gradient", "filter-gradient", "bias-gradient");
}
constexpr auto names(GraphKind /*tag*/) {
  return words("attention", "attention-gradient", "product", "normalisation", "other");
}
constexpr auto names(Source /*tag*/) {
  return words("op", "optimiser", "data", "weights", "earlier");
}
constexpr auto names(Hazard /*tag*/) {
  return words("other", "log", "root", "power", "division", "exponential", "domain", "mask",
               "empty-mean", "alignment", "overflow", "data", "weights", "optimiser", "fp16-range");
}
constexpr auto names(Compiler /*tag*/) { return words("none", "xla", "torch.compile"); }
constexpr auto names(Gradients /*tag*/) { return words("unknown", "clean", "bad"); }
constexpr auto names(Skip /*tag*/) {
  return words("pending", "disabled", "sampled", "call-failed", "empty", "unsupported-type",
               "stream-capture", "after-fork", "no-driver", "no-context", "no-stream",
               "setup-failed", "launch-error", "ring-full", "unknown-layout", "too-many-captured",
               "unseen-plan", "unknown-operation", "padded-attention", "intermediate",
               "graph-edited");
}

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names(Enum{}).at(static_cast<size_t>(value));
}

}  // namespace tfguard
