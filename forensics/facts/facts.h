// What was observed, as plain values. Rules see nothing else, so they give the same findings in
// the running job and from its trace on another machine.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "forensics/facts/activity.h"
#include "kernels/gemm.h"
#include "kernels/scan.h"
#include "loader/cuda_library.h"
#include "loader/framework.h"
#include "loader/gpu_code.h"
#include "loader/search.h"

namespace tfguard {

struct Process {
  int64_t pid = 0;
  int64_t parent_pid = 0;
  std::string host;
  std::string job;  // The scheduler's, else that of `tfguard run`.
  std::string run;  // Shared by the processes under one `tfguard run`.
  std::optional<int64_t> rank;
  int64_t start_unix_ns = 0;  // When the trace began. Every other time counts from here.
  std::vector<std::string> command;
  std::string working_folder;
  std::map<std::string, std::string> environment;  // Allow-listed variables, as at start-up.
};

// A file of the same name that the loader did not take.
struct Copy {
  std::string path;
  SourcedVersion version;
  Place found_at;  // Before symlinks were resolved.
};

enum class LoadState { kRequested, kLoaded, kFailed };

struct Library {
  uint32_t id = 0;  // Its index. A later fact with the same id replaces the earlier one.
  LoadState state = LoadState::kRequested;
  std::string name;
  std::string requested_by;
  std::string soname;
  std::string path;
  SourcedVersion version;
  Version version_on_disk;  // Before any answer to the job replaced it.
  Rule found_by = Rule::kUnknown;
  std::vector<Copy> other_copies;

  // Only while it is not loaded.
  std::vector<Place> searched;
  std::string loader_message;
  std::string damaged_file;
  std::string damage;

  Family family() const { return family_of(soname, name); }
};

struct MissingLibrary {
  std::string name;
  std::string requested_by;
  std::vector<Copy> elsewhere;  // Of that name, where the loader did not look.
  std::vector<Copy> other_versions;
};

// All that the framework lacks, worked out when the loader misses the first.
struct Shortage {
  std::string failed_import;  // Empty if the framework opens them itself.
  std::vector<MissingLibrary> libraries;
  std::string library_path_now;  // If the job has changed LD_LIBRARY_PATH.
};

struct Device {
  std::string name;
  Version compute_capability;
};

struct Driver {
  Version cuda;  // The newest CUDA that it runs.
  std::vector<Device> devices;
};

// cuInit failed, or cudart called the driver insufficient.
struct StartFailure {
  std::string function;
  uint32_t library = 0;
  int32_t status = 0;
  Version driver_cuda;
  Version kernel_module;
  bool driver_is_stub = false;
  bool is_after_fork = false;
  std::optional<std::string> visible_devices;  // CUDA_VISIBLE_DEVICES at that moment.
};

// The first GEMM of its kind that failed or left NaN or Inf. Later ones only raise its tally.
struct BadGemm {
  std::string function;
  uint32_t library = 0;
  int64_t thread = 0;
  uint64_t time_ns = 0;
  Gemm gemm;
  int32_t status = 0;
  NonFiniteCounts non_finite;
  uint32_t tally = 0;  // In Activity::tallies.
};

// Something that keeps tfguard from checking or seeing calls from now on.
struct Obstacle {
  std::string what;
};

// The closing record.
struct Ending {
  uint64_t time_ns = 0;
  std::string stopped_on;  // The finding for which TFGUARD_FAIL_ON ended the job, if it did.
};

using Fact = std::variant<Process, Framework, Library, Driver, BadGemm, Obstacle, Ending, GpuCode,
                          Shortage, StartFailure>;

struct Facts {
  Process process;
  std::optional<Framework> framework;
  std::vector<Library> libraries;
  std::optional<Shortage> shortage;
  Driver driver;
  std::vector<StartFailure> start_failures;
  std::vector<GpuCode> gpu_code;
  std::vector<BadGemm> bad_gemms;
  std::vector<Obstacle> obstacles;
  std::optional<Ending> ending;
  Activity activity;

  void add(Fact fact);
  // Everything that still holds in a forked child.
  std::vector<Fact> inheritable() const;

  const Library* library(uint32_t id) const;
  // Empty if it was not set.
  std::string variable(const std::string& name) const;
  uint64_t occurrences(const BadGemm& bad) const;
};

}  // namespace tfguard
