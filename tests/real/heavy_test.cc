// The stacks that only `tests/real/install --heavy` installs.

#include "tests/real/stacks.h"

namespace tfguard::test {
namespace {

class Heavy : public RealTest {
 protected:
  // Runs a job of gpu-check's on the simulated GPU. Returns the coverage.
  Json expect_same_results(const std::string& task, const std::string& prelude = "",
                           const Words& findings = {}) {
    env["SIM_DEFER"] = "1";
    env["TFGUARD_EVERY"] = "1";
    const Words command = {
        stack("cuda-12/bin/python"), "-c",
        prelude + "exec(open('" SOURCE_FOLDER "/cli/gpu_check/gpu_jobs.py').read())", task, "cuda"};
    const Outcome plain = run_unguarded(command);
    EXPECT_THAT(plain.out, testing::MatchesRegex("[0-9a-f]{64}\n")) << plain.err;
    EXPECT_EQ(run(command).out, plain.out);
    const Json process = processes().front();
    EXPECT_EQ(column(process["findings"], "id"), findings);
    return process["coverage"];
  }
};

TEST_F(Heavy, Cuda10OnAnA100IsTheCauseOfTheFailedLaunch) {
  env["SIM_GPU"] = "8.0";
  env["SIM_FAIL"] = "cublasGemmBatchedEx=13";
  env["LD_LIBRARY_PATH"] = sim_path({"driver-11.4", "cuda-10.0", "cudnn-7.6.5"});
  const std::string log = run(python_job("tf-1.14.0/bin/python", "matmul")).err;
  EXPECT_THAT(log, HasSubstr("Blas xGEMMBatched launch failed"));
  EXPECT_LT(log.find("error gpu-unsupported"), log.find("Created TensorFlow device"));
  EXPECT_THAT(finding_ids(), ElementsAre("gpu-unsupported", "launch-failed", "job-failed"));
  EXPECT_EQ(finding("job-failed")["cause"], "gpu-unsupported");
  EXPECT_EQ(finding("launch-failed")["cause"], "gpu-unsupported");
  EXPECT_EQ(finding("gpu-unsupported")["evidence"]["advice"]["version"], "1.15.5+nv22.01");
}

TEST_F(Heavy, ACuda12BuildOnDriver470IsOfferedOneForCuda11) {
  env["SIM_GPU"] = "8.0";
  env["LD_LIBRARY_PATH"] = sim_path({"driver-11.4", "cuda-12.5", "cudnn-9.3.0"});
  run(python_job("tf-2.20.0/bin/python", "list_gpus"));
  EXPECT_THAT(complaints(), ElementsAre("driver-too-old"));
  EXPECT_EQ(finding("driver-too-old")["evidence"]["advice"]["cuda"], "11.8");
  EXPECT_EQ(finding("driver-too-old")["fixes"][0]["needs_root"], false);
}

TEST_F(Heavy, AFailedImportNamesEveryLibraryAndTheCudaThatIsThereInstead) {
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cudnn-7.0.5", "cuda-9.1"});
  const std::string log = run(python_job("tf-1.8.0/bin/python", "only_import")).err;
  EXPECT_THAT(log, HasSubstr("ImportError: libcublas.so.9.0"));
  EXPECT_THAT(log, HasSubstr("libcublas.so.9.1.85, which is another version"));
  EXPECT_THAT(finding_ids(), ElementsAre("library-missing", "job-failed"));
  EXPECT_EQ(finding("job-failed")["cause"], "library-missing");
  EXPECT_THAT(
      finding("library-missing")["evidence"]["names"],
      testing::UnorderedElementsAre("libcublas.so.9.0", "libcudart.so.9.0", "libcufft.so.9.0",
                                    "libcurand.so.9.0", "libcusolver.so.9.0"));
}

TEST_F(Heavy, SixMissedLibrariesAreOneFindingThatFailOnStopsAt) {
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"}) + ":" + stack("cuda-9.2/lib");
  const Words command = python_job("tf-1.14.0/bin/python", "list_gpus");
  EXPECT_EQ(run(command).out, "0 GPUs\n");
  EXPECT_THAT(complaints(), ElementsAre("library-missing", "cpu-fallback", "cudnn-wrong-cuda"));
  EXPECT_THAT(finding("library-missing")["evidence"]["names"], SizeIs(6));
  env["TFGUARD_FAIL_ON"] = "error";
  EXPECT_EQ(run(command).status, 86);
}

TEST_F(Heavy, TensorFlow17RefusesANewerCudnnThat18Accepts) {
  fill_in_for("tf-1.7.0");
  EXPECT_THAT(sweep_cudnn("tf-1.7.0/bin/python", "9.0", {"7.0.5", "7.6.5", "7.1.2"}),
              ElementsAre("7.6.5", "7.1.2"));
  EXPECT_THAT(finding("cudnn-mismatch")["fixes"][0]["text"], HasSubstr("tensorflow-gpu==1.8.0"));
  fill_in_for("tf-1.8.0");
  EXPECT_THAT(sweep_cudnn("tf-1.8.0/bin/python", "9.0", {"7.0.5", "7.1.2", "7.6.5"}), IsEmpty());
}

TEST_F(Heavy, TheCudnnVerdictIsTensorFlowsOwnOnLaterReleases) {
  EXPECT_THAT(sweep_cudnn("tf-1.14.0/bin/python", "10.0", {"7.0.5", "7.1.2", "7.4.1", "7.6.5"}),
              ElementsAre("7.0.5", "7.1.2"));
  EXPECT_THAT(sweep_cudnn("tf-2.20.0/bin/python", "12.5", {"9.1.0", "9.3.0", "9.10.2"}),
              ElementsAre("9.1.0"));
}

TEST_F(Heavy, ABorrowedCudaIsNotedAndItsLossExplained) {
  ASSERT_EQ(run_unguarded({"cp", "-a", stack("tf-1.7.0"), path("env")}).status, 0);
  copy(built("sim/cuda-9.1/libcublas.so.9.1"), "env/lib/libcublas.so.9.1");
  const Words command = {path("env/bin/python"), SOURCE_FOLDER "/tests/real/job.py", "pool"};
  fill_in_for("tf-1.7.0");
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cudnn-7.0.5", "cuda-9.0"});
  EXPECT_EQ(run(command).out, "pooled\n");
  EXPECT_THAT(complaints(), IsEmpty());
  EXPECT_THAT(finding("library-mixed")["summary"], HasSubstr("from outside its environment"));
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cudnn-7.0.5"});
  EXPECT_THAT(run(command).err,
              HasSubstr("another version in the environment, " + path("env/lib/libcublas.so.9.1")));
}

TEST_F(Heavy, ACpuWheelOverTheGpuWheelIsNamed) {
  run(python_job("tf-overwritten/bin/python", "only_import"));
  EXPECT_EQ(finding("cpu-fallback")["evidence"]["displaced_package"], "tensorflow-gpu==1.14.0");
}

TEST_F(Heavy, ImportingAFrameworkIsQuietAndNamesIt) {
  const std::tuple<const char*, const char*, const char*> imports[] = {
      {"cuda-12", "torch", "pytorch"},
      {"cuda-12", "jax", "jax"},
      {"tf-2.20.0", "tensorflow", "tensorflow"},
      {"tf-1.14.0", "tensorflow", "tensorflow"}};
  for (const auto& [environment, module, name] : imports) {
    const Outcome outcome =
        run({stack(environment) + "/bin/python", "-c", std::string("import ") + module});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(complaints(), IsEmpty()) << outcome.err;
    EXPECT_EQ(processes().back()["framework"]["name"], name);
  }
}

TEST_F(Heavy, PyTorchAndJaxGetTheDriverAndGpuFindings) {
  const auto start_cuda = [&](const std::string& module) {
    run({stack("cuda-12/bin/python"), "-c",
         "import ctypes, " + module + "; ctypes.CDLL('libcuda.so.1').cuInit(0)"});
    EXPECT_THAT(complaints(), IsEmpty()) << "the framework never wanted the GPU";
    return finding_ids();
  };
  for (const char* module : {"torch", "jax"}) {
    env["LD_LIBRARY_PATH"] = sim_path({"driver-11.4"});
    env["SIM_GPU"] = "8.0";
    EXPECT_THAT(start_cuda(module), ElementsAre("driver-too-old")) << module;
    env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"});
    EXPECT_THAT(start_cuda(module), IsEmpty()) << module;
    env["SIM_GPU"] = "3.5";
    EXPECT_THAT(start_cuda(module), ElementsAre("gpu-unsupported")) << module;
  }
}

TEST_F(Heavy, PyTorchGivesTheSameResultsAndItsGraphsAreChecked) {
  use_doubles_for_pytorch();
  const Json coverage = expect_same_results("torch_results");
  EXPECT_EQ(coverage["checked"], 6 + 5 * 6);  // Six products, and five replays of each.
  EXPECT_THAT(coverage["unchecked"], IsEmpty());
}

TEST_F(Heavy, JaxGivesTheSameResultsAndItsGraphsAreChecked) {
  use_doubles_for_jax();
  // JAX looks for /dev/nvidia0 before it asks the driver. It uses TF32 by default.
  const Json coverage = expect_same_results(
      "jax_results",
      "import jax._src.hardware_utils as h; h.has_visible_nvidia_gpu = lambda: True; ",
      {"reduced-precision"});
  EXPECT_EQ(coverage["checked"], 2 * (1 + 6));  // A direct product and a graph of six, twice.
  EXPECT_THAT(coverage["unchecked"], IsEmpty());
}

TEST_F(Heavy, TheDoctorForeseesWhatIsLoaded) {
  const auto foresee = [&](const std::string& environment, const std::string& task) {
    return expect_doctor_to_foresee(environment, python_job(environment + "/bin/python", task));
  };
  const std::string driver = sim_path({"driver-12.4"});
  env["LD_LIBRARY_PATH"] = driver + ":" + stack("cuda-10.0/lib");
  EXPECT_EQ(foresee("tf-1.14.0", "list_gpus"), 8);
  EXPECT_EQ(foresee("tf-overwritten", "list_gpus"), 0);
  env["LD_LIBRARY_PATH"] = driver;
  const auto start = [](const std::string& code) {
    return Words{stack("cuda-12/bin/python"), "-c", code};
  };
  EXPECT_GE(expect_doctor_to_foresee("cuda-12",
                                     start("import torch, ctypes; ctypes.CDLL('libcuda.so.1')")),
            10);
  for (const char* library : {"cuda_runtime", "cublas", "cufft", "cusolver", "cusparse", "cudnn"})
    env["LD_LIBRARY_PATH"] +=
        ":" + stack("cuda-12/lib/python3.11/site-packages/nvidia/") + library + "/lib";
  EXPECT_GE(foresee("tf-2.20.0", "list_gpus"), 8);
  for (const char* release : {"tf-1.7.0", "tf-1.8.0"}) {
    fill_in_for(release);
    env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-9.0", "cudnn-7.0.5"});
    EXPECT_EQ(foresee(release, "only_import"), 7);
  }
}

TEST_F(Heavy, TheDoctorAdvisesEachStoryItsOwnCure) {
  const auto first_fix = [&](const std::string& environment, const Words& machine) {
    return diagnose(environment, machine)[0]["findings"][0]["fixes"][0]["text"];
  };
  env["LD_LIBRARY_PATH"] = stack("cuda-10.0/lib");
  EXPECT_THAT(first_fix("tf-1.14.0", {"--gpu", "A100", "--driver", "470.82", "--glibc", "2.17"}),
              HasSubstr("+nv22.01"));
  env["LD_LIBRARY_PATH"] = sim_path({"cuda-9.1"});
  EXPECT_THAT(first_fix("tf-1.14.0", {"--gpu", "1080ti"}),
              StartsWith("conda create -y -p ~/envs/cuda-10.0"));
  env["LD_LIBRARY_PATH"] = sim_path({"cuda-9.0", "cudnn-7.1.2"});
  EXPECT_THAT(first_fix("tf-1.7.0", {}), HasSubstr("tensorflow-gpu==1.8.0"));
  EXPECT_THAT(first_fix("tf-1.8.0", {"--gpu", "rtx 3090"}),
              testing::AllOf(HasSubstr("python=3.6"), HasSubstr("1.15.4+nv20.10")));
  EXPECT_THAT(first_fix("tf-overwritten", {}), HasSubstr("--no-deps tensorflow-gpu==1.14.0"));
}

TEST_F(Heavy, TheToolkitsOwnStubIsPassedForTheDriver) {
  link(stack("stub/targets/x86_64-linux/lib/stubs/libcuda.so"), "stubs/libcuda.so.1");
  env["LD_LIBRARY_PATH"] =
      path("stubs") + ":" + sim_path({"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  const Words command = python_job("tf-1.14.0/bin/python", "list_gpus");
  EXPECT_EQ(run(command).out, "0 GPUs\n");
  EXPECT_THAT(complaints(), ElementsAre("driver-stub"));
  expect_fix_to_cure("driver-stub", command);
}

}  // namespace
}  // namespace tfguard::test
