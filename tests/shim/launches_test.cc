// The job's module loads and kernel launches, the failures of cuFFT and NCCL, and the suspects for
// a fault.

#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

class Launches : public PythonTest {
 protected:
  Launches() { env["LD_LIBRARY_PATH"] += ":" + sim_path({"nccl-2.21"}); }

  // As a static cudart does, this gets the driver's functions from cuGetProcAddress. `launch` is on
  // line 15, and the body starts on line 20.
  std::string log_after(const std::string& body) const {
    return log_of(R"(
import os, standin
from ctypes import *
gpu = standin.Gpu()
driver = gpu.driver
def from_driver(name):
    function = c_void_p()
    driver.cuGetProcAddress_v2(name.encode(), byref(function), 12040, 0, None)
    return CFUNCTYPE(c_int)(function.value)
def kernel(name, look_up=from_driver("cuModuleGetFunction")):
    module, function = c_void_p(), c_void_p()
    from_driver("cuModuleLoadData")(byref(module), b"")
    module and look_up(byref(function), module, name.encode())
    return function
def launch(function, stream=None):
    from_driver("cuLaunchKernel")(function, 1, 1, 1, 1, 1, 1, 0, stream, None, None)
def new_stream():
    stream = c_void_p()
    driver.cuStreamCreate(byref(stream), 1)
    return stream)" +
                  body);
  }

  Words kernels_launched() const {
    Words names;
    for (const Json& call : Json(report()["calls"])) {
      if (!call["kernel"].is_null())
        names.push_back(call["function"].get<std::string>() + " " +
                        call["kernel"].get<std::string>());
    }
    return names;
  }
};

