// What else is in the process and on the machine, as far as it can explain a failure.
#pragma once

#include "forensics/facts/bad_call.h"
#include "forensics/facts/fields.h"

namespace tfguard {

// The job has asked an installed package for a name that is not at that place.
struct MissingName {
  std::string package;
  std::string version;
  // These two are set if the package has the name at another place.
  std::string module = {};
  std::string name = {};
  bool is_near = false;  // That place is inside the old one, or beside it.
};
TFGUARD_FIELDS(MissingName, package, version, module, name, is_near)

// Read when something has failed. What could not be read is empty.
struct Surroundings {
  std::optional<uint64_t> free_shared_memory;
  std::optional<uint64_t> free_disk;  // The least of the working folder's, the home's and /tmp's.
  std::optional<uint64_t> oom_kills;  // In the job's control group.
  std::optional<uint64_t> open_file_limit;
  std::optional<bool> has_iommu;
  std::optional<bool> is_gpu_granted;  // Set only under a scheduler.
  std::vector<std::string> absent_programs;
  std::string nvcc_folder;        // One that is not on PATH.
  std::vector<Package> packages;  // Those that a cause is about.
  // The others that have started CUDA. Only root can see those of other users.
  std::vector<int64_t> gpu_processes;
  std::optional<MissingName> missing_name;
  bool lacks_python_headers = false;
  bool has_forked_child = false;
  uint64_t time_ns = 0;
};
TFGUARD_FIELDS(Surroundings, free_shared_memory, free_disk, oom_kills, open_file_limit, has_iommu,
               is_gpu_granted, absent_programs, nvcc_folder, packages, gpu_processes, missing_name,
               lacks_python_headers, has_forked_child, time_ns)

// If a process has several frameworks, there is one of these for each. The rules judge
// Facts::framework, which is the one that took GPU memory first.
struct OtherFramework {
  FrameworkName name = {};

  FrameworkName key() const { return name; }
};
TFGUARD_FIELDS(OtherFramework, name)

// The process has taken GPU memory.
struct GpuUse {
  // The answer to the job's own latest question about free memory, before that.
  std::optional<uint64_t> free_bytes;
  std::optional<uint64_t> total_bytes;
};
TFGUARD_FIELDS(GpuUse, free_bytes, total_bytes)

}  // namespace tfguard
