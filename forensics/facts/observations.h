// What tfguard can observe about a job, as plain values. facts.h has the table of their kinds.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "forensics/facts/activity.h"
#include "forensics/facts/bad_call.h"
#include "forensics/facts/exception.h"
#include "forensics/facts/fields.h"
#include "loader/cuda_library.h"

namespace tfguard {

// A host name and a pid do not identify a process: containers can share a name and repeat pids.
struct ProcessIdentity {
  std::string boot;            // The kernel's boot id.
  uint64_t pid_namespace = 0;  // Its inode number.
  uint64_t start_ticks = 0;    // Since the boot.
};
TFGUARD_FIELDS(ProcessIdentity, boot, pid_namespace, start_ticks)

struct Process {
  int64_t pid = 0;
  int64_t parent_pid = 0;
  std::vector<int64_t> ancestors;  // The pids of the parent's ancestors, nearest first.
  std::string host;
  std::string job;  // The scheduler's job id, or else the id from `tfguard run`.
  std::string run;  // Shared by the processes under one `tfguard run`.
  std::optional<int64_t> rank;
  int64_t start_unix_ns = 0;  // When the trace began. All other times are relative to this.
  std::vector<std::string> command;
  std::string working_folder;
  Version glibc;
  Version kernel_module;
  uint32_t user_id = 0;
  std::string user;  // This and `home` are kept so that they can be redacted.
  std::string home;
  std::string unwritable_jit_cache;  // The driver's cache folder, if it cannot be written.
  std::map<std::string, std::string> environment;  // Allow-listed variables, at start-up.
  bool lacks_avx = false;
  std::optional<ProcessIdentity> identity;  // Traces have it from release 0.2.0 on.
  bool may_have_moved = false;              // It may have started in another working folder.
  bool is_probe = false;  // Python has started it, and it is a tool or a line of `python -c`.

  std::string task;             // Set for an array task or a requeued job, as in "8812_3#2".
  bool is_command_cut = false;  // Its last arguments were too long to keep.

  const std::string& job_name() const { return task.empty() ? job : task; }

  std::vector<int64_t> parent_and_ancestors() const {
    std::vector<int64_t> pids = ancestors;
    pids.insert(pids.begin(), parent_pid);
    return pids;
  }

  // Two processes can be compared by their pids only if this is the same for both.
  std::string pid_space() const {
    return identity ? identity->boot + " " + std::to_string(identity->pid_namespace) : host;
  }
};
TFGUARD_FIELDS(Process, pid, parent_pid, host, job, run, rank, start_unix_ns, command,
               working_folder, environment, glibc, kernel_module, user_id, unwritable_jit_cache,
               user, home, ancestors, lacks_avx, identity, may_have_moved, is_probe, task,
               is_command_cut)

// Returns the process's command, quoted for a shell.
std::string command_line(const Process& process);

// A cut command would run with other arguments, so a placeholder stands for it.
std::string command_to_rerun(const Process& process);

// In a plan, a path can also start with "~/".
inline bool is_full_path(std::string_view path) {
  return path.starts_with('/') || path.starts_with("~/");
}

// Another copy of a library, which the loader did not choose.
struct Copy {
  std::string path;
  SourcedVersion version;
  Place found_at;               // The location before symlinks were resolved.
  Version built_for_cuda = {};  // See cuda_of_library.
};
TFGUARD_FIELDS(Copy, path, version, found_at, built_for_cuda)

enum class LoadState { kRequested, kLoaded, kFailed };

struct Library {
  uint32_t id = 0;  // A later fact with the same id replaces the earlier one.
  LoadState state = LoadState::kRequested;
  std::string name;
  std::string requested_by;
  std::string soname;
  std::string path;
  std::string build_id;
  uint64_t time_ns = 0;
  SourcedVersion version;
  Version version_on_disk;  // Unlike `version`, never updated by a version query of the job.
  SearchSource found_by = SearchSource::kUnknown;
  std::vector<Copy> other_copies;
  Version built_for_cuda;  // See cuda_of_library.
  // For a library from outside the framework's environment, its other versions inside the
  // environment.
  std::vector<Copy> environment_holds;

  // The places that the loader searched. Empty once the library is loaded.
  std::vector<Place> searched;
  uint32_t unlisted_places = 0;  // The number left out of `searched` to keep the record small.
  std::string loader_message;
  std::string damaged_file;
  SearchSource damaged_file_rule = SearchSource::kUnknown;
  std::string damage;

  uint32_t key() const { return id; }
  Family family() const { return family_of(soname, name); }
  bool is_cut_off() const { return damage.starts_with("is cut off:"); }
  // Returns false for a later request that reused an already loaded file.
  bool is_first_load() const {
    return state == LoadState::kLoaded && found_by != SearchSource::kAlreadyLoaded;
  }
};
TFGUARD_FIELDS(Library, id, state, name, requested_by, soname, path, version, found_by,
               other_copies, searched, loader_message, damaged_file, damage, version_on_disk,
               built_for_cuda, environment_holds, damaged_file_rule, build_id, time_ns,
               unlisted_places)

// A file that the loader would take if it searched the file's folder first.
struct OfferedLibrary {
  Copy copy;
  bool is_stub = false;
  GpuCode code = {};

