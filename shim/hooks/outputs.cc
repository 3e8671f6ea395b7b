#include "shim/hooks/outputs.h"

#include <fmt/format.h>

#include <cerrno>

#include "forensics/facts/meaning.h"
#include "forensics/facts/status.h"
#include "forensics/findings/gemm_rule.h"
#include "shim/guard/guard.h"
#include "shim/guard/operands.h"
#include "shim/guard/results.h"
#include "shim/hooks/arguments.h"
#include "shim/hooks/failures.h"
#include "shim/session/session.h"
#include "shim/session/this_process.h"

namespace tfguard {
namespace {

// Whether the GPU was sound just before this thread's latest call.
constinit thread_local bool was_sound = false;

// The job may change a handle's stream before every call.
std::optional<CUstream> stream_of(const Hook& hook, const CallFrame& frame) {
  if (hook.entry->role == Role::kLtMatmul) return frame.argument<CUstream>(15);
  CUstream stream = nullptr;
  void* const handle = frame.argument<void*>(0);
  const auto getter = hook.library->getters.stream;
  return getter && handle && getter(handle, &stream) == 0 ? std::optional(stream) : std::nullopt;
}

void decode(const Hook& hook, const CallFrame& frame, int32_t status, OutputCall& call) {
  call.function = hook.entry->name;
  call.library = hook.library->id;
  call.time_ns = Session::recorder()->latest_ns();
  call.caller = frame.stack[-1];
  if (hook.entry->role == Role::kGemm) {
    call.route = hook.entry->gemm.batching == Batching::kNone ? Route::kGemm : Route::kBatched;
    decode_gemm(hook, frame, status, call);
  } else if (hook.entry->role == Role::kLtMatmul) {
    call.route = Route::kGemm;
    decode_lt_matmul(hook, frame, status, call);
  } else {
    call.route = Route::kConvolution;
    call.work = Convolution();
    if (status == 0) decode_convolution(hook, frame, call);
  }
}

bool is_fault(const std::optional<Wait>& wait) {
  return wait && meaning_of(any_driver(), wait->status) == Meaning::kFault;
}

// Returns whether the GPU is still sound.
bool wait_for_call(const OutputCall& call, CUstream stream) {
  const std::optional<Wait> wait = wait_for_gpu(stream);
  if (!is_fault(wait)) return true;
  note_fault(wait->status, [&](Fault& fault) {
    if (!was_sound) return;
    fault.culprit = call.as_fact();
    fault.culprit->caller = describe_caller(call.caller);
    fault.waited_for_all_streams = wait->is_for_all_streams;
  });
  return false;
}

void wait_for_check(const OutputCall& call, CUstream stream, bool was_sound_after_call) {
  const std::optional<Wait> wait = wait_for_gpu(stream);
  collect_finished_checks();
  if (is_fault(wait) && was_sound_after_call) {
    Session::with([&](Session& session) {
      session.record_obstacle(fmt::format(
          "the GPU faulted with {} while tfguard checked {}; TFGUARD_CHECK=off rules the check out",
          status_name(any_driver(), wait->status), call.function));
    });
  }
  if (wait && wait->status == CUDA_SUCCESS && Session::started()->settings().captures)
    save_operands_if_bad(call, stream);
}

}  // namespace

void before_output(const Hook& hook, const CallFrame& frame, int32_t thread) noexcept {
  const int saved_errno = errno;
  const std::optional<CUstream> stream = stream_of(hook, frame);
  const std::optional<Wait> wait = stream ? wait_for_gpu(*stream) : std::nullopt;
  was_sound = wait && wait->status == CUDA_SUCCESS;
  if (is_fault(wait))
    note_fault(wait->status, [&](Fault& fault) {
      fault.cleared = {hook.name, thread, Session::recorder()->now_ns()};
    });
  errno = saved_errno;
}

void after_output(Hook& hook, const CallFrame& frame, int32_t thread, int32_t status) {
  const Settings& settings = Session::started()->settings();
  OutputCall call;
  call.thread = thread;
  decode(hook, frame, status, call);
  count_in_shape(call);
  const std::optional<CUstream> stream =
      status == 0 || settings.waits() ? stream_of(hook, frame) : std::nullopt;
  if (status == 0 && call.gemm() &&
      defect_for(hook.library->version, *call.gemm()) != Defect::kNone) {
    Session::with([&](Session& session) {
      BadOutput bad = call.as_fact();
      bad.meets_known_defect = true;
      session.record_bad_output(bad, call.caller);
    });
  }

  const bool waits = settings.waits() && stream;
  const bool is_sound = !waits || wait_for_call(call, *stream);
  guard_output(call, status == 0 && is_sound, stream);
  if (status != 0)
    call.gemm() ? note_failed_gemm(call, status) : note_failed_call(hook, status, thread);
  if (waits) wait_for_check(call, *stream, is_sound);
  if (!settings.captures) return;
  Session::with([](Session& session) {
    if (session.has_news()) session.review();
  });
}

}  // namespace tfguard
