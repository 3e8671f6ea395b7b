// The job's exceptions pass through these wrappers, so this file is built without exceptions: see
// shim/CMakeLists.txt.

#include <bit>

#include "shim/interpose/bound_slots.h"
#include "shim/ops/ops.h"
#include "shim/ops/pytorch_ops.h"
#include "shim/sites/pytorch.h"

namespace tfguard {
namespace {

using Word = uintptr_t;

// A c10::Scalar, which is returned through memory.
struct Scalar {
  int32_t tag;  // 0 for floating point.
  alignas(16) double value;
};

Scalar* (*real_item)(Scalar* result, const void* tensor) = nullptr;
double (*real_to_double)(const void* tensor) = nullptr;
void* (*real_to_numpy)(const void* tensor, bool is_forced) = nullptr;
void* (*real_to_list)(const void* tensor) = nullptr;
// These four return a tensor through memory.
void* (*real_is_nan)(void* result, const void* tensor) = nullptr;
void* (*real_is_finite)(void* result, const void* tensor) = nullptr;
void* (*real_any)(void* result, const void* tensor) = nullptr;
void* (*real_all)(void* result, const void* tensor) = nullptr;
bool (*real_is_nonzero)(const void* tensor) = nullptr;
void (*real_set_engine)(void* function) = nullptr;
// These return a vector through memory. Releases differ in the arguments after the sixth.
Word (*real_execute)(Word, Word, Word, Word, Word, Word, Word, Word, Word) = nullptr;
Word (*real_accumulate)(Word result, Word node, const void* const* gradients) = nullptr;

Scalar* item(Scalar* result, const void* tensor) {
  real_item(result, tensor);
  result->tag == 0 ? note_item(tensor, result->value)
                   : note_answer(tensor, std::bit_cast<uint64_t>(result->value) != 0);
  return result;
}

double to_double(const void* tensor) {
  const double value = real_to_double(tensor);
  note_item(tensor, value);
  return value;
}

void* to_numpy(const void* tensor, bool is_forced) {
  void* const array = real_to_numpy(tensor, is_forced);
  note_conversion(tensor);
  return array;
}

void* to_list(const void* tensor) {
  void* const list = real_to_list(tensor);
  note_conversion(tensor);
  return list;
}

template <auto* Real, bool IsTrueIfBad>
void* test(void* result, const void* tensor) {
  (*Real)(result, tensor);
  note_test(tensor, result, IsTrueIfBad);
  return result;
}

template <auto* Real>
void* reduce(void* result, const void* tensor) {
  (*Real)(result, tensor);
  note_reduction(tensor, result);
  return result;
}

bool is_nonzero(const void* tensor) {
  const bool answer = real_is_nonzero(tensor);
  note_answer(tensor, answer);
  return answer;
}

// `import torch` calls this.
void set_engine(void* function) {
  real_set_engine(function);
  scan_pytorch_if_due();
}

// A pass that builds a graph, as for a gradient penalty, is a part of the step's forward pass.
Word execute(Word result, Word engine, Word roots, Word inputs, Word keeps_graph, Word builds_graph,
             Word accumulates, Word b, Word c) {
  const auto* const seeds = reinterpret_cast<const void* const*>(inputs);
  if (static_cast<uint8_t>(builds_graph) == 0)
    before_backward_pass(static_cast<uint8_t>(accumulates) != 0 || seeds[0] == seeds[1] ? nullptr
                                                                                        : seeds[0]);
  real_execute(result, engine, roots, inputs, keeps_graph, builds_graph, accumulates, b, c);
  scan_pytorch_if_due();
  return result;
}

Word accumulate(Word result, Word node, const void* const* gradients) {
  if (gradients[0] != gradients[1]) note_weight_gradient(gradients[0]);
  return real_accumulate(result, node, gradients);
}

}  // namespace

void wrap_pytorch(const std::vector<LoadedObject>& loaded) {
  if (!has_pytorch()) return;
  for (const LoadedObject& object : loaded) {
    bind_pytorch_ops(*object.map);
    const DynamicView view(*object.map);
    // clang-format off
    view.take(real_item, {"_ZN2at4_ops4item4callERKNS_6TensorE"});
    view.take(real_to_double, {"_ZNK2at6Tensor4itemIdEET_v"});
    view.take(real_to_numpy, {"_ZN5torch5utils15tensor_to_numpyERKN2at6TensorEb", "_ZN5torch5utils15tensor_to_numpyERKN2at6TensorE"});
    view.take(real_to_list, {"_ZN5torch5utils14tensor_to_listERKN2at6TensorE"});
    view.take(real_is_nan, {"_ZN2at4_ops5isnan4callERKNS_6TensorE"});
    view.take(real_is_finite, {"_ZN2at4_ops8isfinite4callERKNS_6TensorE"});
    view.take(real_any, {"_ZN2at4_ops3any4callERKNS_6TensorE"});
    view.take(real_all, {"_ZN2at4_ops3all4callERKNS_6TensorE"});
    view.take(real_is_nonzero, {"_ZN2at4_ops10is_nonzero4callERKNS_6TensorE"});
    view.take(real_set_engine, {"_ZN5torch8autograd23set_default_engine_stubEPFRNS0_6EngineEvE"});
    view.take(real_accumulate, {"_ZN5torch8autograd14AccumulateGrad5applyEOSt6vectorIN2at6TensorESaIS4_EE"});
    view.take(real_execute, {"_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_b",
                             "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_",
                             "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbS7_"});
    // clang-format on
  }
  // What PyTorch's own C++ reads is not the job's.
  const std::array<Wrapped, 11> for_python = {{{real_item, item},
                                               {real_to_double, to_double},
                                               {real_to_numpy, to_numpy},
                                               {real_to_list, to_list},
                                               {real_is_nan, test<&real_is_nan, true>},
                                               {real_is_finite, test<&real_is_finite, false>},
                                               {real_any, reduce<&real_any>},
                                               {real_all, reduce<&real_all>},
                                               {real_is_nonzero, is_nonzero},
                                               {real_set_engine, set_engine},
                                               {real_execute, execute}}};
  const Wrapped method(real_accumulate, accumulate, Slots::kInTables);
  for (const LoadedObject& object : loaded) {
    const std::string_view name = DynamicView(*object.map).name();
    if (name == "libtorch_python.so") wrap_functions(object, for_python);
    if (name == "libtorch_cpu.so") wrap_functions(object, {&method, 1});
  }
}

}  // namespace tfguard
