#include "shim/guard/guard.h"

#include <fmt/format.h>

#include "forensics/knowledge/status.h"
#include "shim/guard/checker_pool.h"
#include "shim/guard/loaded_driver.h"
#include "shim/guard/nan_trail.h"
#include "shim/guard/results.h"
#include "shim/guard/sampler.h"
#include "shim/guard/warm_ups.h"
#include "shim/session/session.h"
#include "shim/sites/tensorflow_hooks.h"

namespace tfguard {
namespace {

constinit CheckerPool checkers;

// The Session::generation() that first used CUDA, or 0.
constinit std::atomic<uint32_t> cuda_generation = 0;
constinit std::atomic<bool> may_wait_for_context = true;
constinit std::atomic<bool> has_unseen_launches = false;

// This thread's latest checks, as far as they have one shape.
constinit thread_local const Shape* latest_shape = nullptr;
constinit thread_local uint32_t checks_of_latest_shape = 0;
constinit thread_local uint64_t op_of_latest_check = 0;

bool note_cuda_in_use() {
  uint32_t none = 0;
  return cuda_generation == 0 &&
         cuda_generation.compare_exchange_strong(none, Session::generation());
}

[[gnu::noinline]] void report_obstacle(const char* consequence, DriverError error) {
  // The job's own kernel faulted, and the job's next call will report that.
  if (meaning_of(any_driver(), error.status) == Meaning::kFault) return;
  Session::with([&](Session& session) {
    session.record_obstacle(fmt::format("{}, because tfguard's call to {} returned {}", consequence,
                                        error.function, status_name(any_driver(), error.status)));
  });
}

struct CurrentContext {
  DriverLease driver;
  CUcontext context = nullptr;
};

// The functions below return Skip::kPending if nothing stands in the way of a check. An optional
// would be returned through memory, which stalls the processor.
Skip find_context(CurrentContext& found) {
  if (is_after_fork()) return Skip::kAfterFork;
  note_cuda_in_use();
  if (!found.driver || !found.driver->can_launch) return Skip::kNoDriver;
  if (found.driver->cuCtxGetCurrent(&found.context) != CUDA_SUCCESS || !found.context)
    return Skip::kNoContext;
  return Skip::kPending;
}

Checker& checker_for(const CurrentContext& current) {
  DriverError error;
  Checker& checker = checkers.checker_for(*current.driver, current.context, error);
  if (error) report_obstacle("outputs in a CUDA context cannot be checked", error);
  return checker;
}

// A driver without cuStreamIsCapturing does not support capture.
Skip check_for_capture(const DriverApi& driver, CUstream stream) {
  if (!driver.cuStreamIsCapturing) return Skip::kPending;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult status = driver.cuStreamIsCapturing(stream, &capture);
  if (status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || capture != CU_STREAM_CAPTURE_STATUS_NONE) {
    return Skip::kStreamCapture;
  }
  if (status == CUDA_SUCCESS) return Skip::kPending;
  report_obstacle("a check could not be launched", {"cuStreamIsCapturing", status});
  return Skip::kLaunchError;
}

// A fault in the check kernel would kill the job, so only outputs with a known layout are checked.
Skip check_the_layout(const OutputCall& call) {
  const Operation& operation = call.operation;
  if (call.obstacle) return *call.obstacle;
  // BLAS accepts a null output if it has nothing to write.
  if (operation.output_elements() == 0 || operation.output_address() == 0) return Skip::kEmpty;
  if (operation.output_type() == ElementType::kUnsupported) return Skip::kUnsupportedType;
  return Skip::kPending;
}

Skip skip_for(const Checker::Launch& launch, Skip if_full) {
  if (!launch.error) return launch.is_full ? if_full : Skip::kPending;
  report_obstacle("a check could not be launched", launch.error);
  return Skip::kLaunchError;
}

// Sampling does not apply, because each capture of the same calls must give the same graph.
[[gnu::noinline]] Skip capture_check(const CurrentContext& current, OutputCall& call,
                                     CUstream stream) {
  Checker& checker = checker_for(current);
  if (!checker.is_ready()) return Skip::kSetupFailed;
  call.device = checker.device();
  CheckParameters plan = call.operation.plan_check(0);
  call.skips_none = true;
  const Skip skip =
      skip_for(checker.capture(*current.driver, call, plan, stream), Skip::kTooManyCaptured);
  if (skip == Skip::kPending) Session::recorder()->count_as_captured();
  return skip;
}

Skip launch_check(const CurrentContext& current, OutputCall& call, uint64_t turn, CUstream stream,
                  const StreamUse& use) {
  Checker& checker = checker_for(current);
  if (!checker.is_ready()) return Skip::kSetupFailed;
  call.device = checker.device();
  CheckParameters plan = call.operation.plan_check(turn);
  // One block scans a convolution's inputs, which is too slow to repeat at every step of a trail.
  call.scans_inputs = call.operation.convolution() && !starts_open_trail(call.site.site);
  if (call.operation.convolution() && !call.scans_inputs)
    std::ranges::fill(plan.inputs, PackedInput());
  call.unchecked_before = unchecked_so_far();
  const Checker::Launch launch = checker.launch(*current.driver, call, plan, stream);
  if (launch.check) {
    const bool may_be_shared =
        use.was_shared() || (has_unseen_launches && Session::recorder()->threads() > 1);
    ResultRing::seal(launch.check, launch.sequence, may_be_shared);
  }
  return skip_for(launch, Skip::kRingFull);
}

Skip check_or_skip(OutputCall& call, const std::optional<CUstream>& stream, const StreamUse& use) {
  const Settings& settings = Session::started()->settings();
  if (!settings.checks_route(call.route)) return Skip::kDisabled;
  if (const Skip skip = check_the_layout(call); skip != Skip::kPending) return skip;
  CurrentContext current;
  if (const Skip skip = find_context(current); skip != Skip::kPending) return skip;
  if (!stream) return Skip::kNoStream;
  if (const Skip skip = check_for_capture(*current.driver, *stream); skip != Skip::kPending) {
    if (skip == Skip::kStreamCapture) note_capture_for_warm_ups(call);
    return skip == Skip::kStreamCapture && settings.checks_graphs
               ? capture_check(current, call, *stream)
               : skip;
  }
  const uint64_t turn = choose_turn(settings, call);
  if (turn == kNoTurn) return Skip::kSampled;
  const Skip skip = launch_check(current, call, turn, *stream, use);
  if (std::exchange(latest_shape, call.entry.shape) != call.entry.shape) checks_of_latest_shape = 0;
  op_of_latest_check = running_op.turn;
  skip == Skip::kPending ? void(++checks_of_latest_shape) : note_check_not_launched(call);
  return skip;
}

template <class T>
T attribute_of(const DriverApi& driver, CUpointer_attribute attribute, CUdeviceptr address) {
  T value{};
  return driver.cuPointerGetAttribute(&value, attribute, address) == CUDA_SUCCESS ? value : T();
}

bool scan_in_current_context(const Tensor& tensor, CUstream stream, uint64_t ticket,
                             OnScan on_scan) {
  CurrentContext current;
  if (find_context(current) != Skip::kPending) return false;
  const DriverApi& driver = *current.driver;
  const auto is_readable = [&](CUdeviceptr address) {
    return attribute_of<unsigned>(driver, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ==
               CU_MEMORYTYPE_DEVICE &&
           attribute_of<CUdeviceptr>(driver, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address) ==
               address;
  };
  if (check_for_capture(driver, stream) != Skip::kPending || !is_readable(tensor.address) ||
      !is_readable(tensor.address + tensor.span() * element_bytes(tensor.type) - 1))
    return false;
  Checker& checker = checker_for(current);
  if (!checker.is_ready()) return false;
  OutputCall call;
  call.ordinal = ticket;
  call.on_scan = on_scan;
  CheckParameters plan = plan_check(tensor);
  const Checker::Launch launch = checker.launch(driver, call, plan, stream);
  if (launch.check) ResultRing::seal(launch.check, launch.sequence, false);
  return skip_for(launch, Skip::kRingFull) == Skip::kPending;
}

void collect_in_each_context(void (ResultRing::*collect_ring)()) {
  if ((has_checks_in_flight() || GraphChecks::any_exist()) && !is_after_fork())
    checkers.for_each([&](Checker& checker) { checker.collect(collect_ring); });
}

}  // namespace

bool is_after_fork() {
  const uint32_t user = cuda_generation;
  return user != 0 && user != Session::generation();
}

void note_driver_unloading(const DriverApi& driver) {
  if (retire_driver(driver)) checkers.forget_all(kAnyDevice);
}

// If a stub and a real driver are both loaded, only the real driver can start.
bool note_driver_started(const DriverApi& driver) {
  const bool is_another = choose_driver(driver);
  return note_cuda_in_use() || is_another;
}

void prepare_current_context() {
  if (CurrentContext current;
      Session::started()->settings().checks_any() && find_context(current) == Skip::kPending)
    checker_for(current);
}

void forget_context(CUcontext context) {
  collect_finished_checks();
  checkers.forget(context);
}

void forget_contexts_on(CUdevice device) {
  collect_finished_checks();
  checkers.forget_all(device);
}

void forget_contexts_on_current_device() {
  const DriverLease driver;
  if (driver && !is_after_fork()) forget_contexts_on(driver->current_device());
}

// Inlines all callees, because a result that is returned through memory stalls the processor.
[[gnu::flatten]] void guard_output(OutputCall& call, bool has_succeeded,
                                   const std::optional<CUstream>& stream, const StreamUse& use) {
  Session::recorder()->count_seen();
  const Skip skip = has_succeeded ? check_or_skip(call, stream, use) : Skip::kCallFailed;
  if (skip != Skip::kPending) count_skipped(skip);
}

// A framework makes an op's context current only while the op runs.
bool scan_on_gpu(const Tensor& tensor, CUstream stream, uint64_t ticket, OnScan on_scan) {
  const DriverLease driver;
  CUcontext current = nullptr;
  if (!driver || is_after_fork() || !driver->can_launch || !driver->cuPointerGetAttribute ||
      !driver->cuCtxSetCurrent || driver->cuCtxGetCurrent(&current) != CUDA_SUCCESS)
    return false;
  // Memory from a pool belongs to no context.
  auto* const owner =
      attribute_of<CUcontext>(*driver, CU_POINTER_ATTRIBUTE_CONTEXT, tensor.address);
  const bool switches = owner && owner != current;
  if (switches && driver->cuCtxSetCurrent(owner) != CUDA_SUCCESS) return false;
  const bool is_launched = scan_in_current_context(tensor, stream, ticket, on_scan);
  if (switches) driver->cuCtxSetCurrent(current);
  return is_launched;
}

void switch_off_graph_checks() {
  if (GraphChecks::any_exist() && !is_after_fork())
    checkers.for_each([](Checker& checker) { checker.graph_checks().switch_off(); });
}

// An op such as BiasAddGrad times kernels of its own, and not the product of the op before.
void note_calls_timed() {
  if (Recorder* const recorder = Session::recorder();
      recorder && op_of_latest_check == running_op.turn)
    recorder->count_autotuning(std::exchange(checks_of_latest_shape, 0));
}

void note_unseen_launches() { has_unseen_launches = true; }

void wait_only_for_streams() { may_wait_for_context = false; }

std::optional<Wait> wait_for_gpu(CUstream stream) {
  CurrentContext current;
  if (find_context(current) != Skip::kPending || !current.driver->cuCtxSynchronize ||
      !current.driver->cuStreamSynchronize ||
      check_for_capture(*current.driver, stream) == Skip::kStreamCapture) {
    return std::nullopt;
  }
  if (may_wait_for_context) return Wait{current.driver->cuCtxSynchronize(), true};
  const RelaxedCaptureMode relaxed(*current.driver);
  return Wait{current.driver->cuStreamSynchronize(stream), false};
}

void collect_finished_checks() { collect_in_each_context(&ResultRing::collect_all); }

void collect_graph_checks() {
  if (GraphChecks::any_exist()) collect_finished_checks();
}

void collect_checks_at_exit() { collect_in_each_context(&ResultRing::collect_at_exit); }

void collect_bad_checks() {
  if (!is_after_fork())
    checkers.for_each([](Checker& checker) { checker.ring().collect_oldest_if_bad(); });
}

void collect_oldest_checks() {
  if (has_checks_in_flight() && !is_after_fork())
    checkers.for_each([](Checker& checker) { checker.ring().collect_oldest(); });
}

}  // namespace tfguard
