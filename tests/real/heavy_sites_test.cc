#include "tests/real/real_training.h"

namespace tfguard::test {
namespace {

using HeavySites = RealSites;
using HeavyTraining = RealTraining;

TEST_F(HeavySites, OlderTensorFlowsNameEachLayer) {
  use("tf-1.14.0", {"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  expect_each_layer_named("session", "layer_N/MatMul", "tensorflow");
  use("tf-1.8.0", {"driver-12.4", "cuda-9.0", "cudnn-7.0.5"});
  fill_in_for("tf-1.8.0");
  expect_each_layer_named("session", "layer_N/MatMul", "tensorflow");
}

TEST_F(HeavySites, TheCurrentTensorFlowNamesEachLayerUnderXlaToo) {
  use("tf-2.20.0", {"driver-12.4", "cuda-12.5", "cudnn-9.3.0"});
  env["SIM_GPU"] = "8.0";
  for (const char* style : {"session", "function", "xla", "profiled"})
    expect_each_layer_named(style, "layer_N/MatMul", "tensorflow");
  expect_each_layer_named("keras", "functional/layer_N/MatMul", "keras");
  expect_each_layer_named("eager", "MatMul", "tensorflow");

  const std::string error = error_of_a_failed_gemm("session");
  const std::string line = line_marked("tensorflow");
  EXPECT_THAT(error, testing::ContainsRegex("layers.py\", line " + line +
                                            ", in tensorflow_model\nNode: 'layer_1/MatMul'"));
  EXPECT_THAT(sites(), ElementsAre("layer_1/MatMul:" + line + "@1"));
}

TEST_F(HeavySites, PyTorchNamesEachLayerAndTheForwardLineOfABackwardOp) {
  use("cuda-12", {});
  use_doubles_for_pytorch();
  expect_each_layer_named("pytorch", "aten::linear", "pytorch");
  const std::string line = line_marked("pytorch");
  run({interpreter, kLayers, "pytorch_backward"});
  EXPECT_THAT(sites(), ElementsAre("MmBackward0:" + line + "@5.4"));

  EXPECT_THAT(error_of_a_failed_gemm("pytorch"),
              HasSubstr("layers.py\", line " + line + ", in forward"));
  EXPECT_THAT(sites(), ElementsAre("aten::linear:" + line + "@1"));
}

TEST_F(HeavyTraining, UnderXlaKerasIsCheckedWholeAndEachLayerIsNamed) {
  use("tf-2.20.0", {"driver-12.4", "cuda-12.5", "cudnn-9.3.0"});
  env["SIM_GPU"] = "8.0";
  healthy_findings = {"reduced-precision"};  // XLA uses TF32 by default.
  expect_all_checked("keras", 3 * 13);
  expect_each_keras_layer_named("convolution");
}

TEST_F(HeavyTraining, APyTorchConvNetIsCheckedWholeAndEachLayerIsNamed) {
  use("cuda-12", {});
  use_doubles_for_pytorch();
  expect_all_checked("pytorch_convolutions", 3 * 14);
  expect_each_named("pytorch_convolutions", {{1280, "aten::conv2d", "conv_1"},
                                             {1008, "aten::conv2d", "conv_2"},
                                             {576, "aten::conv2d", "conv_3"},
                                             {52, "aten::linear", "dense_1"},
                                             {44, "aten::linear", "dense_2"}});
}

TEST_F(HeavyTraining, GpuCheckExpectsTheLineAtWhichItsNanIsFound) {
  use("cuda-12", {});
  use_doubles_for_pytorch();
  env["TFGUARD_FAIL_ON"] = "nonfinite-output";
  env["SIM_POISON"] = "nan";
  // The second convolution is the first op with an output of this size.
  env["SIM_POISON_SIZE"] = "4608";
  const char* jobs = SOURCE_FOLDER "/cli/gpu_check/gpu_jobs.py";
  const Outcome outcome = run({interpreter, jobs, "torch_nan", "cuda", "convolution"});
  EXPECT_EQ(outcome.status, 86);
  EXPECT_EQ(outcome.out,
            "gpu_jobs.py:" + finding("nonfinite-output")["evidence"]["site"]["line"].dump() + "\n");
}

TEST_F(HeavyTraining, APyTorchTransformerIsCheckedWholeAndEachLayerIsNamed) {
  use("cuda-12", {});
  use_doubles_for_pytorch();
  expect_all_checked("pytorch_transformer", 3 * 17);
  expect_each_named("pytorch_transformer", {{384, "aten::linear", "embed"},
                                            {1152, "aten::linear", "encoder"},
                                            {960, "aten::linear", "encoder"},
                                            {264, "aten::linear", "head"}});
}

TEST_F(HeavySites, JaxNamesEachLayerOnlyIfAskedTo) {
  use("cuda-12", {});
  use_doubles_for_jax();
  env["XLA_FLAGS"] += " --xla_gpu_enable_command_buffer=";
  EXPECT_THAT(run({interpreter, kLayers, "jax"}).err, HasSubstr("only if NVTX_INJECTION64_PATH"));
  env["NVTX_INJECTION64_PATH"] = shim();
  expect_each_layer_named("jax", "jit(model)/jit(main)/layer_N/dot_general", "jax");
}

TEST_F(HeavySites, FramesAreThoseOfEveryPython) {
  for (const char* environment : {"python-2.7", "tf-1.8.0", "tf-2.20.0", "python-3.13"})
    expect_pythons_own_frames(environment);
}

// A request to the main thread would slow the worker, and an import there could deadlock with it.
TEST_F(HeavySites, EveryPythonIsAttachedToOnTheThreadThatLoadsCuda) {
  for (const char* environment : {"python-2.7", "tf-1.8.0", "tf-1.15.5", "python-3.13"}) {
    use(environment, {"driver-12.4", "cuda-11.2"});
    env["PYTHONPATH"] = built("sim/site-packages");
    env["SIM_POISON"] = "nan";
    const Outcome outcome = run(script(R"(
import sys, threading, standin
def work():
    gpu = standin.Gpu()
    gpu.multiply(gpu.filled(1), gpu.filled(1))
    gpu.wait()
sys.setprofile(lambda frame, *_: "import" in frame.f_code.co_filename and sys.stdout.write("!"))
worker = threading.Thread(target=work)
worker.start(); worker.join()
sys.setprofile(None)
import atexit
raise KeyError("seen")
)"));
    EXPECT_EQ(outcome.out, "") << environment;
    EXPECT_THAT(sites(), ElementsAre("null:4@1")) << environment;
    EXPECT_EQ(finding("job-failed")["evidence"]["message"], "'seen'") << environment;
  }
}

TEST_F(HeavySites, CoverageIsTheSame) {
  use("python-3.13", {"driver-12.4", "cuda-11.2", "cudnn-8.2.1"});
  env["PYTHONPATH"] = built("sim/site-packages");
  const Words command = {"sh", "-c", "$0 -m coverage run --pylib $1 && $0 -m coverage report -m",
                         interpreter, std::string(SOURCE_FOLDER) + "/tests/sim/train.py"};
  const Outcome plain = run_unguarded(command);
  EXPECT_THAT(plain.out, HasSubstr("standin.py")) << plain.err;
  EXPECT_EQ(run(command).out, plain.out);
  EXPECT_THAT(sites(), ElementsAre("gat_2/project:10@3"));
}

}  // namespace
}  // namespace tfguard::test
