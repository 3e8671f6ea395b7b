// NaN and Inf that a healthy job has, and errors that later results take back.

#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

class Recovery : public PythonTest {
 protected:
  // `passes` runs an fp16 graph of one op, which overflows if it is asked to.
  std::string log_of_passes(const std::string& op, const std::string& body) const {
    return log_of(R"(
import struct, standin
graph = standin.Graph()
x = graph.gpu.filled(1, "e")
graph.matmul(x, x, ")" +
                  op + R"(")
def passes(count, overflows):
    graph.gpu.driver.cuMemcpyHtoDAsync_v2(x[0], struct.pack("16e", *[999 if overflows else 1] * 16), 32, None)
    for _ in range(count):
        graph.run()
)" + body);
  }

  // Each letter is a call of one line: 'n' has a NaN in its input, and 'c' is captured.
  void run_calls(const std::string& letters) const {
    log_of(R"(
import standin
from ctypes import byref, c_void_p
gpu, stream = standin.Gpu(), c_void_p()
good, bad, out = gpu.filled(1), gpu.filled(float("nan")), gpu.filled(0)
gpu.driver.cuStreamCreate(byref(stream), 0)
gpu.blas.cublasSetStream_v2(gpu.handle, stream)
for letter in ")" +
           letters + R"(":
    letter == "c" and gpu.driver.cuStreamBeginCapture_v2(stream, 0)
    gpu.multiply(bad if letter == "n" else good, good, out)
    letter == "c" and gpu.driver.cuStreamEndCapture(stream, byref(c_void_p()))
    gpu.wait()
)");
  }

  Words severities() const { return column(report()["findings"], "severity"); }
};

TEST_F(Recovery, SkippedStepsOfManyPassesEachAreNeverAnError) {
  EXPECT_THAT(log_of_passes("gradients/a", "passes(5 * 40, True)\npasses(40, False)"),
              Not(HasSubstr("error")));
  EXPECT_THAT(severities(), ElementsAre("note"));
}

TEST_F(Recovery, GradientsThatStayBadUntilTheEndAreAnError) {
  log_of_passes("gradients/a", "passes(70, True)");
  EXPECT_THAT(severities(), ElementsAre("error"));
}

TEST_F(Recovery, NeverRecoveredIsWithdrawnAndCanBeSaidAgain) {
  const std::string recovers = "passes(30, True)\npasses(2, False)\n";
  EXPECT_THAT(log_of_passes("a", recovers),
              testing::ContainsRegex("never recovered.*withdrawn: the job has recovered"));
  EXPECT_THAT(severities(), ElementsAre("note"));
  log_of_passes("a", recovers + "passes(30, True)");
  EXPECT_EQ(severities().front(), "error");
  EXPECT_EQ(sites().front(), "a:4@33");
}

TEST_F(Recovery, AWarmUpIsANoteOnlyIfItsCallIsCapturedAndThenClean) {
  for (const char* finds_sites : {"1", "0"}) {
    env["TFGUARD_SITES"] = finds_sites;
    run_calls("nnc.");
    EXPECT_THAT(severities(), ElementsAre("note"));
    EXPECT_THAT(finding("nonfinite-output")["summary"], HasSubstr("warm-up"));
    run_calls("nnc.n");
    EXPECT_THAT(severities(), ElementsAre("error", "note"));
    for (const char* letters : {"nn..", "nnc", "nncn.", "....................nc."}) {
      run_calls(letters);
      EXPECT_THAT(severities(), ElementsAre("error")) << letters;
    }
  }
}

TEST_F(Recovery, AnOverflowLeadsTheNanInTheNextCallOfItsLine) {
  log_of(R"(
import standin
gpu = standin.Gpu()
x = gpu.filled(300, "e")
for weight in (1, 300, 0):
    x = gpu.multiply(x, gpu.filled(weight, "e"))
gpu.wait()
)");
  EXPECT_THAT(sites(), ElementsAre("null:5@2"));
  EXPECT_EQ(finding("nonfinite-output")["evidence"]["origin"], "overflow");
  EXPECT_THAT(briefs(finding("nonfinite-output")["evidence"]["spread"]), ElementsAre("null:5@3"));
}

}  // namespace
}  // namespace tfguard::test
