// The details that help a user find the layer of a product or a convolution.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/files.h"
#include "base/text.h"
#include "forensics/present/descriptions.h"
#include "kernels/check_plan.h"

namespace tfguard {
namespace {

// Returns a phrase which says that shapes and positions use the framework's order, not cuBLAS's.
std::string in_terms_of(const Facts& facts) {
  return facts.framework ? fmt::format("in {}'s terms", facts.who()) : "in row-major order";
}

// Frameworks are row-major, so they swap the operands of a column-major call.
std::string row_major_shapes(const Gemm& gemm) {
  const auto shape = [&](const Operand& operand, int64_t rows, int64_t columns) {
    if (operand.transpose != Transpose::kNone) std::swap(rows, columns);
    const bool is_broadcast = !gemm.pointer_arrays && operand.stride == 0;
    return fmt::format("[{},{},{}]", is_broadcast ? 1 : gemm.batch, rows, columns);
  };
  const bool swaps = !gemm.c.is_row_major;
  const auto [m, n] = swaps ? std::pair(gemm.n, gemm.m) : std::pair(gemm.m, gemm.n);
  return fmt::format("a.shape={}, b.shape={}, m={}, n={}, k={}, batch_size={}",
                     shape(swaps ? gemm.b : gemm.a, m, gemm.k),
                     shape(swaps ? gemm.a : gemm.b, gemm.k, n), m, n, gemm.k, gemm.batch);
}

template <class Values>
std::vector<int64_t> first_of(const Values& values, const Tensor& tensor) {
  return {values.begin(), values.begin() + std::min(tensor.rank, values.size())};
}

// PyTorch uses the same order as cuDNN, with channels first.
bool has_channels_last(const Facts& facts) {
  return !facts.framework || row_of(facts.framework->name).has_channels_last;
}

std::string channel_order(const Facts& facts) {
  return has_channels_last(facts) ? "with channels last" : "with channels first";
}

// `values` is in cuDNN's order. With channels last, a filter's order is spatial sizes, input
// channels, output channels.
std::string in_framework_order(const Facts& facts, std::vector<int64_t> values, bool is_filter) {
  if (values.size() >= 2 && has_channels_last(facts)) {
    std::rotate(values.begin() + 1, values.begin() + 2, values.end());
    if (is_filter) std::rotate(values.begin(), values.begin() + 1, values.end());
  }
  return fmt::format("[{}]", fmt::join(values, ","));
}

void add_shapes(const Facts& facts, const Convolution& convolution, Finding& finding) {
  const Tensor& output = convolution.output;
  std::vector<std::string> shapes;
  const auto add = [&](const char* name, const Tensor& tensor, bool is_filter) {
    if (tensor.rank == 0) return;
    shapes.push_back(fmt::format(
        "{}={}", name, in_framework_order(facts, first_of(tensor.sizes, tensor), is_filter)));
    finding.evidence[std::string(name) + "_shape"] = first_of(tensor.sizes, tensor);
  };
  add("input", convolution.input, false);
  add("filter", convolution.filter, true);
  if (convolution.written == Written::kActivations || convolution.written == Written::kBiasGradient)
    add("output", output, false);
  finding.details.push_back(
      {"shapes",
       fmt::format("{}, {}{}", fmt::join(shapes, ", "), channel_order(facts),
                   has_channels_last(facts) ? ". For data_format NCHW, see the order below" : "")});
  finding.details.push_back(
      {"cuDNN",
       fmt::format(
           "{} {} [{}], strides [{}]{}", name_of(output.type), name_of(convolution.written),
           fmt::join(first_of(output.sizes, output), ","),
           fmt::join(first_of(output.strides, output), ","),
           convolution.algorithm < 0 ? "" : fmt::format(", algorithm {}", convolution.algorithm))});
  finding.evidence["type"] = name_of(output.type);
  finding.evidence["written"] = name_of(convolution.written);
  for (const char* key : {"m", "n", "k"}) finding.evidence[key] = nullptr;
  finding.evidence["batch"] = (convolution.input.rank == 0 ? output : convolution.input).sizes[0];
}

void add_shapes(const Facts& /*facts*/, const GraphOutput& graph, Finding& finding) {
  const Tensor& output = graph.output;
  const std::vector<int64_t> sizes = first_of(output.sizes, output);
  finding.details.push_back(
      {"cuDNN",
       fmt::format("{} output [{}], strides [{}], of a graph of the kind '{}'",
                   name_of(output.type), fmt::join(sizes, ","),
                   fmt::join(first_of(output.strides, output), ","), name_of(graph.kind))});
  finding.evidence.update({{"type", name_of(output.type)},
                           {"graph", name_of(graph.kind)},
                           {"output_shape", sizes},
                           {"batch", output.sizes[0]}});
  for (const char* key : {"m", "n", "k"}) finding.evidence[key] = nullptr;
}

void add_shapes(const Facts& facts, const Gemm& gemm, Finding& finding) {
  finding.details.push_back({"shapes", row_major_shapes(gemm) + " " + in_terms_of(facts)});
  finding.details.push_back(
      {"cuBLAS",
       fmt::format("{} {}{} m={} n={} k={} batch={} lda={} ldb={} ldc={}", name_of(gemm.c.type),
                   name_of(gemm.a.transpose), name_of(gemm.b.transpose), gemm.m, gemm.n, gemm.k,
                   gemm.batch, gemm.a.leading_dimension, gemm.b.leading_dimension,
                   gemm.c.leading_dimension)});
  finding.evidence.update({{"type", name_of(gemm.c.type)},
                           {"m", gemm.m},
                           {"n", gemm.n},
                           {"k", gemm.k},
                           {"batch", gemm.batch}});
}

void add_position_in(const Facts& facts, const Convolution& convolution, uint64_t index,
                     Finding& finding) {
  const std::vector<int64_t> position =
      first_of(position_of(index, convolution.output), convolution.output);
  const bool is_filter = convolution.written == Written::kFilterGradient;
  finding.details.push_back(
      {"first", fmt::format("the first bad element is {} {}, which cuDNN indexes [{}]",
                            in_framework_order(facts, position, is_filter), channel_order(facts),
                            fmt::join(position, ","))});
  finding.evidence["first_bad"] = {{"batch", position.front()}, {"index", position}};
}

void add_position_in(const Facts& /*facts*/, const GraphOutput& graph, uint64_t index,
                     Finding& finding) {
  const std::vector<int64_t> position = first_of(position_of(index, graph.output), graph.output);
  finding.details.push_back({"first", fmt::format("the first bad element is [{}] in cuDNN's order",
                                                  fmt::join(position, ","))});
  finding.evidence["first_bad"] = {{"batch", position.front()}, {"index", position}};
}

void add_position_in(const Facts& facts, const Gemm& gemm, uint64_t index, Finding& finding) {
  const auto [batch, row, column] = position_of(index, gemm);
  const bool swaps = !gemm.c.is_row_major;
  finding.details.push_back(
      {"first",
       fmt::format(
           "the first bad element is [{0},{1},{2}] {3}; for cuBLAS, batch {0}, row {4}, column {5}",
           batch, swaps ? column : row, swaps ? row : column, in_terms_of(facts), row, column)});
  finding.evidence["first_bad"] = {{"batch", batch}, {"row", row}, {"column", column}};
}

}  // namespace

void describe_call(const Facts& facts, const ObservedCall& call, Finding& finding) {
  const Library* library = facts.library(call.library);
  const Caller& caller = call.site.caller;
  finding.evidence = {{"function", call.function},
                      {"library", text_or_null(library ? library->path : "")}};
  call.operation.visit([&](const auto& work) { add_shapes(facts, work, finding); });

  finding.details.push_back(
      {"when", (call.ordinal == 0 ? "" : fmt::format("call {} with these shapes, ", call.ordinal)) +
                   when(call.time_ns, call.thread)});
  if (call.replay != 0) {
    finding.details.push_back(
        {"graph",
         fmt::format("the call was captured into a CUDA graph, and this is launch {} of it",
                     call.replay)});
    finding.evidence["replay"] = call.replay;
  }
  if (!caller.library.empty()) {
    finding.details.push_back(
        {"caller", fmt::format("{}{}", caller.function.empty() ? "" : caller.function + " in ",
                               file_name(caller.library))});
  }
  finding.evidence.update(
      {{"thread", call.thread},
       {"time_ns", call.time_ns},
       {"call_of_shape",
        value_or_null(call.ordinal == 0 ? std::nullopt : std::optional(call.ordinal))},
       {"caller",
        {{"library", text_or_null(caller.library)}, {"function", text_or_null(caller.function)}}}});
  if (const SavedCall* saved = facts.saved(call)) {
    finding.details.push_back(
        {"saved", "to run this call again: tfguard replay " + shell_quoted(saved->folder)});
    finding.evidence["capture"] = saved->folder;
  }
}

void add_position(const Facts& facts, const Operation& operation, uint64_t index,
                  Finding& finding) {
  operation.visit([&](const auto& work) { add_position_in(facts, work, index, finding); });
}

}  // namespace tfguard
