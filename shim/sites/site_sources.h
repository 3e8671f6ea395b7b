// The ways to learn a call's site. Each returns null if it does not apply.
#pragma once

#include "shim/sites/pytorch.h"
#include "shim/sites/site_table.h"

namespace tfguard {

// The TensorFlow op that this thread is running.
Site* tensorflow_site();
// The same, but only if it is known already. It never allocates.
Site* known_tensorflow_site();

// The instruction that XLA is running for `cluster`, which is one of TensorFlow's ops.
Site* xla_site(const Site& cluster);
// The instruction that XLA has announced through NVTX.
Site* nvtx_site();

// `op` is the op that a Python node is running. Without one, the site is named after the node.
Site* backward_site(const BackwardNode& node, const Site* op = nullptr);

// The thread's Python frames, with TensorFlow's eager op `op` or else PyTorch's op.
Site* live_site(Site* op, const uint64_t* return_address);

// The same for a known op of PyTorch, or for none. The address of `op` must stand for its text.
Site* python_site(const char* op);
// The node of a TensorFlow graph that has this name.
Site* node_site(const std::string& name);

// Returns whether Python has just called an op of TensorFlow's on this thread.
bool is_in_eager_op();

// Returns the reason for a call to which none of these applies.
const char* why_no_site(const Session& locked);

}  // namespace tfguard
