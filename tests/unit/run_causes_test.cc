// Starts and calls that fail, and the cause of each.
#include <cublas_v2.h>
#include <cuda.h>

#include <csignal>

#include "forensics/knowledge/releases.h"
#include "forensics/present/commentary.h"
#include "forensics/present/phrases.h"
#include "forensics/present/presentation.h"
#include "tests/unit/causes.h"

namespace tfguard::test {
namespace {

using testing::AllOf;
using enum FrameworkName;

TEST_F(Causes, AnExhaustedPoolIsNamedButNotTheHostsMemory) {
  raise("ResourceExhaustedError", "OOM when allocating tensor by allocator GPU_0_bfc");
  EXPECT_THAT(found(), ElementsAre("error gpu-memory", "error job-failed < gpu-memory"));
  EXPECT_EQ(plan().steps.at(0).kind, FixKind::kCode);
  EXPECT_FALSE(plan().is_verified);
  raise("ResourceExhaustedError", "OOM when allocating tensor by allocator cpu");
  EXPECT_THAT(finding(Id::kMachineLimit).summary, HasSubstr("the host's memory"));
}

TEST_F(Causes, ThePoolStarvesCudnnOnALargeCard) {
  constexpr uint64_t kMebibyte = 1 << 20;
  facts.add(FailedCall{"cudnnCreate",
                       load("libcudnn.so.8", "8.9.7"),
                       7,
                       100,
                       4,
                       {1200 * kMebibyte, 24576 * kMebibyte, 23000 * kMebibyte}});
  EXPECT_THAT(steps(), ElementsAre("export TF_FORCE_GPU_ALLOW_GROWTH=true"));
}

TEST_F(Causes, AnUnwritableCacheRanksAboveAPoolThatLeavesSomeRoom) {
  constexpr uint64_t kMebibyte = 1 << 20;
  facts.process.unwritable_jit_cache = "/home/me/.nv/ComputeCache";
  const GpuState gpu{819 * kMebibyte, 16384 * kMebibyte, 15000 * kMebibyte};
  facts.add(FailedCall{"cublasCreate_v2", facts.libraries.front().id, 7, 100, 1, gpu});
  EXPECT_THAT(found(), testing::UnorderedElementsAre("error machine-limit", "warning gpu-memory",
                                                     "error call-failed < machine-limit"));
  EXPECT_THAT(steps(), Contains(StartsWith("export CUDA_CACHE_PATH=")));
  facts.failed_calls.front().gpu.free_bytes = 20 * kMebibyte;
  EXPECT_THAT(found(), ElementsAre("error gpu-memory", "error call-failed < gpu-memory"));
}

TEST_F(Causes, ACudartThatRefusesAFittingDriverStillCostsPyTorchItsGpu) {
  fail_to_start(35, "550.54.14", "550.54.14").function = "cudaGetDeviceCount";
  facts.start_failures.back().library = load("libcudart.so.12", "12.4.127");
  use_framework(FrameworkName::kPyTorch, "2.5.1");
  EXPECT_THAT(found(), testing::UnorderedElementsAre("error call-failed",
                                                     "error cpu-fallback < call-failed"));
}

TEST_F(Causes, ADriverOnWhichTheJobHasComputedToItsEndIsNotTooOld) {
  use_release(FrameworkName::kPyTorch, "", "13.0", "9.13", "3.12");
  facts.add(GpuUse());
  EXPECT_THAT(found(), ElementsAre("error driver-too-old"));
  EXPECT_THAT(steps(), Contains(HasSubstr("torch==2.")));
  facts.activity.functions.push_back({.name = "cuLaunchKernel", .calls = 1});
  facts.activity.termination = Termination{0, {}, {}};
  EXPECT_THAT(found(), ElementsAre("note driver-too-old"));
}

TEST_F(Causes, ARebootIsAdvisedOnlyIfTheKernelModuleIsTheOlderPart) {
  fail_to_start(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "550.54.14", "535.104.5");
  EXPECT_THAT(steps(), ElementsAre("sudo reboot"));
  fail_to_start(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "535.104.5", "550.54.14");
  EXPECT_THAT(steps(), ElementsAre(HasSubstr("--reinstall cuda-drivers-550")));
  fail_to_start(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, "570.26", "550.54.14");
  facts.libraries.back().path = "/usr/local/cuda/compat/libcuda.so.570.26";
  facts.process.environment["LD_LIBRARY_PATH"] = "/usr/local/cuda/compat:/opt/lib";
  EXPECT_THAT(steps(), ElementsAre("export LD_LIBRARY_PATH=/opt/lib"));
}

TEST_F(Causes, AFailedStartNamesTheOneReasonThatHolds) {
  StartFailure& failure = fail_to_start(CUDA_ERROR_UNKNOWN, "550.54.14", "550.54.14");
  EXPECT_THAT(steps(), ElementsAre(HasSubstr("modprobe -r nvidia_uvm")));
  facts.process.unwritable_jit_cache = "/home/me/.nv/ComputeCache";
  EXPECT_THAT(steps(), ElementsAre(StartsWith("export CUDA_CACHE_PATH=")));
  failure.device_file = "/dev/nvidia-uvm";
  failure.device_file_problem = "does not exist";
  EXPECT_THAT(steps(), ElementsAre("sudo nvidia-modprobe -u -c 0"));
  failure.lacks_fabric_manager = true;
  EXPECT_THAT(steps(), ElementsAre("sudo systemctl start nvidia-fabricmanager"));
}

TEST_F(Causes, UnderWslTheDriverOfWindowsMustWin) {
  const std::string wsl = "/usr/lib/wsl/lib/libcuda.so.1";
  fail_to_start(CUDA_ERROR_NO_DEVICE, "535.104.5", "").other_drivers = {{wsl, {}, {wsl}}};
  EXPECT_THAT(steps(), ElementsAre(StartsWith("export LD_LIBRARY_PATH=/usr/lib/wsl/lib$")));
}

TEST_F(Causes, AnExclusiveGpuIsBusy) {
  facts.driver.devices[0].is_exclusive = true;
  facts.add(FailedCall{"cuDevicePrimaryCtxRetain",
                       load("libcuda.so.1", "550.54"),
                       7,
                       100,
                       CUDA_ERROR_DEVICE_UNAVAILABLE,
                       {}});
  EXPECT_THAT(found(), ElementsAre("error gpu-busy", "error call-failed < gpu-busy"));
}

TEST_F(Causes, AMissingDriverFunctionIsAnOldDriverAndNoToolkitHelps) {
  UnmetDependencies& unmet = facts.unmet_dependencies.emplace_back();
  unmet.failed_file = "/env/extension.so";
  unmet.symbols = {{"cuTensorMapEncodeTiled", unmet.failed_file, "", false}};
  unmet.provider = *facts.library(load("libcuda.so.1", "470.82"));
  EXPECT_THAT(found(), ElementsAre("error driver-too-old"));
  EXPECT_THAT(steps(), ElementsAre(HasSubstr("cuda-drivers")));
}

TEST_F(Causes, AFailureOfAnOldCufftOnAdaIsAKnownDefect) {
  use_gpu("RTX 4090", "8.9", "12.4");
  const uint32_t cufft = load("libcufft.so.10", "10.7.2");
  EXPECT_THAT(found(), IsEmpty());
  facts.add(FailedCall{"cufftMakePlanMany", cufft, 7, 100, 5, {}});
  EXPECT_THAT(found(), ElementsAre("error known-defect", "error call-failed < known-defect"));
  EXPECT_THAT(steps().at(0), HasSubstr("cudatoolkit=11.8"));
}

TEST_F(Causes, AnFp16ConvolutionsNanIsAKnownDefectOnlyOnGtx16Cards) {
  Convolution convolution;
  convolution.output = {0, ElementType::kF16, 1, {8}, {1}};
  NonFinite outcome = nan_with(Verdict::kUnknown);
  outcome.in_mixed_precision = true;
  facts.add(BadCall{
      {"cudnnConvolutionForward", load("libcudnn.so.8", "8.3.2"), 7, 100, 1, {}, convolution},
      outcome});
  use_gpu("NVIDIA GeForce RTX 2060", "7.5", "12.4");
  EXPECT_THAT(found(), Not(Contains("error known-defect")));
  use_gpu("NVIDIA GeForce GTX 1660 Ti", "7.5", "12.4");
  EXPECT_THAT(found(), ElementsAre("error known-defect", "error nonfinite-output < known-defect"));
}

TEST_F(Causes, AFailedGemmSaysThatOtherShapesPassed) {
  add_gemm(Failed{CUBLAS_STATUS_NOT_SUPPORTED, {}}, 70000);
  facts.activity.functions = {{"cublasSgemmStridedBatched", 0, true, 4, 1}};
  EXPECT_THAT(as_text(finding_lines(finding(Id::kLaunchFailed))),
              AllOf(HasSubstr("passed: 3 other calls"), HasSubstr("Try a smaller batch")));
}

TEST_F(Causes, Tf32IsANoteOnlyWhereItCanHappen) {
  facts.add(ReducedPrecision{"cublasSgemm_v2", 100});
  EXPECT_THAT(found(), ElementsAre("note reduced-precision"));
  facts.process.environment["NVIDIA_TF32_OVERRIDE"] = "0";
  EXPECT_THAT(found(), IsEmpty());
  facts.process.environment.clear();
  use_gpu("V100", "7.0", "12.4");
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Causes, AProcessorWithoutAvxGetsABuildThatNeedsNone) {
  facts.process.lacks_avx = facts.framework->needs_avx = true;
  facts.framework->build_id = "1234";
  EXPECT_THAT(found(), ElementsAre("error cpu-unsupported"));
  EXPECT_THAT(steps().at(0), StartsWith("conda create"));
}

}  // namespace
}  // namespace tfguard::test
