// What tfguard does around PyTorch's ops and backward passes, and when the job reads a tensor.
#pragma once

#include "shim/interpose/dynamic_view.h"

namespace tfguard {

// Takes the functions that the library defines, unless they are known already.
void bind_pytorch_ops(const link_map& library);

// Called once PyTorch is set up, and after each step. It starts the scan when that is due.
void scan_pytorch_if_due() noexcept;
// `seed` is the address of the pass's first gradient, unless the pass is known to train.
void before_backward_pass(const void* seed) noexcept;

// These take the address of an at::Tensor.
void note_item(const void* tensor, double value) noexcept;
void note_conversion(const void* tensor) noexcept;
// The job's test of a scalar, as in `if not torch.isfinite(loss)`, and each step to its answer.
void note_test(const void* tensor, const void* result, bool is_true_if_bad) noexcept;
void note_reduction(const void* tensor, const void* result) noexcept;
void note_answer(const void* tensor, bool answer) noexcept;
void note_weight_gradient(const void* tensor) noexcept;

}  // namespace tfguard
