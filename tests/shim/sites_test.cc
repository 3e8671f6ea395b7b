// A finding names the op, the user's line and the step.

#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

using Sites = PythonTest;

constexpr const char* kTwoLayers = R"(
import standin
graph = standin.Graph()
x = graph.gpu.filled(1)
def layer(x, name):
    return graph.matmul(x, x, name)
layer(layer(x, "first"), "second")
for step in range(1, 6):
    graph.run("second" if step == 4 else None)
)";

TEST_F(Sites, LeadTheLogTheReportThePageAndTheJson) {
  const std::string headline = "op second (MatMul) at train.py:5, on its run 4: the output of";
  EXPECT_THAT(log_of(kTwoLayers), HasSubstr("error nonfinite-output: " + headline));
  const std::string text = tfguard({"report", "--full"}).out;
  EXPECT_THAT(text,
              testing::ContainsRegex(
                  "4: [^\n]*\n +source: train.py:5 in layer\n +from: +train.py:6 in <module>\n"));
  tfguard({"report", "--html", "page.html"});
  EXPECT_THAT(*read_file(path("page.html")),
              AllOf(HasSubstr("MatMul gave NaN at train.py:5</h1>"), HasSubstr(headline),
                    HasSubstr("train.py:5 | </span>return graph.matmul(x, x, name)")));

  const Json site = finding("nonfinite-output")["evidence"]["site"];
  EXPECT_EQ(brief(site), "second:5@4");
  EXPECT_EQ(site["op_type"], "MatMul");
  EXPECT_EQ(site["file"], path("train.py"));
  EXPECT_EQ(site["function"], "layer");
  EXPECT_THAT(column(site["stack"], "function"), ElementsAre("matmul", "layer", "<module>"));
}

TEST_F(Sites, AreNotLookedForIfSwitchedOff) {
  env["TFGUARD_SITES"] = "0";
  const std::string log =
      log_of(kTwoLayers + std::string("import sys; assert 'atexit' not in sys.modules"));
  EXPECT_THAT(log, HasSubstr("unknown, because TFGUARD_SITES is 0"));
  EXPECT_THAT(sites(), ElementsAre("null:null@null"));
}

TEST_F(Sites, BothAreListedIfTwoGraphsShareAName) {
  EXPECT_THAT(log_of(R"(
import standin
one, two = standin.Graph(), standin.Graph()
x = one.gpu.filled(1)
one.matmul(x, x, "MatMul_1")
two.matmul(x, x, "MatMul_1")
one.run("MatMul_1")
)"),
              HasSubstr("at train.py:4 or train.py:5, on its run 1"));
  EXPECT_THAT(sites(), ElementsAre("MatMul_1:null@1"));
  EXPECT_THAT(finding("nonfinite-output")["evidence"]["site"]["candidates"], SizeIs(2));
}

TEST_F(Sites, ANewKernelAtAnOldAddressStartsAgain) {
  log_of(R"(
import standin
graph = standin.Graph()
x = graph.gpu.filled(1)
for name in ["old", "same", "same"] * 3 + ["same"]:
    graph.close()
    graph.matmul(x, x, name)
    graph.run()
graph.run("same")
)");
  EXPECT_THAT(sites(), ElementsAre("same:6@2"));
}

// TensorFlow makes new kernels for another set of fetches, or for another input shape.
TEST_F(Sites, TheVariantsOfAGraphCountTheirRunsTogether) {
  log_of(R"(
import standin
variants = [standin.Graph(), standin.Graph()]
for graph in variants:
    graph.matmul(graph.gpu.filled(1), graph.gpu.filled(1), "dense")
for step in range(1, 11):
    variants[step % 5 == 0].run("dense" if step == 10 else None)
)");
  EXPECT_THAT(sites(), ElementsAre("dense:4@10"));
}

TEST_F(Sites, OnlyThePrefixOfAnInlinedFunctionIsIgnored) {
  log_of(R"(
import ctypes, standin
graph = standin.Graph()
x = graph.gpu.filled(1)
graph.matmul(x, x, "dense/MatMul")
graph.core.define_op(b"call", b"StatefulPartitionedCall")
graph.core.define_op(b"loop", b"While")
work = graph.ops[0][2]
for name in ["call/dense/MatMul", "call/loop/body/_12/dense/MatMul", "import/dense/MatMul"]:
    graph.ops = [(name, ctypes.c_void_p(graph.core.new_kernel(name.encode(), b"MatMul")), work)]
    graph.run(name)
)");
  EXPECT_THAT(sites(), ElementsAre("call/dense/MatMul:4@1", "call/loop/body/_12/dense/MatMul:4@1",
                                   "import/dense/MatMul:null@1"));
  EXPECT_THAT(tfguard({"report", "--full"}).out,
              HasSubstr("source: unknown, because tfguard did not see"));
}

