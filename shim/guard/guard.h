// Checks outputs on the GPU, using the job's own driver, context and stream. The guard never
// creates a context or calls cudart, and waits only when asked. Do not call these functions under
// the session's lock.
#pragma once

#include <optional>

#include "forensics/survey/driver_api.h"
#include "shim/guard/output_call.h"
#include "shim/guard/result_ring.h"
#include "shim/guard/stream_use.h"

namespace tfguard {

// Returns whether this process was forked after CUDA was used. CUDA's behaviour is then undefined,
// and pending results belong to the parent.
bool is_after_fork();
// Called just before the driver is unmapped.
void note_driver_unloading(const DriverApi& driver);
// Called when the job's cuInit succeeds. Returns true on first use, or if the driver has changed.
bool note_driver_started(const DriverApi& driver);

// Does the slow set-up now, at handle creation, rather than in the middle of a step.
void prepare_current_context();
void forget_context(CUcontext context);
void forget_contexts_on(CUdevice device);
void forget_contexts_on_current_device();

// Launches the check, or counts the reason for skipping it. `use` must have begun before the call.
void guard_output(OutputCall& call, bool has_succeeded, const std::optional<CUstream>& stream,
                  const StreamUse& use);

// Scans a tensor after the work that is in the stream, and gives the result to `on_scan` later.
// Returns false, and reads nothing, unless the driver confirms that it is in a GPU's memory.
bool scan_on_gpu(const Tensor& tensor, CUstream stream, uint64_t ticket, OnScan on_scan);

// Called before the job changes a graph in a way that could leave a check with stale addresses.
void switch_off_graph_checks();
// Called when the job has timed this thread's latest calls, as an autotuner does.
void note_calls_timed();

// Records that the job can launch kernels through a function that is not hooked.
void note_unseen_launches();

// From now on, tfguard never waits for a whole context. That would invalidate a stream capture, and
// could deadlock with an NCCL kernel that waits for a peer.
void wait_only_for_streams();

struct Wait {
  CUresult status = CUDA_SUCCESS;
  bool is_for_all_streams = false;
};
// Waits for the GPU, for TFGUARD_SYNC and TFGUARD_CAPTURE. Returns nullopt if it cannot wait
// safely.
std::optional<Wait> wait_for_gpu(CUstream stream);

// These functions only read memory, and do not call CUDA.
inline bool has_checks_in_flight() { return ResultRing::any_in_flight(); }
void collect_graph_checks();
void collect_finished_checks();
void collect_oldest_checks();
// A clean result can wait for the next call.
void collect_bad_checks();
void collect_checks_at_exit();

}  // namespace tfguard
