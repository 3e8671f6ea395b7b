// The job's exceptions pass through these wrappers, so this file is built without exceptions: see
// shim/CMakeLists.txt.

#include "shim/interpose/bound_slots.h"
#include "shim/ops/ops.h"
#include "shim/ops/tensorflow_ops.h"
#include "shim/ops/tensorflow_tensors.h"
#include "shim/sites/tensorflow_api.h"
#include "shim/sites/tensorflow_hooks.h"

namespace tfguard {
namespace {

using Compute = void(void* device, void* kernel, void* context);

Compute* real_compute = nullptr;
void (*real_compute_async)(void* device, void* kernel, void* context, void* done) = nullptr;
void (*real_execute)(void* op, void** results, const int* count, void* status) = nullptr;
int (*code_of)(void* status) = nullptr;
void* (*real_resolve)(void* handle, void* status) = nullptr;
void* (*real_new_tape)(void* is_persistent, void* watches_variables) = nullptr;

void run(Compute* real, void* device, void* kernel, void* context, bool is_on_gpu) {
  WatchedOp* const watched =
      op_observer.compute && are_tensorflow_kernels_followed() && is_worth_watching(kernel)
          ? before_tensorflow_op(kernel, context, is_on_gpu)
          : nullptr;
  real(device, kernel, context);
  if (watched) after_tensorflow_op(watched);
}

void compute_on_cpu(void* device, void* kernel, void* context) {
  run(real_compute, device, kernel, context, false);
}

void compute_on_gpu(void* device, void* kernel, void* context) {
  run(tensorflow_api.compute, device, kernel, context, true);
}

void compute_async(void* device, void* kernel, void* context, void* done) {
  if (op_observer.compute) before_asynchronous_op(kernel, context);
  real_compute_async(device, kernel, context, done);
}

void execute(void* op, void** results, const int* count, void* status) {
  real_execute(op, results, count, status);
  if (code_of && code_of(status) == 0) note_results({results, static_cast<size_t>(*count)});
}

void* resolve(void* handle, void* status) {
  void* const tensor = real_resolve(handle, status);
  if (tensor) note_eager_read(handle, tensor);
  return tensor;
}

void* new_tape(void* is_persistent, void* watches_variables) {
  note_new_tape();
  return real_new_tape(is_persistent, watches_variables);
}

}  // namespace

void wrap_tensorflow(const std::vector<LoadedObject>& loaded) {
  if (!tensorflow_api.can_name_kernels()) return;
  for (const LoadedObject& object : loaded) {
    bind_tensorflow_tensors(*object.map);
    const DynamicView view(*object.map);
    // clang-format off
    view.take(real_compute, {"_ZN10tensorflow16ThreadPoolDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE"});
    view.take(real_compute_async, {"_ZN10tensorflow16ThreadPoolDevice12ComputeAsyncEPNS_13AsyncOpKernelEPNS_15OpKernelContextESt8functionIFvvEE"});
    view.take(real_execute, {"TFE_Execute"});
    view.take(code_of, {"TF_GetCode"});
    view.take(real_resolve, {"TFE_TensorHandleResolve"});
    view.take(real_new_tape, {"_Z17TFE_Py_TapeSetNewP7_objectS0_", "_Z17TFE_Py_TapeSetNewP7_object"});
    // clang-format on
  }
  // In some releases, the CPU's device inherits this function.
  for (const LoadedObject& object : loaded)
    DynamicView(*object.map)
        .take(real_compute,
              {"_ZN10tensorflow6Device7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE"});

  // Newer releases load in several steps, and the functions of the C API come last.
  const bool can_read = can_read_tensorflow_tensors();
  if (can_read) op_observer = {compute_on_gpu, before_asynchronous_op, forget_kernel};
  const std::array<Wrapped, 5> functions = {{{real_compute, compute_on_cpu, Slots::kInTables},
                                             {real_compute_async, compute_async, Slots::kInTables},
                                             {real_execute, execute},
                                             {real_resolve, resolve},
                                             {real_new_tape, new_tape}}};
  for (const LoadedObject& object : loaded)
    wrap_functions(object, std::span(functions).first(can_read ? 5 : 2));
}

}  // namespace tfguard
