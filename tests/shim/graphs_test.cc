// Calls that are captured into CUDA graphs.

#include "kernels/check.h"
#include "tests/support/guard_test.h"

namespace tfguard::test {
namespace {

using Graphs = Guard;

// Two chained products of 2 by 2 matrices.
class CapturedStep {
 public:
  void multiply(int layer) const {
    const std::array<float, 2> scalars = {1, 0};
    FIND(gpu.cublas, cublasSgemm)
    (gpu.handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2 - layer, 2, &scalars[0], weights, 2,
     values + layer * 4, 2, &scalars[1], values + layer * 4 + 4, 2);
  }

  CUgraph capture(int products = 2) const {
    sim::succeed(FIND(gpu.driver, cuStreamBeginCapture)(gpu.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < products; ++i) multiply(i % 2);
    CUgraph graph = nullptr;
    sim::succeed(FIND(gpu.driver, cuStreamEndCapture)(gpu.stream, &graph));
    return graph;
  }

  const sim::Client gpu{};
  float* const weights = gpu.upload(std::vector<float>(4, 1));
  float* values = gpu.upload(std::vector<float>(20, 1));
};

// Each letter is one launch, and 'n' is one with a NaN weight. A dot is a wait.
JOB(replay_a_step) {
  const CapturedStep step;
  CUgraphExec graph = nullptr;
  sim::succeed(FIND(step.gpu.driver, cuGraphInstantiate)(&graph, step.capture(), 0));
  for (const char action : arguments[0]) {
    step.gpu.write(step.weights, {action == 'n' ? NAN : 1});
    action == '.' ? step.gpu.wait()
                  : sim::succeed(FIND(step.gpu.driver, cuGraphLaunch)(graph, step.gpu.stream));
  }
}

TEST_F(Graphs, SwitchedOffTheLogSaysWhatWentUnchecked) {
  env["TFGUARD_GRAPHS"] = "0";
  EXPECT_THAT(log_of("replay_a_step", {"xnx."}),
              HasSubstr("0 of 2 GEMMs checked (2 captured into a CUDA graph); 3 CUDA graph runs "
                        "not checked"));
}

TEST_F(Graphs, ByDefaultEveryReplayIsCheckedAndCounted) {
  EXPECT_THAT(log_of("replay_a_step", {"xx.x.xx."}),
              HasSubstr("no findings; 10 of 10 GEMMs checked; the"));
  EXPECT_THAT(report()["coverage"]["out_of_scope"], IsEmpty());
  log_of("replay_a_step", {"."});
  expect_coverage(0, {});
}

TEST_F(Graphs, ABadReplayIsKeptThoughCleanOnesFollowBeforeTheHostLooks) {
  EXPECT_THAT(log_of("replay_a_step", {"xxnxx."}), HasSubstr("this is launch 3 of it"));
  const Json evidence = finding("nonfinite-output")["evidence"];
  EXPECT_EQ(evidence["origin"], "input");
  EXPECT_EQ(evidence["n"], 2);

  env["SIM_WRONG"] = "5% off";
  log_of("replay_a_step", {"x.x.x."});
  EXPECT_EQ(finding("wrong-result")["evidence"]["replay"], 1);
}

// A NaN passes from a graph to a plain call or the other way, before the host sees either result.
JOB(mix_a_graph_with_a_plain_call) {
  const CapturedStep step;
  CUgraphExec graph = nullptr;
  sim::succeed(FIND(step.gpu.driver, cuGraphInstantiate)(&graph, step.capture(1), 0));
  step.gpu.write(step.weights, {NAN});
  for (const char part : arguments[0]) {
    part == 'g' ? sim::succeed(FIND(step.gpu.driver, cuGraphLaunch)(graph, step.gpu.stream))
                : step.multiply(1);
  }
  step.gpu.wait();
}

TEST_F(Graphs, BadOutputsInAndOutsideGraphsAreReportedInTheOrderOfTheGpu) {
  for (const char* order : {"gp", "pg"}) {
    log_of("mix_a_graph_with_a_plain_call", {order});
    EXPECT_EQ(finding("nonfinite-output")["evidence"].contains("replay"), order[0] == 'g');
  }
  env["TFGUARD_BUDGET"] = "0%";
  log_of("mix_a_graph_with_a_plain_call", {"pg"});
  EXPECT_EQ(finding("nonfinite-output")["evidence"]["unchecked_before"], 1);
}

JOB(count_the_nodes_of_two_captures) {
  const CapturedStep step;
  for (int capture = 0; capture < 2; ++capture) {
    size_t nodes = 0;
    FIND(step.gpu.driver, cuGraphGetNodes)(step.capture(kGraphSlots - 1), nullptr, &nodes);
    std::printf("%zu ", nodes);
  }
}

// A framework that updates a graph fails if the new capture has other nodes.
TEST_F(Graphs, EveryCaptureHasTheSameNodesWhateverTheBudgetAndTheRoom) {
  env["TFGUARD_BUDGET"] = "0.001%";
  EXPECT_EQ(run(job("count_the_nodes_of_two_captures")).out, "8190 8190 ");
  expect_coverage(0, {{"too-many-captured", kGraphSlots - 4}});
}

JOB(capture_again_and_again) {
  const CapturedStep step;
  for (uint32_t i = 0; i < kGraphSlots; ++i) step.capture();
}

TEST_F(Graphs, CapturingTheSameCallsAgainTakesNoMoreRoom) {
  log_of("capture_again_and_again");
  expect_coverage(0, {});
}

// The job takes the GEMM out of its graph in some way, and frees what that GEMM used.
JOB(edit_a_graph) {
  const CapturedStep step;
  void* const driver = step.gpu.driver;
  CUgraph graph = step.capture(1);
  CUgraphNode own = nullptr;
  const CUDA_KERNEL_NODE_PARAMS kernel{};
  sim::succeed(FIND(driver, cuGraphAddKernelNode)(&own, graph, nullptr, 0, &kernel));
  CUgraphExec ready = nullptr;
  sim::succeed(FIND(driver, cuGraphInstantiate)(&ready, graph, 0));
  CUgraphNode product = nullptr;
  size_t count = 1;
  FIND(driver, cuGraphGetNodes)(graph, &product, &count);
  CUgraph other = nullptr;
  if (arguments[0] == "clone") FIND(driver, cuGraphClone)(&other, graph);
  if (arguments[0] == "own") FIND(driver, cuGraphExecKernelNodeSetParams)(ready, own, &kernel);
  if (arguments[0] == "captured") {
    FIND(driver, cuGraphExecKernelNodeSetParams)(ready, product, &kernel);
    sim::succeed(FIND(driver, cuMemFree)(reinterpret_cast<CUdeviceptr>(step.values)));
  }
  sim::succeed(FIND(driver, cuGraphLaunch)(ready, step.gpu.stream));
  step.gpu.wait();
}

TEST_F(Graphs, ACheckWhoseAddressesMayBeStaleIsSwitchedOff) {
  for (const char* edit : {"captured", "clone"}) {
    EXPECT_THAT(log_of("edit_a_graph", {edit}), HasSubstr("that the job then edited"));
    expect_coverage(0, {{"graph-edited", 1}});
  }
  log_of("edit_a_graph", {"own"});
  expect_coverage(1, {});
}

JOB(time_two_algorithms) {
  const CapturedStep step;
  float milliseconds = 0;
  step.multiply(0);
  step.multiply(0);
  step.gpu.wait();
  using Elapsed = CUresult(float*, CUevent, CUevent);
  reinterpret_cast<Elapsed*>(dlsym(step.gpu.driver, "cuEventElapsedTime"))(&milliseconds, nullptr,
                                                                           nullptr);
  step.multiply(0);
  step.gpu.wait();
}

TEST_F(Graphs, CoverageLeavesOutAutotuning) {
  EXPECT_THAT(log_of("time_two_algorithms"), HasSubstr("1 of 1 GEMMs checked"));
  EXPECT_EQ(report()["coverage"]["autotuning"], 2);
}

JOB(load_a_fused_product) {
  const sim::Client gpu;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  sim::succeed(FIND(gpu.driver, cuModuleLoadData)(&module, ""));
  sim::succeed(FIND(gpu.driver, cuModuleGetFunction)(&kernel, module, "gemm_fusion_dot_1"));
}

TEST_F(Graphs, AFrameworksOwnGemmKernelsAreNamedAsUnseen) {
  EXPECT_THAT(log_of("load_a_fused_product"),
              HasSubstr("own GEMM kernels, such as gemm_fusion_dot_1"));
}

JOB(replay_without_room) {
  CapturedStep step;
  step.capture(std::stoi(arguments[0]));
  step.values += 8;
  CUgraphExec graph = nullptr;
  sim::succeed(FIND(step.gpu.driver, cuGraphInstantiate)(
      &graph, step.capture(arguments[0] == "0" ? 0 : 1), 0));
  sim::succeed(FIND(step.gpu.driver, cuGraphLaunch)(graph, step.gpu.stream));
  step.gpu.wait();
}

TEST_F(Graphs, RunsThatHaveNoCheckAreNotHidden) {
  EXPECT_THAT(log_of("replay_without_room", {"0"}), HasSubstr("1 CUDA graph run not checked;"));
  EXPECT_THAT(log_of("replay_without_room", {std::to_string(kGraphSlots)}),
              HasSubstr("1 CUDA graph run not checked in full"));
}

}  // namespace
}  // namespace tfguard::test
