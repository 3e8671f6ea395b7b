#include "tests/real/real_training.h"

namespace tfguard::test {
namespace {

TEST_F(RealSites, TensorFlow1NamesEachLayer) {
  use("tf-1.15.5", {"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  expect_each_layer_named("session", "layer_N/MatMul", "tensorflow");
  expect_each_layer_named("function", "layer_N/MatMul", "tensorflow");
  expect_each_layer_named("keras", "layer_N/MatMul", "keras");
  expect_each_layer_named("eager", "MatMul", "tensorflow");
}

TEST_F(RealSites, TensorFlow2NamesEachLayer) {
  use("tf-2.6.2-bare", {"driver-12.4", "cuda-11.2", "cudnn-8.9.7"});
  expect_each_layer_named("session", "layer_N/MatMul", "tensorflow");
  expect_each_layer_named("function", "layer_N/MatMul", "tensorflow");
  expect_each_layer_named("keras", "model/layer_N/MatMul", "keras");
  expect_each_layer_named("eager", "MatMul", "tensorflow");
  expect_each_layer_named("profiled", "layer_N/MatMul", "tensorflow");
}

// A step has 8 convolutions and 6 GEMMs. TensorFlow fuses each ReLU with its convolution.
TEST_F(RealTraining, KerasFitIsCheckedWholeAndEachLayerIsNamed) {
  use("tf-2.6.2-bare", {"driver-12.4", "cuda-11.2", "cudnn-8.9.7"});
  expect_all_checked("keras", 3 * 14);
  expect_each_keras_layer_named("Relu");
}

TEST_F(RealSites, AFailedGemmHasTheOpAndLineOfTensorFlowsOwnError) {
  use("tf-1.15.5", {"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  expect_the_site_in_tensorflows_error("session");
  use("tf-2.6.2-bare", {"driver-12.4", "cuda-11.2", "cudnn-8.9.7"});
  expect_the_site_in_tensorflows_error("session");
  expect_the_site_in_tensorflows_error("keras");
}

TEST_F(RealSites, AThreadThatIsTracingAFunctionMayBeEndedWithTheScript) {
  use("tf-1.15.5", {"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  for (int round = 0; round < 3; ++round) {
    log_of(R"(
import threading, tensorflow as tf
has_begun = threading.Event()
def model(x):
    for layer in range(1000000):
        x = tf.matmul(x, x)
        if layer == 20: has_begun.set()
    return x
threading.Thread(target=lambda: tf.function(model)(tf.ones([2, 2])), daemon=True).start()
assert has_begun.wait(300)
)");
  }
}

TEST_F(RealSites, FramesArePythonsOwn) {
  for (const char* environment : {"tf-1.15.5", "tf-2.6.2-bare"})
    expect_pythons_own_frames(environment);
}

}  // namespace
}  // namespace tfguard::test
