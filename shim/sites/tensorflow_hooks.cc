// The job's exceptions pass through these wrappers, so this file is built without exceptions: see
// shim/CMakeLists.txt.

#include "shim/sites/tensorflow_hooks.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "shim/interpose/bound_slots.h"
#include "shim/interpose/probe.h"
#include "shim/sites/definitions.h"
#include "shim/sites/foreign_object.h"
#include "shim/sites/sites.h"
#include "shim/sites/tensorflow_api.h"

namespace tfguard {

constinit thread_local RunningOp running_op;
constinit OpObserver op_observer;

namespace {

constinit thread_local uint64_t ops_run = 0;

constexpr size_t kNotSearched = ~size_t{0};
constexpr size_t kNotFound = kNotSearched - 1;
constinit std::atomic<size_t> parameters_offset = kNotSearched;

size_t find_parameters(void* kernel, void* context) {
  const int saved_errno = errno;
  size_t found = kNotFound;
  for (size_t offset = 0; offset < 4 * sizeof(void*) && found == kNotFound;
       offset += sizeof(void*)) {
    const auto* const block = field_at<const char*>(context, offset);
    if (can_read(reinterpret_cast<uintptr_t>(block) + sizeof(int64_t)) &&
        field_at<void*>(block, sizeof(int64_t)) == kernel)
      found = offset;
  }
  errno = saved_errno;
  return found;
}

// Before 1.13 there is no function for this. The context then points to a block that starts with
// the step id and the kernel.
int64_t step_id_of(void* kernel, void* context) {
  if (tensorflow_api.step_id) return tensorflow_api.step_id(context);
  if (parameters_offset == kNotSearched) parameters_offset = find_parameters(kernel, context);
  const size_t offset = parameters_offset;
  return offset == kNotFound ? 0 : *field_at<const int64_t*>(context, offset);
}

// XLA may announce its first instruction before it makes any CUDA call.
void annotate_first_xla_op(const void* kernel) {
  static constinit std::atomic<bool> is_done = false;
  if (is_done.load(std::memory_order_relaxed) || !tensorflow_api.enable_annotations ||
      !std::strstr(mangled_type_of(kernel), "Xla"))
    return;
  is_done = true;
  tensorflow_api.enable_annotations(true);
}

// An op can run others, as a function call does.
template <class Call>
void run_op(void* kernel, void* context, Call call) {
  annotate_first_xla_op(kernel);
  const RunningOp outer = running_op;
  running_op = op_running_in(kernel, context);
  call();
  running_op = outer;
}

void compute(void* device, void* kernel, void* context) {
  run_op(kernel, context, [&] {
    (op_observer.compute ? op_observer.compute : tensorflow_api.compute)(device, kernel, context);
  });
}

void compute_async(void* device, void* kernel, void* context, void* done) {
  if (op_observer.before_async) op_observer.before_async(kernel, context);
  run_op(kernel, context, [&] { tensorflow_api.compute_async(device, kernel, context, done); });
}

void destroy_kernel(void* kernel) {
  if (running_op.kernel == kernel) running_op = {};
  forget_tensorflow_kernel(kernel);
  if (op_observer.before_destruction) op_observer.before_destruction(kernel);
  tensorflow_api.destroy_kernel(kernel);
}

void* finish_operation(void* description, void* status) {
  void* const operation = tensorflow_api.finish_operation(description, status);
  if (operation) note_definition(operation);
  return operation;
}

// An imported op is defined by the line that imports it.
template <TensorFlowApi::Import* TensorFlowApi::*Real>
void* import_graph(void* graph, void* definition, void* options, void* status) {
  size_t first_new = 0;
  for (size_t position = 0; tensorflow_api.next_operation(graph, &position);) first_new = position;
  void* const results = (tensorflow_api.*Real)(graph, definition, options, status);
  note_import(graph, first_new);
  return results;
}

constinit std::atomic<uint32_t> hooked = 0;  // A bit for each function.

}  // namespace

void hook_tensorflow(const std::vector<LoadedObject>& loaded) {
  TensorFlowApi& api = tensorflow_api;
  for (const LoadedObject& object : loaded) api.bind(DynamicView(*object.map));
  if (!api.can_name_kernels()) return;
  const bool can_define = api.operation_name && api.operation_type && api.next_operation;

  const std::array<Wrapped, 6> functions = {
      {{api.compute, compute},
       {api.destroy_kernel, destroy_kernel},
       {api.compute_async, compute_async},
       {api.finish_operation, finish_operation},
       {api.import_graph, import_graph<&TensorFlowApi::import_graph>},
       {api.import_graph_unserialized, import_graph<&TensorFlowApi::import_graph_unserialized>}}};
  for (const LoadedObject& object : loaded)
    hooked |= wrap_functions(object, std::span(functions).first(can_define ? 6 : 3));
}

bool are_tensorflow_kernels_followed() { return (hooked.load(std::memory_order_relaxed) & 2) != 0; }

bool are_tensorflow_ops_hooked() { return (hooked.load(std::memory_order_relaxed) & 3) == 3; }

RunningOp op_running_in(void* kernel, void* context) {
  return {kernel, context, step_id_of(kernel, context), ++ops_run};
}

}  // namespace tfguard
