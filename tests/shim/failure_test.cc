// One failed call, told apart by the state of the GPU.

#include <sys/wait.h>

#include "tests/sim/client.h"
#include "tests/support/linking_test.h"

namespace tfguard::test {
namespace {

using Failures = LinkingTest;

void* with_a_context() {
  void* driver = sim::load("libcuda.so.1");
  CUcontext context = nullptr;
  FIND(driver, cuInit)(0);
  if (FIND(driver, cuDevicePrimaryCtxRetain)(&context, 0) == CUDA_SUCCESS)
    FIND(driver, cuCtxSetCurrent)(context);
  return driver;
}

// As the frameworks do: a pool of nearly all that is free, unless a variable says otherwise.
JOB(fill_a_pool_then_create_handles) {
  void* driver = with_a_context();
  size_t free = 0;
  size_t total = 0;
  CUdeviceptr pool = 0;
  FIND(driver, cuMemGetInfo)(&free, &total);
  FIND(driver, cuMemAlloc)(&pool, free / 2);
  FIND(driver, cuMemFree)(pool);
  if (!std::getenv("TF_FORCE_GPU_ALLOW_GROWTH") && !std::getenv("XLA_PYTHON_CLIENT_PREALLOCATE")) {
    FIND(driver, cuMemAlloc)(&pool, free - (100 << 20));
  }
  void* handle = nullptr;
  sim::find<int(void**)>(sim::load("libcublas.so.11"), "cublasCreate_v2")(&handle);
  sim::find<int(void**)>(sim::load("libcudnn.so.8"), "cudnnCreate")(&handle);
}

TEST_F(Failures, TheJobsOwnPoolIsOneCauseOfBothHandlesFailing) {
  const Words command = job("fill_a_pool_then_create_handles");
  env["SIM_HANDLE"] = "300";
  const Environment original = env;
  for (const std::string& framework :
       {std::string(), link_library("site/jaxlib/libjax_common.so")}) {
    env = original;
    env["LD_PRELOAD"] = framework;
    EXPECT_EQ(count_of("error ", without_verdicts(run(command).err)), 2);
    ASSERT_THAT(finding_ids(), ElementsAre("gpu-memory", "call-failed"));
    EXPECT_EQ(finding("gpu-memory")["evidence"]["holder"], "job");
    EXPECT_EQ(finding("gpu-memory")["evidence"]["own_bytes"], (int64_t{16} << 30) - (100 << 20));
    EXPECT_EQ(finding("call-failed")["cause"], "gpu-memory");
    EXPECT_EQ(finding("call-failed")["count"], 2);
    expect_fix_to_cure("gpu-memory", command);
  }
}

TEST_F(Failures, AnotherProcessGetsTheOppositeAdvice) {
  env["SIM_HANDLE"] = "300";
  env["SIM_TAKEN"] = "15000";
  run(job("fill_a_pool_then_create_handles"));
  EXPECT_EQ(finding("gpu-memory")["evidence"]["holder"], "other");
  EXPECT_THAT(column(finding("gpu-memory")["fixes"], "text"),
              ElementsAre(StartsWith("nvidia-smi")));
}

JOB(create_a_context) { with_a_context(); }

TEST_F(Failures, NoRoomEvenForAContextIsAnothersDoing) {
  env["SIM_TAKEN"] = "16384";
  run(job("create_a_context"));
  EXPECT_EQ(finding("gpu-memory")["confidence"], "likely") << "the driver gave no figure";
  EXPECT_EQ(finding("gpu-memory")["evidence"]["holder"], "other");
}

JOB(call_cudart_with) {
  const auto function =
      sim::find<int(intptr_t, void*)>(sim::load("libcudart.so.11.0"), arguments[0].c_str());
  function(std::stoi(arguments[1]), nullptr);
}

TEST_F(Failures, ACallThatOnlyCreatesTheContextMayNotFailUnnoticed) {
  env["SIM_TAKEN"] = "16300";
  for (const auto& [status, id] :
       {std::pair{"2", "gpu-memory"}, {"46", "gpu-busy"}, {"999", "call-failed"}}) {
    env["SIM_FAIL"] = std::string("cudaFree=") + status;
    run(job("call_cudart_with", {"cudaFree", "0"}));
    EXPECT_THAT(complaints(), Contains(id));
  }
  run(job("call_cudart_with", {"cudaFree", "4096"}));
  EXPECT_THAT(finding_ids(), IsEmpty()) << "this one is a clean-up";
}

JOB(multiply_once) { sim::Client().multiply(); }

TEST_F(Failures, AVagueStatusMeansMemoryOnlyIfLittleIsFree) {
  env["SIM_FAIL"] = "cublasSgemmStridedBatched=13";
  run(job("multiply_once"));
  ASSERT_THAT(finding_ids(), ElementsAre("launch-failed"));
  EXPECT_EQ(finding("launch-failed")["evidence"]["context_faulted"], false);
  EXPECT_GT(finding("launch-failed")["evidence"]["free_bytes"], int64_t{15} << 30);
  EXPECT_THAT(column(finding("launch-failed")["details"], "label"), Contains("possible causes"));

  env["SIM_TAKEN"] = "16300";
  run(job("multiply_once"));
  EXPECT_THAT(finding_ids(), ElementsAre("gpu-memory", "launch-failed"));
  EXPECT_EQ(finding("gpu-memory")["confidence"], "likely");
}

JOB(fault_then_multiply) {
  const sim::Client gpu;
  gpu.multiply();
  if (arguments[0] == "wait") gpu.wait();
  float* const sound = gpu.allocate<float>(1);
  const float one = 1;
  const auto multiply = [&](const float* a) {
    FIND(gpu.cublas, cublasSgemm)
    (gpu.handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, a, 1, sound, 1, &one, sound, 1);
  };
  sim::find<int()>(sim::load("libcudnn.so.8"), "cudnnPoolingForward")();
  multiply(sound + 1);
  if (arguments[0] == "wait") FIND(gpu.driver, cuStreamSynchronize)(gpu.stream);
  multiply(sound);
}

TEST_F(Failures, AFaultNamesTheLastGoodCallAndThoseSince) {
  for (const auto& [way, last_good] :
       {std::pair{"wait", "cuStreamSynchronize"}, {"check", "cublasSgemmStridedBatched"}}) {
    env["SIM_DEFER"] = way == std::string("wait") ? "1" : "0";
    run(job("fault_then_multiply", {way}));
    EXPECT_EQ(complaints().at(0), "gpu-fault");
    EXPECT_THAT(complaints(), Not(Contains("not-checked")));
    const Json evidence = finding("gpu-fault")["evidence"];
    EXPECT_EQ(evidence["status"], "CUDA_ERROR_ILLEGAL_ADDRESS");
    EXPECT_EQ(evidence["last_good"], last_good);
    EXPECT_THAT(evidence["calls_since"], ElementsAre("cudnnPoolingForward", "cublasSgemm_v2"));
    EXPECT_EQ(finding("launch-failed")["cause"], "gpu-fault");
  }
}

JOB(call_each) {
  with_a_context();
  for (size_t i = 0; i + 1 < arguments.size(); i += 2) {
    for (int again = 0; again < 3; ++again)
      sim::find<int()>(sim::load(arguments[i]), arguments[i + 1].c_str())();
  }
}

TEST_F(Failures, AnyOtherCallIsReportedOnceWithItsCount) {
  env["SIM_FAIL"] = "cudnnPoolingForward=8,cudaSetDevice=101";
  EXPECT_EQ(count_of("call-failed",
                     without_verdicts(run(job("call_each", {"libcudnn.so.8", "cudnnPoolingForward",
                                                            "libcudart.so.11.0", "cudaSetDevice"}))
                                          .err)),
            2);
  EXPECT_THAT(column(report()["findings"], "severity"), ElementsAre("error", "warning"));
  EXPECT_THAT(column(report()["findings"], "count"), ElementsAre("3", "3"));
  EXPECT_EQ(finding("call-failed")["evidence"]["status"], "CUDNN_STATUS_EXECUTION_FAILED");
}

TEST_F(Failures, AnswersAreNotFailures) {
  env["SIM_FAIL"] =
      "cudaStreamQuery=600,cublasLtMatmul=15,cudaGetLastError=2,cudaFree=4,cudnnDestroy=4";
  run(job("call_each", {"libcudart.so.11.0", "cudaStreamQuery", "libcublasLt.so.11",
                        "cublasLtMatmul", "libcudart.so.11.0", "cudaGetLastError",
                        "libcudart.so.11.0", "cudaFree", "libcudnn.so.8", "cudnnDestroy"}));
  EXPECT_THAT(complaints(), IsEmpty());
}

JOB(ask_for_less_until_it_fits) {
  void* driver = with_a_context();
  CUdeviceptr pool = 0;
  for (size_t bytes = size_t{20} << 30; FIND(driver, cuMemAlloc)(&pool, bytes) != CUDA_SUCCESS;)
    bytes = bytes / 10 * 9;
}

TEST_F(Failures, AnAllocationThatIsRetriedSmallerIsANote) {
  run(job("ask_for_less_until_it_fits"));
  EXPECT_THAT(column(report()["findings"], "severity"), ElementsAre("note"));
}

JOB(use_cudart_in_a_child) {
  const auto set_device = sim::find<int()>(sim::load("libcudart.so.11.0"), "cudaSetDevice");
  with_a_context();
  if (fork() == 0) {
    setenv("SIM_FAIL", "cudaSetDevice=3", 1);
    set_device();
  }
  wait(nullptr);
}

TEST_F(Failures, CudartFailingAfterAForkIsBlamedOnTheFork) {
  run(job("use_cudart_in_a_child"));
  EXPECT_THAT(complaints(), ElementsAre("cuda-after-fork"));
}

JOB(multiply_on) {
  const sim::Client gpu(sim::load("libcublas.so." + arguments[0]));
  gpu.multiply(std::stoi(arguments[1]), 1, 1, std::stoi(arguments[2]));
}

TEST_F(Failures, AKnownDefectNeedsTheReleaseTheShapeAndTheGpu) {
  env["LD_LIBRARY_PATH"] += ":" + sim_path({"cuda-9.0"});
  env["TFGUARD_CHECK"] = "off";
  const std::tuple<Words, const char*, bool> cases[] = {
      {{"10.0", "1", "65536"}, "7.0", true},   {{"10.0", "1", "65535"}, "7.0", false},
      {{"11", "1", "65536"}, "7.0", false},    {{"9.0", "2097153", "1"}, "6.1", true},
      {{"9.0", "2097152", "1"}, "6.1", false}, {{"9.0", "2097153", "1"}, "7.0", false}};
  for (const auto& [arguments, gpu, is_defect] : cases) {
    env["SIM_GPU"] = gpu;
    run(job("multiply_on", arguments));
    EXPECT_EQ(complaints(), is_defect ? Words{"known-defect"} : Words{})
        << testing::PrintToString(arguments) << gpu;
  }
}

}  // namespace
}  // namespace tfguard::test
