// What frameworks need for the kernels that they generate themselves. Those kernels do nothing.

#include "tests/sim/driver/gpu.h"

CUresult cuModuleLoadFatBinary(CUmodule* module, const void* /*image*/) {
  return cuModuleLoadData(module, "");
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* /*image*/, unsigned /*count*/,
                            CUjit_option* /*options*/, void** /*values*/) {
  return cuModuleLoadData(module, "");
}

// Only the real code knows the size of a constant, so each gets plenty.
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule /*module*/,
                           const char* /*name*/) {
  constexpr size_t kPlenty = 64 << 10;
  if (bytes) *bytes = kPlenty;
  return cuMemAlloc(address, kPlenty);
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute /*attribute*/,
                            CUfunction /*function*/) {
  *value = 0;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction /*function*/, CUfunction_attribute /*attribute*/,
                            int /*value*/) {
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* /*kernel*/) {
  CUgraph_st nothing;
  return cuGraphAddChildGraphNode(node, graph, after, count, &nothing);
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec graph, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* /*kernel*/) {
  CUgraph_st nothing;
  return cuGraphExecChildGraphNodeSetParams(graph, node, &nothing);
}
