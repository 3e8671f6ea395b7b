#include "shim/guard/guard.h"

#include <fmt/format.h>

#include "forensics/facts/meaning.h"
#include "forensics/facts/status.h"
#include "shim/guard/checker_pool.h"
#include "shim/guard/results.h"
#include "shim/session/session.h"

namespace tfguard {
namespace {

constexpr uint64_t kFirstCalls = 16;

constinit CheckerPool checkers(on_result);

constinit std::atomic<const DriverApi*> current_driver = nullptr;
// The Session::generation() that first used CUDA, or 0.
constinit std::atomic<uint32_t> cuda_generation = 0;
constinit std::atomic<bool> has_begun_a_capture = false;

bool note_cuda_in_use() {
  uint32_t none = 0;
  return cuda_generation == 0 &&
         cuda_generation.compare_exchange_strong(none, Session::generation());
}

[[gnu::noinline]] void report_obstacle(const char* consequence, DriverError error) {
  // That is the job's fault to report, at its own next call.
  if (meaning_of(any_driver(), error.status) == Meaning::kFault) return;
  Session::with([&](Session& session) {
    session.record_obstacle(fmt::format("{}: tfguard's {} returned {}", consequence, error.function,
                                        status_name(any_driver(), error.status)));
  });
}

struct CurrentContext {
  const DriverApi* driver = nullptr;
  CUcontext context = nullptr;
};

std::optional<Skip> find_context(CurrentContext& found) {
  if (is_after_fork()) return Skip::kAfterFork;
  note_cuda_in_use();
  found.driver = current_driver;
  if (!found.driver || !found.driver->can_launch) return Skip::kNoDriver;
  if (found.driver->cuCtxGetCurrent(&found.context) != CUDA_SUCCESS || !found.context)
    return Skip::kNoContext;
  return std::nullopt;
}

Checker& checker_for(const CurrentContext& current) {
  DriverError error;
  Checker& checker = checkers.checker_for(*current.driver, current.context, error);
  if (error) report_obstacle("outputs in a CUDA context cannot be checked", error);
  return checker;
}

// A captured check would be replayed with a stale slot. A driver without the query cannot capture.
std::optional<Skip> check_for_capture(const DriverApi& driver, CUstream stream) {
  if (!driver.cuStreamIsCapturing) return std::nullopt;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult status = driver.cuStreamIsCapturing(stream, &capture);
  if (status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || capture != CU_STREAM_CAPTURE_STATUS_NONE) {
    return Skip::kStreamCapture;
  }
  if (status == CUDA_SUCCESS) return std::nullopt;
  report_obstacle("a check could not be launched", {"cuStreamIsCapturing", status});
  return Skip::kLaunchError;
}

// A fault in our kernel would kill the job, so it runs only on an output whose layout is certain.
std::optional<Skip> check_the_layout(const OutputCall& call) {
  const Gemm* gemm = call.gemm();
  const Convolution* convolution = call.convolution();
  if (!call.has_known_layout) return Skip::kUnknownLayout;
  // BLAS accepts a null output that it has no need to touch.
  if (gemm ? !gemm->has_output() || gemm->c.address == 0
           : convolution->output.elements() == 0 || convolution->output.address == 0)
    return Skip::kEmpty;
  if ((gemm ? gemm->c.type : convolution->output.type) == ElementType::kUnsupported)
    return Skip::kUnsupportedType;
  return std::nullopt;
}

// Which check of its shape this call gets, from 0: each of the first calls, then one in `every`.
std::optional<uint64_t> turn_of(uint64_t ordinal, uint64_t every) {
  if (ordinal <= kFirstCalls || every == 1) return ordinal - 1;
  const uint64_t later = ordinal - kFirstCalls;
  return later % every == 0 ? std::optional(kFirstCalls - 1 + later / every) : std::nullopt;
}

std::optional<Skip> launch_check(const OutputCall& call, const std::optional<CUstream>& stream) {
  const Settings& settings = Session::started()->settings();
  if (!settings.checks_route(call.route)) return Skip::kDisabled;
  if (const auto skip = check_the_layout(call)) return skip;
  CurrentContext current;
  if (const auto skip = find_context(current)) return skip;
  if (!stream) return Skip::kNoStream;
  if (const auto skip = check_for_capture(*current.driver, *stream)) return skip;
  const std::optional<uint64_t> turn = turn_of(call.ordinal, settings.every_for(call.route));
  if (!turn) return Skip::kSampled;

  Checker& checker = checker_for(current);
  if (!checker.is_ready()) return Skip::kSetupFailed;
  CheckParameters plan =
      call.gemm() ? plan_check(*call.gemm(), *turn) : plan_check(call.convolution()->output);
  const Checker::Launch launch = checker.launch(*current.driver, call, plan, *stream);
  if (launch.is_full) return Skip::kRingFull;
  if (!launch.error) return std::nullopt;
  report_obstacle("a check could not be launched", launch.error);
  return Skip::kLaunchError;
}

bool has_own_checks() { return has_checks_in_flight() && !is_after_fork(); }

}  // namespace

bool is_after_fork() {
  const uint32_t user = cuda_generation;
  return user != 0 && user != Session::generation();
}

const DriverApi* driver_in_use() { return current_driver; }

void note_driver_loaded(const DriverApi& driver) {
  const DriverApi* none = nullptr;
  current_driver.compare_exchange_strong(none, &driver);
}

void note_driver_unloaded(const DriverApi& driver) {
  const DriverApi* expected = &driver;
  if (current_driver.compare_exchange_strong(expected, nullptr)) checkers.forget_all(kAnyDevice);
}

// If a stub and a real driver are both loaded, the one that starts is the real one.
bool note_driver_started(const DriverApi& driver) {
  const bool is_another = current_driver.exchange(&driver) != &driver;
  return note_cuda_in_use() || is_another;
}

void prepare_current_context() {
  if (CurrentContext current; Session::started()->settings().checks_any() && !find_context(current))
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
  const DriverApi* driver = current_driver;
  if (driver && !is_after_fork()) forget_contexts_on(driver->current_device());
}

// Flattened, since an optional that is returned through memory stalls the processor.
[[gnu::flatten]] void guard_output(const OutputCall& call, bool has_succeeded,
                                   const std::optional<CUstream>& stream) {
  Recorder& recorder = *Session::recorder();
  recorder.count_seen();
  if (const std::optional<Skip> skip =
          has_succeeded ? launch_check(call, stream) : Skip::kCallFailed)
    recorder.count_skipped(*skip);
}

void note_capture_begun() { has_begun_a_capture = true; }

std::optional<Wait> wait_for_gpu(CUstream stream) {
  CurrentContext current;
  if (find_context(current) || !current.driver->cuCtxSynchronize ||
      !current.driver->cuStreamSynchronize ||
      check_for_capture(*current.driver, stream) == Skip::kStreamCapture) {
    return std::nullopt;
  }
  // A wait for the whole context would invalidate a capture on any of its streams.
  if (!has_begun_a_capture) return Wait{current.driver->cuCtxSynchronize(), true};
  const RelaxedCaptureMode relaxed(*current.driver);
  return Wait{current.driver->cuStreamSynchronize(stream), false};
}

void collect_finished_checks() {
  if (has_own_checks()) checkers.for_each_ring([](ResultRing& ring) { ring.collect_all(); });
}

void collect_checks_at_exit() {
  if (has_own_checks()) checkers.for_each_ring([](ResultRing& ring) { ring.collect_at_exit(); });
}

void collect_oldest_checks() {
  if (has_own_checks()) checkers.for_each_ring([](ResultRing& ring) { ring.collect_oldest(); });
}

}  // namespace tfguard
