// The newest frameworks, on the doubles of CUDA 13's driver.

#include "tests/real/real_training.h"

namespace tfguard::test {
namespace {

using CurrentStacks = RealTraining;

class CurrentPyTorch : public RealTraining, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    use_cuda_13(std::string("torch-") + GetParam());
    env["TORCHINDUCTOR_CACHE_DIR"] = path("compiled");
    // PyTorch 2.11 also opens its own cuBLASLt by path, which the double of cuBLAS does not match.
    env["TFGUARD_IGNORE"] = "library-mixed";
  }

  // Returns the findings of a job that must have no warning or error, even for a while.
  Json notes_of(const std::string& model) {
    const Outcome outcome = run({interpreter, kTraining, model});
    EXPECT_EQ(outcome.out, "trained\n") << outcome.err;
    EXPECT_THAT(outcome.err, Not(testing::ContainsRegex("tfguard[^ ]* (error|warning)")));
    EXPECT_GT(processes().front()["coverage"]["checked"], 0);
    return processes().front()["findings"];
  }
};
INSTANTIATE_TEST_SUITE_P(Release, CurrentPyTorch, testing::Values("2.11.0", "2.16.0"),
                         [](const auto& one) {
                           return std::regex_replace(one.param, std::regex("[.]"), "_");
                         });

TEST_P(CurrentPyTorch, NamesEachLayerAndTheForwardLineOfABackwardOp) {
  expect_each_layer_named("pytorch", "aten::linear", "pytorch");
  run({interpreter, kLayers, "pytorch_backward"});
  EXPECT_THAT(sites(), ElementsAre("MmBackward0:" + line_marked("pytorch") + "@5.4"));
}

TEST_P(CurrentPyTorch, AnOverflowLeadsTheNanInTheNextLayer) {
  run({interpreter, kTraining, "pytorch_overflow"});
  EXPECT_THAT(sites(), ElementsAre("aten::matmul:" + line_marked("overflow", kTraining) + "@2"));
  EXPECT_EQ(finding("nonfinite-output")["severity"], "error");
}

TEST_P(CurrentPyTorch, ACompiledModelHasTheUsersLineInBothPasses) {
  EXPECT_THAT(notes_of("pytorch_compiled"), IsEmpty());
  expect_each_named("pytorch_compiled",
                    {{64, "aten::addmm", "compiled"}, {384, "aten::mm", "compiled"}});
  EXPECT_THAT(sites(), ElementsAre("aten::mm:" + line_marked("compiled", kTraining) + "@1.2"));
}

TEST_P(CurrentPyTorch, LossScalingAndTheWarmUpOfAGraphAreNotes) {
  EXPECT_THAT(column(notes_of("pytorch_loss_scaling"), "summary"),
              ElementsAre(HasSubstr("loss scaling")));
  EXPECT_THAT(column(notes_of("pytorch_graphed"), "summary"), ElementsAre(HasSubstr("warm-up")));
}

TEST_P(CurrentPyTorch, WorkersThatLoadDataAreHealthy) {
  EXPECT_THAT(notes_of("pytorch_workers"), IsEmpty());
}

TEST_P(CurrentPyTorch, AnIdleTensorFlowBesideItIsNotJudged) {
  env["PYTHONPATH"] = stack("tf-2.22.1/lib/python3.12/site-packages");
  notes_of("pytorch_beside_tensorflow");
  EXPECT_EQ(processes().front()["framework"]["name"], "pytorch");
}

TEST_P(CurrentPyTorch, ExpandableSegmentsAreHealthy) {
  env["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True";
  notes_of("pytorch_convolutions");
  EXPECT_THAT(column(processes().front()["functions"], "function"), Contains("cuMemCreate"));
}

TEST_F(CurrentStacks, JaxNamesEachLayer) {
  use_doubles_for_jax();
  use_cuda_13("jax-0.11.2");
  env["XLA_FLAGS"] += " --xla_gpu_enable_command_buffer=";
  env["NVTX_INJECTION64_PATH"] = shim();
  expect_each_layer_named("jax", "jit(model)/layer_N/dot_general", "jax");
}

TEST_F(CurrentStacks, TensorFlowNamesEachLayerUnderXlaToo) {
  use("tf-2.22.1", {"driver-13.2", "cuda-12.5", "cudnn-9.28.1"});
  env["SIM_GPU"] = "8.0";
  env["XLA_FLAGS"] = "--xla_gpu_enable_triton_gemm=false";  // Its kernels do nothing here.
  for (const char* style : {"function", "xla"})
    expect_each_layer_named(style, "layer_N/MatMul", "tensorflow");
  expect_each_layer_named("eager", "MatMul", "tensorflow");
}

}  // namespace
}  // namespace tfguard::test
