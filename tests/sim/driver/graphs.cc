// Capture and graphs, which CUDA 8 lacks.

#include <cstring>
#include <utility>

#include "tests/sim/driver/gpu.h"

using sim::Gpu;

namespace {

CUresult begin_capture(CUstream stream, CUgraph graph) {
  SIM_CONTEXT_CALL();
  stream->capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  stream->graph = graph ? graph : new CUgraph_st;
  return CUDA_SUCCESS;
}

std::vector<sim::Work> work_of(CUgraph graph) {
  std::vector<sim::Work> all;
  for (const auto& node : graph->nodes) all.insert(all.end(), node.begin(), node.end());
  return all;
}

// A handle is unique among all graphs, and has the node's place in its low bits.
constexpr int kPlaceBits = 16;
CUgraphNode node_of(CUgraph graph, size_t place) {
  return reinterpret_cast<CUgraphNode>(reinterpret_cast<uintptr_t>(graph) << kPlaceBits | place);
}

CUgraph_st graph_of(const CUDA_MEMCPY3D& copy) {
  CUgraph_st graph;
  graph.nodes.push_back({[copy](sim::DeviceMemory& memory) {
    const size_t bytes = copy.WidthInBytes;
    std::memmove(memory.resolve(copy.dstDevice, bytes), memory.resolve(copy.srcDevice, bytes),
                 bytes);
    return true;
  }});
  return graph;
}

}  // namespace

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return begin_capture(stream, nullptr);
}

#if CUDA_VERSION >= 12030
CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode* /*after*/,
                                     const CUgraphEdgeData* /*edges*/, size_t /*count*/,
                                     CUstreamCaptureMode /*mode*/) {
  return begin_capture(stream, graph);
}
#endif

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  SIM_CONTEXT_CALL();
  const CUstreamCaptureStatus capture =
      std::exchange(stream->capture, CU_STREAM_CAPTURE_STATUS_NONE);
  *graph = stream->graph;
  return capture == CU_STREAM_CAPTURE_STATUS_ACTIVE ? CUDA_SUCCESS
                                                    : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* capture) {
  SIM_CONTEXT_CALL();
  *capture = Gpu::stream_for(stream).capture;
  return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph* graph, unsigned /*flags*/) {
  *graph = new CUgraph_st;
  return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph* clone, CUgraph graph) {
  *clone = new CUgraph_st(*graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* /*after*/,
                                  size_t /*count*/, CUgraph child) {
  graph->nodes.push_back(work_of(child));
  *node = node_of(graph, graph->nodes.size() - 1);
  return CUDA_SUCCESS;
}

// XLA copies only from device to device, and in one dimension.
CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_MEMCPY3D* copy, CUcontext /*context*/) {
  CUgraph_st child = graph_of(*copy);
  return cuGraphAddChildGraphNode(node, graph, after, count, &child);
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec graph, CUgraphNode node,
                                        const CUDA_MEMCPY3D* copy, CUcontext /*context*/) {
  CUgraph_st child = graph_of(*copy);
  return cuGraphExecChildGraphNodeSetParams(graph, node, &child);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  for (size_t i = 0; nodes && i < std::min(*count, graph->nodes.size()); ++i)
    nodes[i] = node_of(graph, i);
  *count = graph->nodes.size();
  return CUDA_SUCCESS;
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode* /*nodes*/, size_t* count) {
  *count = graph->nodes.empty() ? 0 : 1;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec* ready, CUgraph graph, unsigned long long /*flags*/) {
  *ready = new CUgraphExec_st{*graph};
  return CUDA_SUCCESS;
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec graph, CUgraphNode node, CUgraph child) {
  graph->nodes.at(reinterpret_cast<size_t>(node) % (1 << kPlaceBits)) = work_of(child);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec graph) {
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  SIM_CONTEXT_CALL();
  for (const sim::Work& work : work_of(graph)) {
    if (const CUresult status = gpu.enqueue(stream, work)) return status;
  }
  return CUDA_SUCCESS;
}
