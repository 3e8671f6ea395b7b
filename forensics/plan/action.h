// What a user can do about a problem. An action is plain data: present/ makes its command, and
// apply() its effect. A path that starts with "~/" is one that a plan creates.
#pragma once

#include <variant>

#include "forensics/facts/names.h"
#include "forensics/knowledge/causes.h"
#include "forensics/knowledge/library_sets.h"

namespace tfguard {

// An empty value unsets the variable.
struct SetVariables {
  std::map<std::string, std::optional<std::string>> values;
};

// Puts folders first in LD_LIBRARY_PATH.
struct SearchFirst {
  std::vector<std::string> folders;
  std::string rest;                     // The variable's value so far.
  std::vector<std::string> links = {};  // If set, the only folder gets links to just these files.
  std::string rival = {};               // As in Shadowed.
};

// The loader reuses a loaded library with the right soname, whatever the search order is.
struct Preload {
  std::string soname;
  std::string file;
  std::vector<std::string> kept;  // What stays in LD_PRELOAD.
  std::string rival = {};
  std::vector<std::string> parts = {};  // The rest of cuBLAS or cuDNN, from the same folder.
};

struct AddToPath {
  std::string folder;
};

// Puts the environment's own packages before those on PYTHONPATH.
struct PreferOwnPackages {
  PythonEnvironment environment;
};

struct PointXlaAt {
  std::string toolkit;
  std::string flags;  // XLA_FLAGS so far.
};

struct PipInstall {
  enum class Goal { kVersion, kBuild, kCudaLibraries, kMissingFile, kSharedFile, kAddOn };
  struct Options {
    bool upgrade = false;
    bool prefer_binary = false;
    bool force = false;
    bool no_deps = false;
    bool from_source = false;
  };

  Goal goal;
  PythonEnvironment environment;
  Options options;
  std::vector<Requirement> requests;
  std::optional<Release> release = {};  // Of the framework, if that is requested too.
  std::string index = {};               // pip's options for another index than PyPI.
  std::string rival = {};               // A package that loses a shared file.
};

// Adds the job's other packages to a new environment. The rules know nothing about those.
struct InstallJobPackages {
  PythonEnvironment environment;
  std::vector<std::string> requests;  // As the user's list has them.
  std::string as_of = {};             // If set, no release may be newer than this day.
};

// Installs what another environment has, in the same versions.
struct CarryPackagesOver {
  PythonEnvironment from;
  PythonEnvironment to;
  std::vector<std::string> except;
};

struct PipUninstall {
  PythonEnvironment environment;
  std::vector<std::string> packages;
};

struct CondaInstall {
  enum class Goal { kLibraries, kEnvironment, kCxxRuntime, kBuildWithoutAvx, kCompiler };

  Goal goal;
  std::string prefix;
  std::vector<std::string> packages;
  std::optional<LibrarySet> libraries = {};  // Its packages are installed too.
  bool is_in_conda_forge = true;
  bool is_in_place = false;  // The prefix is the job's environment, if only by an earlier step.
};

// Without a release, the job runs as it is, in a container with a newer glibc.
struct EnterContainer {
  std::optional<Release> release = {};
};

struct Administer {
  enum class Task {
    kInstallDriver,
    kReinstallDriver,
    kRemoveCompatDriver,
    kReboot,
    kStartFabricManager,
    kCreateDeviceFiles,
    kOpenDeviceFiles,
    kReloadUvm,
    kResetGpu,
  };

  Task task;
  std::string target = {};   // A folder, or a card's PCI address.
  Version driver_cuda = {};  // What the driver then supports, if that changes.
  Version needed_cuda = {};
};

enum class EditCode {
  kSpawnWorkers,
  kBuildForOldAbi,
  kBuildForNewAbi,
  kAvoidXla,
  kAvoidFp16,
  kHalveBatch,
  kKeepNoTensors,
  kAllowGrowth,
  kSplitBatch,
  kAvoidLargeSizeDefect,
  kMultiplyInFp32,
  kMultiplyInFp64,
};

// The usual change to a model that has this fault.
struct AvoidHazard {
  Hazard hazard;
  bool is_for_pytorch = false;
};

// Runs the job again with the framework's ops scanned.
struct ScanOps {
  uint32_t first_step = 1;
  Compiler compiler = Compiler::kNone;  // It must be switched off for that.
};

// It finds out more, and cures nothing.
struct Investigate {
  enum class Probe {
    kMpsLog,
    kGpuProcesses,
    kOpOfKernel,
    kNcclLog,
    kLibraryLog,
    kFailingOp,
    kFaultingOp,
    kFaultingCall,
    kBadAddress,
    kFileType,
    kMixedFiles,
    kMisnamedFile,
    kSystemPackage,
    kDriver,
    kRealDriver,
    kGpuList,
    kWhoHidesGpu,
    kKernelLog,
    kCrashSite,
    kNativeStack,
    kThreadStacks,
    kReplay,
    kCapture,
    kOtherCudnn,
    kOneGpu,
    kEveryCall,
    kEarlierOps,
    kInputs,
  };

  Probe probe;
  std::string target = {};  // A file or a folder.
};

// The line that the table of causes has.
struct FollowCure {
  const Cause* cause;
};

using Action = std::variant<SetVariables, SearchFirst, Preload, AddToPath, PreferOwnPackages,
                            PointXlaAt, PipInstall, InstallJobPackages, CarryPackagesOver,
                            PipUninstall, CondaInstall, EnterContainer, Administer, EditCode,
                            AvoidHazard, ScanOps, Investigate, FollowCure>;

// Ordered from the smallest change to the largest.
enum class FixKind { kEnvironment, kCode, kInstall, kAdmin, kExperiment };

constexpr auto names(FixKind /*tag*/) {
  return words("environment", "code", "install", "admin", "experiment");
}

FixKind fix_kind(const Action& action);

// One way to cure a problem.
struct Remedy {
  std::vector<Action> actions;
  bool is_guess = false;        // Only a run can show what it does.
  bool is_last_resort = false;  // Another build of the framework is a smaller change than this.

  FixKind kind() const;
  bool creates_environment() const;
};

using Remedies = std::vector<Remedy>;

// The loader's variables cannot quote their separators, so such a file is reached through here.
constexpr const char* kFolderOfLinks = "~/.local/lib/tfguard";

// Changes the facts to what they would be afterwards. Nothing here touches the machine.
void apply(const Action& action, Facts& facts);

}  // namespace tfguard
