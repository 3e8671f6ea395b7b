// What a job has survived, or never used, is no error.
#include "tests/support/linking_test.h"
#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

class Outcomes : public PythonTest {
 protected:
  static constexpr const char* kTrains =
      "gpu = standin.Gpu(); gpu.multiply(gpu.filled(1), gpu.filled(1)); gpu.wait()\n";

  std::string state() const {
    return Json::parse(tfguard({"list", "--json"}).out)["jobs"][0]["state"];
  }
};

TEST_F(Outcomes, AnInterruptedJobIsStoppedAndHasNoError) {
  const Outcome outcome =
      run(script(std::string("import standin\n") + kTrains + "raise KeyboardInterrupt"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("] error")));
  EXPECT_EQ(tfguard({"report"}).status, 0);
  EXPECT_EQ(state(), "stopped");
}

TEST_F(Outcomes, AnExceptionAtThePromptIsForgottenIfPythonGoesOn) {
  write("typed", "import standin; gpu = standin.Gpu()\nraise RuntimeError('CUDA out of memory')\n");
  const Outcome outcome = run({"sh", "-c", "exec " + interpreter + " -i <typed"});
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("RuntimeError"), Not(HasSubstr("] error"))));
  EXPECT_THAT(complaints(), IsEmpty());
}

TEST_F(Outcomes, AChildThatOnlyAskedAboutTheGpuMayFail) {
  const std::string asks = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0); exit(1)";
  const std::string trains = std::string("import standin; ") + kTrains + "exit(1)";
  const Words job = script(
      "import subprocess, sys, standin\nsubprocess.call([sys.executable, '-c', sys.argv[1]])\n" +
      std::string(kTrains));
  tfguard({"run", job[0], job[1], asks});
  EXPECT_EQ(state(), "ok");
  std::filesystem::remove_all(path("traces"));
  tfguard({"run", job[0], job[1], trains});
  EXPECT_EQ(state(), "failed");
}

TEST_F(Outcomes, WithoutRunSuchAChildIsQuietButNotCalledOk) {
  const std::string log = log_of(R"(
import subprocess, sys
asks = """import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0); import absent"""
subprocess.call('%s -c "%s"; true' % (sys.executable, asks), shell=True)
)");
  EXPECT_THAT(log, Not(HasSubstr("] error")));
  EXPECT_EQ(state(), "unknown");
}

TEST_F(Outcomes, AScriptThatALauncherStartsIsNoSuchChild) {
  write("trainer.py", "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0); exit('no data')");
  run(script(
      "import subprocess, sys; exit(subprocess.call([sys.executable, 'trainer.py', '-c']))"));
  EXPECT_EQ(state(), "failed");
}

TEST_F(Outcomes, AShellThatAPreloadReachesMayFail) {
  env["LD_PRELOAD"] = sim_path({"cudnn-8.2.1"}) + "/libcudnn.so.8";
  EXPECT_EQ(run({"/bin/false"}).status, 1);
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_F(Outcomes, AFailedCallIsANoteOnceTheJobHasGoneOnWithoutIt) {
  const std::string fails = R"(
import ctypes, os, standin
gpu = standin.Gpu()
os.environ["SIM_FAIL"] = "cudnnCreate=4"
ctypes.CDLL("libcudnn.so.8").cudnnCreate(ctypes.byref(ctypes.c_void_p()))
)";
  EXPECT_THAT(log_of(fails + kTrains), HasSubstr("withdrawn"));
  EXPECT_EQ(finding("call-failed")["severity"], "note");
  run(script(fails + kTrains + "raise RuntimeError('cuDNN failed to initialize')"));
  EXPECT_EQ(finding("job-failed")["cause"], "call-failed");
}

TEST_F(Outcomes, AnOptionalPackageThatCannotLoadMattersOnlyIfTheJobDiesOfIt) {
  write("empty.cc", "");
  run_unguarded({COMPILER, "-shared", "-o", "fast.so", "empty.cc", "-Wl,--no-as-needed",
                 built("sim/cuda-9.0/libcudart.so.9.0")});
  const std::string start = "import standin; standin.Graph()\n";
  EXPECT_THAT(log_of(start + "try: import fast\nexcept ImportError: pass\n"),
              Not(HasSubstr("] error")));
  EXPECT_EQ(finding("library-missing")["severity"], "note");
  run(script(start + "import fast"));
  EXPECT_EQ(finding("library-missing")["severity"], "error");
  EXPECT_EQ(finding("job-failed")["cause"], "library-missing");
}

}  // namespace
}  // namespace tfguard::test
