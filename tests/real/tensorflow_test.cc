// Unmodified GPU builds of TensorFlow, on the simulated GPU.

#include "forensics/present/closing_line.h"
#include "tests/real/stacks.h"

namespace tfguard::test {
namespace {

struct Release {
  std::string version;
  std::string python;
  std::string cuda;
  std::string compiled_cudnn;
  std::string fitting_cudnn;
  std::string older_cudnn;
};

std::ostream& operator<<(std::ostream& out, const Release& release) {
  return out << release.version;
}

class TensorFlow : public RealTest, public testing::WithParamInterface<Release> {
 protected:
  TensorFlow() {
    env["SIM_DEFER"] = "1";
    env["LD_LIBRARY_PATH"] =
        sim_path({"driver-12.4", "cuda-" + GetParam().cuda, "cudnn-" + GetParam().fitting_cudnn});
  }

  static Words task(const std::string& name) { return python_job(GetParam().python, name); }
};

TEST_P(TensorFlow, AHealthyRunGivesTheSameBytesAllCheckedAndNoFinding) {
  const Outcome plain = run_unguarded(task("matmul_all"));
  ASSERT_EQ(count_of("right", plain.out), 4) << plain.out << plain.err;
  const Outcome guarded = run(task("matmul_all"));
  EXPECT_EQ(guarded.status, 0);
  EXPECT_EQ(guarded.out, plain.out);

  Json process = report();
  EXPECT_THAT(process["findings"], IsEmpty());
  process["coverage"].erase("cost");
  EXPECT_EQ(process["coverage"],
            Json::parse(R"({"seen": 4, "checked": 4, "recomputed": 4, "unchecked": {},
      "ops": 0, "autotuning": 0, "own_gemm_kernel": null,
      "inconclusive": 0, "out_of_scope": {}, "may_hide_cublas": false})"));
  EXPECT_EQ(process["framework"]["version"], GetParam().version);
  EXPECT_EQ(process["framework"]["cuda"], GetParam().cuda);
  EXPECT_EQ(process["framework"]["cudnn_source"], "binary");
  EXPECT_THAT(column(process["functions"], "function"),
              testing::IsSupersetOf({"cuInit", "cudaFree", "cublasSetStream_v2"}));
}

TEST_P(TensorFlow, ANanInTheLastElementIsLoggedWhileTheJobSleeps) {
  env["SIM_POISON"] = "nan";
  const auto notebook = start(task("matmul_then_sleep"));
  ASSERT_TRUE(notebook->wait_for_output("nan at [[134, 83, 15]]")) << notebook->so_far().err;
  ASSERT_TRUE(notebook->wait_for_output(
      "[134,83,15] in TensorFlow's terms; for cuBLAS, batch 134, row 15, column 83"));
  EXPECT_EQ(report()["complete"], false);
  EXPECT_THAT(finding_ids(), ElementsAre("nonfinite-output"));
}

TEST_P(TensorFlow, AFailedLaunchIsReported) {
  env["SIM_FAIL"] = "cublasGemmBatchedEx=13,cublasSgemmStridedBatched=13";
  const Outcome outcome = run(task("matmul"));
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("a.shape=[135,84,84], b.shape=[135,84,16], m=84, n=16, k=84, "
                                     "batch_size=135 in TensorFlow's terms"));
  EXPECT_THAT(finding_ids(), ElementsAre("launch-failed", "job-failed"));
  EXPECT_EQ(finding("job-failed")["cause"], "launch-failed");
  EXPECT_EQ(report()["findings"][0]["evidence"]["status"], "CUBLAS_STATUS_EXECUTION_FAILED");

  // With pointer arrays, both releases print the sizes themselves.
  const std::string log = run(task("matmul_broadcast")).err;
  EXPECT_THAT(log, HasSubstr("Blas xGEMMBatched launch failed"));
  EXPECT_GE(count_of("m=84, n=16, k=84, batch_size=135", log), 2);
}

TEST_P(TensorFlow, AnOlderCudnnIsFlaggedFirstWithTheVersionsThatItThenPrints) {
  const Release& release = GetParam();
  env["LD_LIBRARY_PATH"] =
      sim_path({"cudnn-" + release.older_cudnn}) + ":" + env["LD_LIBRARY_PATH"];
  const std::string log = run(task("pool")).err;
  const size_t theirs = log.find("Loaded runtime CuDNN library: " + release.older_cudnn +
                                 " but source was compiled with: " + release.compiled_cudnn + ".");
  ASSERT_NE(theirs, std::string::npos) << log;
  EXPECT_LT(log.find("error cudnn-mismatch"), theirs);

  const Json finding = row(report()["findings"], "id", "cudnn-mismatch");
  EXPECT_EQ(finding["evidence"]["compiled"], release.compiled_cudnn);
  EXPECT_EQ(finding["evidence"]["loaded"], release.older_cudnn);
  EXPECT_EQ(finding["confidence"], "proven");

  env["LD_LIBRARY_PATH"] = finding["fixes"][0]["env"]["LD_LIBRARY_PATH"];
  EXPECT_EQ(run(task("pool")).out, "pooled\n");
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_P(TensorFlow, ANanInAConvolutionIsNamed) {
  env["SIM_NO_NAN_FILL"] = "1";
  const Outcome healthy = run(task("convolve"));
  EXPECT_EQ(healthy.out, "0 NaN\n") << healthy.err;
  EXPECT_THAT(finding_ids(), IsEmpty());
  env["SIM_POISON"] = "nan";
  env["SIM_GPU"] = "8.6";
  EXPECT_EQ(run(task("convolve")).out, "1 NaN\n");
  const Json found = finding("nonfinite-output");
  EXPECT_EQ(found["severity"], "error");
  EXPECT_EQ(found["evidence"]["function"],
            GetParam().cuda == "10.0" ? "cudnnConvolutionForward" : "cudnnBackendExecute");
  EXPECT_THAT(row(found["details"], "label", "shapes")["text"],
              StartsWith("input=[2,8,8,3], filter=[3,3,3,5], output=[2,6,6,5]"));
  EXPECT_EQ(found["cause"], GetParam().cuda == "10.0" ? Json("gpu-unsupported") : Json());
}

TEST_P(TensorFlow, NumpyOpensACaptureAndAgreesWithItsVerdict) {
  env["SIM_WRONG"] = "5% off";
  env["TFGUARD_CAPTURE"] = "1";
  run(task("matmul"));
  const std::string folder = finding("wrong-result")["evidence"]["capture"];
  const char* compare =
      "import numpy as n, sys; a, b, c = (n.load(sys.argv[1] + '/%s.npy' % x) for x in 'abc');"
      "print(c.shape, n.allclose(1.05 * n.matmul(a, b), c, atol=0.05), n.allclose(n.matmul(a, b), "
      "c, atol=0.05))";
  EXPECT_EQ(run_unguarded({stack(GetParam().python), "-c", compare, folder}).out,
            "(135, 16, 84) True False\n");
  EXPECT_EQ(count_of("error wrong-result", tfguard({"replay", folder}).out), 2);
}

INSTANTIATE_TEST_SUITE_P(
    Real, TensorFlow,
    testing::Values(Release{"2.6.2", "tf-2.6.2-bare/bin/python", "11.2", "8.2.1", "8.9.7", "8.0.5"},
                    Release{"1.15.5", "tf-1.15.5/bin/python", "10.0", "7.6.0", "7.6.5", "7.0.5"}));

}  // namespace
}  // namespace tfguard::test