TEST_F(Launches, AreRecordedWithTheKernelsName) {
  log_after(R"(
launch(kernel("_ZN10tensorflow7functor12ReduceKernelIPfN3cub3SumEEEvT_i"))
launch(kernel("fusion_3", driver.sim_private_lookup))
CDLL("libnccl.so.2").ncclAllReduce(None, None, 0, 0, 0, None, None)
)");
  EXPECT_THAT(kernels_launched(),
              ElementsAre("cuLaunchKernel tensorflow::functor::ReduceKernel",
                          "cuLaunchKernel fusion_3", "ncclAllReduce ncclDevKernel_AllReduce"));
  EXPECT_EQ(row(report()["functions"], "function", "cuModuleLoadData")["calls"], 2);
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_F(Launches, AFailedLoadOrLaunchIsAFindingWithItsLine) {
  const std::string log = log_after(R"(
relu = kernel("relu")
os.environ["SIM_FAIL"] = "cuModuleLoadData=218,cuLaunchKernel=701"
kernel("other")
for _ in range(3):
    launch(relu)
)");
  EXPECT_THAT(log, HasSubstr("error call-failed: the call at train.py:11: cuModuleLoadData "
                             "returned CUDA_ERROR_INVALID_PTX"));
  EXPECT_THAT(log, HasSubstr("train.py:15: cuLaunchKernel returned "
                             "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES for kernel relu"));
  EXPECT_EQ(report()["findings"][1]["count"], 3);
}

TEST_F(Launches, FailuresOfCufftAndNcclAreFindings) {
  env["SIM_FAIL"] =
      "cufftExecC2C=6,cufftDestroy=1,ncclCommInitRank=2,ncclAllReduce=7,ncclCommGetAsyncError=6";
  const std::string log = log_after(R"(
fft, nccl = CDLL("libcufft.so.10"), CDLL("libnccl.so.2")
for call in (fft.cufftPlan1d, fft.cufftExecC2C, fft.cufftDestroy, nccl.ncclCommInitRank, nccl.ncclAllReduce, nccl.ncclGetErrorString):
    call()
nccl.ncclCommGetAsyncError(None, byref(c_int()))
)");
  EXPECT_THAT(column(report()["findings"], "summary"),
              ElementsAre(EndsWith("cufftExecC2C returned CUFFT_EXEC_FAILED"),
                          EndsWith("ncclCommInitRank returned ncclSystemError"),
                          EndsWith("ncclCommGetAsyncError returned ncclRemoteError")));
  EXPECT_THAT(log, HasSubstr("next:   export NCCL_DEBUG=WARN"));
}

TEST_F(Launches, ARankOrASizeFromNcclIsNoStatusButATimeoutIs) {
  env["SIM_FAIL"] = "ncclAllReduce=8";
  log_after(R"(
nccl = CDLL("libnccl.so.2")
nccl.ncclTeamRankToWorld(), nccl.ncclLLA2ACalcSlots(), nccl.ncclAllReduce()
)");
  EXPECT_THAT(column(report()["findings"], "summary"),
              ElementsAre(EndsWith("ncclAllReduce returned ncclTimeout")));
}

TEST_F(Launches, TheContextsAndLaunchesOfCuda13AreRecorded) {
  env["LD_LIBRARY_PATH"] = sim_path({"driver-13.2", "cuda-11.2", "cuda-13.2"});
  log_after(R"(
driver.cuCtxCreate_v4(byref(c_void_p()), None, 0, 0)
CDLL("libcudart.so.13")["__cudaLaunchKernel"](*[None] * 7, c_void_p(0x5150))
)");
  EXPECT_EQ(row(report()["functions"], "function", "cuCtxCreate_v4")["calls"], 1);
  EXPECT_EQ(row(report()["calls"], "function", "__cudaLaunchKernel")["stream"], 0x5150);
}

TEST_F(Launches, AFaultListsWhatNoWaitOnItsOwnStreamHasCleared) {
  const std::string log = log_after(R"(
one, two = new_stream(), new_stream()
launch(kernel("waited_for"), one)
driver.cuStreamSynchronize(one)
launch(kernel("gather"), one)
gpu.blas.cublasSetStream_v2(gpu.handle, one)
gpu.multiply((c_uint64(8), "f", 4), gpu.filled(1))
launch(kernel("elsewhere"), two)
driver.cuStreamSynchronize(two)
driver.cuStreamSynchronize(one)
)");
  const Json suspects = finding("gpu-fault")["evidence"]["suspects"];
  ASSERT_THAT(column(suspects, "function"), ElementsAre("cuLaunchKernel", "cublasGemmEx"));
  EXPECT_EQ(suspects[0]["kernel"], "gather");
  EXPECT_THAT(log, Not(HasSubstr("older calls")));
  EXPECT_THAT(suspects[0]["library"], HasSubstr("libffi"));
  EXPECT_THAT(suspects[1]["library"], HasSubstr("libcublas"));
  EXPECT_EQ(brief(suspects[1]["site"]), "null:25@1");
  EXPECT_THAT(log, testing::ContainsRegex(
                       "suspect: kernel gather .* on stream 0x.*, for the call at train.py:15"));
}

TEST_F(Launches, AFaultSaysIfSuspectsHaveLeftTheTrace) {
  EXPECT_THAT(log_after(R"(
one, two = new_stream(), new_stream()
gpu.blas.cublasSetStream_v2(gpu.handle, one)
gpu.multiply((c_uint64(8), "f", 4), gpu.filled(1))
for _ in range(300):
    driver.cuStreamSynchronize(two)
driver.cuStreamSynchronize(one)
)"),
              HasSubstr("older calls may be suspects too"));
}

// The first NaN is read at once, and the second only after thousands of later calls.
TEST_F(Launches, TheTimelineKeepsTheCallsAroundEachFinding) {
  log_after(R"(
x, fft = gpu.filled(1), CDLL("libcufft.so.10")
def bad_product(before, after, waits):
    before()
    os.environ["SIM_POISON"] = "nan"
    gpu.multiply(x, x)
    after()
    waits and gpu.wait()
    for _ in range(2000):
        gpu.blas.cublasSetStream_v2(gpu.handle, None)
    gpu.wait()
bad_product(lambda: launch(kernel("before")), lambda: launch(kernel("after")), True)
bad_product(fft.cufftPlan1d, fft.cufftDestroy, False)
for _ in range(300):
    gpu.wait()
)");
  ASSERT_THAT(sites(), SizeIs(2));
  EXPECT_THAT(column(report()["calls"], "function"), testing::Each("cuCtxSynchronize"));
  const std::string timeline = tfguard({"export", "--format", "perfetto"}).out;
  EXPECT_EQ(count_of(R"("name":"cublasGemmEx")", timeline), 2);
  for (const char* part : {R"("kernel":"before")", R"("kernel":"after")", R"("name":"cufftPlan1d")",
                           R"("name":"cufftDestroy")"})
    EXPECT_EQ(count_of(part, timeline), 1) << part;
}

}  // namespace
}  // namespace tfguard::test
