// The code that the rows of entry_points.cc run before or after a call.
#pragma once

#include "shim/hooks/hooked_library.h"

namespace tfguard {

void after_new_handle(const Hook& hook, const CallFrame& frame);
void after_graph_launch(const Hook& hook, const CallFrame& frame);
void after_wait(const Hook& hook, const CallFrame& frame);
void after_read_back(const Hook& hook, const CallFrame& frame);
void after_kernel_lookup(const Hook& hook, const CallFrame& frame);
void after_kernel_conversion(const Hook& hook, const CallFrame& frame);
void after_code_unload(const Hook& hook, const CallFrame& frame);
void after_nccl_error_query(const Hook& hook, const CallFrame& frame);
void after_version_property(const Hook& hook, const CallFrame& frame);
void after_cudnn_version(const Hook& hook, const CallFrame& frame);
void after_runtime_version(const Hook& hook, const CallFrame& frame);
void after_driver_version(const Hook& hook, const CallFrame& frame);
void after_driver_start(const Hook& hook, const CallFrame& frame);
void after_proc_address(const Hook& hook, const CallFrame& frame);
void after_memory_query(const Hook& hook, const CallFrame& frame);
void after_allocation(const Hook& hook, const CallFrame& frame);
void after_uncounted_allocation(const Hook& hook, const CallFrame& frame);
void after_device_release(const Hook& hook, const CallFrame& frame);
void after_event_timing(const Hook& hook, const CallFrame& frame);
void after_node_added(const Hook& hook, const CallFrame& frame);
void before_graph_destruction(const Hook& hook, const CallFrame& frame);
void before_node_destruction(const Hook& hook, const CallFrame& frame);
void before_node_edit(const Hook& hook, const CallFrame& frame);
void before_executable_edit(const Hook& hook, const CallFrame& frame);
void before_graph_rewiring(const Hook& hook, const CallFrame& frame);
void before_handle_destruction(const Hook& hook, const CallFrame& frame);
void before_free(const Hook& hook, const CallFrame& frame);
void before_stream_capture(const Hook& hook, const CallFrame& frame);
void before_context_destruction(const Hook& hook, const CallFrame& frame);
void before_device_reset(const Hook& hook, const CallFrame& frame);
void before_current_device_reset(const Hook& hook, const CallFrame& frame);

}  // namespace tfguard
