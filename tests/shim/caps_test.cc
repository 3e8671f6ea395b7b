// However much came before it, an error reaches the log, TFGUARD_FAIL_ON and the report.

#include "tests/support/guard_test.h"
#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

void fail(void* library, const std::string& function, int status) {
  setenv("SIM_FAIL", (function + "=" + std::to_string(status)).c_str(), 1);
  sim::find<int()>(library, function.c_str())();
  unsetenv("SIM_FAIL");
}

// Fills the trace in one of three ways, and then meets four errors.
JOB(fill_the_trace_then_fail) {
  const sim::Client gpu;
  void* const open_library =
      dlsym(sim::load(built("sim/site-packages/tensorflow/libtensorflow_framework.so.2")),
            "open_cuda_library");
  const std::string& filling = arguments.at(0);
  void* const old_cudnn = sim::load("libcudnn.so.7");
  for (int i = 100; i < (filling == "probes" ? 200 : 500); ++i) {
    if (filling == "probes" && !dlopen(("libnvrtc.so." + std::to_string(i)).c_str(), RTLD_NOW))
      dlerror();
    if (filling == "failed calls") fail(old_cudnn, "cudnnPoolingForward", i);
    if (filling != "failed gemms") continue;
    setenv("SIM_FAIL", ("cublasSgemmStridedBatched=" + std::to_string(i)).c_str(), 1);
    gpu.multiply();
    unsetenv("SIM_FAIL");
  }
  reinterpret_cast<void* (*)(const char*)>(open_library)("libcudnn.so.8");
  setenv("SIM_POISON", "nan", 1);
  gpu.multiply();
  gpu.wait();
  fail(old_cudnn, "cudnnCreate", 4);
  fail(gpu.driver, "cuCtxSynchronize", 700);
}

class Caps : public JobTest, public testing::WithParamInterface<const char*> {
 protected:
  Caps() {
    std::string& folders = env["LD_LIBRARY_PATH"];
    folders = sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.0.5", "cudnn-7.6.5"});
    for (int i = 0; i < 200; ++i) folders += ":/opt/" + std::string(100, 'p') + std::to_string(i);
  }
};

TEST_P(Caps, LateErrorsAreInTheLogAndTheReportAndWhatWasDroppedIsCounted) {
  const std::string log = run(job("fill_the_trace_then_fail", {GetParam()})).err;
  const std::string text = tfguard({"report", "--full", path("traces")}).out;
  for (const char* error : {"error cudnn-mismatch", "error nonfinite-output", "error gpu-fault",
                            "cudnnCreate returned CUDNN_STATUS_INTERNAL_ERROR"}) {
    EXPECT_THAT(log, HasSubstr(error));
    EXPECT_THAT(text, HasSubstr(error));
  }
  EXPECT_THAT(log, Not(HasSubstr("withdrawn")));
  EXPECT_EQ(report()["complete"], true);
  EXPECT_GT(report()["dropped_records"], 0);

  const std::string tally = trimmed(split(text.substr(text.find("\nProcess ")), "\n").at(2));
  EXPECT_THAT(tally, HasSubstr("dropped"));
  EXPECT_THAT(log, HasSubstr("[tfguard] " + tally + "; trace"));
}

TEST_P(Caps, FailOnIsObeyed) {
  env["TFGUARD_FAIL_ON"] = "gpu-fault";
  EXPECT_EQ(run(job("fill_the_trace_then_fail", {GetParam()})).status, 86);
}

INSTANTIATE_TEST_SUITE_P(Fillings, Caps, testing::Values("probes", "failed calls", "failed gemms"));

using ManyPackages = PythonTest;

TEST_F(ManyPackages, DoNotPushAnErrorOutOfTheTrace) {
  run_unguarded({interpreter, "-m", "venv", "--without-pip", "env"});
  const std::string site = "env/lib/" + list_folder(path("env/lib")).at(0) + "/site-packages/";
  run_unguarded({"cp", "-a", env["PYTHONPATH"] + "/.", site});
  for (int i = 0; i < 4000; ++i) {
    write(site + "a_package_for_science_" + std::to_string(i) + "-1.0.dist-info/METADATA",
          "Requires-Dist: numpy>=1.16\nRequires-Dist: scipy>=0." + std::to_string(i));
  }
  env.erase("PYTHONPATH");
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.0.5"});
  interpreter = path("env/bin/python");
  log_of("import standin; standin.Graph()");
  EXPECT_THAT(complaints(), ElementsAre("cudnn-mismatch"));
  EXPECT_EQ(report()["dropped_records"], 0);
}

}  // namespace
}  // namespace tfguard::test
