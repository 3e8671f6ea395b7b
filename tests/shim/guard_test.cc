// Checking each form of GEMM in a running job, on the simulated GPU.

#include "tests/support/guard_test.h"

#include <cstring>

#include "tests/sim/libraries/product.h"

namespace tfguard::test {
namespace {

JOB(multiply) {
  const sim::Client gpu;
  for (int i = 0; i < (arguments.empty() ? 1 : std::stoi(arguments[0])); ++i) gpu.multiply();
  gpu.wait();
}

TEST_F(Guard, AHealthyJobIsCheckedInFullAndHasNoFinding) {
  EXPECT_THAT(
      log_of("multiply", {"20"}),
      testing::AllOf(HasSubstr("[tfguard] no findings; 20 of 20 GEMMs checked; the checks cost"),
                     HasSubstr("; trace: " + path("traces/"))));
  expect_coverage(20, {});
  EXPECT_EQ(report()["devices"],
            Json::parse(R"([{"name": "Simulated GPU", "compute_capability": "7.0",
      "uuid": "GPU-73696d75-6c61-7465-6420-475055203000", "pci": "0000:00:00.0"}])"));
}

// Three 5 by 4 products with k = 2, in padded buffers that start out full of NaN.
template <class T>
class PaddedOperands {
 public:
  static constexpr int kLd = 7;
  static constexpr int kStride = 31;

  PaddedOperands(const sim::Client& gpu, cudaDataType type) {
    std::vector<T> values(3 * kStride);
    for (T& value : values) sim::write_number(&value, type, 1);
    one = values[0];
    in = gpu.upload(values);
    std::memset(static_cast<void*>(values.data()), 0xff, values.size() * sizeof(T));
    out = gpu.upload(values);
    ins = gpu.upload(std::vector{in, in, in});
    outs = gpu.upload(std::vector{out + 2 * kStride, out, out + kStride});
  }

