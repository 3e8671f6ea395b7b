// Reads the tensors of a running TensorFlow op, through the functions that TensorFlow exports.
#pragma once

#include <cuda.h>

#include <vector>

#include "shim/interpose/dynamic_view.h"
#include "shim/ops/op_tensor.h"

namespace tfguard {

// Takes the functions that the library defines, unless they are known already.
void bind_tensorflow_tensors(const link_map& library);
bool can_read_tensorflow_tensors();

// The input must exist, and must not be a reference.
const void* input_of(void* context, int index);
std::optional<OpTensor> tensor_in(const void* tensor, bool is_on_gpu);
// Returns a number that stands for the variable, or 0 if the tensor is no variable's handle.
uint64_t variable_in(const void* tensor);
// Returns whether the tensor can stand for other tensors, as a list, a queue or a record does.
bool is_container(const void* tensor);
// Returns nullopt unless the C API's tensor has one element, of floating point.
std::optional<OpTensor> scalar_in(void* c_tensor);

struct Signature {
  std::vector<int> inputs;  // Without the references.
  int outputs = 0;
  std::string lone_output = {};  // The name of the output, if there is just one.
};
// Returns nullopt for an op that is not registered. The first call takes about 50 ms.
std::optional<Signature> signature_of(void* kernel, const std::string& type);
// Returns null if the op has not set that output, or if outputs cannot be found yet.
const void* output_of(void* context, const Signature& signature, int index);

CUstream stream_of(void* context);

}  // namespace tfguard
