// The rules on hand-made facts, with no job and no trace.

#include "tests/support/rules_test.h"

#include <cublas_v2.h>

#include "forensics/present/phrases.h"
#include "forensics/rules/problem.h"
#include "forensics/trace/codec.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

constexpr uint64_t kGibibyte = uint64_t{1} << 30;

TEST_F(Rules, AHealthyStackHasNoFinding) {
  load("libcudnn.so.8", "8.9.7");
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Rules, AnOlderCudnnIsAMismatch) {
  load("libcudnn.so.8", "8.0.5");
  EXPECT_THAT(found(), ElementsAre("error cudnn-mismatch"));
}

TEST_F(Rules, PartsOfTwoReleasesAreMixedAndARenamedFileIsMisnamed) {
  load("libcublasLt.so.11", "11.11.3");
  load("libcufft.so.10", "11.2.3", "libcufft.so.11");
  EXPECT_THAT(found(), ElementsAre("warning library-misnamed", "error library-mixed"));
}

TEST_F(Rules, ADamagedFileCountsUntilAnotherOfItsFamilyLoads) {
  Library library;
  library.id = 1;
  library.name = "libcudnn.so.8";
  library.damaged_file = "/old/libcudnn.so.8";
  facts.add(library);
  EXPECT_THAT(found(), ElementsAre("error library-damaged"));
  facts.libraries.emplace_back().id = 2;
  load("libcudnn.so.8", "8.9.7");
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Rules, AMissingLibraryCausesTheCpuFallback) {
  UnmetDependencies unmet;
  unmet.libraries.emplace_back().name = "libcusolver.so.11";
  facts.add(unmet);
  EXPECT_THAT(found(),
              ElementsAre("error library-missing", "error cpu-fallback < library-missing"));
}

TEST_F(Rules, AMissingGlibcVersionIsAnOldGlibc) {
  UnmetDependencies unmet;
  unmet.failed_file = "/env/tensorflow/core.so";
  unmet.versions.emplace_back().versions = {"GLIBC_2.38"};
  facts.add(unmet);
  EXPECT_THAT(found(), ElementsAre("error glibc-too-old"));
}

TEST_F(Rules, ADriverOfAnOlderMajorVersionIsTooOld) {
  facts.driver.cuda = {{10, 2}};
  EXPECT_THAT(found(), ElementsAre("error driver-too-old"));
}

TEST_F(Rules, MissingXlaToolsAreANoteInAPrediction) {
  facts.prediction.emplace();
  facts.add(XlaTools());
  EXPECT_THAT(found(), ElementsAre("note xla-tools-missing"));
}

TEST_F(Rules, CodeForAnotherGpuExplainsAFailedGemmAndTakesOverItsFix) {
  add_gemm(Failed{CUBLAS_STATUS_EXECUTION_FAILED, {}});
  EXPECT_THAT(found(), ElementsAre("error launch-failed"));
  EXPECT_THAT(findings().back().fixes, SizeIs(1));

  GpuCode code;
  code.path = "/cuda/libcublas.so.11";
  code.cubins = {70};
  facts.add(code);
  EXPECT_THAT(found(),
              ElementsAre("error gpu-unsupported", "error launch-failed < gpu-unsupported"));
  EXPECT_THAT(findings().back().fixes, IsEmpty());
}

TEST_F(Rules, AFailureWithLittleFreeMemoryIsBlamedOnMemory) {
  facts.add(FailedCall{"cublasCreate_v2",
                       0,
                       7,
                       100,
                       CUBLAS_STATUS_NOT_INITIALIZED,
                       {1 << 20, 16 * kGibibyte, 15 * kGibibyte}});
  EXPECT_THAT(found(), ElementsAre("error gpu-memory", "error call-failed < gpu-memory"));
  facts.failed_calls[0].gpu.free_bytes = 8 * kGibibyte;
  EXPECT_THAT(found(), ElementsAre("error call-failed"));
}

