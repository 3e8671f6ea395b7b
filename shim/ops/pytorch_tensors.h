// Reads PyTorch's tensors through the stable C functions of AOTInductor, which came with 2.2.
#pragma once

#include <cuda.h>

#include "shim/interpose/dynamic_view.h"
#include "shim/ops/op_tensor.h"

namespace tfguard {

// Takes the functions that the library defines, unless they are known already.
void bind_pytorch_tensors(const link_map& library);
bool can_read_pytorch_tensors();

// `tensor` points to an at::Tensor. Returns nullopt unless that is a plain one with memory of its
// own, and not sparse, nested, fake or the like.
std::optional<OpTensor> pytorch_tensor_at(const void* tensor);
bool requires_gradient(const void* tensor);
CUstream current_stream_for(const void* tensor);

}  // namespace tfguard
