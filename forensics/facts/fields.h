// Lists the members of a struct, so that storing, reading and redacting can visit all of them.
#pragma once

#include <map>
#include <optional>
#include <type_traits>

#include "kernels/check.h"
#include "kernels/tensor.h"
#include "loader/frameworks/framework.h"
#include "loader/frameworks/installed.h"
#include "loader/gpu_code.h"
#include "loader/search.h"
#include "loader/symbols.h"

// A member's name is its key in stored traces, so it must never change. The structured binding only
// counts the members: a list that misses one does not compile.
#define TFGUARD_FIELDS(Type, ...)                              \
  void fields(auto visit, std::type_identity_t<Type>& whole) { \
    [[maybe_unused]] const auto& [__VA_ARGS__] = whole;        \
    TFGUARD_EXPAND(TFGUARD_VISIT_EACH(__VA_ARGS__))            \
  }

// A macro cannot call itself, so each step defers the next one to a later rescan. TFGUARD_EXPAND
// provides 40 rescans.
#define TFGUARD_VISIT_EACH(member, ...) \
  visit(#member, whole.member);         \
  __VA_OPT__(TFGUARD_VISIT_REST TFGUARD_PARENTHESES(__VA_ARGS__))
#define TFGUARD_VISIT_REST() TFGUARD_VISIT_EACH
#define TFGUARD_PARENTHESES ()
#define TFGUARD_EXPAND(...) TFGUARD_EXPAND_2(TFGUARD_EXPAND_2(TFGUARD_EXPAND_2(__VA_ARGS__)))
#define TFGUARD_EXPAND_2(...) TFGUARD_EXPAND_3(TFGUARD_EXPAND_3(TFGUARD_EXPAND_3(__VA_ARGS__)))
#define TFGUARD_EXPAND_3(...) TFGUARD_EXPAND_4(TFGUARD_EXPAND_4(TFGUARD_EXPAND_4(__VA_ARGS__)))
#define TFGUARD_EXPAND_4(...) __VA_ARGS__

namespace tfguard {

// These types belong to lower layers, which do not depend on traces.
TFGUARD_FIELDS(SourcedVersion, number, source)
TFGUARD_FIELDS(PythonEnvironment, prefix, is_conda, python)
TFGUARD_FIELDS(Framework, name, version, folder, cuda, cudnn, kernel_files, needs, environment,
               is_cpu_build, displaced_package, toolkit, build_id, needs_avx, minimums)
TFGUARD_FIELDS(Package, name, version, requirements, is_from_conda, cuda, is_on_python_path)
TFGUARD_FIELDS(SharedFile, path, written_by, overwritten)
TFGUARD_FIELDS(Packages, installed, shared_files)
TFGUARD_FIELDS(Place, path, rule, exists)
TFGUARD_FIELDS(MissingSymbol, name, needed_by, other_abi_in, other_abi_is_cxx11, mangled, library)
TFGUARD_FIELDS(GpuCode, path, cubins, exact_cubins, ptx, exact_ptx, ptx_version, is_generated)
TFGUARD_FIELDS(Operand, address, type, transpose, leading_dimension, stride, is_row_major)
TFGUARD_FIELDS(Number, real, imaginary)
TFGUARD_FIELDS(Scalars, type, alpha, beta, alpha_address, beta_address)
TFGUARD_FIELDS(Arithmetic, inputs, sums, rounds_partial_sums)
TFGUARD_FIELDS(Gemm, m, n, k, batch, a, b, c, pointer_arrays, chosen_algorithm, scalars, arithmetic,
               bias, has_relu, has_epilogue, math_mode, compute_type, algorithm)
TFGUARD_FIELDS(Tensor, address, type, rank, sizes, strides)
TFGUARD_FIELDS(Convolution, written, input, filter, output, output_gradient, algorithm, is_plain)
TFGUARD_FIELDS(GraphOutput, kind, output)
TFGUARD_FIELDS(NonFiniteCounts, total, nan, positive_infinity, first)
TFGUARD_FIELDS(Element, index, found, expected, tolerance, verdict)

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

// Calls `visit` on the outermost parts of `value` that it accepts, at any depth.
template <class T, class Visit>
void visit_parts(T& value, Visit& visit) {
  if constexpr (std::is_invocable_v<Visit, T&>) {
    visit(value);
  } else if constexpr (kIs<T, std::optional>) {
    if (value) visit_parts(*value, visit);
  } else if constexpr (kIs<T, std::vector>) {
    for (auto& element : value) visit_parts(element, visit);
  } else if constexpr (kIs<T, std::map>) {
    for (auto& entry : value) visit_parts(entry.second, visit);
  } else if constexpr (requires { fields([](const char*, auto&) {}, value); }) {
    fields([&](const char* /*key*/, auto& member) { visit_parts(member, visit); }, value);
  }
}

}  // namespace tfguard
