// A NaN is followed from its source to the ops that it spreads to.

#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

class NanTrail : public PythonTest {
 protected:
  // Defines a chain of ops on line 8, whose weights `put` can change. The body starts on line 11.
  static std::string chain(const std::string& names, const std::string& kind,
                           const std::string& body) {
    return "import struct, standin\nnames, kind = '" + names + "'.split(), '" + kind + R"('
graph = standin.Graph()
x = graph.gpu.filled(1, kind)
weights = {}
for name in names:
    weights[name] = graph.gpu.filled(0.25, kind)
    x = graph.matmul(x, weights[name], name)
def put(name, value):
    graph.gpu.driver.cuMemcpyHtoDAsync_v2(weights[name][0], struct.pack("16" + kind, *[value] * 16), 16 * struct.calcsize(kind), None))" +
           body;
  }
};

TEST_F(NanTrail, OneFindingHasTheSourceTheLastCleanOpAndTheSpreadInOrder) {
  // From the fourth step on, the update has made every weight NaN.
  const std::string log = log_of(chain("a b c d", "f", R"(
for step in range(1, 40):
    for name in "b" if step == 3 else "abcd" if step == 4 else "":
        put(name, float("nan"))
    graph.run()
)"));
  EXPECT_THAT(sites(), ElementsAre("b:8@3"));
  const Json found = finding("nonfinite-output");
  EXPECT_EQ(found["count"], 37);
  EXPECT_EQ(brief(found["evidence"]["last_clean"]), "a:8@3");
  EXPECT_THAT(briefs(found["evidence"]["spread"]), ElementsAre("c:8@3", "d:8@3", "a:8@4"));
  EXPECT_EQ(count_of("has spread to op ", log), 3);
}

TEST_F(NanTrail, ALaterNanAfterARecoveryIsANewFinding) {
  log_of(chain("a b c", "f", R"(
for step in range(1, 10):
    put("a", float("nan") if step == 2 else 0.25)
    put("c", float("nan") if step == 6 else 0.25)
    graph.run()
)"));
  EXPECT_THAT(sites(), ElementsAre("a:8@2", "c:8@6"));
}

TEST_F(NanTrail, UnrelatedNansAreSeparateEvenIfTheFirstOpNeverRunsAgain) {
  log_of(R"(
import standin
gpu = standin.Gpu()
good, bad = gpu.filled(1), gpu.filled(float("nan"))
spreads = gpu.multiply(bad, good)
gpu.multiply(spreads, good)
gpu.wait()
gpu.multiply(good, bad)
exec(compile('gpu.multiply(bad, bad)', "<cell 2>", "exec"))
gpu.wait()
)");
  EXPECT_THAT(sites(), ElementsAre("null:4@1", "null:7@1", "null:1@1"));
  EXPECT_THAT(briefs(finding("nonfinite-output")["evidence"]["spread"]), ElementsAre("null:5@1"));
}

TEST_F(NanTrail, CleanStepsEndATrailWhoseFirstOpNeverRunsAgain) {
  log_of(chain("probe a gradients/b", "e", R"(
put("probe", 60000)
graph.run()
graph.ops = []
graph.matmul(weights["a"], weights["a"], "c")
for step in range(1, 10):
    put("a", float("nan") if step == 7 else 0.25)
    graph.run()
)"));
  EXPECT_THAT(sites(), ElementsAre("c:14@7", "probe:8@1"));
  EXPECT_THAT(column(report()["findings"], "severity"), ElementsAre("error", "note"));
}

TEST_F(NanTrail, ALateNanIsTracedToItsSourceOnceEveryCallIsChecked) {
  env["TFGUARD_BUDGET"] = "0.01%";
  log_of(chain("a b c d e f g h", "f", R"(
import time
for step in range(1, 121):
    if step == 60:
        put("b", float("nan"))
    graph.run()
    time.sleep(0.02 if step >= 60 else 0)
)"));
  ASSERT_THAT(sites(), SizeIs(1));
  const Json evidence = finding("nonfinite-output")["evidence"];
  EXPECT_EQ(evidence.value("first_when_all_checked", evidence["site"])["op"], "b");
  EXPECT_THAT(column(evidence["spread"], "op"), Not(Contains("b")));
  EXPECT_GT(report()["coverage"]["unchecked"]["sampled"], 0);
}

TEST_F(NanTrail, BadGradientsExplainABadForwardPassOnlyIfTheyStayBad) {
  for (const std::string last_bad_gradient : {"3", "8"}) {
    log_of(chain("a gradients/b", "e",
                 R"(
graph.ops.pop()
graph.matmul(weights["gradients/b"], weights["gradients/b"], "gradients/c")
for step in range(1, 9):
    put("gradients/b", 60000 if 3 <= step <= )" +
                     last_bad_gradient + R"( else 0.25)
    put("a", float("nan") if step >= 4 else 0.25)
    graph.run()
)"));
    EXPECT_EQ(sites().front(), last_bad_gradient == "3" ? "a:8@4" : "gradients/c:12@3");
    EXPECT_EQ(finding("nonfinite-output")["severity"], "error");
  }
}

TEST_F(NanTrail, AnOverflowThatLeadsToNanIsAnErrorAndTheHeadline) {
  log_of(chain("a b c", "f", R"(
put("a", 3e38)
put("b", 0)
graph.run()
)"));
  EXPECT_THAT(sites(), ElementsAre("a:8@1"));
  EXPECT_EQ(finding("nonfinite-output")["severity"], "error");
  EXPECT_EQ(finding("nonfinite-output")["evidence"]["origin"], "overflow");
  tfguard({"report", "--html", "page.html"});
  EXPECT_THAT(*read_file(path("page.html")), HasSubstr("<th>where</th><td>op a "));
}

TEST_F(NanTrail, LossScalingInFp16IsANote) {
  log_of(chain("a gradients/b gradients/c", "e", R"(
for step in range(1, 101):
    put("gradients/b", 60000 if step < 16 or step % 20 == 0 else 0.25)
    graph.run()
)"));
  EXPECT_THAT(column(report()["findings"], "severity"), ElementsAre("note"));
}

TEST_F(NanTrail, AnFp16OverflowThatTheJobNeverRecoversFromIsTheCause) {
  // One job ends soon after, and the other is killed much later.
  for (const std::string ending : {"8, 0", "60, 9"}) {
    run(script(chain("a b c", "e", "\nsteps, signal = " + ending + R"(
for step in range(1, steps):
    put("c", 60000 if step == 2 else 0.25)
    put("b", 60000 if step >= 5 else 0.25)
    graph.run()
import os
os.kill(os.getpid(), signal)
)")));
    EXPECT_THAT(sites(), ElementsAre("b:8@5", "c:8@2")) << ending;
    EXPECT_EQ(column(report()["findings"], "severity"),
              (ending.ends_with('9') ? Words{"error", "error", "note"} : Words{"error", "note"}));
    const Json found = finding("nonfinite-output");
    EXPECT_THAT(found["summary"], HasSubstr("never recovered"));
    EXPECT_THAT(briefs(found["evidence"]["spread"]), ElementsAre("c:8@5"));
  }
}

TEST_F(NanTrail, WithoutSitesTheOverflowStillLeads) {
  env["TFGUARD_SITES"] = "0";
  env["TFGUARD_EVERY"] = "1";
  log_of(chain("a b c", "e", R"(
put("a", 60000)
put("b", 0)
for step in range(60):
    graph.run()
    put("a", float("nan"))
)"));
  EXPECT_EQ(finding("nonfinite-output")["evidence"]["origin"], "overflow");
  EXPECT_EQ(finding("nonfinite-output")["severity"], "error");
}

}  // namespace
}  // namespace tfguard::test