  std::string name() const { return copy.found_at.path.substr(copy.found_at.path.rfind('/') + 1); }
};
TFGUARD_FIELDS(OfferedLibrary, copy, is_stub, code)

// The CUDA libraries in a folder that a fix may put first.
struct LibraryFolder {
  std::string path;
  std::vector<OfferedLibrary> libraries;

  const std::string& key() const { return path; }
};
TFGUARD_FIELDS(LibraryFolder, path, libraries)

struct MissingLibrary {
  std::string name;
  std::string requested_by;
  std::vector<Copy> elsewhere;  // Files with this name in places that were not searched.
  std::vector<Copy> other_versions;
  std::vector<std::string> passed_over;  // Files that the loader could not open, and why.
};
TFGUARD_FIELDS(MissingLibrary, name, requested_by, elsewhere, other_versions, passed_over)

// Symbol versions that a library was expected to define, and does not.
struct MissingVersions {
  std::string name;
  std::string path;
  std::string loaded_by;  // Set if the library was already loaded in the process.
  std::string needed_by;
  std::vector<std::string> versions;  // The newest version is last.
  std::string newest_defined;
  std::vector<Copy> fitting_copies;
};
TFGUARD_FIELDS(MissingVersions, name, path, loaded_by, needed_by, versions, newest_defined,
               fitting_copies)

// All problems that prevent a load. The loader's own message names only the first problem.
struct UnmetDependencies {
  // The file that failed to load. It is a bare name if the file was not found, and empty for the
  // set of libraries that TensorFlow will open. A later fact for the same file replaces this one.
  std::string failed_file;
  std::string loader_message;
  std::vector<MissingLibrary> libraries;
  std::vector<MissingVersions> versions;
  std::vector<MissingSymbol> symbols;
  std::string library_path_now;  // Set if the job has changed LD_LIBRARY_PATH.
  // The library that should have defined the symbols. Its other_copies are those that do.
  std::optional<Library> provider;
  std::string package;  // The package that owns the file that failed to load.

  const std::string& key() const { return failed_file; }
  bool is_bare_name() const { return !failed_file.empty() && !is_full_path(failed_file); }
  bool empty() const { return libraries.empty() && versions.empty() && symbols.empty(); }
};
TFGUARD_FIELDS(UnmetDependencies, failed_file, loader_message, libraries, versions, symbols,
               library_path_now, provider, package)

// The search model finds no file for a request. A job need not ask for the loader's answer, so this
// stands if the process ends without one.
struct ExpectedFailure {
  uint32_t library = 0;
  UnmetDependencies unmet;
};
TFGUARD_FIELDS(ExpectedFailure, library, unmet)

struct Device {
  std::string name;
  Version compute_capability;
  std::string uuid = {};
  std::string pci = {};
  std::optional<uint64_t> total_bytes = {};
  bool is_exclusive = false;  // Its compute mode admits one process, or none.
};
TFGUARD_FIELDS(Device, name, compute_capability, uuid, pci, total_bytes, is_exclusive)

struct Driver {
  Version cuda;  // The newest CUDA version that the driver supports.
  std::vector<Device> devices;
  bool is_from_doctor = false;  // The job died before it started the driver, so `run` asked.
};
TFGUARD_FIELDS(Driver, cuda, devices, is_from_doctor)

// A job often sees more GPUs than it computes on.
struct UsedDevice {
  int device = 0;  // An index into Driver::devices.

  int key() const { return device; }
};
TFGUARD_FIELDS(UsedDevice, device)

// cuInit failed, or cudart reported that the driver is insufficient.
struct StartFailure {
  std::string function;  // Empty for a stub driver that has not been called yet.
  uint32_t library = 0;
  int32_t status = 0;
  Version driver_cuda;
  bool driver_is_stub = false;
  bool is_after_fork = false;
  std::optional<std::string> visible_devices;  // CUDA_VISIBLE_DEVICES at that moment.
  std::vector<Copy> other_drivers = {};        // Other copies of libcuda.so.1, except stubs.
  std::string device_file = {};                // A file in /dev that CUDA needs and cannot open.
  std::string device_file_problem = {};
  bool lacks_fabric_manager = false;  // The machine has NVSwitch, but that service is not running.

  bool lacks_device_file() const { return device_file_problem == "does not exist"; }
  static StartFailure of_stub(uint32_t library) { return {"", library, 0, {}, true, false, {}}; }
};
TFGUARD_FIELDS(StartFailure, function, library, status, driver_cuda, driver_is_stub, is_after_fork,
               visible_devices, other_drivers, device_file, device_file_problem,
               lacks_fabric_manager)

// The first time that a function failed with this status at a site. Failed GEMMs are BadCalls
// instead.
struct FailedCall {
  std::string function;
  uint32_t library = 0;
  int64_t thread = 0;
  uint64_t time_ns = 0;
  int32_t status = 0;
  GpuState gpu;
  CallSite site = {};
  std::string kernel = {};
  std::optional<int> device = {};

