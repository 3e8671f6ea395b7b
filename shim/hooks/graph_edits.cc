// A captured check reads the addresses that its call had. If the job edits the call's node, these
// may be freed. Nodes that the job has added itself belong to no captured call.

#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "shim/guard/guard.h"
#include "shim/hooks/handlers.h"
#include "shim/session/per_process.h"

namespace tfguard {
namespace {

struct OwnNodes {
  std::mutex mutex;
  std::unordered_set<const void*> all;
  std::unordered_map<const void*, std::vector<const void*>> by_graph;
};

void before_edit_of(const void* node) {
  auto& own = per_process<OwnNodes>();
  if (const std::lock_guard lock(own.mutex); own.all.contains(node)) return;
  switch_off_graph_checks();
}

}  // namespace

void after_node_added(const Hook& /*hook*/, const CallFrame& frame) {
  const void* const node = *frame.argument<void* const*>(0);
  auto& own = per_process<OwnNodes>();
  const std::lock_guard lock(own.mutex);
  if (own.all.insert(node).second) own.by_graph[frame.argument<void*>(1)].push_back(node);
}

// A captured node may get the address of one of these.
void before_graph_destruction(const Hook& /*hook*/, const CallFrame& frame) {
  auto& own = per_process<OwnNodes>();
  const std::lock_guard lock(own.mutex);
  if (const auto nodes = own.by_graph.extract(frame.argument<void*>(0))) {
    for (const void* node : nodes.mapped()) own.all.erase(node);
  }
}

void before_node_destruction(const Hook& /*hook*/, const CallFrame& frame) {
  before_edit_of(frame.argument<void*>(0));
  auto& own = per_process<OwnNodes>();
  const std::lock_guard lock(own.mutex);
  own.all.erase(frame.argument<void*>(0));
}

void before_node_edit(const Hook& /*hook*/, const CallFrame& frame) {
  before_edit_of(frame.argument<void*>(0));
}

void before_executable_edit(const Hook& /*hook*/, const CallFrame& frame) {
  before_edit_of(frame.argument<void*>(1));
}

void before_graph_rewiring(const Hook& /*hook*/, const CallFrame& /*frame*/) {
  switch_off_graph_checks();
}

}  // namespace tfguard
