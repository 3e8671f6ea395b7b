// Checking batched GEMMs in a running job, on the simulated GPU.

#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "loader/files.h"
#include "tests/sim/client.h"
#include "tests/sim/libraries/product.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

class Guard : public JobTest {
 protected:
  Guard() { env["SIM_DEFER"] = "1"; }

  // Runs a job that must succeed, and returns its log.
  std::string log_of(const std::string& name, const Words& arguments = {}) {
    const Outcome outcome = run(job(name, arguments));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.err;
  }

  void expect_coverage(int checked, const std::map<std::string, int>& unchecked) {
    const Json coverage = report()["coverage"];
    int seen = checked;
    for (const auto& [why, count] : unchecked) seen += count;
    EXPECT_EQ(coverage["seen"], seen);
    EXPECT_EQ(coverage["checked"], checked);
    EXPECT_EQ(coverage["unchecked"], Json(unchecked));
  }
};

JOB(multiply) {
  const sim::Client gpu;
  for (int i = 0; i < (arguments.empty() ? 1 : std::stoi(arguments[0])); ++i) gpu.multiply();
  gpu.wait();
}

TEST_F(Guard, AHealthyJobIsCheckedInFullAndHasNoFinding) {
  EXPECT_THAT(
      log_of("multiply", {"20"}),
      HasSubstr("[tfguard] no findings; 20 of 20 GEMMs checked; trace: " + path("traces/")));
  expect_coverage(20, {});
  EXPECT_EQ(report()["devices"],
            Json::parse(R"([{"name": "Simulated GPU", "compute_capability": "7.0"}])"));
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
  EXPECT_EQ(count_of("nonfinite-output", log_of("multiply", {"9"})), 1);
  EXPECT_THAT(column(report()["findings"], "count"), ElementsAre("9"));
}

TEST_F(Guard, SeverityFollowsWhatHealthyJobsDo) {
  for (const auto& [poison, severity] :
       {std::pair{"nan", "error"}, {"inf", "warning"}, {"-inf", "note"}}) {
    env["SIM_POISON"] = poison;
    log_of("multiply");
    EXPECT_THAT(column(report()["findings"], "severity"), ElementsAre(severity));
  }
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

// A 1 by 1 product with k = 0, so that it has no inputs to read.
int multiply_nothing(const sim::Client& gpu, void* out, cudaDataType type = CUDA_R_32F,
                     int batch = 1, cublasGemmAlgo_t algorithm = CUBLAS_GEMM_DEFAULT) {
  const float zero = 0;
  return FIND(gpu.cublas, cublasGemmStridedBatchedEx_64)(
      gpu.handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 0, &zero, nullptr, type, 1, 0, nullptr, type, 1,
      0, &zero, out, type, 1, 1, batch, CUBLAS_COMPUTE_32F, algorithm);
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
      HasSubstr("1 of 4 GEMMs checked (2 empty, 1 unsupported-type); 1 other output not checked"));
  EXPECT_EQ(report()["coverage"]["out_of_scope"], Json::parse(R"({"cublasSgemm_v2": 1})"));
}

JOB(log_one_gemm) {
  const sim::Client gpu;
  auto* const out = gpu.allocate<float>(1);
  setenv("SIM_LOG", "calls", 1);
  multiply_nothing(gpu, out);
}

TEST_F(Guard, ACheckIsOneLaunchWithNoWaitOrAllocation) {
  EXPECT_THAT(log_of("log_one_gemm"),
              HasSubstr("note not-checked: no output was checked, of 1 GEMM"));
  EXPECT_THAT(split(*read_file(path("calls")), "\n"),
              ElementsAre("cublasGemmStridedBatchedEx_64", "cublasLtMatmul", "sim_enqueue",
                          "cublasGetStream_v2", "cuCtxGetCurrent", "cuStreamIsCapturing",
                          "cuCtxGetId", "cuLaunchKernel", ""));
  expect_coverage(0, {{"pending", 1}});
}

