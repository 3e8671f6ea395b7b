#include <cublasLt.h>

#include <array>
#include <cmath>
#include <random>

#include "cli/gpu_check/buffer.h"
#include "cli/gpu_check/parts.h"

namespace tfguard::gpu_check {
namespace {

using enum ElementType;

struct Mode {
  ElementType inputs;
  ElementType output;
  cublasComputeType_t compute;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;

  ElementType scalar() const {
    return compute == CUBLAS_COMPUTE_16F || element_bytes(output) > 2 ? output : kF32;
  }
};

constexpr cublasMath_t kFullSums = CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
constexpr Mode kModes[] = {{kF32, kF32, CUBLAS_COMPUTE_32F},
                           {kF32, kF32, CUBLAS_COMPUTE_32F, CUBLAS_TF32_TENSOR_OP_MATH},
                           {kF32, kF32, CUBLAS_COMPUTE_32F, CUBLAS_TENSOR_OP_MATH},
                           {kF32, kF32, CUBLAS_COMPUTE_32F_FAST_16BF},
                           {kF16, kF16, CUBLAS_COMPUTE_32F},
                           {kF16, kF16, CUBLAS_COMPUTE_32F, kFullSums},
                           {kF16, kF16, CUBLAS_COMPUTE_16F},
                           {kF16, kF32, CUBLAS_COMPUTE_32F},
                           {kBf16, kBf16, CUBLAS_COMPUTE_32F},
                           {kBf16, kBf16, CUBLAS_COMPUTE_32F, kFullSums},
                           {kF64, kF64, CUBLAS_COMPUTE_64F},
                           {kComplex32, kComplex32, CUBLAS_COMPUTE_32F},
                           {kComplex64, kComplex64, CUBLAS_COMPUTE_64F}};

// cuBLAS cannot see the entries of a pointer array, and may fault unless each is aligned to 16
// bytes. No element is smaller than two.
int aligned_count(int elements) { return (elements + 7) / 8 * 8; }

// The operands of a product on the device. Each batch is dense, except in a pointer array.
struct Product {
  Mode mode;
  int m, n, k, batch;
  cublasOperation_t op_a, op_b;
  char *a, *b, *c, *bias;
  const char *alpha, *beta;
  uint32_t choice;  // A random number, for the options that only one form has.

