#include "shim/hooks/after_call.h"

#include <algorithm>
#include <cerrno>

#include "forensics/report/lines.h"
#include "shim/guard/guard.h"
#include "shim/hooks/gemm_arguments.h"
#include "shim/session/library_log.h"
#include "shim/session/session.h"
#include "shim/session/survey.h"

namespace tfguard {
namespace {

void after_gemm(const Hook& hook, const CallFrame& frame, int32_t thread, int32_t status) {
  GemmCall call{hook.entry->name, hook.library->id, thread, 0,
                decode_gemm(hook.entry->gemm, frame)};
  // The job may change the handle's stream before every call.
  CUstream stream = nullptr;
  const bool has_stream =
      status == 0 && hook.library->get_stream &&
      hook.library->get_stream(frame.argument<cublasHandle_t>(0), &stream) == CUBLAS_STATUS_SUCCESS;
  guard_gemm(call, status, has_stream ? std::optional(stream) : std::nullopt);
}

// Jobs ask again and again, so only a change takes the lock.
void note_answer(HookedLibrary& library, size_t first_part, std::initializer_list<int> parts) {
  bool has_changed = false;
  for (const int part : parts)
    has_changed |= library.answered.at(first_part++).exchange(part) != part;
  if (!has_changed) return;
  const Version version{{library.answered[0], library.answered[1], library.answered[2]}};
  if (std::any_of(version.parts.begin(), version.parts.end(), [](int part) { return part < 0; }))
    return;
  Session::with([&](Session& session) { note_version_answer(session, library.id, version); });
}

void after_cudnn_version(HookedLibrary& library, uint64_t number) {
  if (library.answered_number.load(std::memory_order_relaxed) == number) return;
  library.answered_number = number;
  const Version version = cudnn_version_from_number(number);
  if (version.known()) note_answer(library, 0, {version.part(0), version.part(1), version.part(2)});
}

void after_driver_start(const DriverApi& api) {
  if (!note_driver_started(api)) return;
  const Driver driver = api.describe();
  Session::with([&](Session& session) {
    session.record(driver);
    session.log().write(LogLevel::kInfo, driver_lines(driver));
    survey_gpu_code(session);
    session.review();
  });
}

void after_failure(const Hook& hook, int32_t status) {
  constexpr int32_t kInsufficientDriver = 35;
  HookedLibrary& library = *hook.library;
  if (hook.entry->role != Role::kInitialisesDriver &&
      (library.family != Family::kCudart || status != kInsufficientDriver))
    return;
  // Once for each process: from then on, every call fails alike.
  if (library.failed_to_start_in.exchange(Session::generation()) == Session::generation()) return;
  StartFailure failure;
  failure.function = hook.name;
  failure.library = library.id;
  failure.status = status;
  failure.is_after_fork = is_after_fork();
  failure.driver_cuda = driver_cuda_version();
  Session::with([&](Session& session) {
    survey_start_failure(session.facts(), failure);
    session.record(failure);
    session.review();
  });
}

void after_success(const Hook& hook, const CallFrame& frame) {
  HookedLibrary& library = *hook.library;
  switch (hook.entry->role) {
    case Role::kCreatesBlasHandle:
      return prepare_current_context();
    case Role::kWaits:
    case Role::kPolls:
      return collect_finished_checks();
    case Role::kGivesProperty: {
      const auto part = frame.argument<uint32_t>(0);
      const auto* value = frame.argument<const int*>(1);
      if (part <= PATCH_LEVEL && value) note_answer(library, part, {*value});
      return;
    }
    case Role::kGivesCudnnVersion:
      return after_cudnn_version(library, frame.results[0]);
    case Role::kGivesRuntimeVersion:
      if (const auto* number = frame.argument<const int*>(0)) {
        note_answer(library, 0, {*number / 1000, *number % 1000 / 10, 0});
      }
      return;
    case Role::kInitialisesDriver:
      return after_driver_start(library.driver);
    case Role::kGivesProcAddress:
      // Newer runtimes get the driver's functions here, past its symbol table.
      if (auto* const address = frame.argument<void**>(1)) {
        *address = library.redirection().redirected(*address, frame.argument<const char*>(0));
      }
      return;
    case Role::kReleasesDevice: {
      const auto device = frame.argument<CUdevice>(0);
      if (!library.driver.is_primary_context_active(device)) forget_contexts_on(device);
      return;
    }
    case Role::kDestroysContext:
    case Role::kResetsDevice:
    case Role::kResetsCurrentDevice:
    case Role::kPlain:
    case Role::kBatchedGemm:
      return;
  }
}

}  // namespace

void before_contexts_end(const Hook& hook, const CallFrame& frame) noexcept {
  const int saved_errno = errno;
  const Role role = hook.entry->role;
  if (role == Role::kDestroysContext) forget_context(frame.argument<CUcontext>(0));
  if (role == Role::kResetsDevice) forget_contexts_on(frame.argument<CUdevice>(0));
  if (role == Role::kResetsCurrentDevice) forget_contexts_on_current_device();
  errno = saved_errno;
}

void after_call(const Hook& hook, const CallFrame& frame, int32_t thread) noexcept {
  const int32_t status = hook.status_in(frame);
  const int saved_errno = errno;
  try {
    if (hook.entry->role == Role::kBatchedGemm) {
      after_gemm(hook, frame, thread, status);
    } else if (status == 0) {
      after_success(hook, frame);
    } else {
      after_failure(hook, status);
    }
    collect_oldest_checks();
  } catch (...) {  // Out of memory, most likely. The job must go on.
    Session::started()->log().admit(kInternalError);
  }
  errno = saved_errno;
}

}  // namespace tfguard
