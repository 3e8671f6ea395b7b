// Identifies a CUDA library and its version without loading the file.
#pragma once

#include <string>
#include <string_view>

#include "base/version.h"

namespace tfguard {

enum class Family {
  kNone,
  kDriver,
  kCudart,
  kCublas,
  kCublasLt,
  kCudnn,
  kCudnnPart,  // A sub-library such as libcudnn_ops_infer. cuDNN 8 and later load these on demand.
  kCufft,
  kCurand,
  kCusolver,
  kCusparse,
  kNccl,
  kNvrtc,
  kCupti,
};

// Takes a soname, file name or path. It allocates nothing, so it is safe in any process.
Family family_of(std::string_view name);
// Returns the family of `soname` if that names a CUDA library, or else the family of `name`.
Family family_of(std::string_view soname, std::string_view name);

// Returns cuBLAS for cuBLASLt, and cuDNN for a cuDNN sub-library. Other families are unchanged.
constexpr Family parent_family(Family family) {
  return family == Family::kCublasLt    ? Family::kCublas
         : family == Family::kCudnnPart ? Family::kCudnn
                                        : family;
}

// Returns the name of the family's main library up to ".so", such as "libcublas".
std::string_view stem_of(Family family);

// Returns the version that follows ".so." in the name.
Version version_in_name(std::string_view name);

// `path` must have its symlinks resolved. The binary decides. The file's name or its package has
// more digits, and is used if it agrees with the binary or if that cannot be read.
SourcedVersion library_version(const std::string& path);

// Returns the CUDA version that cuDNN, cuBLAS or cuBLASLt was built for. No other library says.
Version cuda_of_library(const std::string& path);

// Returns the sonames of the sub-libraries that cuDNN loads on demand. There are none before cuDNN
// 8.
std::vector<std::string> cudnn_sublibraries(const std::string& path);

// Returns the file name up to ".so", such as "libcublas" for "/lib/libcublas.so.11".
std::string_view library_stem(std::string_view name);

// Decodes a CUDA version number: 11020 is 11.2.
Version cuda_version_from_number(int number);

// Decodes the result of the family's version function, such as 12301 for cuSPARSE 12.3.1.
Version version_from_number(Family family, int number);

// Decodes the result of cudnnGetVersion: 7605 is 7.6.5. From cuDNN 9 on, 91900 is 9.19.0.
Version cudnn_version_from_number(unsigned long number);

}  // namespace tfguard
