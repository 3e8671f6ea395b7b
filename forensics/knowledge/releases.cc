#include "forensics/knowledge/releases.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/wheel_table.h"
#include "loader/frameworks/installed.h"

namespace tfguard {
namespace {

// No metadata names the minor version of cuDNN that these TensorFlows were compiled with.
struct CompiledCudnn {
  std::string_view since;
  std::string_view cuda;
  std::string_view cudnn;
};

struct NvidiaBuild {
  FrameworkWheel wheel;
  std::string_view image;
  std::string_view source;
};

// A build of PyTorch for another CUDA than PyPI's, on PyTorch's own index.
struct PyTorchVariant {
  std::string_view cuda;
  std::string_view first;
  std::string_view last;
  std::string_view code;
};

// clang-format off
// From the wheels' machine code, where `tfguard doctor` can read it, and else from the Dockerfile
// or the requirements of each release.
constexpr CompiledCudnn kCompiledCudnn[] = {
  {"1.4", "8.0", "6.0"},   {"1.5", "9.0", "7.0"},   {"1.9", "9.0", "7.1"},   {"1.11", "9.0", "7.2"},
  {"1.12", "9.0", "7.1"},  {"1.13", "10.0", "7.4"}, {"1.14", "10.0", "7.3"}, {"1.15", "10.0", "7.6"},
  {"2.1", "10.1", "7.6"},  {"2.4", "11.0", "8.0"},  {"2.5", "11.2", "8.1"},  {"2.12", "11.8", "8.6"},
  {"2.14", "11.8", "8.7"}, {"2.15", "12.2", "8.9"}, {"2.16", "12.3", "8.9"}, {"2.18", "12.5", "9.3"},
};

// Among builds of one version, the best verified comes first.
std::span<const NvidiaBuild> nvidia_builds() { static const NvidiaBuild kRows[] = {
  {{"nvidia-tensorflow", "1.15.5+nv22.01:3.8-3.8", "11.6", "8.3", "2.17", "sm_52 sm_60 sm_61 sm_70 sm_75 sm_80 sm_86"},
   "22.01-tf1-py3", "NVIDIA's release notes, and a user's run on a glibc older than 2.27"},
  {{"nvidia-tensorflow", "1.15.5+nv22.12:3.8-3.8", "11.8", "8.7", "2.31", "sm_52 sm_60 sm_61 sm_70 sm_75 sm_80 sm_86 sm_90"},
   "22.12-tf1-py3", "NVIDIA's release notes"},
  {{"nvidia-tensorflow", "1.15.4+nv20.10:3.6-3.6", "11.1", "8.0", "2.27", "sm_52 sm_60 sm_61 sm_70 sm_75 sm_80 sm_86"},
   "20.10-tf1-py3", "NVIDIA's release notes and its README of that time"},
  {{"", "2.17.0+nv25.2:3.12-3.12", "12.8", "9.7", "", "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"},
   "25.02-tf2-py3", "NVIDIA's release notes"},
}; return kRows; }

// From the support matrices in PyTorch's RELEASE.md, and the build scripts of the earlier releases.
constexpr PyTorchVariant kPyTorchVariants[] = {
  {"11.0", "1.7", "1.7", "sm_37 sm_50 sm_60 sm_70 sm_75 sm_80"},
  {"11.1", "1.8", "1.9", "sm_37 sm_50 sm_60 sm_70 sm_75 sm_80 sm_86"},
  {"11.3", "1.10", "1.12", "sm_37 sm_50 sm_60 sm_70 sm_75 sm_80 sm_86"},
  {"11.8", "2.0", "2.7", "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"},
  {"12.6", "2.8", "2.14", "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"},
  {"12.8", "2.7", "2.11", "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"},
};

// JAX's last build for CUDA 11, from its installation guide. XLA compiles its kernels at run time.
FrameworkWheel jax_for_cuda_11() { return {
  "jax[cuda11_pip]", "0.4.25:3.9-3.12", "11.8", "8.6", "2.17", "sm_50 sm_60 sm_70 sm_80 sm_90"}; }

constexpr std::pair<std::string_view, std::string_view> kTensorFlowFlaws[] = {
  {"2.15.0", "its CUDA extra needs a TensorRT that is not on PyPI"},
  {"2.16.1", "it does not find the CUDA libraries that pip installs with it"},
};
// clang-format on

// PyPI has only a placeholder for NVIDIA's TensorFlow. NVIDIA's helper package for finding the real
// wheel overwrites the user's pip configuration, so the indexes are passed as options instead.
constexpr std::string_view kNvidiaIndexes =
    "--extra-index-url https://pypi.nvidia.com "
    "--extra-index-url https://developer.download.nvidia.com/compute/redist";

constexpr std::string_view kPyTorchIndex = "--extra-index-url https://download.pytorch.org/whl/";

const CompiledCudnn* official_tensorflow(const Version& version) {
  const CompiledCudnn* official = nullptr;
  for (const CompiledCudnn& row : kCompiledCudnn) {
    if (Version::parse(row.since) <= version) official = &row;
  }
  return official;
}

// A table names a wheel that holds native code, or NVIDIA's image, which is always TensorFlow.
FrameworkName framework_of(std::string_view wheel) {
  for (const FrameworkRow& row : kFrameworks) {
    if (is_part_of(row.name, wheel.substr(0, wheel.find('[')))) return row.name;
  }
  return FrameworkName::kTensorFlow;
}

// Says what to ask pip for, and where the CUDA libraries then come from.
void choose_package(Release& release, bool requires_wheels) {
  release.supply = requires_wheels ? Supply::kWheels : Supply::kIncluded;
  switch (release.framework) {
    case FrameworkName::kTensorFlow:
      release.supply = release.cuda.at_least(12, 0) ? Supply::kWheels : Supply::kToolkit;
      release.package = release.supply == Supply::kWheels          ? "tensorflow[and-cuda]"
                        : release.version.release().at_least(2, 4) ? "tensorflow"
                                                                   : "tensorflow-gpu";
      return;
    case FrameworkName::kPyTorch:
      release.package = "torch";
      return;
    case FrameworkName::kJax:
      release.package = fmt::format("jax[cuda{}]", release.cuda.major_part());
      return;
  }
}

std::vector<Release> patches_in(const FrameworkWheel& wheel) {
  Release series;
  series.framework = framework_of(wheel.package);
  series.package = wheel.package;
  series.cuda = Version::parse(wheel.cuda);
  series.cudnn = Version::parse(wheel.cudnn);
  series.glibc = Version::parse(wheel.glibc);
  series.code = {gpu_code_from(wheel.code), gpu_code_from(wheel.generated_code)};
  series.code.back().is_generated = true;
  series.requirements = requirements_in(wheel.requirements);
  std::vector<Release> patches;
  for (const std::string& entry : split(wheel.versions, " ")) {
    const std::vector<std::string> parts = split(entry, ":-");
    Release& patch = patches.emplace_back(series);
    patch.version = parts.at(0);
    patch.oldest_python = Version::parse(parts.at(1));
    patch.newest_python = Version::parse(parts.at(2));
  }
  return patches;
}

// Before 0.4.30, the requirements on NVIDIA's wheels are in jax itself, not in its plugin.
void add_needs_of_early_jax(Release& release) {
  const Version& version = release.version.release();
  if (release.framework != FrameworkName::kJax || version >= Version{{0, 4, 30}}) return;
  release.requirements =
      requirements_in(fmt::format("nvidia-cublas-cu12>=12.1.3.1 nvidia-cudnn-cu12{}",
                                  version < Version{{0, 4, 29}} ? ">=8.9.2.26,<9" : ">=9.0,<10"));
  if (version < Version{{0, 4, 26}})
    release.flaw = "pip installs it with a cuDNN that it cannot load";
}

Release from_pypi(Release release) {
  release.source = "the wheel's own files";
  add_needs_of_early_jax(release);
  const auto cudnn = std::ranges::find_if(release.requirements, [](const Requirement& one) {
    return one.name.starts_with("nvidia-cudnn");
  });
  const bool has_wheels = cudnn != release.requirements.end();
  for (const Requirement::Bound& bound : (has_wheels ? *cudnn : Requirement()).bounds) {
    if (bound.comparison == Comparison::kEqual || bound.comparison == Comparison::kAtLeast)
      release.cudnn = bound.version.release().truncated(2);
  }
  choose_package(release, has_wheels);
  if (release.supply == Supply::kToolkit)
    release.cudnn = Version::parse(official_tensorflow(release.version.release())->cudnn);
  for (const auto& [version, flaw] : kTensorFlowFlaws) {
    if (release.framework == FrameworkName::kTensorFlow && release.version.text() == version)
      release.flaw = flaw;
  }
  return release;
}

void add_nvidia_builds(std::vector<Release>& releases) {
  for (const NvidiaBuild& build : nvidia_builds()) {
    Release release = patches_in(build.wheel).front();
    release.supply = release.package.empty() ? Supply::kContainer : Supply::kIncluded;
    release.pip_options = kNvidiaIndexes;
    release.image = fmt::format("nvcr.io/nvidia/tensorflow:{}", build.image);
    release.source = build.source;
    release.unverified =
        "whether NVIDIA still offers this build. tfguard knows it from " + release.source;
    releases.push_back(release);
  }
}

void add_pytorch_variants(std::vector<Release>& releases) {
  for (const Release& published : std::vector(releases)) {
    const Version series = published.version.release().truncated(2);
    for (const PyTorchVariant& variant : kPyTorchVariants) {
      const Version cuda = Version::parse(variant.cuda);
      if (series < Version::parse(variant.first) || series > Version::parse(variant.last) ||
          cuda == published.cuda)
        continue;
      const std::string label = fmt::format("cu{}{}", cuda.major_part(), cuda.minor_part());
      Release& release = releases.emplace_back(published);
      release.version = published.version.text() + "+" + label;
      release.cuda = cuda;
      release.code = {gpu_code_from(variant.code)};
      release.supply = Supply::kIncluded;
      release.pip_options = std::string(kPyTorchIndex) + label;
      release.source = "PyTorch's support matrix";
      release.unverified =
          "whether this build can be downloaded. It is not on PyPI, and tfguard knows it from " +
          release.source;
    }
  }
}

void add_jax_for_cuda_11(std::vector<Release>& releases) {
  Release& release = releases.emplace_back(patches_in(jax_for_cuda_11()).front());
  release.supply = Supply::kIncluded;
  release.pip_options = "-f https://storage.googleapis.com/jax-releases/jax_cuda_releases.html";
  release.source = "JAX's installation guide";
  release.unverified =
      "whether this build can be downloaded. It is not on PyPI, and tfguard knows it from " +
      release.source;
}

// A plan takes the last patch of a series, unless an earlier one offers what that one lacks.
bool supersedes(const Release& later, const Release& earlier) {
  // JAX long counted its releases in the third number, and changed its cuDNN and Pythons there.
  if (earlier.framework == FrameworkName::kJax &&
      (later.cudnn.major_part() != earlier.cudnn.major_part() ||
       later.oldest_python != earlier.oldest_python))
    return false;
  return later.version.release().truncated(2) == earlier.version.release().truncated(2) &&
         later.cuda == earlier.cuda && later.glibc <= earlier.glibc &&
         std::ranges::includes(later.code.front().cubins, earlier.code.front().cubins);
}

std::vector<Release> read_tables(FrameworkName framework) {
  std::vector<Release> releases;
  for (const FrameworkWheel& wheel : framework_wheels()) {
    if (framework_of(wheel.package) != framework) continue;
    for (Release& patch : patches_in(wheel)) {
      Release release = from_pypi(std::move(patch));
      if (!releases.empty()) releases.back().is_last_patch = !supersedes(release, releases.back());
      releases.push_back(std::move(release));
    }
  }
  switch (framework) {
    case FrameworkName::kTensorFlow:
      add_nvidia_builds(releases);
      break;
    case FrameworkName::kPyTorch:
      add_pytorch_variants(releases);
      break;
    case FrameworkName::kJax:
      add_jax_for_cuda_11(releases);
      break;
  }
  return releases;
}

}  // namespace

const std::vector<Release>& releases_of(FrameworkName framework) {
  // These are never freed, because a job can still need a plan while it exits.
  static const auto* const tables = std::apply(
      [](const auto&... rows) { return new std::array{read_tables(rows.name)...}; }, kFrameworks);
  return tables->at(static_cast<size_t>(framework));
}

Release release_like(const Framework& framework) {
  const std::string_view label = framework.version.label();
  const bool is_nvidias = label.starts_with("+nv");
  for (const Release& release : releases_of(framework.name)) {
    if (release.version.release() == framework.version.release() &&
        release.cuda == framework.cuda &&
        (is_nvidias ? release.version == framework.version : !release.is_nvidias()))
      return release;
  }
  Release release;
  release.framework = framework.name;
  release.version = framework.version;
  release.cuda = framework.cuda;
  release.cudnn = compiled_cudnn(framework).number.truncated(2);
  release.unverified = "whether pip can install this release, which is not in tfguard's tables";
  choose_package(release, framework.cuda.at_least(12, 0));
  if (label.starts_with("+cu"))
    release.pip_options = fmt::format("{}{}", kPyTorchIndex, label.substr(1));
  if (is_nvidias) {
    release.package = "nvidia-tensorflow";
    release.pip_options = kNvidiaIndexes;
    release.supply = Supply::kIncluded;
  }
  return release;
}

bool needs_avx(const Release& release) {
  return is_since(row_of(release.framework).needs_avx_from, release.version);
}

bool brings_keras_3(FrameworkName framework, const Version& version) {
  return framework == FrameworkName::kTensorFlow && version.at_least(2, 16);
}

SourcedVersion compiled_cudnn(const Framework& framework) {
  const CompiledCudnn* official = official_tensorflow(framework.version.release());
  // A build for another CUDA version or another major version of cuDNN is not the official build.
  if (framework.cudnn.number.has_minor() || !framework.is_tensorflow() || !official ||
      Version::parse(official->cuda).truncated(framework.cuda.parts.size()) != framework.cuda ||
      Version::parse(official->cudnn).major_part() != framework.cudnn.number.major_part()) {
    return framework.cudnn;
  }
  return {Version::parse(official->cudnn), VersionSource::kTable};
}

// Follows stream_executor's cuda_dnn.cc in TensorFlow 1.7, and cudnn_version.cc in 1.15 and 2.6.
// PyTorch and JAX have the later of these rules.
CudnnRange CudnnRange::of(const Framework& framework) {
  const SourcedVersion compiled = compiled_cudnn(framework);
  const Version& release = framework.version.release();
  const bool is_early = framework.is_tensorflow() && release.has_minor() && !release.at_least(1, 8);
  return {compiled, compiled.number.major_part() < 7 || is_early};
}

CudnnRange CudnnRange::of(const Release& release) {
  Framework built;
  built.name = release.framework;
  built.version = release.version;
  built.cudnn = {release.cudnn, VersionSource::kTable};
  return of(built);
}

bool CudnnRange::accepts(const Version& version) const {
  const Version& wanted = compiled.number;
  if (!wanted.known()) return true;
  if (version.major_part() != wanted.major_part()) return false;
  if (!version.has_minor() || !wanted.has_minor()) return true;
  return needs_same_minor ? version.minor_part() == wanted.minor_part()
                          : version.minor_part() >= wanted.minor_part();
}

std::string CudnnRange::text() const {
  const std::string wanted = compiled.number.truncated(2).text();
  if (needs_same_minor || !compiled.number.has_minor()) return wanted + ".x";
  return fmt::format("{} or a later {}.x", wanted, compiled.number.major_part());
}

GpuCode gpu_code_from(std::string_view targets) {
  GpuCode code;
  for (const std::string& target : split(targets, " ")) {
    const std::vector<std::string> parts = split(target, "_/");
    const int gpu = Version::parse(parts.at(1)).major_part();
    if (parts[0] == "sm") {
      (parts[1].ends_with('a') ? code.exact_cubins : code.cubins).push_back(gpu);
    } else {
      (parts[1] == std::to_string(gpu) ? code.ptx : code.exact_ptx).push_back(gpu);
      code.ptx_version = std::max(code.ptx_version, Version::parse(parts.at(2)));
    }
  }
  return code;
}

}  // namespace tfguard
