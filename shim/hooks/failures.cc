#include "shim/hooks/failures.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "forensics/knowledge/functions.h"
#include "forensics/rules/problem.h"
#include "forensics/rules/run/call_kind.h"
#include "forensics/survey/failed_start.h"
#include "forensics/survey/survey.h"
#include "shim/guard/bad_calls.h"
#include "shim/guard/gpu_state.h"
#include "shim/guard/guard.h"
#include "shim/guard/loaded_driver.h"
#include "shim/hooks/suspects.h"
#include "shim/session/job_environment.h"
#include "shim/session/session.h"
#include "shim/sites/key_index.h"
#include "shim/sites/site_table.h"
#include "shim/sites/sites.h"

namespace tfguard {
namespace {

std::optional<int> current_device() {
  if (is_after_fork()) return std::nullopt;
  const DriverLease driver;
  const CUdevice device = driver ? driver->current_device() : kAnyDevice;
  return device == kAnyDevice ? std::nullopt : std::optional(device);
}

struct DeviceProbe : Probe {
  std::optional<int> device;
};

DeviceProbe collect_checks_and_probe() {
  // An earlier NaN may be the first sign of what went wrong.
  collect_finished_checks();
  const std::optional<int> device = current_device();
  return {probe_gpu(is_after_fork() ? nullptr : DriverLease().get()), device};
}

GpuState record_any_fault(Session& session, DeviceProbe probe, uint32_t library_id,
                          int32_t status) {
  const Library* library = session.facts().library(library_id);
  const bool says_so = meaning_of(library, status) == Meaning::kFault;
  probe.gpu.is_faulted |= says_so;
  if (probe.gpu.is_faulted && !session.facts().fault) {
    Fault fault = describe_fault(
        session, says_so ? status_name(library, status) : status_name(any_driver(), probe.fault));
    fault.device = probe.device;
    session.record(fault);
  }
  return probe.gpu;
}

}  // namespace

void note_failed_start(const Hook& hook, int32_t status) {
  HookedLibrary& library = *hook.library;
  // Recorded once per process, because every later call fails in the same way.
  if (library.failed_to_start_in.exchange(Session::generation()) == Session::generation()) return;
  StartFailure failure;
  failure.function = hook.name;
  failure.library = library.id;
  failure.status = status;
  failure.is_after_fork = is_after_fork();
  failure.driver_cuda = driver_cuda_version();
  failure.visible_devices = value_in(job_environment(), "CUDA_VISIBLE_DEVICES");
  Session::with([&](Session& session) {
    const Library* driver = session.facts().loaded(Family::kDriver);
    failure.driver_is_stub = driver && is_stub_driver(driver->path);
    if (!failure.is_after_fork) examine_failed_start(session.facts(), job_environment(), failure);
    session.record(failure);
    session.review();
  });
}

void note_failed_call(const Hook& hook, int32_t status, const CallOrigin& origin,
                      const CallFrame& frame) {
  // Some jobs get the same status at every step, so a repeated status must be cheap.
  const uint64_t status_key = uint64_t{Session::generation()} << 32 | static_cast<uint32_t>(status);
  if (hook.latest_failure.load(std::memory_order_relaxed) == status_key) return;
  const SiteRun run = origin.site ? *origin.site : find_site(CallKind::kOther, frame.stack - 1);
  const uint64_t site_key = mixed(mixed(mixed(status_key, run.site), run.caller), origin.kernel);
  if (hook.latest_failure.exchange(site_key, std::memory_order_relaxed) == site_key) return;

  FailedCall call{hook.name, hook.library->id, origin.thread, Session::recorder()->now_ns(), status,
                  {}};
  Meaning meaning = Meaning::kAnswer;
  Session::with([&](Session& session) {
    meaning = meaning_of(session.facts().library(call.library), status);
  });
  constexpr int32_t kInsufficientDriver = 35;
  // Only cudaFree(nullptr) is there to create the context.
  const bool is_clean_up =
      call.function == "cudaFree" && frame.argument<void*>(0) && meaning != Meaning::kFault;
  const bool is_routine_failure = is_clean_up || is_expected_status(call.function, meaning);
  const bool is_failed_start =
      (hook.library->family == Family::kCudart && status == kInsufficientDriver) ||
      (is_after_fork() && (!is_routine_failure || has_any(call.function, {"GetDevice"})));
  if (is_failed_start) note_failed_start(hook, status);
  // The driver's own failure to start is recorded where cudart calls it.
  if (is_failed_start || is_routine_failure || meaning == Meaning::kNoStart) {
    hook.latest_failure = status_key;
    return;
  }

  uint32_t site_id = 0;
  bool is_new_failure = false;
  Session::with([&](Session& session) {
    // After a fault every call fails, and a refused allocation is only a note. Neither depends on
    // the site.
    const bool depends_on_site =
        meaning != Meaning::kFault && severity_of(session.facts(), call) != Severity::kNote;
    if (depends_on_site)
      site_id =
          site_id_for(session, fmt::format("{} {}", call.function, status), run, origin.kernel);
    if (site_id == 0 || site_id == kOtherSites) hook.latest_failure = status_key;
    is_new_failure =
        std::ranges::none_of(session.facts().failed_calls, [&](const FailedCall& other) {
          return other.fails_like(call) && other.site.site_id == site_id;
        });
  });
  if (!is_new_failure) return;

  const DeviceProbe probe = collect_checks_and_probe();
  Session::with([&](Session& session) {
    call.gpu = record_any_fault(session, probe, call.library, status);
    call.device = probe.device;
    call.site = describe_site(session, run);
    call.site.site_id = site_id;
    call.kernel = describe_briefly(session, origin.kernel, {}).op;
    session.record(call);
    session.review();
  });
}

void note_fault(int32_t driver_status, const std::function<void(Fault&)>& complete) {
  collect_finished_checks();
  const std::optional<int> device = current_device();
  Session::with([&](Session& session) {
    if (session.facts().fault) return;
    Fault fault = describe_fault(session, status_name(any_driver(), driver_status));
    fault.device = device;
    complete(fault);
    session.record(fault);
    session.review();
  });
}

void note_reduced_precision(const OutputCall& call) {
  static constinit std::atomic<uint32_t> noted_in = 0;
  if (noted_in.load(std::memory_order_relaxed) == Session::generation()) return;
  noted_in = Session::generation();
  Session::with([&](Session& session) {
    session.record(ReducedPrecision{std::string(call.function), call.time_ns});
    session.review();
  });
}

void note_failed_gemm(const OutputCall& call, int32_t status) {
  const DeviceProbe probe =
      is_refused_trial(call.operation, status) ? DeviceProbe() : collect_checks_and_probe();
  Session::with([&](Session& session) {
    const GpuState gpu = record_any_fault(session, probe, call.library, status);
    OutputCall placed = call;
    placed.device = static_cast<int16_t>(probe.device.value_or(-1));
    record_bad_call(session, placed, Failed{status, gpu});
  });
}

}  // namespace tfguard
