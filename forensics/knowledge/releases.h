// The published GPU builds of TensorFlow, PyTorch and JAX.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "loader/frameworks/framework.h"
#include "loader/frameworks/requirement.h"
#include "loader/gpu_code.h"

namespace tfguard {

// Where a build gets its CUDA libraries from.
enum class Supply {
  kToolkit,    // They must be installed separately.
  kWheels,     // pip installs them with the build, and may choose their versions.
  kIncluded,   // They come with the build, in fixed versions.
  kContainer,  // The build exists only in an image.
};

struct Release {
  FrameworkName framework = {};
  std::string package;  // With the extra that brings CUDA, such as tensorflow[and-cuda].
  PackageVersion version;
  bool is_last_patch = true;
  Version oldest_python;
  Version newest_python;
  Version cuda;
  Version cudnn;
  Version glibc;
  std::vector<GpuCode> code;
  std::vector<Requirement> requirements;  // Only those on numpy, protobuf, cuDNN and the like.
  Supply supply = Supply::kToolkit;
  std::string pip_options;
  std::string image;  // A container image that has this build.
  std::string source;
  std::string unverified;  // Empty if the row was read from the build's own files.
  std::string flaw;        // Why pip cannot install this release with working libraries, if so.

  bool is_nvidias() const { return !image.empty(); }
  bool runs_on(const Version& python) const {
    return python >= oldest_python && python <= newest_python;
  }
};

// Returns every known build of the framework. Those on PyPI come first, oldest first.
const std::vector<Release>& releases_of(FrameworkName framework);

// Returns the known release that the framework is, or else describes it as far as its files allow.
Release release_like(const Framework& framework);

bool needs_avx(const Release& release);
// Much code for the earlier Keras does not run on Keras 3.
bool brings_keras_3(FrameworkName framework, const Version& version);

// Returns the cuDNN version that the framework was compiled with. If the installed files give only
// the major version, returns an estimate from the official build of that release.
SourcedVersion compiled_cudnn(const Framework& framework);

// The versions of cuDNN that a framework accepts.
struct CudnnRange {
  SourcedVersion compiled;
  bool needs_same_minor = false;

  // If the installed files give only the major version, `compiled` is an estimate from the official
  // build of that release.
  static CudnnRange of(const Framework& framework);
  static CudnnRange of(const Release& release);
  // If either minor version is unknown, only the major versions are compared.
  bool accepts(const Version& version) const;
  std::string text() const;
};

// Reads a list such as "sm_80 sm_90a compute_90/8.5", in which 8.5 is the version of the PTX.
GpuCode gpu_code_from(std::string_view targets);

}  // namespace tfguard