  bool fails_like(const FailedCall& other) const {
    return function == other.function && library == other.library && status == other.status;
  }
};
TFGUARD_FIELDS(FailedCall, function, library, thread, time_ns, status, gpu, site, kernel, device)

// The folder that TFGUARD_CAPTURE saved a call in.
struct SavedCall {
  std::string folder;
  int64_t thread = 0;
  uint64_t time_ns = 0;
};
TFGUARD_FIELDS(SavedCall, folder, thread, time_ns)

struct PastCall {
  std::string function;
  int64_t thread = 0;
  uint64_t time_ns = 0;
  std::optional<uint64_t> stream = {};
  std::string kernel = {};
  std::string library = {};  // The file that launched the kernel.
  CallSite site = {};
};
TFGUARD_FIELDS(PastCall, function, thread, time_ns, stream, kernel, library, site)

// The calls around a finding, saved before later calls overwrite them.
struct NearbyCalls {
  std::vector<Call> calls;
  std::vector<Label> labels;
};
TFGUARD_FIELDS(NearbyCalls, calls, labels)

// A kernel has faulted, and its context fails every call from now on.
struct Fault {
  std::string status;
  std::optional<PastCall> last_good;
  std::vector<PastCall> suspects;  // The latest calls that may not have finished, oldest first.
  uint64_t suspect_count = 0;
  // Set only with TFGUARD_SYNC. The fault happened before the call `cleared`, or during the call
  // `culprit`.
  std::optional<PastCall> cleared;
  std::optional<ObservedCall> culprit;
  bool waited_for_all_streams = false;
  bool has_forgotten_calls = false;  // Older calls, which may be suspects too, have left the trace.
  std::optional<int> device;         // An index into Driver::devices.
};
TFGUARD_FIELDS(Fault, status, last_good, suspects, suspect_count, cleared, culprit,
               waited_for_all_streams, has_forgotten_calls, device)

// The first fp32 product for which the job allowed TF32.
struct ReducedPrecision {
  std::string function;
  uint64_t time_ns = 0;
};
TFGUARD_FIELDS(ReducedPrecision, function, time_ns)

// Something that keeps tfguard from checking or seeing calls from now on.
struct Obstacle {
  std::string what;
};
TFGUARD_FIELDS(Obstacle, what)

// What XLA needs when it first compiles. A path is empty if XLA will not find the file.
struct XlaTools {
  std::string ptxas;
  std::string libdevice;
  std::string spare_toolkit;  // A toolkit that has both files, in a place that XLA does not search.
  std::string flags;          // XLA_FLAGS.
  Version ptxas_cuda = {};
};
TFGUARD_FIELDS(XlaTools, ptxas, libdevice, spare_toolkit, flags, ptxas_cuda)

// The closing record.
struct Ending {
  uint64_t time_ns = 0;
  std::string stopped_on;  // The id of the finding for which tfguard ended the job, if any.
};
TFGUARD_FIELDS(Ending, time_ns, stopped_on)

// A NaN that loss scaling excuses only if the job recovers from it.
struct OpenNan {
  BadCall call;  // As it counts if the job never does.
  Spread spread;
};
TFGUARD_FIELDS(OpenNan, call, spread)

// Those that the job has not yet recovered from. A process can end at any moment, so the trace must
// always say what an end would mean.
struct OpenNans {
  std::vector<OpenNan> all;
};
TFGUARD_FIELDS(OpenNans, all)

// The other cards that ran the same software cleanly. `tfguard prune` leaves this in the traces of
// a faulty card before it deletes theirs.
struct CleanPeers {
  uint64_t cards = 0;
  uint64_t jobs = 0;
};
TFGUARD_FIELDS(CleanPeers, cards, jobs)

// Records when the job first reported a finding.
struct Announcement {
  std::string finding;  // The finding's id.
  std::string subject;
  uint64_t time_ns = 0;
};
TFGUARD_FIELDS(Announcement, finding, subject, time_ns)

// How the command under `tfguard run` ended. The command is this process or one of its ancestors.
struct Exit {
  bool is_own = false;
  std::optional<int> status;
  std::optional<int> signal;
  bool is_unexplained = false;  // The command failed, although no watched process did.
};
TFGUARD_FIELDS(Exit, is_own, status, signal, is_unexplained)

// If a trace cannot be memory-mapped in its folder, a copy on the node's local disk is mapped.
struct LocalCopy {
  std::string path;
  std::string destination;
};
TFGUARD_FIELDS(LocalCopy, path, destination)

// The first kernel of the framework's own that multiplies matrices. tfguard cannot read the
// arguments of such a kernel.
struct OwnProduct {
  std::string kernel;
};
TFGUARD_FIELDS(OwnProduct, kernel)

}  // namespace tfguard
