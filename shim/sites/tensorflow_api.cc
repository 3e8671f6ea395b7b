#include "shim/sites/tensorflow_api.h"

#include <cstdlib>

namespace tfguard {

constinit TensorFlowApi tensorflow_api;

void TensorFlowApi::bind(const DynamicView& library) {
  // clang-format off
  library.take(compute, {"_ZN10tensorflow13BaseGPUDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE"});
  library.take(compute_async, {"_ZN10tensorflow13BaseGPUDevice12ComputeAsyncEPNS_13AsyncOpKernelEPNS_15OpKernelContextESt8functionIFvvEE"});
  library.take(destroy_kernel, {"_ZN10tensorflow8OpKernelD2Ev"});
  library.take(finish_operation, {"TF_FinishOperation"});
  library.take(import_graph, {"TF_GraphImportGraphDefWithResults"});
  library.take(import_graph_unserialized, {"TF_GraphImportGraphDefWithResultsNoSerialization"});
  library.take(operation_name, {"TF_OperationName"});
  library.take(operation_type, {"TF_OperationOpType"});
  library.take(next_operation, {"TF_GraphNextOperation"});
  library.take(step_id, {"TF_StepId"});
  library.take(kernel_name, {"_ZNK10tensorflow8OpKernel4nameEv", "_ZNK10tensorflow8OpKernel4nameB5cxx11Ev"});
  library.take(kernel_type, {"_ZNK10tensorflow8OpKernel11type_stringEv", "_ZNK10tensorflow8OpKernel11type_stringB5cxx11Ev"});
  library.take(trace_string, {"_ZNK10tensorflow8OpKernel11TraceStringB5cxx11ERKNS_15OpKernelContextEb",
                              "_ZN10tensorflow8OpKernel11TraceStringB5cxx11EPNS_15OpKernelContextEb"});
  library.take(old_trace_string, {"_ZNK10tensorflow8OpKernel11TraceStringERKNS_15OpKernelContextEb",
                                  "_ZN10tensorflow8OpKernel11TraceStringEPNS_15OpKernelContextEb"});
  library.take(annotations, {"_ZN3tsl8profiler15AnnotationStack3GetB5cxx11Ev"});
  library.take(enable_annotations, {"_ZN3tsl8profiler15AnnotationStack6EnableEb"});
  // clang-format on
}

std::pair<std::string, std::string> TensorFlowApi::describe(void* kernel, void* context) const {
  if (kernel_name && kernel_type) return {*kernel_name(kernel), *kernel_type(kernel)};
  std::string text;
  if (trace_string) {
    text = trace_string(kernel, context, false);
  } else {
    // In the old ABI, a string's length, capacity and count of other owners precede its characters.
    struct Header {
      size_t length;
      size_t capacity;
      int other_owners;
    };
    char* characters = nullptr;
    old_trace_string(&characters, kernel, context, false);
    text = characters;
    Header* const header = reinterpret_cast<Header*>(characters) - 1;
    if (header->capacity != 0 && header->other_owners <= 0) std::free(header);
  }
  // The text is "name:type", and some releases add "#" and more.
  text.resize(std::min(text.find('#'), text.size()));
  const size_t colon = text.rfind(':');
  return {text.substr(0, colon), colon == std::string::npos ? "" : text.substr(colon + 1)};
}

}  // namespace tfguard
