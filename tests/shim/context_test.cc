// The checks through the life of streams, contexts and forks.

#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "tests/support/guard_test.h"

namespace tfguard::test {
namespace {

void multiply_and_wait() {
  const sim::Client gpu;
  gpu.multiply();
  gpu.wait();
}

JOB(log_one_gemm) {
  const sim::Client gpu;
  auto* const out = gpu.allocate<float>(1);
  setenv("SIM_LOG", "calls", 1);
  multiply_nothing(gpu, out);
}

TEST_F(Guard, ACheckIsOneLaunchWithNoWaitOrAllocation) {
  env["TFGUARD_LOG"] = "debug";
  EXPECT_THAT(log_of("log_one_gemm"),
              HasSubstr("note not-checked: tfguard saw 1 call with an output, and checked none"));
  EXPECT_THAT(split(*read_file(path("calls")), "\n"),
              ElementsAre("cublasGetStream_v2", "cublasGemmStridedBatchedEx_64", "cublasLtMatmul",
                          "sim_enqueue", "cuCtxGetCurrent", "cuStreamIsCapturing", "cuCtxGetId",
                          "cuLaunchKernel", ""));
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

TEST_F(Guard, ACaptureCanBeLeftAlone) {
  env["TFGUARD_GRAPHS"] = "0";
  log_of("capture_a_graph");
  expect_coverage(0, {{"stream-capture", 1}});
  EXPECT_THAT(finding_ids(), ElementsAre("not-checked"));
}

JOB(multiply_in_a_child) {
  sim::load("libcublas.so.11");
  if (arguments[0] == "parent used CUDA") sim::Client().multiply();
  if (fork() == 0) {
    if (arguments.size() == 1) multiply_and_wait();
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
    multiply_and_wait();
    sim::find<int()>(cudart, "cudaDeviceReset")();

    CUcontext context = nullptr;
    sim::find<int(CUcontext*, unsigned, int)>(driver, "cuCtxCreate_v2")(&context, 0, 0);
    multiply_and_wait();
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
    EXPECT_EQ(count_of("warning not-checked", without_verdicts(log)), 1) << log;
    EXPECT_THAT(log, HasSubstr(function.substr(0, function.find("_v2")) +
                               " returned CUDA_ERROR_OUT_OF_MEMORY"));
    expect_coverage(0, {{reason, 3}});
  }
  env["SIM_FAIL"] = "cublasGetStream_v2=1";
  EXPECT_THAT(log_of("multiply"), HasSubstr("warning not-checked"));
  expect_coverage(0, {{"no-stream", 1}});
}

}  // namespace
}  // namespace tfguard::test
