// PyTorch tells a profiler about each op through a RecordFunction.
#pragma once

#include <functional>

#include "shim/interpose/dynamic_view.h"
#include "shim/sites/foreign_object.h"

namespace tfguard {

// Takes the functions that the library defines, unless they are known already.
void bind_record_function(const link_map& library);

// The address of `name` stays valid. Returns false for an unknown build. There can be only one
// observer, and it gets only the ops of aten.
using OnOp = void (*)(const void* record, const char* name) noexcept;
bool observe_ops(OnOp before, OnOp after);

// These give the address of each at::Tensor, also of those in lists. They give nothing for the
// first few ops, from which tfguard learns where a record keeps them. Inputs exist only before the
// op.
void for_each_input(const void* record, std::string_view name,
                    const std::function<void(size_t argument, const void* tensor)>& visit);
void for_each_output(const void* record, const std::function<void(const void* tensor)>& visit);

}  // namespace tfguard
