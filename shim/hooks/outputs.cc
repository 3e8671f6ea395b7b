#include "shim/hooks/outputs.h"

#include <fmt/format.h>

#include "forensics/knowledge/defects.h"
#include "forensics/knowledge/status.h"
#include "shim/guard/bad_calls.h"
#include "shim/guard/guard.h"
#include "shim/guard/operands.h"
#include "shim/guard/results.h"
#include "shim/hooks/arguments.h"
#include "shim/hooks/fail_on.h"
#include "shim/hooks/failures.h"
#include "shim/session/session.h"
#include "shim/session/without_harm.h"
#include "shim/sites/sites.h"

namespace tfguard {
namespace {

// Whether the GPU was free of faults just before this thread's latest call.
constinit thread_local bool was_sound = false;

void decode(const Hook& hook, const CallFrame& frame, int32_t status, OutputCall& call) {
  call.function = hook.entry->name;
  call.library = hook.library->id;
  call.time_ns = Session::recorder()->latest_ns();

  hook.entry->role.decode(hook, frame, status, call);
}

bool is_fault(const std::optional<Wait>& wait) {
  return wait && meaning_of(any_driver(), wait->status) == Meaning::kFault;
}

// Waits for the call, and returns false if the GPU has faulted.
bool wait_for_call(const OutputCall& call, CUstream stream) {
  const std::optional<Wait> wait = wait_for_gpu(stream);
  if (!is_fault(wait)) return true;
  note_fault(wait->status, [&](Fault& fault) {
    if (!was_sound) return;
    fault.culprit = call.observed();
    fault.culprit->site = describe_site(*Session::started(), call.site);
    fault.waited_for_all_streams = wait->is_for_all_streams;
  });
  return false;
}

void wait_for_check(const OutputCall& call, CUstream stream, const StreamUse& use,
                    bool was_sound_after_call) {
  const std::optional<Wait> wait = wait_for_gpu(stream);
  collect_finished_checks();
  if (is_fault(wait) && was_sound_after_call) {
    Session::with([&](Session& session) {
      session.record_obstacle(
          fmt::format("the GPU faulted with {} while tfguard was checking {}. To see whether the "
                      "check is the cause, run again with TFGUARD_CHECK=off",
                      status_name(any_driver(), wait->status), call.function));
    });
  }
  if (wait && wait->status == CUDA_SUCCESS && Session::started()->settings().captures)
    save_operands_if_bad(call, stream, use);
}

void wait_before_call(const Hook& hook, int32_t thread, const std::optional<CUstream>& stream) {
  const std::optional<Wait> wait = stream ? wait_for_gpu(*stream) : std::nullopt;
  was_sound = wait && wait->status == CUDA_SUCCESS;
  if (!is_fault(wait)) return;
  note_fault(wait->status, [&](Fault& fault) {
    fault.cleared = {hook.name, thread, Session::recorder()->now_ns()};
  });
}

// Returns the number of outputs that the call has.
uint16_t examine_output(Hook& hook, const CallFrame& frame, const CallOrigin& origin,
                        uint16_t index, const std::optional<CUstream>& stream,
                        const StreamUse& use) {
  const int32_t status = hook.status_in(frame);
  const Settings& settings = Session::started()->settings();
  OutputCall call;
  call.output_index = index;
  call.thread = origin.thread;
  call.site = *origin.site;
  call.stream = stream_number(stream);
  decode(hook, frame, status, call);
  count_in_shape(call);
  const Gemm* const gemm = call.operation.gemm();
  if (status == 0 && gemm && defect_for(hook.library->version, *gemm) != Defect::kNone)
    Session::with([&](Session& session) { record_bad_call(session, call, KnownDefect()); });
  if (status == 0 && gemm && gemm->arithmetic.inputs == Precision::kTf32)
    note_reduced_precision(call);

  const bool waits = settings.waits() && stream;
  const bool is_sound = !waits || wait_for_call(call, *stream);
  guard_output(call, status == 0 && is_sound, stream, use);
  if (status != 0)
    gemm ? note_failed_gemm(call, status) : note_failed_call(hook, status, origin, frame);
  if (waits) wait_for_check(call, *stream, use, is_sound);
  if (settings.captures) {
    Session::with([](Session& session) {
      if (session.has_news()) session.review();
    });
  }
  return call.outputs;
}

}  // namespace

void before_output(const Hook& hook, const CallFrame& frame, int32_t thread,
                   std::optional<CUstream>& stream) noexcept {
  without_harm([&] {
    stream = hook.stream_in(frame);
    if (Session::started()->settings().waits()) wait_before_call(hook, thread, stream);
  });
}

void after_output(Hook& hook, const CallFrame& frame, const CallOrigin& origin,
                  const std::optional<CUstream>& stream, const StreamUse& use) noexcept {
  without_harm([&] {
    for (uint16_t index = 0, outputs = 1; index < outputs; ++index)
      outputs = examine_output(hook, frame, origin, index, stream, use);
    collect_bad_checks();
  });
  end_the_job_if_asked();
}

}  // namespace tfguard
