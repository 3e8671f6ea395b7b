// What a user reads first: the end of the log, and the start of the report.
#include "base/text.h"
#include "forensics/present/message.h"
#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

class Verdict : public PythonTest {
 protected:
  static Words lines_of(const std::string& text) { return split(trimmed(text), "\n"); }

  // Returns tfguard's lines after the closing line, without their prefix.
  static Words verdict_in(const std::string& log) {
    Words lines = lines_of(log.substr(log.rfind("; trace: ")));
    lines.erase(lines.begin());
    for (std::string& line : lines) line.erase(0, std::size("[tfguard]"));
    return lines;
  }

  void use_old_cudnn() {
    env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.0.5", "cudnn-8.2.1"});
  }
};

TEST_F(Verdict, ALongLogEndsAndTheReportBeginsWithTheSameLines) {
  use_old_cudnn();
  const Words verdict = verdict_in(log_of(
      "import standin, sys\nstandin.Graph()\nfor i in range(500): print(i, file=sys.stderr)"));
  EXPECT_THAT(verdict, ElementsAre(StartsWith("error cudnn-mismatch: TensorFlow needs cuDNN 8.2"),
                                   StartsWith("  why: "), StartsWith("  fix:    export LD_LIBRARY"),
                                   "  more:   tfguard report --full"));
  const Words report = lines_of(tfguard({"report"}).out);
  EXPECT_EQ(Words(report.begin(), report.begin() + 4), verdict);
  EXPECT_EQ(this->report()["verdict"]["id"], "cudnn-mismatch");
}