JOB(wait_then_sleep) {
  const sim::Client gpu;
  void* cudart = sim::load("libcudart.so.11.0");
  gpu.multiply();
  CUevent event = nullptr;
  FIND(gpu.driver, cuEventCreate)(&event, 0);
  FIND(gpu.driver, cuEventRecord)(event, gpu.stream);
  void* looked_up = nullptr;
  FIND(gpu.driver, cuGetProcAddress)("cuStreamSynchronize", &looked_up, 12000, 0, nullptr);

  const std::map<std::string, std::function<int()>> waits = {
      {"event query", [&] { return FIND(gpu.driver, cuEventQuery)(event); }},
      {"event wait", [&] { return FIND(gpu.driver, cuEventSynchronize)(event); }},
      {"runtime wait",
       [&] { return sim::find<int(CUstream)>(cudart, "cudaStreamSynchronize")(gpu.stream); }},
      {"looked-up wait",
       [&] { return reinterpret_cast<int (*)(CUstream)>(looked_up)(gpu.stream); }}};
  while (waits.at(arguments[0])() != 0) {
  }
  std::puts("sleeping");
  pause();
}

TEST_F(Guard, ANanIsInTheLogAsSoonAsTheJobsOwnWaitEnds) {
  env["SIM_POISON"] = "nan";
  for (const char* wait : {"event query", "event wait", "runtime wait", "looked-up wait"}) {
    const auto child = start(job("wait_then_sleep", {wait}));
    ASSERT_TRUE(child->wait_for_output("sleeping")) << wait;
    EXPECT_THAT(child->so_far().err, HasSubstr("nonfinite-output")) << wait;
  }
}

JOB(finish_out_of_order) {
  const sim::Client slow;
  const sim::Client fast;
  for (int i = 0; i < 50; ++i) slow.multiply();
  setenv("SIM_POISON", "nan", 1);
  fast.multiply();
  fast.wait();
  std::raise(SIGKILL);
}

TEST_F(Guard, ASlowStreamDoesNotHoldBackAnothersResult) {
  EXPECT_THAT(run(job("finish_out_of_order")).err, HasSubstr("nonfinite-output"));
  EXPECT_GT(report()["coverage"]["unchecked"]["pending"], 40);
}

