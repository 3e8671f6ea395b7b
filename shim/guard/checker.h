#pragma once

#include <array>

#include "forensics/survey/driver_api.h"
#include "kernels/check_plan.h"
#include "shim/guard/graph_checks.h"
#include "shim/guard/result_ring.h"

namespace tfguard {

struct DriverError {
  const char* function = nullptr;
  CUresult status = CUDA_SUCCESS;

  explicit operator bool() const { return status != CUDA_SUCCESS; }
};

// The check kernel and the slots for its results, set up in one CUDA context.
class Checker {
 public:
  Checker();

  // Sets up the checker in the current context. No other method can allocate or wait on the device.
  // If the ring is still registered with an earlier context, nothing changes and the error is
  // CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED.
  DriverError attach(const DriverApi& driver);
  bool is_ready() const { return is_ready_; }
  int16_t device() const { return device_; }

  struct Launch {
    bool is_full = false;
    DriverError error;
    const ResultRing::Check* check = nullptr;  // The caller must pass these to ResultRing::seal.
    uint64_t sequence = 0;
  };
  // Launches the check kernel once, and does not wait for it.
  Launch launch(const DriverApi& driver, const OutputCall& call, CheckParameters& plan,
                CUstream stream);

  // Adds a check to the graph that the stream is capturing. If no slot is free, it adds a launch
  // that does nothing, because a job can update a graph only from one with the same nodes.
  Launch capture(const DriverApi& driver, const OutputCall& call, CheckParameters& plan,
                 CUstream stream);

  // Reports the finished checks, and the bad ones in the order in which the GPU found them.
  // `collect_ring` is one of the ring's ways to collect.
  void collect(void (ResultRing::*collect_ring)());

  GraphChecks& graph_checks() { return graph_checks_; }
  ResultRing& ring() { return ring_; }

 private:
  void take_result(const OutputCall& call, const ResultSlot& result);
  DriverError load(const DriverApi& driver);
  DriverError launch_in_slot(const DriverApi& driver, uint32_t slot, CheckParameters& plan,
                             CUstream stream);
  DriverError launch_kernel(const DriverApi& driver, CheckParameters& plan, CUstream stream);

  // The slots are in tfguard's own shared anonymous mapping, not in memory from the driver. So they
  // outlive the context, and a fork does not separate them from the pages that the GPU writes to.
  // They are never unmapped.
  ResultSlot* const results_;
  ResultRing ring_;
  GraphChecks graph_checks_;
  uint32_t multiprocessors_ = 0;
  int16_t device_ = -1;
  bool is_ready_ = false;
  CUdeviceptr results_on_device_ = 0;
  CUfunction kernel_ = nullptr;
};

}  // namespace tfguard