  T one{};
  T zero{};
  T* in;
  T* out;
  T** ins;
  T** outs;
};

template <class T, class Int>
void call_typed_forms(const sim::Client& gpu, cudaDataType type, const std::string& letter,
                      const std::string& suffix) {
  using Op = cublasOperation_t;
  using Pointers = int(cublasHandle_t, Op, Op, Int, Int, Int, const T*, T**, Int, T**, Int,
                       const T*, T**, Int, Int);
  using Strided = int(cublasHandle_t, Op, Op, Int, Int, Int, const T*, T*, Int, int64_t, T*, Int,
                      int64_t, const T*, T*, Int, int64_t, Int);
  const PaddedOperands<T> x(gpu, type);
  const PaddedOperands<T> y(gpu, type);
  sim::succeed(
      sim::find<Pointers>(gpu.cublas, ("cublas" + letter + "gemmBatched" + suffix).c_str())(
          gpu.handle, CUBLAS_OP_N, CUBLAS_OP_T, 5, 4, 2, &x.one, x.ins, 5, x.ins, 6, &x.zero,
          x.outs, x.kLd, 3));
  sim::succeed(
      sim::find<Strided>(gpu.cublas, ("cublas" + letter + "gemmStridedBatched" + suffix).c_str())(
          gpu.handle, CUBLAS_OP_N, CUBLAS_OP_T, 5, 4, 2, &y.one, y.in, 5, 0, y.in, 6, 12, &y.zero,
          y.out, y.kLd, y.kStride, 3));
}

template <class Int>
void call_every_form(const sim::Client& gpu, const std::string& suffix) {
  call_typed_forms<__half, Int>(gpu, CUDA_R_16F, "H", suffix);
  call_typed_forms<float, Int>(gpu, CUDA_R_32F, "S", suffix);
  call_typed_forms<double, Int>(gpu, CUDA_R_64F, "D", suffix);
  call_typed_forms<cuComplex, Int>(gpu, CUDA_C_32F, "C", suffix);
  call_typed_forms<cuDoubleComplex, Int>(gpu, CUDA_C_64F, "Z", suffix);

  constexpr cudaDataType kBf16 = CUDA_R_16BF;
  const PaddedOperands<__nv_bfloat16> x(gpu, kBf16);
  const PaddedOperands<__nv_bfloat16> y(gpu, kBf16);
  const float one = 1;
  const float zero = 0;
  const auto ex = [&](const std::string& name, auto... rest) {
    sim::succeed(
        sim::find<int(cublasHandle_t, int, int, Int, Int, Int, decltype(rest)..., Int, int, int)>(
            gpu.cublas, (name + suffix).c_str())(gpu.handle, CUBLAS_OP_N, CUBLAS_OP_T, 5, 4, 2,
                                                 rest..., 3, CUBLAS_COMPUTE_32F,
                                                 CUBLAS_GEMM_DEFAULT));
  };
  ex("cublasGemmBatchedEx", &one, x.ins, kBf16, Int{5}, x.ins, kBf16, Int{6}, &zero, x.outs, kBf16,
     Int{x.kLd});
  ex("cublasGemmStridedBatchedEx", &one, y.in, kBf16, Int{5}, 0LL, y.in, kBf16, Int{6}, 12LL, &zero,
     y.out, kBf16, Int{y.kLd}, int64_t{y.kStride});
}

JOB(call_every_gemm) {
  const sim::Client gpu;
  call_every_form<int>(gpu, "");
  call_every_form<int64_t>(gpu, "_64");
  gpu.wait();
}

TEST_F(Guard, NanInPaddingAndInTheOldOutputIsNoFinding) {
  log_of("call_every_gemm");
  expect_coverage(24, {});
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_F(Guard, EveryFormLocatesANanInItsLastElement) {
  env["SIM_POISON"] = "nan";
  log_of("call_every_gemm");
  const Json findings = report()["findings"];
  ASSERT_THAT(findings, SizeIs(24));
  const Json expected =
      Json::parse(R"({"m": 5, "n": 4, "k": 2, "batch": 3, "nan": 1, "inf": 0, "elements": 60,
                                        "first_bad": {"batch": 2, "row": 4, "column": 3}})");
  for (const Json& finding : findings) {
    EXPECT_EQ(finding["id"], "nonfinite-output");
    for (const auto& field : expected.items())
      EXPECT_EQ(finding["evidence"][field.key()], field.value()) << finding;
    EXPECT_THAT(row(finding["details"], "label", "shapes")["text"],
                HasSubstr("a.shape=[3,2,4], b.shape=["));
  }
}

TEST_F(Guard, ARepeatedFaultIsLoggedOnceAndCounted) {
  env["SIM_POISON"] = "nan";
  EXPECT_EQ(count_of("nonfinite-output", without_verdicts(log_of("multiply", {"9"}))), 1);
  EXPECT_THAT(column(report()["findings"], "count"), ElementsAre("9"));
}

JOB(multiply_as_in_the_story) { sim::Client().multiply(16, 84, 84, 135); }

TEST_F(Guard, ABadStatusIsReportedWithTensorFlowsShapes) {
  env["SIM_FAIL"] = "cublasSgemmStridedBatched=13";
  const std::string log = log_of("multiply_as_in_the_story");
  EXPECT_THAT(log, HasSubstr("error launch-failed: cublasSgemmStridedBatched returned "
                             "CUBLAS_STATUS_EXECUTION_FAILED"));
  EXPECT_THAT(
      log, HasSubstr("a.shape=[135,84,84], b.shape=[135,84,16], m=84, n=16, k=84, batch_size=135"));
  EXPECT_THAT(finding_ids(), ElementsAre("launch-failed"));
  EXPECT_EQ(report()["findings"][0]["evidence"]["m"], 16);
  expect_coverage(0, {{"call-failed", 1}});
}

JOB(try_an_algorithm) {
  multiply_nothing(sim::Client(), nullptr, CUDA_R_32F, 1, CUBLAS_GEMM_ALGO3);
}

TEST_F(Guard, AnAlgorithmRefusedInAutotuningIsOnlyANote) {
  env["SIM_FAIL"] = "cublasGemmStridedBatchedEx_64=15";
  log_of("try_an_algorithm");
  EXPECT_THAT(column(report()["findings"], "severity"), ElementsAre("note"));
}

JOB(multiply_oddities) {
  const sim::Client gpu;
  multiply_nothing(gpu, gpu.allocate<float>(1));
  multiply_nothing(gpu, gpu.allocate<int>(1), CUDA_R_32I);
  multiply_nothing(gpu, nullptr, CUDA_R_32F, 0);
  const float one = 1;
  sim::succeed(FIND(gpu.cublas, cublasSgemmStridedBatched)(gpu.handle, CUBLAS_OP_N, CUBLAS_OP_N, 1,
                                                           1, 0, &one, nullptr, 1, 0, nullptr, 1, 0,
                                                           &one, nullptr, 1, 0, 1));
  auto* const x = gpu.allocate<float>(1);
  FIND(gpu.cublas, cublasSgemm)
  (gpu.handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, x, 1, x, 1, &one, x, 1);
  gpu.wait();
}

TEST_F(Guard, WhatCannotBeCheckedIsCountedUnderItsReason) {
  EXPECT_THAT(
      log_of("multiply_oddities"),
      HasSubstr(
          "2 of 5 GEMMs checked (2 with an empty output, 1 of a type that tfguard cannot check)"));
}

JOB(use_cusolver) {
  const sim::Client gpu;
  sim::succeed(sim::find<int(cublasHandle_t, float*)>(
      sim::load("libcusolver.so.11"), "cusolverDnSpotrfBatched")(gpu.handle,
                                                                 gpu.upload(std::vector{NAN})));
  gpu.wait();
}

TEST_F(Guard, ALibrarysOwnGemmsAreNotTheJobs) {
  log_of("use_cusolver");
  expect_coverage(0, {});
  EXPECT_THAT(finding_ids(), IsEmpty());
}

JOB(multiply_two_shapes) {
  const sim::Client gpu;
  for (int i = 0; i < 46; ++i) gpu.multiply(4);
  for (int i = 0; i < 10; ++i) gpu.multiply(5);
  gpu.wait();
}

TEST_F(Guard, EveryChecksSixteenOfEachShapeAndThenSamples) {
  env["TFGUARD_EVERY"] = "10";
  log_of("multiply_two_shapes");
  expect_coverage(16 + 3 + 10, {{"sampled", 27}});
}

TEST_F(Guard, CheckOffMakesNoUseOfTheGpuButStillReportsFailures) {
  env["TFGUARD_CHECK"] = "off";
  env["SIM_LOG"] = path("calls");
  log_of("multiply");
  expect_coverage(0, {{"disabled", 1}});
  EXPECT_THAT(*read_file(path("calls")), Not(HasSubstr("cuModuleLoadData")));
  env["SIM_FAIL"] = "cublasSgemmStridedBatched=13";
  EXPECT_THAT(log_of("multiply"), HasSubstr("launch-failed"));
}

}  // namespace
}  // namespace tfguard::test
