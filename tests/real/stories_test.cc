// Stacks that cannot work, with real TensorFlow and, where no device is needed, real CUDA.

#include "loader/cuda_library.h"
#include "loader/gpu_code.h"
#include "tests/real/stacks.h"

namespace tfguard::test {
namespace {

using Stories = RealTest;

TEST_F(Stories, TheGpuCodeOfRealLibrariesIsListed) {
  const GpuCode old = read_gpu_code(stack("cuda-10.0/lib/libcublas.so"));
  EXPECT_THAT(old.cubins, ElementsAre(30, 35, 50, 60, 61, 70, 75));
  EXPECT_THAT(old.ptx, ElementsAre(70));
  const GpuCode framework = read_gpu_code(stack(
      "tf-2.6.2/lib/python3.8/site-packages/tensorflow/python/_pywrap_tensorflow_internal.so"));
  EXPECT_THAT(framework.cubins, ElementsAre(35, 50, 60, 62, 70, 72, 75, 80, 86));
  EXPECT_THAT(framework.ptx, ElementsAre(86));
}

TEST_F(Stories, Cuda10OnAnA100IsUnsupportedBeforeTheFirstStep) {
  env["SIM_GPU"] = "8.0";
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"}) + ":" + stack("cuda-10.0/lib");
  EXPECT_EQ(count_of("error gpu-unsupported",
                     without_verdicts(run(python_job("tf-1.15.5/bin/python", "list_gpus")).err)),
            1);
  EXPECT_THAT(finding_ids(), ElementsAre("gpu-unsupported"));
  EXPECT_THAT(column(report()["findings"][0]["evidence"]["files"], "path"),
              testing::IsSupersetOf(
                  {EndsWith("_pywrap_tensorflow_internal.so"), EndsWith("libcublas.so.10.0.130")}));

  env["SIM_FAIL"] = "cublasGemmBatchedEx=13";
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  run(python_job("tf-1.15.5/bin/python", "matmul"));
  EXPECT_EQ(row(report()["findings"], "id", "launch-failed")["cause"], "gpu-unsupported");
}

TEST_F(Stories, TheNansOfOneCauseFoldIntoOneScreen) {
  env["SIM_GPU"] = "8.6";
  env["SIM_POISON"] = "nan";
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  run({stack("tf-1.15.5/bin/python"), write("train.py", R"(
import numpy, tensorflow as tf
with tf.device("/gpu:0"):
    x = tf.placeholder("float32", (2, 4, 4))
    products = [tf.matmul(x + layer, x) for layer in range(12)]
session = tf.Session()
for product in products: session.run(product, {x: numpy.ones((2, 4, 4))})
)")});
  const std::string brief = tfguard({"report"}).out;
  EXPECT_THAT(brief, AllOf(StartsWith("error gpu-unsupported: TensorFlow 1.15.5 does not support"),
                           HasSubstr("gave NaN at train.py:5"), HasSubstr("tfguard fix"),
                           HasSubstr("led to nonfinite-output (")));
  EXPECT_LE(count_of("\n", brief), 24) << brief;
  EXPECT_GT(count_of("error nonfinite-output", tfguard({"report", "--full"}).out), 1);
}

TEST_F(Stories, AJobThatTurnsTheGpuOffNeedsNoCuda) {
  env["SIM_GPU"] = "8.6";
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"});
  const Outcome outcome =
      run({stack("tf-1.15.5/bin/python"), "-c",
           "import tensorflow as tf; tf.Session(config=tf.ConfigProto(device_count={'GPU': "
           "0})).run(tf.ones(1))"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, Not(HasSubstr("] error")));
  EXPECT_THAT(complaints(), IsEmpty());
}

TEST_F(Stories, TensorFlow1CodeOnTensorFlow2IsToldSo) {
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"});
  const std::string log =
      tfguard({"run", stack("tf-2.6.2/bin/python"), "-c", "import tensorflow as tf; tf.Session()"})
          .err;
  EXPECT_THAT(log, HasSubstr("error code-outdated: the code was written for TensorFlow 1"));
  // The job died before it saw the GPU, so the plan rests on the doctor's word.
  EXPECT_EQ(report()["devices"][0]["compute_capability"], "7.0");
  EXPECT_THAT(column(report()["plan"]["steps"], "text"),
              Contains(HasSubstr("tensorflow-gpu==1.15.5")));
}

TEST_F(Stories, Cuda11IsNativeOnAdaAndTooOldForBlackwell) {
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"});
  env["SIM_GPU"] = "8.9";
  run(python_job("tf-2.6.2/bin/python", "list_gpus"));
  EXPECT_THAT(finding_ids(), IsEmpty());
  env["SIM_GPU"] = "12.0";
  run(python_job("tf-2.6.2/bin/python", "list_gpus"));
  EXPECT_THAT(finding_ids(), ElementsAre("gpu-unsupported"));
  EXPECT_THAT(column(report()["findings"][0]["evidence"]["files"], "path"),
              Contains(EndsWith("libcublas.so.11.11.3.6")));
}

TEST_F(Stories, Cuda10OnAnRtx3090IsPointedToNvidiasBuild) {
  env["SIM_GPU"] = "8.6";
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"}) + ":" + stack("cuda-10.0/lib");
  run(python_job("tf-1.15.5/bin/python", "list_gpus"));
  EXPECT_EQ(finding("gpu-unsupported")["evidence"]["advice"]["package"], "nvidia-tensorflow");
}

TEST_F(Stories, AnOldCudnnIsPassedForTheRealOneInTheToolkitsFolder) {
  env["CUDA_HOME"] = stack("cuda-10.0");
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-10.0", "cudnn-7.0.5"});
  const Words command = python_job("tf-1.15.5/bin/python", "list_gpus");
  const std::string log = run(command).err;
  EXPECT_THAT(log, HasSubstr("libcudnn.so.7.0.5 is 7.0.5"));
  EXPECT_THAT(log, HasSubstr(stack("cuda-10.0/lib/libcudnn.so.7.6.5") + " fits"));
  expect_fix_to_cure("cudnn-mismatch", command);
}

TEST_F(Stories, TheCudnnVerdictIsTensorFlowsOwn) {
  EXPECT_THAT(sweep_cudnn("tf-1.15.5/bin/python", "10.0", {"7.1.2", "7.4.1", "7.6.5"}),
              ElementsAre("7.1.2", "7.4.1"));
  EXPECT_THAT(sweep_cudnn("tf-2.6.2-bare/bin/python", "11.2", {"8.0.5", "8.2.1", "8.9.7"}),
              ElementsAre("8.0.5"));
}

TEST_F(Stories, ARealCudnnSaysWhichCudaItIsFor) {
  EXPECT_EQ(cuda_of_library(real_path(stack("cuda-10.0/lib/libcudnn.so"))).text(), "10.0");
  EXPECT_EQ(cuda_of_library(real_path(stack("tf-2.6.2/lib/libcudnn.so"))).text(), "11.8");
}

TEST_F(Stories, APoolThatLeavesCublasNoRoomIsCuredByLettingItGrow) {
  env["SIM_HANDLE"] = "1500";
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  const Words command = python_job("tf-1.15.5/bin/python", "matmul");
  EXPECT_THAT(run(command).err, HasSubstr("Blas xGEMMBatched launch failed"));
  EXPECT_THAT(finding_ids(), ElementsAre("gpu-memory", "call-failed", "job-failed"));
  EXPECT_EQ(finding("job-failed")["cause"], "gpu-memory");
  expect_fix_to_cure("gpu-memory", command);
}

TEST_F(Stories, TheDoctorForeseesWhatIsLoaded) {
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"}) + ":" + stack("cuda-10.0/lib");
  EXPECT_GE(expect_doctor_to_foresee("tf-2.6.2", python_job("tf-2.6.2/bin/python", "list_gpus")),
            11);
  EXPECT_GE(expect_doctor_to_foresee("tf-1.15.5", python_job("tf-1.15.5/bin/python", "list_gpus")),
            8);
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.2.1"});
  EXPECT_GE(expect_doctor_to_foresee("tf-2.6.2-bare",
                                     python_job("tf-2.6.2-bare/bin/python", "list_gpus")),
            9);
}

TEST_F(Stories, AnA100OnAnOldSystemIsAdvisedTheOneBuildThatFits) {
  env["LD_LIBRARY_PATH"] = stack("cuda-10.0/lib");
  const Json findings = diagnose(
      "tf-1.15.5", {"--gpu", "A100", "--driver", "470.82", "--glibc", "2.17"})[0]["findings"];
  EXPECT_EQ(findings[0]["id"], "gpu-unsupported");
  EXPECT_EQ(findings[0]["evidence"]["advice"]["python"], "3.8");
  EXPECT_THAT(findings[0]["fixes"][0]["text"],
              HasSubstr("nvidia-tensorflow==1.15.5+nv22.01 'protobuf<3.21' 'numpy<1.24' &&"));
  // That package would overwrite the user's pip configuration.
  EXPECT_THAT(findings.dump(), Not(HasSubstr("nvidia-pyindex")));
  EXPECT_THAT(column(findings[0]["fixes"], "text"),
              ElementsAre(HasSubstr("--extra-index-url https://"),
                          EndsWith("docker://nvcr.io/nvidia/tensorflow:22.01-tf1-py3")));
}

TEST_F(Stories, TheWrongCudaMeansTheCpuAndFailOnStopsThere) {
  if (is_folder("/usr/local/cuda-10.0"))
    GTEST_SKIP() << "NOT TESTED: this expects a machine without CUDA 10.0";
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-11.2", "cudnn-7.6.5"});
  EXPECT_EQ(run(python_job("tf-1.15.5/bin/python", "list_gpus")).out, "0 GPUs\n");
  EXPECT_THAT(finding_ids(), ElementsAre("library-missing", "cpu-fallback"));
  EXPECT_THAT(report()["findings"][0]["evidence"]["names"], SizeIs(6));

  env["TFGUARD_FAIL_ON"] = "error";
  const Outcome stopped = run(python_job("tf-1.15.5/bin/python", "list_gpus"));
  EXPECT_EQ(stopped.status, 86);
  EXPECT_THAT(stopped.err, HasSubstr("error cpu-fallback"));
}

}  // namespace
}  // namespace tfguard::test