TEST_F(Verdict, TheLayersOfOneLineShareALineOfTheReport) {
  env["SIM_FAIL"] = "cublasGemmEx=13";
  run(script(R"(
import standin
graph = standin.Graph()
x = graph.gpu.filled(1)
for head in range(8): graph.matmul(x, x, "head_%d" % head)
graph.run()
exit(1)
)"));
  EXPECT_THAT(tfguard({"report"}).out,
              EndsWith("\nOther findings\n  error launch-failed: 7 more at the same line\n"));
}

TEST_F(Verdict, ExplainRepeatsTheOneThatALogHolds) {
  use_old_cudnn();
  const std::string log = log_of("import standin\nstandin.Graph()");
  write("job.log", "NUMA node read from SysFS had negative value\n" + log + "done\n");
  const Words lines = lines_of(tfguard({"explain", "job.log"}).out);
  EXPECT_EQ(Words(lines.begin() + 1, lines.end()), verdict_in(log));
}

TEST_F(Verdict, ATypoGetsTwoLinesSoThatPythonsErrorStaysInView) {
  const Words job = script("import standin\nstandin.Graph()\nprnit(1)");
  Words logs = {run(job).err};
  for (const char* option : {"--log=info", "--log=error", "--log=off", "--log-file=log"})
    logs.push_back(tfguard({"run", option, job[0], job[1]}).err);
  for (const std::string& log : logs) {
    EXPECT_THAT(lines_of(log.substr(log.find("\nNameError"))), SizeIs(testing::Le(3))) << log;
    EXPECT_THAT(log, testing::ContainsRegex("error job-failed: the job raised NameError[^\n]*\n$"));
  }
}

TEST_F(Verdict, AHealthyJobAddsOneLineToItsLibrariesAndIsOfferedNoFix) {
  env["SIM_GPU"] = "8.6";
  env.erase("SIM_DEFER");
  const Words log = lines_of(log_of(R"(
import standin
graph = standin.Graph()
graph.gpu.multiply(graph.gpu.filled(1), graph.gpu.filled(1))
)"));
  EXPECT_THAT(log.back(), HasSubstr("1 of 1 GEMMs checked"));
  EXPECT_THAT(Words(log.begin(), log.end() - 1),
              testing::Each(testing::ContainsRegex(" -> |, built for CUDA |] GPU 0: ")));
  EXPECT_THAT(tfguard({"report"}).out, Not(HasSubstr("fix:")));
}

TEST_F(Verdict, NoLineIsGluedToAProgressBar) {
  const Words job = script(R"(
import standin, sys
standin.Gpu()
for stream in sys.stderr, sys.stdout:
    print("\r 10%|#    |", end="", file=stream, flush=True)
    standin.Graph()
)");
  for (const char* shell : {"\"$@\" >log 2>&1", "\"$@\" 2>&1 | cat >log"}) {
    run({"sh", "-c", shell, "sh", job[0], job[1]});
    const std::string log = *read_file(path("log"));
    EXPECT_EQ(count_of("|\n[tfguard] ", log), 2) << shell << log;
    EXPECT_EQ(count_of("\n\n", log), 0) << shell << log;
  }
}

TEST_F(Verdict, AFolderThatAlsoHoldsAnOldDriverIsReachedByLinks) {
  run_unguarded(
      {"sh", "-c", "mkdir both && cp -a $0/cudnn-8.2.1/. $0/driver-8.0/. both", built("sim")});
  env["LD_LIBRARY_PATH"] =
      sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.0.5"}) + ":" + path("both");
  const Words job = script("import standin\nstandin.Graph()\nstandin.Gpu()");
  run(job);
  EXPECT_EQ(report()["plan"]["verified"], true);
  EXPECT_THAT(finding("cudnn-mismatch")["fixes"][0]["text"], HasSubstr("ln -sf"));
  expect_fix_to_cure("cudnn-mismatch", job);
}

TEST_F(Verdict, ThePageShowsNoLineOfANamesakeInAnotherFolder) {
  env["PWD"] = path("");
  write("sub/model.py", "wrong_file = 1");
  write("model.py", "right_file = 1");
  for (const std::string folder : {".", "sub"}) {
    run(script("import os; os.chdir('" + folder + R"(')
import standin; standin.Gpu()
exec(compile('1 / 0', 'model.py', 'exec'))
)"));
    tfguard({"report", "--html", "page.html"});
    const std::string page = *read_file(path("page.html"));
    EXPECT_EQ(count_of("right_file", page), folder == "." ? 1 : 0);
    EXPECT_EQ(count_of("wrong_file", page), 0);
  }
}

TEST(Messages, TheGistIsTheErrorItself) {
  const std::pair<const char*, const char*> cases[] = {
      {"2 root error(s) found.\n  (0) Internal: Blas GEMM failed\n\t [[node a]]\n0 successful",
       "Internal: Blas GEMM failed"},
      {"Graph execution error:\n\nDetected at node 'a' defined at (most recent call last):\n"
       "    File \"train.py\", line 3, in <module>\n      fit()\nNode: 'a'\nDNN library is not "
       "found.",
       "DNN library is not found."},
      {"in user code:\n\n    /work/model.py:24 call  *\n        return x @ y\n\n    ValueError: "
       "bad",
       "ValueError: bad"},
      {"Exception encountered when calling Dense.call().\n\n\033[1mNo room\033[0m\n\nArguments",
       "No room"},
      {"\n\nIMPORTANT: PLEASE READ THIS\n\nOriginal error was: libblas.so: no such file\n",
       "Original error was: libblas.so: no such file"},
      {"CUDA error: out of memory\nCUDA kernel errors might be reported later",
       "CUDA error: out of memory"},
      {"Caught ValueError in DataLoader worker process 0.\nOriginal Traceback (most recent call "
       "last):\n"
       "  File \"a.py\", line 5, in get\n    {}['k']\nKeyError: 'k'\n\nDuring handling of that:\n\n"
       "Traceback (most recent call last):\n  File \"a.py\", line 6, in get\nValueError: bad "
       "sample\n",
       "ValueError: bad sample"},
      {"INTERNAL: CpuCallback error: Traceback (most recent call last):\n  File \"a.py\", line 3, "
       "in f\n"
       "ValueError: bad batch",
       "ValueError: bad batch"},
      {"The following operation failed in the TorchScript interpreter.\nTraceback of TorchScript "
       "(most recent call last):\n  File \"a.py\", line 3, in f\n@torch.jit.script\ndef f(a): "
       "return a @ a\n"
       "RuntimeError: shapes differ\n",
       "RuntimeError: shapes differ"},
      {"Error(s) in loading state_dict for Linear:\n\tsize mismatch for weight",
       "Error(s) in loading state_dict for Linear: size mismatch for weight"},
      {"\n==========\ntrain.py FAILED\n----------\nFailures:", "train.py FAILED"},
      {"Graph execution error:", "Graph execution error:"},
      {"", ""}};
  for (const auto& [message, gist] : cases) EXPECT_EQ(gist_of(message), gist);
}

}  // namespace
}  // namespace tfguard::test