  int lda() const { return op_a == CUBLAS_OP_N ? m : k; }
  int ldb() const { return op_b == CUBLAS_OP_N ? k : n; }
};

// Up to cuBLAS 10, the compute type is a cudaDataType.
cublasComputeType_t compute_type(const Client& gpu, const Mode& mode) {
  int major = 11;
  if (void* ask = dlsym(gpu.cublas, "cublasGetProperty"))
    reinterpret_cast<int (*)(int, int*)>(ask)(MAJOR_VERSION, &major);
  return major < 11 ? static_cast<cublasComputeType_t>(cuda_type(mode.scalar())) : mode.compute;
}

// Each of the next four functions returns whether the library accepted the product.
bool multiply_strided(const Client& gpu, const Product& p) {
  using Function =
      int(cublasHandle_t, int, int, int, int, int, const void*, void*, int, int, int64_t, void*,
          int, int, int64_t, const void*, void*, int, int, int64_t, int, int, int);
  const int inputs = cuda_type(p.mode.inputs);
  return find<Function>(gpu.cublas, "cublasGemmStridedBatchedEx")(
             gpu.handle, p.op_a, p.op_b, p.m, p.n, p.k, p.alpha, p.a, inputs, p.lda(), p.m * p.k,
             p.b, inputs, p.ldb(), p.k * p.n, p.beta, p.c, cuda_type(p.mode.output), p.m, p.m * p.n,
             p.batch, compute_type(gpu, p.mode), CUBLAS_GEMM_DEFAULT) == 0;
}

bool multiply_pointer_arrays(const Client& gpu, const Product& p) {
  using Function = int(cublasHandle_t, int, int, int, int, int, const void*, void*, int, int, void*,
                       int, int, const void*, void*, int, int, int, int, int);
  // The entries are in reverse order, so that the array cannot be mistaken for a strided batch.
  const auto pointers = [&](char* first, ElementType type, int elements) {
    std::vector<char> bytes;
    for (int entry = p.batch - 1; entry >= 0; --entry)
      append_bytes(bytes, first + entry * aligned_count(elements) * element_bytes(type));
    return Buffer(gpu, bytes);
  };
  const Buffer a = pointers(p.a, p.mode.inputs, p.m * p.k);
  const Buffer b = pointers(p.b, p.mode.inputs, p.k * p.n);
  const Buffer c = pointers(p.c, p.mode.output, p.m * p.n);
  const int inputs = cuda_type(p.mode.inputs);
  const int status = find<Function>(gpu.cublas, "cublasGemmBatchedEx")(
      gpu.handle, p.op_a, p.op_b, p.m, p.n, p.k, p.alpha, a.data, inputs, p.lda(), b.data, inputs,
      p.ldb(), p.beta, c.data, cuda_type(p.mode.output), p.m, p.batch, compute_type(gpu, p.mode),
      CUBLAS_GEMM_DEFAULT);
  // The arrays must outlive the product. If it faults, the caller's wait fails too.
  FIND(gpu.driver, cuStreamSynchronize)(gpu.stream);
  return status == 0;
}

bool multiply_vector(const Client& gpu, const Product& p) {
  using Function = int(cublasHandle_t, int, int, int, const void*, void*, int, void*, int,
                       const void*, void*, int);
  const ElementType type = p.mode.output;
  const char* const name = type == kF32         ? "cublasSgemv_v2"
                           : type == kF64       ? "cublasDgemv_v2"
                           : type == kComplex32 ? "cublasCgemv_v2"
                                                : "cublasZgemv_v2";
  const int increment = (p.choice % 2 == 0 ? 1 : -1) * (p.choice % 3 == 0 ? p.n : 1);
  return find<Function>(gpu.cublas, name)(gpu.handle, p.op_a, p.lda(), p.m + p.k - p.lda(), p.alpha,
                                          p.a, p.lda(), p.b, increment, p.beta, p.c,
                                          increment) == 0;
}

// Uses any of the algorithms that the library suggests, as an autotuner would.
bool multiply_with_lt(const Client& gpu, const Product& p) {
  constexpr size_t kWorkspaceBytes = size_t{32} << 20;
  static char* const workspace = gpu.allocate<char>(kWorkspaceBytes);
  void* const lt = gpu.cublas;
  auto* const handle = reinterpret_cast<cublasLtHandle_t>(gpu.handle);

  const auto layout_of = [&](ElementType type, int rows, int elements) {
    cublasLtMatrixLayout_t layout = nullptr;
    succeed(FIND(lt, cublasLtMatrixLayoutCreate)(&layout, cuda_type(type), rows, elements / rows,
                                                 rows));
    const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
      succeed(FIND(lt, cublasLtMatrixLayoutSetAttribute)(layout, attribute, &value, sizeof value));
    };
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, p.batch);
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{elements});
    return layout;
  };
  auto* const a = layout_of(p.mode.inputs, p.lda(), p.m * p.k);
  auto* const b = layout_of(p.mode.inputs, p.ldb(), p.k * p.n);
  auto* const c = layout_of(p.mode.output, p.m, p.m * p.n);

  cublasLtMatmulDesc_t matmul = nullptr;
  const bool uses_tf32 = p.mode.math == CUBLAS_TF32_TENSOR_OP_MATH;
  succeed(FIND(lt, cublasLtMatmulDescCreate)(
      &matmul, uses_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : p.mode.compute,
      cuda_type(p.mode.scalar())));
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    succeed(FIND(lt, cublasLtMatmulDescSetAttribute)(matmul, attribute, &value, sizeof value));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, p.op_a);
  set(CUBLASLT_MATMUL_DESC_TRANSB, p.op_b);
  if (!is_complex(p.mode.output) && p.choice % 3 != 0) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE,
        p.choice % 3 == 1 ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_RELU_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, reinterpret_cast<uint64_t>(p.bias));
  }

  cublasLtMatmulPreference_t preference = nullptr;
  succeed(FIND(lt, cublasLtMatmulPreferenceCreate)(&preference));
  succeed(FIND(lt, cublasLtMatmulPreferenceSetAttribute)(preference,
                                                         CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                         &kWorkspaceBytes, sizeof kWorkspaceBytes));
  std::array<cublasLtMatmulHeuristicResult_t, 8> suggested{};
  int count = 0;
  const bool is_accepted =
      FIND(lt, cublasLtMatmulAlgoGetHeuristic)(handle, matmul, a, b, c, c, preference,
                                               suggested.size(), suggested.data(), &count) == 0 &&
      count > 0 &&
      FIND(lt, cublasLtMatmul)(handle, matmul, p.alpha, p.a, a, p.b, b, p.beta, p.c, c, p.c, c,
                               &suggested[p.choice / 3 % count].algo, workspace, kWorkspaceBytes,
                               gpu.stream) == 0;
  FIND(lt, cublasLtMatmulPreferenceDestroy)(preference);
  FIND(lt, cublasLtMatmulDescDestroy)(matmul);
  for (auto* const layout : {a, b, c}) FIND(lt, cublasLtMatrixLayoutDestroy)(layout);
  return is_accepted;
}

