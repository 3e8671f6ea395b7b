// What tfguard does around TensorFlow's ops, and when the job reads a tensor.
#pragma once

#include "shim/ops/flow.h"

namespace tfguard {

// Returns false for most ops, quickly, unless ops are scanned.
bool is_worth_watching(const void* kernel);

struct WatchedOp;
// Returns null if nothing is to be done after the op.
WatchedOp* before_tensorflow_op(void* kernel, void* context, bool is_on_gpu) noexcept;
void after_tensorflow_op(WatchedOp* watched) noexcept;
void before_asynchronous_op(void* kernel, void* context) noexcept;
void forget_kernel(const void* kernel) noexcept;

// These take the objects of the C API. The tensor is the handle's, in the host's memory.
void note_results(std::span<void* const> handles) noexcept;
void note_eager_read(const void* handle, void* tensor) noexcept;
void note_new_tape() noexcept;

}  // namespace tfguard
