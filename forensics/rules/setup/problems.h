// What can be wrong with what is installed or set. The planner can try a cure for these on paper.
#pragma once

#include <variant>

#include "forensics/facts/facts.h"
#include "forensics/knowledge/defects.h"
#include "forensics/knowledge/gpu_fit.h"
#include "forensics/knowledge/pins.h"
#include "forensics/knowledge/releases.h"

namespace tfguard {

// Python packages.

struct OverwrittenFile {
  SharedFile file;
};
struct PackageTooNew {
  Package package;
  Pin pin;
};
struct UnmetRequirement {
  Package user;
  Requirement requirement;
  Package installed;
  bool is_frameworks_own = false;  // Otherwise the user is an add-on.
};
struct UnequalJaxPlugin {
  Package plugin;
  Package jaxlib;
};
struct UnfitAddOn {
  Package add_on;
  bool has_other_cuda = false;
};

// Libraries.

// A copy that fits, although the loader took another.
struct Shadowed {
  Library loser;
  Copy copy;
  bool was_loaded_earlier = false;  // Before the request that would have found the copy.
  std::string rival = {};           // The file of another package that loaded it.
};

struct DamagedLibrary {
  Library library;  // As if the damaged file had loaded.
  std::optional<Copy> sound_copy;
};
struct MissingLibraries {
  std::vector<MissingLibrary> libraries;
  std::string needed_by;
  std::string library_path_now;
  bool are_elsewhere = false;
};
struct MissingVersion {
  MissingVersions missing;
};
struct OtherAbi {
  std::vector<MissingSymbol> symbols;
  std::vector<MissingSymbol> other_symbols;
};
struct UnboundSymbols {
  std::vector<MissingSymbol> symbols;
  std::optional<Library> provider;
};
struct MixedRelease {
  Library whole;
  Library part;
  std::optional<Shadowed> shadowed;
};
struct MisnamedLibrary {
  Library library;
  std::optional<Shadowed> shadowed;
};
struct BorrowedLibraries {
  std::vector<Library> libraries;
};
// It has the right soname, but is older than the framework accepts or too new for the driver.
struct UnfitLibrary {
  Library library;
  Version minimum;  // Set if it is too old.
  Version cuda;     // Otherwise, the CUDA that it needs.
  std::optional<Shadowed> shadowed;
};
struct UnfitCudnn {
  Library library;
  CudnnRange needed;
  std::optional<Shadowed> shadowed;
};

// The driver.

struct OldDriver {
  enum class For { kGpu, kCuda, kPtx, kRefusedPtx, kSymbol };
  For reason;
  Version driver;         // The newest CUDA that it supports.
  Version needed = {};    // The CUDA that it must support in full.
  Version asked = {};     // The version of the job's CUDA, or of its PTX.
  std::string name = {};  // Of the GPU, the file, the function or the symbol.
  std::string needed_by = {};
};
struct MissingDriver {
  std::string name = {};  // Empty if no load has asked for it.
  std::string needed_by = {};
};
struct StubDriver {
  Library driver;
  std::optional<Shadowed> shadowed;
};
struct MismatchedDriver {
  Library driver;
  std::optional<Copy> machines_own;
};
struct HiddenGpu {
  std::string visible;
  bool is_set_by_job = false;
};
struct ForkedAfterCuda {};
struct FailedStart {
  enum class Cause { kUnknown, kFabricManager, kDeviceFile, kCache, kSuspension };
  StartFailure failure;
  Cause cause;
};
struct BusyGpu {
  bool is_mps = false;
};

// The framework's build, and the processors.

struct LacksAvx {};
struct CpuBuild {};
struct CpuFallback {};
struct UnfitCode {
  Device device;
  Fit fit;
  std::vector<GpuCode> files;
};
// Why the driver cannot keep the code that it compiles.
struct CacheFlaws {
  bool is_off = false;
  bool is_unwritable = false;
  bool is_small = false;
};
struct CompiledAtEveryStart {
  UnfitCode code;
  CacheFlaws cache;
};
struct PoorCache {
  CacheFlaws cache;
};
struct UnusableXlaTools {
  XlaTools tools;
  bool is_too_old = false;
  std::optional<Device> unknown_gpu;
};
struct DefectiveLibrary {
  Library library;
  Device device;
  GpuDefect defect;
};
struct DefectiveXla {
  Device device;
};

using SetupProblem =
    std::variant<LacksAvx, OverwrittenFile, PackageTooNew, UnmetRequirement, UnequalJaxPlugin,
                 UnfitAddOn, DamagedLibrary, MissingLibraries, MissingVersion, OtherAbi,
                 UnboundSymbols, MixedRelease, MisnamedLibrary, BorrowedLibraries, UnfitLibrary,
                 UnfitCudnn, OldDriver, MissingDriver, StubDriver, MismatchedDriver, HiddenGpu,
                 ForkedAfterCuda, FailedStart, BusyGpu, CpuBuild, CpuFallback, UnfitCode,
                 CompiledAtEveryStart, PoorCache, UnusableXlaTools, DefectiveLibrary, DefectiveXla>;

}  // namespace tfguard