struct Form {
  const char* name;
  bool (*multiply)(const Client&, const Product&);
  int tried = 0;
  int refused = 0;
};

// Returns whether the GPU still works.
bool try_product(const Client& gpu, Form& form, const Mode& mode, std::mt19937& random) {
  // Sizes that are multiples of 8 use the tensor cores. A large k with a small output uses split-K.
  const int multiple = random() % 3 == 0 ? 1 : 8;
  const auto size = [&](int bits) {
    return static_cast<int>(1 + random() % (1 << random() % bits)) * multiple;
  };
  const int k = size(random() % 50 == 0 ? 14 : 9);
  const int m = size(k > 2048 ? 2 : 5);
  const int n = size(k > 2048 ? 2 : 5);
  const int batch = static_cast<int>(1 + random() % 3);
  const double scale = std::array{1.0, 1e-3, 1e-6, 0.25}[random() % 4];
  std::uniform_real_distribution<double> value(random() % 2 == 0 ? -scale : scale / 2, scale);
  const auto make = [&](int64_t) { return std::complex<double>(value(random), value(random)); };
  const Buffer a(gpu, filled(mode.inputs, aligned_count(m * k) * batch, make));
  const Buffer b(gpu, filled(mode.inputs, aligned_count(k * n) * batch, make));
  const Buffer bias(gpu, filled(mode.output, m, make));
  const Buffer c(gpu,
                 filled(mode.output, aligned_count(m * n) * batch, [](int64_t) { return NAN; }));
  const std::vector<char> scalars =
      filled(mode.scalar(), 2, [](int64_t i) { return i == 0 ? 0.75 : 0.0; });
  const auto operation = [&] {
    return static_cast<cublasOperation_t>(random() % (is_complex(mode.output) ? 3 : 2));
  };
  FIND(gpu.cublas, cublasSetMathMode)(gpu.handle, mode.math);
  ++form.tried;
  form.refused +=
      !form.multiply(gpu, {mode, m, n, k, batch, operation(), operation(), a.data, b.data, c.data,
                           bias.data, scalars.data(), &scalars[element_bytes(mode.scalar())],
                           static_cast<uint32_t>(random())});
  const CUresult status = FIND(gpu.driver, cuStreamSynchronize)(gpu.stream);
  if (status == CUDA_SUCCESS) return true;
  std::printf(
      "The GPU failed with status %d in one of the %s: mode %td, m %d, n %d, k %d, batch %d\n",
      status, form.name, &mode - kModes, m, n, k, batch);
  return false;
}

}  // namespace

bool sweep(const Client& gpu, const Rounds& rounds) {
  std::vector<Form> forms = {{"strided batches", multiply_strided},
                             {"pointer arrays", multiply_pointer_arrays},
                             {"GEMVs", multiply_vector}};
  if (compute_type(gpu, kModes[0]) == CUBLAS_COMPUTE_32F) {
    forms.push_back({"cuBLASLt products", multiply_with_lt});
  } else {
    std::printf("NOT TESTED: cuBLASLt, because this cuBLAS is older than 11\n");
  }
  std::mt19937 random(1);
  bool passes = true;
  for (int turn = 0, done = 0; passes && rounds.go_on_after(done); ++turn) {
    Form& form = forms[turn % forms.size()];
    const Mode& mode = kModes[turn % std::size(kModes)];
    if (form.multiply == multiply_vector && element_bytes(mode.inputs) == 2) continue;
    passes = try_product(gpu, form, mode, random);
    ++done;
  }
  // Before Ampere, the modes with bf16 may be refused. They are under a third of all.
  for (const Form& form : forms) {
    std::printf("%d %s, of which this GPU or cuBLAS refused %d\n", form.tried, form.name,
                form.refused);
    if (3 * form.refused <= form.tried) continue;
    std::printf("That is more than a third, so too little was tested.\n");
    passes = false;
  }
  return passes;
}

}  // namespace tfguard::gpu_check
