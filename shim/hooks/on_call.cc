// The path of every hooked call. Built without exceptions: see shim/CMakeLists.txt.

#include "shim/guard/guard.h"
#include "shim/hooks/after_call.h"
#include "shim/hooks/hooked_library.h"
#include "shim/hooks/outputs.h"
#include "shim/interpose/call_with.h"
#include "shim/session/session.h"
#include "shim/session/this_process.h"

namespace tfguard {
namespace {

struct ThreadState {
  // A position, not a depth, so that it mends itself after an exception or a longjmp out of a call.
  const CallFrame* outermost = nullptr;
  uint32_t generation = 0;
  Recorder::Lane lane;
};

constinit thread_local ThreadState self;

bool is_nested(const CallFrame& frame) { return &frame < self.outermost; }

bool is_ready_to_record(const Hook& hook) {
  const uint32_t generation = Session::generation();
  return hook.trace_number.load(std::memory_order_acquire) >> 32 == generation &&
         self.generation == generation;
}

// At a function's or a thread's first call in a process. Only the former takes the lock.
bool prepare_to_record(ThunkNumber thunk) {
  const Hook& hook = hooks[thunk];
  if (hook.trace_number >> 32 != Session::generation()) number_in_trace(thunk);
  if (Session::recorder() && self.generation != Session::generation()) {
    self.lane = Session::recorder()->new_lane(this_thread(), has_thread_ended);
    self.generation = Session::generation();
  }
  return is_ready_to_record(hook);
}

// Inlined, so that the usual call has no branch for the roles that it lacks.
[[gnu::always_inline]] inline void call_and_record(Hook& hook, Role role, CallFrame& frame) {
  self.outermost = &frame;
  if (has_output(role) && Session::started()->settings().waits())
    before_output(hook, frame, self.lane.thread);
  Recorder& recorder = *Session::recorder();
  const auto function = static_cast<uint32_t>(hook.trace_number.load(std::memory_order_relaxed));
  const bool polls = role == Role::kPolls;
  const uint64_t start_ns = recorder.now_ns();
  Recorder::count_call(self.lane, function);
  Recorder::OpenCall call;
  if (!polls) call = Recorder::open_call(self.lane, function, start_ns);

  call_with(hook.function, frame);

  const int32_t status = hook.status_in(frame);
  if (status != 0 && !(polls && status == hook.library->not_ready_status)) [[unlikely]] {
    recorder.count_failure(function, status);
    if (polls) call = Recorder::open_call(self.lane, function, start_ns);
  }
  if (call.record) recorder.close_call(call, status);
  if (role != Role::kPlain || status != 0 || has_checks_in_flight())
    after_call(hook, frame, self.lane.thread, false);
  self.outermost = nullptr;
}

[[gnu::noinline]] void* on_any_call(ThunkNumber number, CallFrame& frame) {
  Hook& hook = hooks[number];
  const Role role = hook.entry->role;
  if (matters_beforehand(role)) before_call(hook, frame);
  if (is_nested(frame)) {
    if (!matters_when_nested(role)) return hook.function;
    call_with(hook.function, frame);
    after_call(hook, frame, self.lane.thread, true);
    return nullptr;
  }
  if (!is_ready_to_record(hook) && !prepare_to_record(number)) return hook.function;
  call_and_record(hook, role, frame);
  return nullptr;
}

}  // namespace

void* tfguard_on_call(ThunkNumber number, CallFrame* frame) {
  Hook& hook = hooks[number];
  if (hook.entry->role != Role::kPlain || is_nested(*frame) || !is_ready_to_record(hook))
    return on_any_call(number, *frame);
  call_and_record(hook, Role::kPlain, *frame);
  return nullptr;
}

}  // namespace tfguard