TEST_F(Rules, AKnownDefectExplainsAWrongValueWhicheverWasRecordedFirst) {
  facts.libraries[0].version.number = {{10, 0, 130}};
  WrongValue wrong{};
  wrong.element.verdict = Verdict::kWrong;
  add_gemm(wrong, 70000);
  add_gemm(KnownDefect(), 70000);
  const Words expected = {"error known-defect", "error wrong-result < known-defect"};
  EXPECT_EQ(found(), expected);
  std::swap(facts.bad_calls[0], facts.bad_calls[1]);
  EXPECT_EQ(found(), expected);
}

TEST_F(Rules, LossScalingExcusesANanUnlessTheLibraryMadeIt) {
  for (const Verdict verdict : {Verdict::kBadA, Verdict::kLibrary}) {
    NonFinite outcome = nan_with(verdict);
    outcome.in_mixed_precision = true;
    add_gemm(outcome);
  }
  EXPECT_THAT(found(), ElementsAre("error nonfinite-output", "note nonfinite-output"));
}

TEST_F(Rules, MostlyInconclusiveComparisonsAreAWarning) {
  facts.activity.coverage = {25, 25, 0, 25, {}};
  EXPECT_THAT(found(), ElementsAre("warning not-checked"));
  facts.activity.coverage = {100, 100, 75, 25, {}};
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Rules, ACallThatHasNotReturnedForLongIsAStall) {
  facts.activity.functions = {{"cuStreamSynchronize", 0, true, 1}};
  facts.activity.calls = {{0, 7, 100, {}}};
  EXPECT_THAT(found(), IsEmpty());
  facts.activity.stall_seen_ns = 700'000'000'000;
  EXPECT_THAT(found(), ElementsAre("error job-stalled"));
}

TEST_F(Rules, AdviceFitsTheFrameworkAndItsVersion) {
  add_gemm(nan_with(Verdict::kBadA));
  add_gemm(nan_with(Verdict::kOverflow));
  using enum FrameworkName;
  const std::tuple<FrameworkName, const char*, const char*, const char*> cases[] = {
      {kTensorFlow, "2.6.2", "export TFGUARD_OPS=all", "c = tf.matmul(tf.cast("},
      {kTensorFlow, "1.7.0", "x = tf.check_numerics(", "c = tf.matmul(tf.cast("},
      {kPyTorch, "1.7.1", "assert torch.isfinite(", "c = torch.matmul(a.to("},
      {kJax, "0.4.35", "jax.debug.print(", "c = a.astype("}};
  for (const auto& [name, version, check, product] : cases) {
    use_framework(name, version);
    const Findings findings = this->findings();
    EXPECT_THAT(findings.at(0).fixes.at(0).text, StartsWith(check));
    EXPECT_THAT(findings.at(1).fixes.at(0).text, StartsWith(product));
    EXPECT_EQ(count_of("TensorFlow", as_text(finding_lines(findings[0]))) != 0,
              facts.tensorflow() != nullptr);
  }
}

TEST_F(Rules, EachOutcomeIsStillItselfAfterItIsStored) {
  WrongValue wrong{};
  wrong.element.verdict = Verdict::kWrong;
  for (const auto& outcome : std::vector<tfguard::Outcome>{Failed{13, {}}, KnownDefect(), wrong,
                                                           nan_with(Verdict::kBadB)}) {
    add_gemm(outcome);
    const std::string line = encode_fact(facts.bad_calls.back());
    const Fact read = decode_fact(line).value_or(Fact());
    EXPECT_EQ(std::get<BadCall>(read).outcome.index(), outcome.index());
    EXPECT_EQ(encode_fact(read), line);
  }
}

TEST(Manual, HasASectionForEachFindingThatListsItsCauses) {
  const std::string manual = *read_file(SOURCE_FOLDER "/docs/reference/findings.md");
  EXPECT_EQ(count_of("\n## ", manual), names(Id{}).size());
  for (size_t number = 0; number < names(Id{}).size(); ++number) {
    const auto id = static_cast<Id>(number);
    const size_t start = manual.find("\n## " + std::string(name_of(id)) + "\n");
    ASSERT_NE(start, std::string::npos) << name_of(id);
    const std::string section = manual.substr(start, manual.find("\n## ", start + 1) - start);
    for (const Id cause : causes_of(id))
      EXPECT_THAT(section, HasSubstr("`" + std::string(name_of(cause)) + "`"));
  }
}

}  // namespace
}  // namespace tfguard::test
