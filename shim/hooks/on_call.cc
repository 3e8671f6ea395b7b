// Every hooked call runs this code. It is built without exceptions: see shim/CMakeLists.txt.

#include "shim/guard/guard.h"
#include "shim/hooks/after_call.h"
#include "shim/hooks/hooked_library.h"
#include "shim/hooks/outputs.h"
#include "shim/interpose/call_with.h"
#include "shim/session/nearby_calls.h"
#include "shim/session/session.h"
#include "shim/session/this_process.h"
#include "shim/sites/kernel_names.h"
#include "shim/sites/sites.h"

namespace tfguard {
namespace {

struct ThreadState {
  // The frame of the call that this thread is in. An exception or a longjmp leaves it stale.
  const CallFrame* outermost = nullptr;
  uint32_t generation = 0;
  Recorder::Lane lane;
  StreamUse stream_use;
  // The latest call with a context. A kernel that its library launches is added to its record.
  Recorder::OpenCall open_call;
  CallContext context{};
  uint64_t calls_at_ring_copy = 0;
};

constinit thread_local ThreadState self;

bool is_ready_to_record(const Hook& hook) {
  const uint32_t generation = Session::generation();
  return hook.trace_number.load(std::memory_order_acquire) >> 32 == generation &&
         self.generation == generation;
}

// Runs at the first call of a function or of a thread in a process. Only a new function takes the
// lock.
bool prepare_to_record(ThunkNumber thunk) {
  const Hook& hook = hooks[thunk];
  if (hook.trace_number >> 32 != Session::generation()) number_in_trace(thunk);
  if (Session::recorder() && self.generation != Session::generation()) {
    self.lane = Session::recorder()->new_lane(this_thread(), has_thread_ended);
    self.generation = Session::generation();
    self.open_call = {};
    self.calls_at_ring_copy = 0;
  }
  return is_ready_to_record(hook);
}

// Returns the status. It is inlined, so that a plain call has no branch for polling or a context.
[[gnu::always_inline]] inline int32_t call_and_record(const Hook& hook, bool polls,
                                                      const CallContext* context,
                                                      CallFrame& frame) {
  Recorder& recorder = *Session::recorder();
  const auto function = static_cast<uint32_t>(hook.trace_number.load(std::memory_order_relaxed));
  const uint64_t start_ns = recorder.now_ns();
  Recorder::count_call(self.lane, function);
  Recorder::OpenCall call;
  if (!polls) call = Recorder::open_call(self.lane, function, start_ns, context);
  if (context) {
    self.open_call = call;
    Recorder::note_work(self.lane, start_ns);
    if (hook.queues_work && context->site != 0)
      Recorder::note_last_op(self.lane, context->site, {context->step, context->call_in_step},
                             start_ns);
    if (hook.queues_work) Session::save_progress(start_ns);
  }

  call_with(hook.function, frame);

  if (context) self.open_call = {};
  const int32_t status = hook.status_in(frame);
  if (polls && status != 0 && status == hook.library->not_ready_status) {
    Recorder::note_unready(self.lane, start_ns);
  } else if (status != 0) [[unlikely]] {
    recorder.count_failure(function, status);
    if (polls) call = Recorder::open_call(self.lane, function, start_ns, nullptr);
  }
  if (call.record) recorder.close_call(call, status);
  return status;
}

void keep_calls_for_late_checks() {
  constexpr uint64_t kCallsBetweenCopies = kRingCalls * 3 / 4;
  const uint64_t calls = std::atomic_ref(self.lane.head->calls).load(std::memory_order_relaxed);
  if (calls - self.calls_at_ring_copy < kCallsBetweenCopies || !has_checks_in_flight()) return;
  self.calls_at_ring_copy = calls;
  keep_copy_of_ring(self.lane);
}

SiteNumber kernel_launched_by(const Hook& hook, const CallFrame& frame) {
  const std::optional<uint8_t> argument = hook.entry->role.kernel_argument;
  return argument ? name_of_kernel(frame.argument<void*>(*argument), hook.library->driver) : 0;
}

void make_call_with_context(Hook& hook, CallFrame& frame) {
  const Role& role = hook.entry->role;
  std::optional<CUstream> stream = role.decode ? std::nullopt : hook.stream_in(frame);
  if (role.decode) before_output(hook, frame, self.lane.thread, stream);
  const SiteRun run =
      find_site(role.decode ? CallKind::kOutput : CallKind::kOther, frame.stack - 1);
  self.context = {stream_number(stream),
                  run.site,
                  kernel_launched_by(hook, frame),
                  run.step.number,
                  static_cast<uint16_t>(std::min<uint32_t>(run.step.call, UINT16_MAX)),
                  run.caller};
  if (hook.output == OutputKind::kOutOfScope) Session::recorder()->count_out_of_scope();
  // A null stream stands for every stream.
  if (hook.tracks_stream) self.stream_use.begin(stream.value_or(nullptr));
  call_and_record(hook, false, &self.context, frame);
  const CallOrigin origin{self.lane.thread, run, self.context.kernel};
  if (role.decode) after_output(hook, frame, origin, stream, self.stream_use);
  self.stream_use.end();
  if (!role.decode) after_call(hook, frame, origin, false);
}

void make_recorded_call(Hook& hook, CallFrame& frame) {
  if (hook.has_context) {
    make_call_with_context(hook, frame);
  } else {
    call_and_record(hook, hook.entry->role.polls, nullptr, frame);
    after_call(hook, frame, {self.lane.thread}, false);
  }
  keep_calls_for_late_checks();
}

void add_launch_to_open_call(const Hook& hook, const CallFrame& frame) {
  if (!self.open_call.record || self.generation != Session::generation()) return;
  self.context.kernel = kernel_launched_by(hook, frame);
  if (self.context.stream == CallContext::kUnknownStream)
    self.context.stream = stream_number(hook.stream_in(frame));
  Recorder::update_context(self.lane, self.open_call, self.context);
}

// Work that a library queues during a call belongs to that outer call's use of the stream.
bool needs_own_stream_use(const Hook& hook) {
  return hook.tracks_stream && !self.stream_use.is_active();
}

void make_unrecorded_call(Hook& hook, CallFrame& frame) {
  const bool tracks = needs_own_stream_use(hook);
  if (tracks) self.stream_use.begin(hook.stream_in(frame).value_or(nullptr));
  call_with(hook.function, frame);
  if (tracks) self.stream_use.end();
  if (hook.entry->role.matters_when_nested) after_call(hook, frame, {self.lane.thread}, true);
}

[[gnu::noinline]] void* on_any_call(ThunkNumber number, CallFrame& frame) {
  Hook& hook = hooks[number];
  const Role& role = hook.entry->role;
  if (role.is_finalizer) {
    hook.library->on_unload();
    return hook.function;
  }
  // After a longjmp, the job's own calls can also be deeper in the stack. So a call is nested only
  // if its caller is a CUDA library.
  const bool is_deeper = &frame < self.outermost;
  const bool is_nested = is_deeper && is_library_code(frame.stack[-1]);
  const bool records = hook.is_recorded && !is_nested;
  if (!is_nested) self.stream_use.end();
  if (!is_nested && Session::has_postponed_stop()) stop_if_finding_stands();
  if (records && !role.polls && are_nearby_calls_wanted()) count_nearby_call();
  if (is_nested && role.kernel_argument) add_launch_to_open_call(hook, frame);
  if (role.before) before_call(hook, frame);

  const bool has_work = records ? is_ready_to_record(hook) || prepare_to_record(number)
                                : role.matters_when_nested || needs_own_stream_use(hook);
  if (!has_work) return hook.function;
  // A deeper call may come from a callback, and the outer call then continues after it.
  const CallFrame* const outer = is_deeper ? self.outermost : nullptr;
  self.outermost = outer ? outer : &frame;
  records ? make_recorded_call(hook, frame) : make_unrecorded_call(hook, frame);
  self.outermost = outer;
  return nullptr;
}

}  // namespace

void* tfguard_on_call(ThunkNumber number, CallFrame* frame) {
  Hook& hook = hooks[number];
  if (!hook.is_plain || self.outermost || !is_ready_to_record(hook) ||
      Session::has_postponed_stop() || are_nearby_calls_wanted())
    return on_any_call(number, *frame);
  self.outermost = frame;
  if (call_and_record(hook, false, nullptr, *frame) != 0 || has_checks_in_flight()) {
    after_call(hook, *frame, {self.lane.thread}, false);
    keep_calls_for_late_checks();
  }
  self.outermost = nullptr;
  return nullptr;
}

}  // namespace tfguard