JOB(multiply_on_many_threads) {
  std::vector<std::thread> threads(8);
  for (std::thread& thread : threads) {
    thread = std::thread([] {
      const sim::Client gpu;
      for (int i = 1; i <= 40; ++i) {
        gpu.multiply(64, 64, 1, 2);
        if (i % 8 == 0) gpu.wait();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_F(Guard, CountsAddUpAcrossThreadsAndStreams) {
  env["SIM_POISON"] = "nan";
  log_of("multiply_on_many_threads");
  expect_coverage(320, {});
  EXPECT_THAT(column(report()["findings"], "count"), ElementsAre("320"));
}

JOB(run_far_ahead) {
  const sim::Client gpu;
  auto* const out = gpu.allocate<float>(1);
  for (int i = 0; i < 4100; ++i) multiply_nothing(gpu, out);
  gpu.wait();
  multiply_nothing(gpu, out);
  gpu.wait();
}

TEST_F(Guard, AFullRingIsCountedNotWaitedFor) {
  log_of("run_far_ahead");
  expect_coverage(4097, {{"ring-full", 4}});
}

JOB(capture_a_graph) {
  const sim::Client gpu;
  auto* const out = gpu.allocate<float>(1);
  FIND(gpu.driver, cuStreamBeginCapture)(gpu.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  multiply_nothing(gpu, out);
  // A handle in a new context makes tfguard set up while the capture is going.
  std::thread([&] {
    CUcontext context = nullptr;
    sim::find<int(CUcontext*, unsigned, int)>(gpu.driver, "cuCtxCreate_v2")(&context, 0, 0);
    const sim::Client other;
  }).join();
  CUgraph graph = nullptr;
  sim::succeed(FIND(gpu.driver, cuStreamEndCapture)(gpu.stream, &graph));
  size_t nodes = 0;
  FIND(gpu.driver, cuGraphGetNodes)(graph, nullptr, &nodes);
  sim::required(nodes == 1, "a graph of just the GEMM");
}

TEST_F(Guard, ACaptureIsLeftAlone) {
  log_of("capture_a_graph");
  expect_coverage(0, {{"stream-capture", 1}});
  EXPECT_THAT(finding_ids(), ElementsAre("not-checked"));
}

JOB(multiply_in_a_child) {
  sim::load("libcublas.so.11");
  if (arguments[0] == "parent used CUDA") sim::Client().multiply();
  if (fork() == 0) {
    if (arguments.size() == 1) multiply_job({});
    std::exit(0);
  }
  wait(nullptr);
}

TEST_F(Guard, AChildIsCheckedOnlyIfItsParentHadNotUsedCuda) {
  log_of("multiply_in_a_child", {"parent used CUDA"});
  ASSERT_THAT(processes(), SizeIs(2));
  EXPECT_EQ(processes()[0]["coverage"]["seen"], 1);
  EXPECT_EQ(processes()[1]["coverage"]["unchecked"], Json::parse(R"({"after-fork": 1})"));
  EXPECT_THAT(column(processes()[1]["libraries"], "name"), Contains("libcublas.so.11"));

  log_of("multiply_in_a_child", {"parent only loaded it"});
  EXPECT_EQ(processes()[1]["coverage"]["checked"], 1);
}

TEST_F(Guard, AChildThatNeverTouchesCudaLeavesNothing) {
  EXPECT_EQ(
      count_of("GEMMs checked", log_of("multiply_in_a_child", {"parent used CUDA", "idle child"})),
      1);
  EXPECT_THAT(processes(), SizeIs(1));
}

JOB(replace_contexts) {
  void* driver = sim::load("libcuda.so.1");
  void* cudart = sim::load("libcudart.so.11.0");
  for (int round = 0; round < 4; ++round) {
    multiply_job({});
    sim::find<int()>(cudart, "cudaDeviceReset")();

    CUcontext context = nullptr;
    sim::find<int(CUcontext*, unsigned, int)>(driver, "cuCtxCreate_v2")(&context, 0, 0);
    multiply_job({});
    sim::Client().multiply();  // Its check dies with the context.
    FIND(driver, cuCtxDestroy)(context);
  }
  std::printf("%zu", count_of("/dev/zero", *read_file("/proc/self/maps")));
}

TEST_F(Guard, AContextAtAnOldAddressGetsANewSetUpAndTheOldRing) {
  for (const char* driver : {"driver-8.0", "driver-12.4"}) {
    env["LD_LIBRARY_PATH"] = sim_path({driver, "cuda-11.2"});
    EXPECT_EQ(run(job("replace_contexts")).out, "1") << "result rings, with " << driver;
    expect_coverage(8, {{"pending", 4}});
  }
}

TEST_F(Guard, ADriverThatRefusesOurCallsLeavesTheJobAloneAndIsNamed) {
  const std::pair<std::string, const char*> refusals[] = {
      {"cuMemHostRegister_v2", "setup-failed"}, {"cuMemHostGetDevicePointer_v2", "setup-failed"},
      {"cuModuleLoadData", "setup-failed"},     {"cuModuleGetFunction", "setup-failed"},
      {"cuLaunchKernel", "launch-error"},       {"cuStreamIsCapturing", "launch-error"}};
  for (const auto& [function, reason] : refusals) {
    env["SIM_FAIL"] = function + "=2";
    const std::string log = log_of("multiply", {"3"});
    EXPECT_EQ(count_of("warning not-checked", log), 1) << log;
    EXPECT_THAT(log, HasSubstr(function.substr(0, function.find("_v2")) +
                               " returned CUDA_ERROR_OUT_OF_MEMORY"));
    expect_coverage(0, {{reason, 3}});
  }
  env["SIM_FAIL"] = "cublasGetStream_v2=1";
  EXPECT_THAT(log_of("multiply"), HasSubstr("warning not-checked"));
  expect_coverage(0, {{"no-stream", 1}});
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
