#pragma once

#include <array>
#include <atomic>

#include "forensics/facts/facts.h"
#include "forensics/survey/driver_api.h"
#include "forensics/trace/format.h"
#include "shim/hooks/arithmetic.h"
#include "shim/hooks/entry_points.h"
#include "shim/hooks/getters.h"
#include "shim/hooks/handle_set.h"
#include "shim/interpose/redirection.h"
#include "shim/sites/site_run.h"

namespace tfguard {

// One loaded copy of a CUDA library, with its functions sent through thunks.
class HookedLibrary {
 public:
  HookedLibrary(const link_map& map, const Library& library);
  HookedLibrary(const HookedLibrary&) = delete;
  HookedLibrary& operator=(const HookedLibrary&) = delete;
  ~HookedLibrary();

  const Redirection& redirection() const { return redirection_; }

  // Drops every pointer into the library, which is about to be unmapped.
  void on_unload() noexcept;

  const uint32_t id;
  const Family family;
  const Version version;  // The version that was read from the library's file.
  const int32_t not_ready_status;
  const Getters getters;
  HandleSet handles;
  std::atomic<ForcedMath> forced_math;
  const DriverApi driver;

  // The major, minor and patch version that the library has returned to the job. Each is -1 until
  // the job queries it.
  std::array<std::atomic<int>, 3> answered = {-1, -1, -1};
  std::atomic<uint64_t> answered_number = 0;
  std::atomic<uint32_t> failed_to_start_in = 0;  // A Session::generation().

 private:
  void set_up_hook(ThunkNumber number, const DynamicView& view, bool tracks_writes);

  Redirection redirection_;
  const uintptr_t start_;
  std::atomic<bool> is_unloaded_ = false;
};

// Returns the form in which a trace stores a stream.
inline uint64_t stream_number(const std::optional<CUstream>& stream) {
  if (!stream) return CallContext::kUnknownStream;
  return *stream == CU_STREAM_LEGACY ? 0 : reinterpret_cast<uintptr_t>(*stream);
}

// Describes the function behind a thunk.
struct Hook {
  void* function = nullptr;
  const char* name = nullptr;
  const EntryPoint* entry = nullptr;
  HookedLibrary* library = nullptr;
  bool returns_status = false;
  bool is_recorded = false;
  bool queues_work = false;
  bool tracks_stream = false;  // The call counts as a use of its stream: see StreamUse.
  bool has_context =
      false;  // Its record says on which stream, at which site and with which kernel.
  std::optional<StreamArgument> stream_argument;
  OutputKind output{};    // A table that starts as zeros takes no room in the file.
  bool is_plain = false;  // The call only needs to be recorded.
  // High 32 bits: the Session::generation(). Low 32 bits: the function's index in the trace.
  std::atomic<uint64_t> trace_number = 0;
  mutable std::atomic<uint64_t> latest_failure =
      0;  // A hash of a failure that needs no second look.

  int32_t status_in(const CallFrame& frame) const {
    return returns_status ? static_cast<int32_t>(frame.results[0]) : 0;
  }

  // Returns nullopt if the stream is unknown. The stream is not cached, because the job may change
  // a handle's stream before every call.
  std::optional<CUstream> stream_in(const CallFrame& frame) const {
    if (stream_argument && stream_argument->is_in_launch_config) {
      // cudart's struct has the stream at the same offset as the driver's.
      const auto* const config = frame.argument<const CUlaunchConfig*>(stream_argument->index);
      return config ? std::optional(config->hStream) : std::nullopt;
    }
    if (stream_argument) return frame.argument<CUstream>(stream_argument->index);
    const auto getter = library->getters.stream;
    void* const first = frame.argument<void*>(0);
    const bool is_handle =
        getter && first && (entry->role.decode || library->handles.contains(first));
    CUstream stream = nullptr;
    return is_handle && getter(first, &stream) == 0 ? std::optional(stream) : std::nullopt;
  }
};

// What is known about a call in progress, besides its arguments.
struct CallOrigin {
  int32_t thread = 0;
  std::optional<SiteRun> site = {};  // Found before the call, if its record has a context.
  SiteNumber kernel = 0;
};

extern std::array<Hook, kThunkCount> hooks;

// Returns whether the address is in a hooked library, or is the shim's own return address.
bool is_library_code(uintptr_t address);

// After this call, a finaliser means that the process is exiting, and no library will be unmapped.
void note_process_exiting();

// Sets the hook's trace_number, unless this thread is inside the session already.
void number_in_trace(ThunkNumber thunk) noexcept;

}  // namespace tfguard
