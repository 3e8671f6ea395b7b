// The ways to an output other than the batched GEMMs.

#include <cublasLt.h>

#include "tests/support/guard_test.h"

namespace tfguard::test {
namespace {

using Routes = Guard;

float* counting(const sim::Client& gpu) {
  std::vector<float> values(200);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 17 + 1);
  return gpu.upload(values);
}

float* nans(const sim::Client& gpu) { return gpu.upload(std::vector<float>(2000, NAN)); }

// Each has 3 rows, or 3 elements for a vector.
JOB(call_plain_forms) {
  const sim::Client gpu;
  const float one = 1;
  const float zero = 0;
  const float* x = counting(gpu);
  constexpr cudaDataType kF32 = CUDA_R_32F;
  FIND(gpu.cublas, cublasSgemm)
  (gpu.handle, CUBLAS_OP_T, CUBLAS_OP_N, 3, 2, 5, &one, x, 6, x, 7, &zero, nans(gpu), 4);
  FIND(gpu.cublas, cublasSgemmEx)
  (gpu.handle, CUBLAS_OP_N, CUBLAS_OP_T, 3, 2, 5, &one, x, kF32, 6, x, kF32, 7, &zero, nans(gpu),
   kF32, 4);
  sim::find<int(void*, int, int, int, int, int, const void*, const void*, int, int, const void*,
                int, int, const void*, void*, int, int, int, int)>(gpu.cublas, "cublasGemmEx")(
      gpu.handle, 0, 0, 3, 2, 5, &one, x, kF32, 6, x, kF32, 7, &zero, nans(gpu), kF32, 4, kF32, -1);
  const int increment = std::stoi(arguments[0]);
  FIND(gpu.cublas, cublasSgemv)
  (gpu.handle, CUBLAS_OP_T, 5, 3, &one, x, 6, x, increment, &zero, nans(gpu), -increment);
  FIND(gpu.cublas, cublasSgemvStridedBatched)
  (gpu.handle, CUBLAS_OP_N, 3, 5, &one, x, 6, 30, x, 1, 0, &zero, nans(gpu), increment, 11, 2);
  FIND(gpu.cublas, cublasSgemv)
  (gpu.handle, CUBLAS_OP_N, 3, 0, &one, x, 6, x, 1, &zero, nans(gpu), 1);
  gpu.wait();
}

TEST_F(Routes, PlainGemmsAndGemvsAreRecomputed) {
  for (const char* increment : {"1", "3", "-2"}) {
    env.erase("SIM_POISON");
    EXPECT_THAT(log_of("call_plain_forms", {increment}),
                HasSubstr("no findings; 5 of 6 GEMMs checked (1 with an empty output); the"))
        << increment;
    env["SIM_POISON"] = "1e6";
    log_of("call_plain_forms", {increment});
    const Json findings = report()["findings"];
    EXPECT_THAT(column(findings, "id"), testing::AllOf(SizeIs(5), testing::Each("wrong-result")));
    for (const Json& one : findings) EXPECT_EQ(one["evidence"]["first_bad"]["row"], 2) << one;
  }
  env["TFGUARD_CHECK"] = "batched";
  log_of("call_plain_forms", {"1"});
  expect_coverage(1, {{"disabled", 5}});
}

JOB(call_lt) {
  const sim::Client gpu;
  void* lt = sim::load("libcublasLt.so.11");
  const int32_t order = std::stoi(arguments[0]);
  const auto layout = [&](uint64_t rows, uint64_t columns, int32_t own_order) {
    cublasLtMatrixLayout_t made = nullptr;
    FIND(lt, cublasLtMatrixLayoutCreate)(&made, CUDA_R_32F, rows, columns, 7);
    const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
      FIND(lt, cublasLtMatrixLayoutSetAttribute)(made, attribute, &value, sizeof value);
    };
    set(CUBLASLT_MATRIX_LAYOUT_ORDER, own_order);
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2);
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{50});
    return made;
  };
  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDesc_t matmul = nullptr;
  FIND(lt, cublasLtCreate)(&handle);
  FIND(lt, cublasLtMatmulDescCreate)(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  for (const auto& [attribute, value] :
       {std::pair<cublasLtMatmulDescAttributes_t, int32_t>{CUBLASLT_MATMUL_DESC_TRANSA,
                                                           CUBLAS_OP_T},
        {CUBLASLT_MATMUL_DESC_EPILOGUE,
         arguments.size() > 1 ? CUBLASLT_EPILOGUE_GELU : CUBLASLT_EPILOGUE_DEFAULT}}) {
    FIND(lt, cublasLtMatmulDescSetAttribute)(matmul, attribute, &value, sizeof value);
  }
  const float one = 2;
  const float zero = 0;
  sim::succeed(FIND(lt, cublasLtMatmul)(handle, matmul, &one, counting(gpu), layout(5, 3, order),
                                        counting(gpu), layout(5, 4, CUBLASLT_ORDER_COL), &zero,
                                        nullptr, nullptr, nans(gpu), layout(3, 4, order), nullptr,
                                        nullptr, 0, gpu.stream));
  gpu.wait();
}

