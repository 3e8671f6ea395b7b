// Keeps the recent values of each scalar that the job reads back, and notices a NaN or Inf. It
// never waits for the GPU, and launches nothing.
#pragma once

#include <string>

#include "shim/ops/op_tensor.h"

namespace tfguard {

struct ScalarRead {
  double value = 0;
  uint32_t step = 0;  // 0 if the job has not trained yet.
  // The node that a TensorFlow session fetches. Without one, the thread's Python frames count.
  const std::string* node = nullptr;
  uint64_t address = 0;  // Of the tensor that an op has written, if that is known.
  bool has_gradient = false;
  std::optional<uint32_t> index = {};  // Among the results of one op.
  bool is_only_tested = false;         // The value says only whether it is finite.
};

void note_read(const ScalarRead& read);
// Takes a gradient that is in the host's memory.
void look_at_gradient(const OpTensor& gradient, uint32_t step);

}  // namespace tfguard
