// What tfguard looks at when a job has failed, to choose among the causes.
#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

using Probes = PythonTest;

TEST_F(Probes, TheOtherProcessesOnTheGpuAreNamed) {
  Child other({"sh", "-c", "exec 3<$0; echo $$; exec sleep 60", write("nvidia-uvm", "")}, {}, "/");
  ASSERT_TRUE(other.wait_for_output("\n"));
  env["SIM_TAKEN"] = "16300";
  env["SIM_HANDLE"] = "300";
  const Outcome outcome = run(script("import standin; standin.Gpu()"));
  const int pid = std::stoi(other.so_far().out);
  EXPECT_THAT(finding("gpu-memory")["evidence"]["other_processes"], Contains(pid));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("also use a GPU"), HasSubstr(std::to_string(pid))));
}

TEST_F(Probes, ANanJustAfterACopyBetweenGpusIsToBeTriedOnOne) {
  const std::string copy = R"(
import ctypes, standin
gpu = standin.Gpu()
far, near, clean = gpu.filled(float("nan")), gpu.filled(1), gpu.filled(1)
gpu.driver.cuMemcpyPeerAsync(near[0], None, far[0], None, ctypes.c_size_t(64), None)
)";
  const std::string use =
      "gpu.multiply(near, clean); gpu.wait()\nfor _ in range(999): gpu.wait()\n";
  env["CUDA_VISIBLE_DEVICES"] = "0,1";
  EXPECT_THAT(log_of(copy + use), HasSubstr("just after a copy between GPUs"));
  EXPECT_THAT(column(processes().front()["plan"]["steps"], "text"),
              ElementsAre("export CUDA_VISIBLE_DEVICES=0"));
  EXPECT_THAT(log_of(copy + "gpu.multiply(clean, clean)\n" + use),
              AllOf(HasSubstr("nonfinite-output"), Not(HasSubstr("between GPUs"))));
}

class InstalledPackage : public PythonTest {
 protected:
  InstalledPackage() {
    env["PYTHONPATH"] += ":" + path("site-packages");
    write("site-packages/graphs-2.0.dist-info/METADATA", "Name: graphs\nVersion: 2.0\n");
    write("site-packages/graphs/__init__.py", "");
    write("site-packages/graphs/topology.py", "");
    write("site-packages/graphs/io/__init__.py", "");
    write("site-packages/graphs/io/saving.py", "def load_weights(file): pass\n");
  }

  Words steps_after(const std::string& line) const {
    EXPECT_EQ(run(script("import standin; standin.Graph()\n" + line)).status, 1);
    const Json plan = processes().front()["plan"];
    return plan.is_null() ? Words() : column(plan["steps"], "text");
  }
};

TEST_F(InstalledPackage, ANameThatHasMovedNearbyIsFoundInItsFiles) {
  write("site-packages/graphs/io/topology.py", "");
  for (const char* line :
       {"from graphs.io.topology import load_weights", "import graphs.io; graphs.io.load_weights"})
    EXPECT_THAT(steps_after(line), ElementsAre("from graphs.io.saving import load_weights"));
  EXPECT_THAT(tfguard({"report", "--full", "--redact"}).out, Not(HasSubstr("load_weights")));
}

TEST_F(InstalledPackage, OneThatIsFarPrivateOrMisspeltGetsNoFix) {
  write("site-packages/graphs/io/_inner.py", "def hidden(): pass\n");
  write("site-packages/graphs/io/layers.py", "def dropout(): pass\nclass Dropout: pass\n");
  for (const char* line :
       {"from graphs.io import hidden", "from graphs.io import dropout",
        "from graphs.io import load_wieghts", "from graphs.io.saving import Load_weights",
        "from graphs.topology import load_weights"}) {
    EXPECT_THAT(steps_after(line), IsEmpty()) << line;
    EXPECT_THAT(complaints(), ElementsAre("job-failed")) << line;
  }
  EXPECT_THAT(tfguard({"report"}).out, HasSubstr("has load_weights in graphs.io.saving"));
}

TEST_F(InstalledPackage, OneThatAnotherPackageLacksIsNoTypo) {
  write("site-packages/zoo/__init__.py", "from graphs import Gone\n");
  steps_after("import zoo");
  EXPECT_THAT(tfguard({"report"}).out,
              HasSubstr("zoo asks for a name that graphs 2.0 has nowhere"));
}

TEST_F(InstalledPackage, OneThatCrashesAsItLoadsIsNamed) {
  write("crash.cc", "#include <csignal>\nint crash = std::raise(SIGSEGV);");
  run_unguarded({COMPILER, "-shared", "-fPIC", "-o", "site-packages/graphs/fast.so", "crash.cc"});
  const Words job = script("import ctypes; ctypes.CDLL('libcuda.so.1'); import graphs.fast");
  EXPECT_THAT(tfguard({"run", job[0], job[1]}).err,
              AllOf(HasSubstr("had just loaded graphs/fast.so"), HasSubstr("Import that package")));
  std::filesystem::remove_all(path("traces"));
  run(job);
  EXPECT_THAT(tfguard({"report"}).out, HasSubstr("after loading graphs/fast.so"));
}

TEST_F(InstalledPackage, APyTorchOrAJaxWithoutCudaIsSaidToBeForTheCpu) {
  write("empty.cc", "");
  write("site-packages/torch/version.py", "hip = None\ncuda: Optional[str] = None\n");
  write("site-packages/torch/lib/README", "");
  write("site-packages/jaxlib/version.py", "");
  write("site-packages/jaxlib-0.11.2.dist-info/METADATA", "");
  for (const std::string file : {"torch/lib/libtorch_python.so", "jaxlib/libjax_common.so"}) {
    run_unguarded({COMPILER, "-shared", "-o", "site-packages/" + file, "empty.cc"});
    EXPECT_THAT(log_of("import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)\nctypes.CDLL('" +
                       path("site-packages/" + file) + "')"),
                AllOf(HasSubstr("for the CPU only"), HasSubstr("1 note (cpu-fallback)")));
  }
}

}  // namespace
}  // namespace tfguard::test
