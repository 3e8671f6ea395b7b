// Follows each NaN and Inf from the op that makes it, through the tensors that hold it. It speaks
// only when one reaches a weight, because masks and missing labels hold such values on purpose.
#pragma once

#include <cuda.h>

#include <vector>

#include "forensics/facts/bad_value.h"
#include "shim/ops/op_tensor.h"
#include "shim/sites/site_run.h"

namespace tfguard {

struct Op {
  enum class Kind {
    kPlain,
    kUpdate,  // Of weights.
    kStore,   // Into any other variable.
    kRead,    // Of a variable. What it gives is among `inputs`.
    kOpaque,  // It runs other ops, which cannot be seen.
  };

  Kind kind = Kind::kPlain;
  SiteNumber site = 0;
  uint32_t step = 0;
  bool is_backward = false;
  // An address is taken to keep its contents within one epoch. After that, it may hold a new batch.
  uint64_t epoch = 0;
  uint64_t variable = 0;  // Stands for the variable of TensorFlow's that the op reads or writes.
  bool uses_container =
      false;  // Such as a list of tensors or an iterator, which cannot be scanned.
  CUstream stream = nullptr;
  std::vector<OpTensor> inputs = {};
  std::vector<OpTensor> outputs = {};
};

// Call this before the op, for each input that it may overwrite.
void scan_if_unknown(const Op& op, OpTensor& input);
// Call this after the op, while its tensors are still alive.
void scan_op(Op& op);
// The framework has given out this memory, without writing it.
void note_unwritten(const OpTensor& tensor);

// `address` may be that of a copy, or 0.
std::optional<Lineage> lineage_of_read(uint64_t address, bool is_nan, uint32_t step);

}  // namespace tfguard