TEST_F(Routes, LtIsRecomputedInEitherOrderButNotWithGelu) {
  for (const char* order : {"0", "1"}) {
    env.erase("SIM_POISON");
    EXPECT_THAT(log_of("call_lt", {order}), HasSubstr("no findings; 1 of 1 GEMMs checked; the"));
    env["SIM_POISON"] = "1e6";
    log_of("call_lt", {order});
    EXPECT_EQ(finding("wrong-result")["evidence"]["first_bad"],
              Json::parse(R"({"batch": 1, "row": 2, "column": 3})"));
  }
  EXPECT_THAT(log_of("call_lt", {"1"}),
              HasSubstr("a.shape=[2,5,3], b.shape=[2,5,4], m=3, n=4, k=5"));
  EXPECT_THAT(log_of("call_lt", {"1", "epilogue"}),
              HasSubstr("no findings; 1 of 1 GEMMs checked; 1 checked only for NaN and Inf"));
  env["SIM_POISON"] = "nan";
  EXPECT_THAT(log_of("call_lt", {"1", "epilogue"}),
              HasSubstr("origin: not known, because the call also applies an activation"));
  log_of("call_lt", {"2"});
  expect_coverage(0, {{"unknown-layout", 1}});
}

// A dense layer with k = 768 and 16-bit values. The argument lists its quirks.
JOB(call_a_dense_layer) {
  const sim::Client gpu;
  void* lt = sim::load(built("sim/cuda-13.1/libcublasLt.so.13"));
  const auto has = [&](const char* quirk) { return arguments[0].find(quirk) != std::string::npos; };
  const cudaDataType type = has("bf16") ? CUDA_R_16BF : CUDA_R_16F;
  std::mt19937 random(1);
  const auto matrix = [&](int rows, int columns, bool ends_in_nan = false) {
    std::vector<char> bytes(2 * rows * columns);
    for (size_t i = 0; i < bytes.size(); i += 2)
      sim::write_number(&bytes[i], type, std::normal_distribution<>()(random));
    if (ends_in_nan) sim::write_number(&bytes[bytes.size() - 2], type, NAN);
    cublasLtMatrixLayout_t layout = nullptr;
    FIND(lt, cublasLtMatrixLayoutCreate)(&layout, type, rows, columns, rows);
    return std::pair(gpu.upload(bytes), layout);
  };
  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDesc_t matmul = nullptr;
  FIND(lt, cublasLtCreate)(&handle);
  FIND(lt, cublasLtMatmulDescCreate)(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto set = [&](int attribute, auto value) {
    FIND(lt, cublasLtMatmulDescSetAttribute)
    (matmul, static_cast<cublasLtMatmulDescAttributes_t>(attribute), &value, sizeof value);
  };
  set(CUBLASLT_MATMUL_DESC_EPILOGUE,
      has("relu") ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
  set(CUBLASLT_MATMUL_DESC_BIAS_POINTER,
      reinterpret_cast<uint64_t>(matrix(8, 1, has("bad-bias")).first));
  cublasLtMatmulAlgo_t algorithm{};
  algorithm.data[CUBLASLT_ALGO_CONFIG_SPLITK_NUM] = has("split") ? 4 : 1;
  if (has("split"))
    algorithm.data[CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME] =
        has("in-fp32") ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE : CUBLASLT_REDUCTION_SCHEME_INPLACE;
  const auto [a, a_layout] = matrix(8, 768);
  const auto [b, b_layout] = matrix(768, 6);
  const auto [d, d_layout] = matrix(8, 6);
  const float* scalars = gpu.upload(std::vector<float>{1, 0});
  set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);
  constexpr int kAlphaBatchStride = 39;
  if (has("alpha-per-entry")) set(kAlphaBatchStride, int64_t{1});
  sim::succeed(FIND(lt, cublasLtMatmul)(
      handle, matmul, scalars, a, a_layout, b, b_layout, scalars + 1, d, d_layout, d, d_layout,
      has("any-algorithm") ? nullptr : &algorithm, nullptr, 0, gpu.stream));
  gpu.wait();
}

TEST_F(Routes, ADenseLayerIsRecomputedTightlyIfItsAlgorithmKeepsFp32Sums) {
  for (const char* quirks : {"fp16", "bf16", "bf16 relu", "bf16 split in-fp32"}) {
    env.erase("SIM_WRONG");
    EXPECT_THAT(log_of("call_a_dense_layer", {quirks}),
                HasSubstr("no findings; 1 of 1 GEMMs checked; the"));
    env["SIM_WRONG"] = "5% off";
    log_of("call_a_dense_layer", {quirks});
    EXPECT_THAT(finding_ids(), ElementsAre("wrong-result")) << quirks;
  }
  for (const char* quirks : {"bf16 split", "bf16 any-algorithm", "alpha-per-entry"})
    EXPECT_THAT(log_of("call_a_dense_layer", {quirks}),
                HasSubstr("1 checked only for NaN and Inf"));
  log_of("call_a_dense_layer", {"bad-bias"});
  EXPECT_THAT(tfguard({"report", "--full"}).out, HasSubstr("the bias already held NaN"));
}

TEST_F(Routes, ASavedLtCallOrGemvIsReplayedAsAGemm) {
  env["TFGUARD_CAPTURE"] = "1";
  for (const Words& command : {job("call_lt", {"1"}), job("call_plain_forms", {"-2"})}) {
    env["SIM_POISON"] = "1e6";
    env["TFGUARD_CHECK"] = "batched";
    run(command);
    env.erase("SIM_POISON");
    const Outcome outcome = tfguard({"replay", finding("wrong-result")["evidence"]["capture"]});
    EXPECT_THAT(outcome.out,
                testing::ContainsRegex(
                    "wrong:  1 of the.*Run again as cublasGemmStridedBatchedEx .*correct: no NaN"))
        << outcome.err;
  }
}

JOB(convolve) {
  const sim::Client gpu;
  void* cudnn = sim::load("libcudnn.so.8");
  const auto call = [&](const std::string& name, auto... rest) {
    return sim::find<int(decltype(rest)...)>(cudnn, ("cudnn" + name).c_str())(rest...);
  };
  void* handle = nullptr;
  void* x = nullptr;
  void* w = nullptr;
  void* y = nullptr;
  call("Create", &handle);
  call("SetStream", handle, gpu.stream);
  call("CreateTensorDescriptor", &x);
  call("CreateTensorDescriptor", &y);
  call("CreateFilterDescriptor", &w);
  // Channels last, with padding in every dimension.
  call("SetTensorNdDescriptor", x, 0, 4, std::array{2, 3, 6, 7}.data(),
       std::array{200, 1, 30, 4}.data());
  call("SetTensorNdDescriptor", y, 0, 4, std::array{2, 5, 4, 6}.data(),
       std::array{200, 1, 40, 6}.data());
  call("SetFilterNdDescriptor", w, 0, 1, 4, std::array{5, 3, 3, 2}.data());
  void* none = nullptr;
  for (const std::string& algorithm : arguments) {
    if (algorithm == "1") setenv("SIM_POISON", "nan", 1);
    call("ConvolutionForward", handle, none, x, none, w, none, none, std::stoi(algorithm), none, 0L,
         none, y, nans(gpu));
  }
  if (!arguments.empty()) return gpu.wait();
  call("ConvolutionForward", handle, none, x, none, w, none, none, 0, none, 0L, none, y, nans(gpu));
  call("ConvolutionBiasActivationForward", handle, none, x, none, w, none, none, 0, none, 0L, none,
       y, none, none, none, none, y, nans(gpu));
  call("ConvolutionBackwardData", handle, none, w, none, y, none, none, 0, none, 0L, none, x,
       nans(gpu));
  call("ConvolutionBackwardFilter", handle, none, x, none, y, none, none, 0, none, 0L, none, w,
       nans(gpu));
  call("ConvolutionBackwardBias", handle, none, y, none, none, x, nans(gpu));

  const cuComplex zero{};
  FIND(gpu.cublas, cublasCgemm3m)
  (gpu.handle, CUBLAS_OP_N, CUBLAS_OP_N, 0, 0, 0, &zero, nullptr, 1, nullptr, 1, &zero, nullptr, 1);
  gpu.wait();
}

TEST_F(Routes, EveryConvolutionIsScannedThroughItsStridesAndTheRestCounted) {
  EXPECT_THAT(log_of("convolve"),
              HasSubstr("no findings; 5 of 5 GEMMs and convolutions checked; 5 checked only for "
                        "NaN and Inf; 1 other call that tfguard cannot check"));
  EXPECT_EQ(report()["coverage"]["out_of_scope"], Json::parse(R"({ "cublasCgemm3m": 1})"));
  env["SIM_POISON"] = "nan";
  const std::string log = log_of("convolve");
  EXPECT_THAT(log,
              HasSubstr("input=[2,6,7,3], filter=[3,2,3,5], output=[2,4,6,5], with channels last"));
  EXPECT_EQ(count_of("[1,3,5,4] with channels last, which cuDNN indexes [1,4,3,5]", log), 2);
  EXPECT_EQ(count_of("[1,5,6,2] with channels last, which cuDNN indexes [1,2,5,6]", log), 2);
  EXPECT_EQ(count_of("[2,1,2,4] with channels last, which cuDNN indexes [4,2,2,1]", log), 1);
  EXPECT_EQ(count_of("holds 1 NaN and 0 Inf", log), 5);
  env["SIM_FAIL"] = "cudnnGetTensorNdDescriptor=3,cudnnConvolutionBackwardFilter=8";
  log_of("convolve");
  expect_coverage(0, {{"unknown-layout", 4}, {"call-failed", 1}});
  EXPECT_THAT(complaints(), ElementsAre("call-failed"));
}

TEST_F(Routes, AnAutotuningTrialIsANoteUnlessItIsKept) {
  log_of("convolve", {"0", "1", "2"});
  EXPECT_THAT(column(report()["findings"], "severity"), ElementsAre("note"));
  log_of("convolve", {"0", "1", "2", "2"});
  EXPECT_THAT(column(report()["findings"], "severity"), ElementsAre("error", "note"));
}

JOB(start_without_cublas) { sim::find<int(int)>(sim::load("libcuda.so.1"), "cuInit")(0); }

TEST_F(Routes, AJobWithoutAVisibleCublasDoesNotLookChecked) {
  EXPECT_THAT(log_of("start_without_cublas"),
              HasSubstr("cannot see one that is linked statically"));
}

}  // namespace
}  // namespace tfguard::test
