#include "tests/sim/driver/gpu.h"

#include <algorithm>

namespace sim {

thread_local CUcontext Gpu::current = nullptr;
thread_local CUstreamCaptureMode Gpu::capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

bool Mark::is_reached() const { return !stream || stream->items_done >= items; }

Gpu& Gpu::get() {
  static Gpu& gpu = *new Gpu;  // Frameworks still call while they exit.
  return gpu;
}

void Gpu::start_context(CUctx_st& context) {
  static uint64_t last_id = 0;
  context = {++last_id, CUDA_SUCCESS, create_stream(context, true)};
}

void Gpu::destroy_context(CUctx_st& context) {
  for (CUstream_st& stream : streams_) {
    if (stream.context != &context) continue;
    stream.items_done += stream.queue.size();
    stream.queue.clear();
    stream.context = nullptr;
  }
  for (CUmod_st& module : modules) {
    if (module.context_id == context.id) module.program = {};
  }
  memory.release_all_of(&context);
  context.id = 0;
}

CUresult Gpu::context_status() {
  if (!current) return CUDA_ERROR_INVALID_CONTEXT;
  return current->id == 0 ? CUDA_ERROR_CONTEXT_IS_DESTROYED : current->sticky_error;
}

CUstream Gpu::create_stream(CUctx_st& context, bool is_blocking) {
  CUstream_st& stream = streams_.emplace_back();
  stream.context = &context;
  stream.is_blocking = is_blocking;
  return &stream;
}

CUstream_st& Gpu::stream_for(CUstream handle) {
  const bool is_default = !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
  return is_default ? *current->legacy_stream : *handle;
}

CUresult Gpu::enqueue(CUstream handle, Work work, std::vector<Mark> after) {
  CUstream_st& stream = stream_for(handle);
  if (stream.context != current) return CUDA_ERROR_INVALID_HANDLE;
  if (stream.capture != CU_STREAM_CAPTURE_STATUS_NONE) {
    stream.graph->nodes.push_back({std::move(work)});
    return CUDA_SUCCESS;
  }
  // The legacy stream and the blocking ones wait for each other.
  for (const CUstream_st& other : streams_) {
    const bool one_is_legacy =
        &stream == current->legacy_stream || &other == current->legacy_stream;
    if (other.context == current && one_is_legacy && stream.is_blocking && other.is_blocking)
      after.push_back(other.end());
  }
  stream.queue.push_back({std::move(after), std::move(work)});
  if (setting("SIM_DEFER") != "1") wait_for(stream.end());
  return CUDA_SUCCESS;
}

// One step each, so that the blocks of kernels on different streams interleave.
bool Gpu::step_all_streams() {
  bool has_moved = false;
  for (CUstream_st& stream : streams_) {
    if (stream.queue.empty()) continue;
    const CUstream_st::Item& item = stream.queue.front();
    if (!std::all_of(item.after.begin(), item.after.end(), std::mem_fn(&Mark::is_reached)))
      continue;
    has_moved = true;
    try {
      if (stream.context->sticky_error == CUDA_SUCCESS && !item.work(memory)) continue;
    } catch (const ptx::Fault& fault) {
      std::fprintf(stderr, "simulated GPU: %s\n", fault.what());
      stream.context->sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    stream.queue.pop_front();
    ++stream.items_done;
  }
  return has_moved;
}

CUresult Gpu::wait_for(Mark mark) {
  while (!mark.is_reached() && step_all_streams()) {
  }
  return mark.stream && mark.stream->context ? mark.stream->context->sticky_error : CUDA_SUCCESS;
}

CUresult Gpu::wait_for_context() {
  for (const CUstream_st& stream : streams_) {
    if (stream.context == current) wait_for(stream.end());
  }
  return current->sticky_error;
}

CUresult Gpu::query(Mark mark) {
  if (mark.is_reached()) return wait_for(mark);
  step_all_streams();
  return CUDA_ERROR_NOT_READY;
}

CUresult Gpu::check_unsafe_call() {
  CUresult status = CUDA_SUCCESS;
  for (CUstream_st& stream : streams_) {
    if (stream.capture == CU_STREAM_CAPTURE_STATUS_NONE ||
        capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
      continue;
    stream.capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    status = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  return status;
}

}  // namespace sim
