#include "shim/hooks/handlers.h"

#include <library_types.h>

#include <algorithm>

#include "base/text.h"
#include "forensics/present/phrases.h"
#include "shim/guard/gpu_state.h"
#include "shim/guard/graph_checks.h"
#include "shim/guard/guard.h"
#include "shim/guard/loaded_driver.h"
#include "shim/hooks/failures.h"
#include "shim/loads/library_log.h"
#include "shim/session/session.h"
#include "shim/session/this_process.h"
#include "shim/sites/kernel_names.h"
#include "shim/sites/sites.h"

namespace tfguard {

namespace {

// Jobs query the version repeatedly, so the lock is taken only when the result changes.
void note_reported_version(HookedLibrary& library, size_t first_part,
                           std::initializer_list<int> parts) {
  bool has_changed = false;
  for (const int part : parts)
    has_changed |= library.answered.at(first_part++).exchange(part) != part;
  if (!has_changed) return;
  const Version version{{library.answered[0], library.answered[1], library.answered[2]}};
  if (std::any_of(version.parts.begin(), version.parts.end(), [](int part) { return part < 0; }))
    return;
  Session::with([&](Session& session) { note_version_answer(session, library.id, version); });
}

}  // namespace

void after_new_handle(const Hook& hook, const CallFrame& frame) {
  if (void** handle = frame.argument<void**>(0)) hook.library->handles.add(*handle);
  hook.library->forced_math = hook.library->forced_math.load().with_environment();
  prepare_current_context();
}

void after_wait(const Hook& hook, const CallFrame& /*frame*/) {
  if (!hook.entry->role.polls) note_result_read();
  collect_finished_checks();
}

void after_graph_launch(const Hook& /*hook*/, const CallFrame& /*frame*/) {
  collect_graph_checks();
}

void after_read_back(const Hook& /*hook*/, const CallFrame& /*frame*/) { note_result_read(); }

void after_kernel_lookup(const Hook& /*hook*/, const CallFrame& frame) {
  const auto* const kernel = frame.argument<void* const*>(0);
  const auto* const name = frame.argument<const char*>(2);
  if (!kernel || !name) return;
  note_kernel_name(*kernel, name);
  if (!matches_any("gemm_fusion* triton_gemm* triton_tem_*", name)) return;
  Session::with([&](Session& session) {
    if (!session.facts().own_product) session.record(OwnProduct{name});
  });
}

// TensorFlow and XLA ask the driver. A job that times itself asks cudart.
void after_event_timing(const Hook& /*hook*/, const CallFrame& frame) {
  if (!is_library_code(frame.stack[-1])) note_calls_timed();
}

void after_kernel_conversion(const Hook& /*hook*/, const CallFrame& frame) {
  if (const auto* function = frame.argument<void* const*>(0))
    note_kernel_alias(*function, frame.argument<void*>(1));
}

void after_code_unload(const Hook& /*hook*/, const CallFrame& /*frame*/) {
  note_kernels_unloaded();
}

// NCCL reports a failure of the network or of another rank here, and not as a status.
void after_nccl_error_query(const Hook& hook, const CallFrame& frame) {
  const auto* const error = frame.argument<const int32_t*>(1);
  if (error && *error != 0) note_failed_call(hook, *error, {this_thread()}, frame);
}

void after_version_property(const Hook& hook, const CallFrame& frame) {
  const auto part = frame.argument<uint32_t>(0);
  const auto* value = frame.argument<const int*>(1);
  if (part <= PATCH_LEVEL && value) note_reported_version(*hook.library, part, {*value});
}

void after_cudnn_version(const Hook& hook, const CallFrame& frame) {
  HookedLibrary& library = *hook.library;
  const uint64_t number = frame.results[0];
  if (library.answered_number.load(std::memory_order_relaxed) == number) return;
  library.answered_number = number;
  const Version version = cudnn_version_from_number(number);
  if (version.known())
    note_reported_version(library, 0, {version.part(0), version.part(1), version.part(2)});
}

void after_runtime_version(const Hook& hook, const CallFrame& frame) {
  if (const auto* number = frame.argument<const int*>(0))
    note_reported_version(*hook.library, 0, {*number / 1000, *number % 1000 / 10, 0});
}

void after_driver_version(const Hook& /*hook*/, const CallFrame& frame) {
  if (const auto* number = frame.argument<const int*>(0)) note_driver_version(*number);
}

void after_driver_start(const Hook& hook, const CallFrame& /*frame*/) {
  const DriverApi& api = hook.library->driver;
  if (!note_driver_started(api)) return;
  const Driver driver = api.describe();
  // Frameworks link NCCL statically, so a multi-GPU job may use it without loading a library.
  if (driver.devices.size() > 1) wait_only_for_streams();
  Session::with([&](Session& session) {
    session.record(driver);
    session.log().write(LogLevel::kInfo, driver_lines(driver));
    session.record_gpu_code();
    session.review();
  });
}

void after_proc_address(const Hook& hook, const CallFrame& frame) {
  // Newer runtimes get the driver's functions here, without using its symbol table.
  auto* const address = frame.argument<void**>(1);
  if (!address) return;
  const std::string_view name = frame.argument<const char*>(0);
  *address = hook.library->redirection().redirected(*address, name);
  if (name == "cuLaunchKernel" && *address && !thunk_at(*address)) note_unseen_launches();
}

void after_device_release(const Hook& hook, const CallFrame& frame) {
  const auto device = frame.argument<CUdevice>(0);
  if (hook.library->driver.is_primary_context_active(device)) return;
  invalidate_memory_count();
  forget_contexts_on(device);
}

void before_handle_destruction(const Hook& hook, const CallFrame& frame) {
  hook.library->handles.remove(frame.argument<void*>(0));
}

void before_free(const Hook& hook, const CallFrame& frame) {
  if (!is_after_fork()) count_release(hook.library->driver, frame.argument<CUdeviceptr>(0));
}

void before_stream_capture(const Hook& /*hook*/, const CallFrame& /*frame*/) {
  GraphChecks::note_new_capture();
  wait_only_for_streams();
}

void before_context_destruction(const Hook& /*hook*/, const CallFrame& frame) {
  invalidate_memory_count();
  forget_context(frame.argument<CUcontext>(0));
}

void before_device_reset(const Hook& /*hook*/, const CallFrame& frame) {
  invalidate_memory_count();
  forget_contexts_on(frame.argument<CUdevice>(0));
}

void before_current_device_reset(const Hook& /*hook*/, const CallFrame& /*frame*/) {
  invalidate_memory_count();
  forget_contexts_on_current_device();
}

}  // namespace tfguard
