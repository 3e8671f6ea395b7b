// Wraps the functions through which TensorFlow defines and runs its ops.
#pragma once

#include <cstdint>
#include <vector>

#include "shim/interpose/loaded_objects.h"

namespace tfguard {

// The op that this thread is running on a GPU. `kernel` is null if there is none.
struct RunningOp {
  void* kernel = nullptr;
  void* context = nullptr;
  int64_t step_id = 0;
  uint64_t turn = 0;  // Counts this thread's ops.
};
extern constinit thread_local RunningOp running_op;

RunningOp op_running_in(void* kernel, void* context);

// Set before TensorFlow runs. `compute` must call TensorFlowApi::compute.
struct OpObserver {
  void (*compute)(void* device, void* kernel, void* context) = nullptr;
  void (*before_async)(void* kernel, void* context) = nullptr;
  void (*before_destruction)(const void* kernel) = nullptr;
};
extern constinit OpObserver op_observer;

// Takes the objects of a load that has just been relocated. The caller must hold the loader's lock.
void hook_tensorflow(const std::vector<LoadedObject>& loaded);

bool are_tensorflow_ops_hooked();
// Without the destructor, a new kernel at an old address would be taken for the old one.
bool are_tensorflow_kernels_followed();

}  // namespace tfguard
