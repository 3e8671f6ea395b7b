// Wrong results, where NaN came from, and how much each matters, in a running job.

#include "tests/support/guard_test.h"

namespace tfguard::test {
namespace {

JOB(run_products) { run_products(arguments); }

class Origins : public Guard {
 protected:
  // Such as "error input", for each finding.
  Words verdicts(const Words& products) {
    log_of("run_products", products);
    Words all;
    const Json process = report();
    for (const Json& one : process["findings"])
      all.push_back(one["severity"].get<std::string>() + " " +
                    one["evidence"].value("origin", one["id"].get<std::string>()));
    return all;
  }
};

TEST_F(Origins, EachFiniteFaultIsCaughtOnTheFirstCall) {
  for (const auto& [flaw, product] : {std::pair{"unwritten", "plain"},
                                      {"5% off", "plain"},
                                      {"5% off", "tf32 device"},
                                      {"zero from 65535", "many"}}) {
    env["SIM_WRONG"] = flaw;
    EXPECT_THAT(verdicts({product}), ElementsAre("error wrong-result")) << flaw;
  }
  const Json evidence = finding("wrong-result")["evidence"];
  EXPECT_GE(evidence["first_bad"]["batch"], 65535);
  EXPECT_EQ(evidence["found"], 0);
  EXPECT_GT(std::abs(evidence["expected"].get<double>()),
            1000 * evidence["tolerance"].get<double>());
}

TEST_F(Origins, FourCausesGetFourAnswers) {
  EXPECT_THAT(verdicts({"bad-a"}), ElementsAre("error input"));
  EXPECT_THAT(row(finding("nonfinite-output")["details"], "label", "cause")["text"],
              HasSubstr("input b (cuBLAS's A)"));
  EXPECT_THAT(verdicts({"huge"}), ElementsAre("warning overflow"));
  EXPECT_THAT(verdicts({"poison"}), ElementsAre("error library"));
  EXPECT_THAT(verdicts({"tf32", "fp16", "bf16", "device"}), IsEmpty());
  EXPECT_EQ(report()["coverage"]["recomputed"], 4);
}

TEST_F(Origins, WhatCannotBeRecomputedIsOnlyScannedAndItsOriginUnknownUnlessAnInputIsBad) {
  env["SIM_WRONG"] = "5% off";
  EXPECT_THAT(log_of("run_products", {"beta", "beta device", "emulated"}),
              HasSubstr("no findings; 3 of 3 GEMMs checked; 3 checked only for NaN and Inf"));
  for (const std::string product : {"beta", "beta device", "emulated"}) {
    EXPECT_THAT(verdicts({product + " poison"}), ElementsAre("error unknown")) << product;
    EXPECT_THAT(verdicts({product + " bad-a"}), ElementsAre("error input")) << product;
  }
  env["CUBLAS_EMULATE_SINGLE_PRECISION"] = "1";
  EXPECT_THAT(verdicts({"plain"}), IsEmpty());
}

JOB(emulate_after_import) {
  sim::load("libcublas.so.11");
  setenv("CUBLAS_EMULATE_SINGLE_PRECISION", "1", 1);
  run_products({"plain"});
}

TEST_F(Origins, AModeThatTheJobSetsAfterLoadingCublasCounts) {
  EXPECT_THAT(log_of("emulate_after_import"), HasSubstr("1 checked only for NaN and Inf"));
}

TEST_F(Origins, ALibrarysNanAfterALossScalingBurstIsStillReported) {
  EXPECT_THAT(verdicts({"fp16 huge *20", "fp16 bad-b *20", "fp16", "fp16 poison"}),
              ElementsAre("error library", "note overflow", "note input"));
  EXPECT_THAT(column(report()["findings"], "count"), ElementsAre("1", "20", "20"));
}

TEST_F(Origins, ABurstIsANoteUntilItPersists) {
  EXPECT_THAT(verdicts({"fp16 tiny huge *90", "fp16 tiny", "fp16 tiny huge *90", "fp16",
                        "fp16 tiny huge *90"}),
              ElementsAre("note overflow"));
  EXPECT_THAT(verdicts({"fp16 tiny huge *100"}), ElementsAre("warning overflow"));
  EXPECT_THAT(verdicts({"algorithm bad-a", "plain"}), ElementsAre("note input"));
  EXPECT_THAT(verdicts({"tiny beta mask *1100"}), ElementsAre("note unknown"));
  Words steps;
  for (int step = 0; step < 20; ++step) steps.insert(steps.end(), {"fp16 tiny huge *50", "fp16"});
  EXPECT_THAT(verdicts(steps), ElementsAre("warning overflow"));
}

TEST_F(Origins, AFindingLeadsWithWhereInTheProgram) {
  const std::string log = log_of("run_products", {"tiny *3", "plain *2", "poison"});
  const Json found = finding("nonfinite-output");
  EXPECT_THAT(
      column(found["details"], "label"),
      ElementsAre("shapes", "cuBLAS", "when", "caller", "first", "cause", "op and source", "card"));
  EXPECT_THAT(log, HasSubstr("unknown, because the job is not a Python program"));
  EXPECT_THAT(log, HasSubstr("call 3 with these shapes, 0."));
  EXPECT_THAT(log, HasSubstr("caller: tfguard::test::RandomProduct::run in shim_tests"));
}

JOB(fault) {
  const sim::Client gpu;
  const sim::Client other;
  gpu.multiply();
  if (arguments[0] == "earlier") FIND(gpu.driver, cuMemsetD32Async)(8, 0, 1, other.stream);
  multiply_nothing(gpu,
                   arguments[0] == "own" ? reinterpret_cast<float*>(8) : gpu.allocate<float>(1));
  std::printf("%d", FIND(gpu.driver, cuCtxSynchronize)());
}

TEST_F(Origins, SyncPinsAFaultOnItsCallOrClearsIt) {
  env["TFGUARD_SYNC"] = "1";
  EXPECT_EQ(run(job("fault", {"own"})).out, "700");
  EXPECT_EQ(finding("gpu-fault")["evidence"]["culprit"], "cublasGemmStridedBatchedEx_64");
  EXPECT_EQ(finding("gpu-fault")["confidence"], "proven");
  EXPECT_EQ(run(job("fault", {"earlier"})).out, "700");
  EXPECT_EQ(finding("gpu-fault")["evidence"]["cleared"], "cublasGemmStridedBatchedEx_64");
  EXPECT_FALSE(finding("gpu-fault")["evidence"].contains("culprit"));
  EXPECT_THAT(finding_ids(), Not(Contains("not-checked")));
}

JOB(multiply_beside_a_capture) {
  const sim::Client capturing;
  const sim::Client gpu;
  auto* const out = gpu.allocate<float>(1);
  FIND(gpu.driver, cuStreamBeginCapture)(capturing.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  multiply_nothing(capturing, out);
  multiply_nothing(gpu, out);
  CUgraph graph = nullptr;
  sim::succeed(FIND(gpu.driver, cuStreamEndCapture)(capturing.stream, &graph));
}

TEST_F(Origins, SyncLeavesACaptureAlone) {
  env["TFGUARD_SYNC"] = "1";
  log_of("multiply_beside_a_capture");
  expect_coverage(1, {});
}

}  // namespace
}  // namespace tfguard::test
