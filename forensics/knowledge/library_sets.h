// The sets of CUDA libraries that conda or pip can install.
#pragma once

#include <string>
#include <vector>

#include "forensics/knowledge/releases.h"
#include "loader/cuda_library.h"

namespace tfguard {

struct LibraryBuild {
  Family family = Family::kNone;
  Version version;
  GpuCode code = {};
};

struct LibrarySet {
  Version cuda;
  // Only the libraries whose version decides whether a job works.
  std::vector<LibraryBuild> libraries;
  std::vector<std::string> packages = {};  // What to ask conda for.
  std::vector<Requirement> limits = {};    // What keeps pip from choosing other wheels.

  const LibraryBuild* find(Family family) const;
  bool holds(std::string_view soname) const;
  // Older toolkits are in conda's default channel.
  bool is_in_conda_forge() const { return cuda.at_least(9, 2); }
};

struct WheelChoice {
  LibraryBuild build;
  PackageVersion version;
  Requirement request;  // What makes pip choose this build.
};

// Returns the wheel that pip chooses for a release, then older ones whose GPU code may differ. Only
// cuBLAS and cuDNN have such a table.
std::vector<WheelChoice> wheels_for(const Release& release, Family family, const Version& glibc);

struct WheelPlace {
  std::string package;
  std::string folder;  // Below site-packages.
};

// Returns whether the library comes with CUDA or beside it, as cuDNN does. The driver does not.
bool is_from_toolkit(std::string_view soname);
// Both parts are empty unless is_from_toolkit.
WheelPlace wheel_of(std::string_view soname, const Version& cuda);

// cuFFT has no table of wheels, so its version is taken from the toolkit of the same CUDA.
LibraryBuild cufft_of(const Version& cuda);
// Returns the wheel that has ptxas and libdevice.
Requirement xla_tools_for(const Version& cuda);

// Each of the next three lists starts with the set that needs the least said about it.

// Returns conda's sets that a build for this CUDA can load.
std::vector<LibrarySet> toolkits_for(const Version& cuda, const CudnnRange& cudnn);
// Returns the sets that can come with a release that does not need a toolkit.
std::vector<LibrarySet> libraries_with(const Release& release, const Version& glibc);
// Returns whichever of those the release needs.
std::vector<LibrarySet> libraries_for(const Release& release, const Version& glibc);

// Returns the CUDA version that a soname belongs to, such as 11 for libcublas.so.11. The version is
// unknown if several major versions share the name.
Version cuda_of_soname(std::string_view soname);

}  // namespace tfguard
