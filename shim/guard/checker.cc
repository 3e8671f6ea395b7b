#include "shim/guard/checker.h"

#include <sys/mman.h>

#include <new>

#include "shim/guard/results.h"
#include "shim/session/session.h"

namespace tfguard {
namespace {

// Returns the size of the slots that can be in use. The driver pins all of them in memory.
size_t bytes_in_use() {
  const bool checks_graphs = Session::started()->settings().checks_graphs;
  return (kCheckSlots + (checks_graphs ? kGraphSlots : 0)) * sizeof(ResultSlot);
}

ResultSlot* map_results() {
  void* memory =
      mmap(nullptr, bytes_in_use(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return static_cast<ResultSlot*>(memory);
}

uint32_t count_multiprocessors(const DriverApi& driver) {
  constexpr int kIfUnknown = 32;
  int count = kIfUnknown;
  if (driver.cuDeviceGetAttribute)
    driver.cuDeviceGetAttribute(&count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                driver.current_device());
  return static_cast<uint32_t>(count);
}

}  // namespace

Checker::Checker()
    : results_(map_results()),
      ring_(results_, [this](const auto&... all) { take_result(all...); }),
      graph_checks_(results_ + kCheckSlots) {}

void Checker::take_result(const OutputCall& call, const ResultSlot& result) {
  if (call.on_scan)
    return call.on_scan(call.ordinal, result.bad_run != 0 ? result.bad.counts : NonFiniteCounts());
  if (result.bad_run != 0 && GraphChecks::any_exist())
    graph_checks_.report_bad_runs(result.bad.order);
  on_result(call, result);
}

// The GPU may be running. Whatever led to a graph's bad output was finished before that output
// could be seen, so the graphs are looked at before the ring and reported after it.
void Checker::collect(void (ResultRing::*collect_ring)()) {
  if (!GraphChecks::any_exist()) return (ring_.*collect_ring)();
  const uint32_t latest = graph_checks_.latest_bad_order();
  (ring_.*collect_ring)();
  if (latest != 0) graph_checks_.report_bad_runs(latest);
  graph_checks_.count_runs();
}

DriverError Checker::attach(const DriverApi& driver) {
  const RelaxedCaptureMode relaxed(driver);
  const CUresult status = driver.cuMemHostRegister_v2(
      results_, bytes_in_use(), CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  if (status != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) is_ready_ = false;
  if (status != CUDA_SUCCESS) return {"cuMemHostRegister", status};

  // Registration succeeded, so the previous context is destroyed and its checks can never finish.
  ring_.abandon_all();
  graph_checks_.clear();
  multiprocessors_ = count_multiprocessors(driver);
  device_ = static_cast<int16_t>(driver.current_device());
  if (device_ >= 0) Session::with([&](Session& session) { session.note_device_in_use(device_); });
  const DriverError error = load(driver);
  if (error && driver.cuMemHostUnregister) driver.cuMemHostUnregister(results_);
  is_ready_ = !error;
  return error;
}

// Looks up the kernel now, so that lazy loading does not delay the first launch.
DriverError Checker::load(const DriverApi& driver) {
  CUresult status = driver.cuMemHostGetDevicePointer_v2(&results_on_device_, results_, 0);
  if (status != CUDA_SUCCESS) return {"cuMemHostGetDevicePointer", status};
  CUmodule module = nullptr;
  status = driver.cuModuleLoadData(&module, check_ptx());
  if (status != CUDA_SUCCESS) return {"cuModuleLoadData", status};
  return {"cuModuleGetFunction", driver.cuModuleGetFunction(&kernel_, module, kCheckKernel)};
}

Checker::Launch Checker::launch(const DriverApi& driver, const OutputCall& call,
                                CheckParameters& plan, CUstream stream) {
  const ResultRing::Check* const check = ring_.claim(call);
  if (!check) return {true, {}};

  const uint64_t sequence = check->sequence;
  const DriverError error = launch_in_slot(driver, check->slot, plan, stream);
  if (!error) return {false, {}, check, sequence};
  ring_.release(check);
  return {false, error};
}

Checker::Launch Checker::capture(const DriverApi& driver, const OutputCall& call,
                                 CheckParameters& plan, CUstream stream) {
  if (const std::optional<uint32_t> index = graph_checks_.add(call))
    return {false, launch_in_slot(driver, kCheckSlots + *index, plan, stream)};
  plan = {};
  return {true, launch_kernel(driver, plan, stream)};
}

DriverError Checker::launch_in_slot(const DriverApi& driver, uint32_t slot, CheckParameters& plan,
                                    CUstream stream) {
  size_grid(plan.scan, multiprocessors_);
  plan.slot = slot;
  plan.result = results_on_device_ + slot * sizeof(ResultSlot);
  return launch_kernel(driver, plan, stream);
}

DriverError Checker::launch_kernel(const DriverApi& driver, CheckParameters& plan,
                                   CUstream stream) {
  void* arguments = &plan;
  return {"cuLaunchKernel",
          driver.cuLaunchKernel(kernel_, std::max(blocks_of(plan), 1U), 1, 1, kBlockThreads, 1, 1,
                                0, stream, &arguments, nullptr)};
}

}  // namespace tfguard
