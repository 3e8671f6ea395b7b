#include "tests/real/real_nans.h"

namespace tfguard::test {
namespace {

TEST_F(RealNans, InASessionTheRerunNamesTheOpAndTheLine) {
  use_on_cpu("tf-1.15.5", {kTensorFlowJobs, "session"});
  expect_each_op_and_line("square_of_root through_loop through_split");
  expect_quiet_and_unchanged({"causal_mask", "nan_metric"});
}

TEST_F(RealNans, TheVerdictHasTheStepTheLineAndTheCure) {
  use_on_cpu("tf-1.15.5", {kTensorFlowJobs, "session"});
  EXPECT_EQ(follow_the_plan("log_of_zero")["evidence"]["hazard"], "log");
  EXPECT_THAT(
      tfguard({"report"}).out,
      testing::ContainsRegex("error nonfinite-output: the loss became NaN in step 8\n +born: "
                             ".*nans_tensorflow.py:[0-9]+ in log_of_zero, where Mul made NaN "
                             "from the -Inf of Log\n.*Keep the argument of log above 0"));
  EXPECT_EQ(follow_the_plan("bad_batch")["evidence"]["sample"], 11);
}

TEST_F(RealNans, ARunThatDivergedIsToldFromOneThatBrokeAtOnce) {
  use_on_cpu("tf-1.15.5", {kTensorFlowJobs, "session"});
  EXPECT_THAT(run(command_for("arc_cosine")).err, HasSubstr("it broke at once: in step 7"));
  EXPECT_THAT(run(command_for("divergence")).err,
              testing::AllOf(HasSubstr("the run diverged"), HasSubstr("lower the learning rate")));
  const size_t readings = finding("nonfinite-loss")["evidence"]["values"].size();
  EXPECT_GE(readings, 4);
  tfguard({"report", "--html", "page.html"});
  EXPECT_EQ(count_of("<rect class=", read_file(path("page.html")).value_or("")), readings);
}

TEST_F(RealNans, AnotherOptimiserNeitherHidesABadLossNorStopsTheSteps) {
  use_on_cpu("tf-1.15.5", {write("two.py", R"(import sys, tensorflow as tf
x = tf.placeholder(tf.float32, [])
losses = [tf.square(tf.Variable(3.0) * x - 0.37) for _ in 'ab']
good, bad = [[loss, tf.train.AdamOptimizer().minimize(loss)] for loss in losses]
session = tf.Session()
session.run(tf.global_variables_initializer())
turns = [good] * 40 + [bad] * 20 if sys.argv[1] == 'phases' else [good, good, good, bad] * 20
for step, turn in enumerate(turns, 1):
    session.run(turn, {x: float('nan') if turn is bad and step >= 50 else 1})
)")});
  EXPECT_THAT(run(command_for("phases")).err, HasSubstr("the loss became NaN in step 50"));
  run(command_for("turns"));
  EXPECT_EQ(finding("nonfinite-loss")["severity"], "error");
}

TEST_F(RealNans, TheWatchCanBeSwitchedOffAndCanEndTheJob) {
  use_on_cpu("tf-1.15.5", {kTensorFlowJobs, "session"});
  env["TFGUARD_FAIL_ON"] = "error";
  const Outcome ended = run(command_for("log_of_zero"));
  EXPECT_EQ(ended.status, 86);
  EXPECT_EQ(count_of("\n", ended.out), 9);
  env["TFGUARD_OPS"] = "off";
  EXPECT_EQ(run(command_for("log_of_zero")).status, 0);
}

TEST_F(RealNans, TensorFlow2NamesTheOpInAFunctionEagerlyAndInKeras) {
  for (const char* style : {"function", "eager"}) {
    use_on_cpu("tf-2.6.2-bare", {kTensorFlowJobs, style});
    expect_each_op_and_line("square_of_root");
  }
  use_on_cpu("tf-2.6.2-bare", {kTensorFlowJobs, "keras"});
  EXPECT_EQ(follow_the_plan("bad_batch")["evidence"]["hazard"], "data");
}

TEST_F(RealNans, OnTheSimulatedGpuTensorFlowsOpsAreScanned) {
  use("tf-2.6.2-bare", {"driver-12.4", "cuda-11.2", "cudnn-8.9.7"});
  expect_planted_nan_to_be_found("tensorflow", "Max");
}

}  // namespace
}  // namespace tfguard::test