// Python gives each cell's code the address of the one before.
TEST_F(Sites, EachCellOfANotebookHasItsOwnLine) {
  log_of(R"(
import os, standin
gpu = standin.Gpu()
x = gpu.filled(1)
for cell in range(1, 41):
    os.environ["SIM_POISON"] = "nan" if cell % 10 == 0 else ""
    exec(compile("\n" * cell + 'gpu.multiply(x, x)', "<cell>", "exec"))
gpu.wait()
)");
  EXPECT_THAT(sites(), ElementsAre("null:11@1", "null:21@1", "null:31@1", "null:41@1"));
}

TEST_F(Sites, EveryLayersFirstStepsAreCheckedThoughAllHaveOneShape) {
  env["TFGUARD_EVERY"] = "16";
  log_of(R"(
import standin
graph = standin.Graph()
x = graph.gpu.filled(1)
for layer in range(1, 13):
    graph.matmul(x, x, "layer_%d" % layer)
for step in range(1, 13):
    graph.run("layer_%d" % step)
)");
  Words expected;
  for (int i = 1; i <= 12; ++i)
    expected.push_back("layer_" + std::to_string(i) + ":5@" + std::to_string(i));
  EXPECT_EQ(sites(), expected);
}

TEST_F(Sites, AFaultInEveryLayerIsCountedOnceTheFirstAreNamed) {
  env["SIM_FAIL"] = "cublasGemmEx=13";
  log_of(R"(
import standin
graph = standin.Graph()
x = graph.gpu.filled(1)
for layer in range(100):
    graph.matmul(x, x, "layer_%d" % layer)
graph.run()
graph.run()
)");
  const Json findings = report()["findings"];
  ASSERT_THAT(findings, SizeIs(17));
  EXPECT_EQ(findings[0]["count"], 2);
  EXPECT_EQ(findings[16]["count"], 2 * 84);
}

TEST_F(Sites, ATraceWithoutAnEndSaysAfterWhichOpTheJobStopped) {
  const std::string source = R"(
import os, standin
graph = standin.Graph()
x = graph.gpu.filled(1)
for layer in range(1000):
    graph.matmul(x, x, "layer_%d" % layer)
graph.run()
graph.run()
for _ in range(300):
    graph.gpu.blas.cublasSetStream_v2(graph.gpu.handle, None)
os.kill(os.getpid(), 9)
)";
  env["TFGUARD_CHECK"] = "batched";
  EXPECT_EQ(run(script(source)).status, 128 + 9);
  const std::string text = tfguard({"report"}).out;
  EXPECT_THAT(text,
              HasSubstr("it stopped after op layer_999 (MatMul) at train.py:5, on its run 2"));
  EXPECT_THAT(text, Not(HasSubstr("no findings")));
  EXPECT_EQ(brief(report()["last_op"]), "layer_999:5@2");
}

TEST_F(Sites, AForkedChildNamesItsOwnLine) {
  log_of(R"(
import ctypes, os, standin
ctypes.CDLL("libcublas.so.11")
if os.fork() == 0:
    os.environ["SIM_POISON"] = "nan"
    gpu = standin.Gpu()
    gpu.multiply(gpu.filled(1), gpu.filled(1))
    gpu.wait()
    os._exit(0)
assert os.wait()[1] == 0
)");
  const Json all = processes();
  ASSERT_THAT(all, SizeIs(2));
  EXPECT_THAT(all[0]["findings"], IsEmpty());
  ASSERT_THAT(all[1]["findings"], SizeIs(1));
  EXPECT_EQ(brief(all[1]["findings"][0]["evidence"]["site"]), "null:6@1");
}

TEST_F(Sites, DebuggersAndProfilersSeeNothingOfTfguard) {
  const std::string profiled =
      "import cProfile, pstats\nwith cProfile.Profile() as profile:\n"
      "    exec(open('job.py').read())\nprint(sorted((k, v[0]) for k, v in "
      "pstats.Stats(profile).stats.items() if ' at 0x' not in k[2]))";
  write("job.py", kTwoLayers);
  for (const Words& options : {Words{}, Words{"-m", "trace", "--trace"},
                               Words{"-m", "pdb", "-c", "break 5", "-c", "continue", "-c", "where",
                                     "-c", "clear 1", "-c", "continue", "-c", "quit"}}) {
    const Words command = script(options.empty() ? profiled : kTwoLayers, options);
    const Outcome plain = run_unguarded(command);
    const Outcome guarded = run(command);
    EXPECT_THAT(plain.out, HasSubstr("layer")) << plain.err;
    EXPECT_TRUE(guarded.out == plain.out) << testing::PrintToString(options);
    EXPECT_EQ(guarded.status, plain.status);
    EXPECT_THAT(sites(), ElementsAre(StartsWith("second:")));
  }
}

}  // namespace
}  // namespace tfguard::test
