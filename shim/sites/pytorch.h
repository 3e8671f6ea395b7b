// Names PyTorch's ops, and ties a backward op to its forward call.
#pragma once

#include <optional>
#include <string>

#include "shim/interpose/dynamic_view.h"
#include "shim/sites/site_run.h"

namespace tfguard {

// Takes PyTorch's functions if this library defines them. PyTorch is never unloaded.
void bind_pytorch(const link_map& library);
bool has_pytorch();
// Without this, it is unknown whether an op belongs to a backward pass.
bool can_see_backward_nodes();

// Returns a name such as "aten::linear" for the op that this thread is in, or an empty string. It
// unwinds the native stack, so it is slow.
std::string pytorch_op();

struct ForwardCall {
  SiteNumber site = 0;
  uint32_t call_in_step = 0;
};

// Remembers the call for the autograd node that this thread created last.
// Checkpointing makes such calls again inside a backward pass.
void note_forward_call(ForwardCall call, bool is_recomputed);

// Counts the autograd nodes that this thread has created.
uint64_t nodes_created();
// Gives the site to the nodes since that count, unless one has a site already.
void note_forward_nodes(uint64_t since, SiteNumber site, bool is_recomputed);

struct BackwardNode {
  const char* mangled_type;
  ForwardCall forward;

  // Returns a name such as "MmBackward0".
  std::string name() const;
  // Returns whether the node runs Python code, as a custom function or a checkpoint does.
  bool is_python() const;
};
// Returns the autograd node that this thread is running.
std::optional<BackwardNode> backward_node();

}  // namespace tfguard
