#include "tests/real/real_nans.h"

namespace tfguard::test {
namespace {

using HeavyNans = RealNans;
struct TensorFlowNans : RealNans,
                        testing::WithParamInterface<std::pair<const char*, const char*>> {};
struct PyTorchNans : RealNans, testing::WithParamInterface<const char*> {};

INSTANTIATE_TEST_SUITE_P(Release, TensorFlowNans,
                         testing::Values(std::pair("tf-1.15.5", "session"),
                                         std::pair("tf-2.6.2-bare", "eager"),
                                         std::pair("tf-2.20.0", "function")),
                         [](const auto& one) { return letters_and_digits(one.param.first); });
INSTANTIATE_TEST_SUITE_P(Release, PyTorchNans, testing::Values("cuda-12", "torch-2.16.0"),
                         [](const auto& one) { return letters_and_digits(one.param); });

TEST_P(TensorFlowNans, EachIsNoticedAndItsRerunNamesTheOpAndTheLine) {
  use_on_cpu(GetParam().first, {kTensorFlowJobs, GetParam().second});
  expect_each_op_and_line();
}

TEST_P(TensorFlowNans, HealthyJobsStayQuiet) {
  use_on_cpu(GetParam().first, {kTensorFlowJobs, GetParam().second});
  expect_quiet_and_unchanged({"causal_mask", "missing_labels", "guarded_division", "nan_metric",
                              "rare_nan_metric", "lasting_nan_metric"});
}

TEST_P(PyTorchNans, EachIsNoticedAndItsRerunNamesTheOpAndTheLine) {
  use_on_cpu(GetParam(), {kPyTorchJobs});
  expect_each_op_and_line();
}

TEST_P(PyTorchNans, HealthyJobsStayQuiet) {
  use_on_cpu(GetParam(), {kPyTorchJobs});
  expect_quiet_and_unchanged({"causal_mask", "missing_labels", "guarded_division", "empty_buffer",
                              "nan_metric", "rare_nan_metric", "lasting_nan_metric", "guarded_term",
                              "skipped_term", "unread_test", "loss_scaling"});
}

TEST_P(PyTorchNans, ThePassesThatTorchCompileTracesAreNoSteps) {
  use_on_cpu(GetParam(), {kPyTorchJobs});
  EXPECT_THAT(run(command_for("compiled")).err, HasSubstr("the loss became NaN in step 8"));
}

TEST_P(PyTorchNans, AJobOnAMachineWithoutAGpuIsHealthy) {
  use_on_cpu(GetParam(), {kPyTorchJobs});
  env.erase("CUDA_VISIBLE_DEVICES");
  env.erase("LD_LIBRARY_PATH");
  const Outcome outcome = run(command_for("plain"));
  if (!report()["kernel_module"].is_null()) GTEST_SKIP() << "NOT TESTED: this machine has a GPU";
  EXPECT_THAT(complaints(), IsEmpty()) << outcome.err;
  Words script = {"run", "sh", "-c", "\"$@\"; exit 3", "sh"};
  std::ranges::copy(command_for("plain"), std::back_inserter(script));
  tfguard(script);
  EXPECT_THAT(complaints(), ElementsAre("job-failed"));
}

TEST_F(HeavyNans, TheOldestAndTheNewestTensorFlowAreScanned) {
  use_on_cpu("tf-2.22.1", {kTensorFlowJobs, "function"});
  expect_each_op_and_line("gamma through_split");
  use("tf-1.8.0", {"driver-12.4", "cuda-9.0", "cudnn-7.0.5"});
  fill_in_for("tf-1.8.0");
  use_on_cpu("tf-1.8.0", {kTensorFlowJobs, "session"});
  env["SIM_FAIL"] = "cuInit=100";
  expect_each_op_and_line("gamma through_split");
}

TEST_F(HeavyNans, Keras3HasItsStepAndItsMetricsAreToldApart) {
  use_on_cpu("tf-2.20.0", {kTensorFlowJobs, "keras"});
  const Json evidence = follow_the_plan("bad_batch")["evidence"];
  // Keras first reads the whole array, in which the batches have 16 samples.
  EXPECT_EQ(evidence["sample"], 7 * 16 + 11);
  EXPECT_EQ(finding("nonfinite-loss")["evidence"]["step"], 8);
  expect_quiet_and_unchanged({"nan_metric"});
}

TEST_F(HeavyNans, UnderXlaTheLossIsWatchedAndTheOpsAreSaidToBeHidden) {
  use_on_cpu("tf-2.20.0", {kTensorFlowJobs, "xla"});
  env["TFGUARD_OPS"] = "all";
  EXPECT_THAT(run(command_for("arc_cosine")).err,
              testing::AllOf(HasSubstr("the loss became NaN in step 8"), HasSubstr("inside XLA"),
                             HasSubstr("jit_compile=False")));
}

TEST_F(HeavyNans, OnTheSimulatedGpuCurrentFrameworksAreScanned) {
  use("tf-2.20.0", {"driver-12.4", "cuda-12.5", "cudnn-9.3.0"});
  env["SIM_GPU"] = "8.0";
  expect_planted_nan_to_be_found("tensorflow", "Max");
  use("cuda-12", {});
  use_doubles_for_pytorch();
  expect_planted_nan_to_be_found("pytorch", "aten::tanh");
  use_cuda_13("torch-2.16.0");
  expect_planted_nan_to_be_found("pytorch", "aten::tanh");
}

TEST_F(HeavyNans, PyTorchsDatabaseOfOpsGivesTheSameResults) {
  env["PYTHONPATH"] = stack("test-tools");
  env["TFGUARD_LOG"] = "off";
  const Words command = {stack("cuda-12/bin/python"), SOURCE_FOLDER "/tests/real/op_database.py"};
  const Outcome plain = run_unguarded(command);
  ASSERT_EQ(plain.status, 0) << plain.err;
  EXPECT_GT(count_of("\n", plain.out), 5000);
  for (const char* ops : {"loss", "all"}) {
    env["TFGUARD_OPS"] = ops;
    const Outcome guarded = start(command)->wait();
    EXPECT_EQ(guarded.status, 0);
    EXPECT_TRUE(guarded.out == plain.out) << ops;
    // Its warnings have the time in them.
    EXPECT_EQ(count_of("\n", guarded.err), count_of("\n", plain.err)) << guarded.err;
  }
  EXPECT_GT(report()["coverage"]["ops"], 10000);
}

}  // namespace
}  // namespace tfguard::test
