// `tfguard explain`, on status names and pasted messages.
#include "base/files.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

class Explain : public JobTest {
 protected:
  std::string first_cause(const std::string& text) const {
    const Outcome outcome = tfguard({"explain", text});
    EXPECT_EQ(outcome.status, 0) << text << outcome.err;
    const size_t label = outcome.out.find("cause: ");
    if (label == std::string::npos) return "";
    return split(outcome.out.substr(label), " .").at(1);
  }
};

TEST_F(Explain, APastedMessageLeadsToItsFinding) {
  const std::pair<const char*, const char*> cases[] = {
      {"CUBLAS_STATUS_ALLOC_FAILED", "gpu-memory"},
      {"cuda_error_unsupported_ptx_version", "driver-too-old"},
      {"cudaErrorECCUncorrectable", "gpu-hardware"},
      {"failed call to cuInit: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "driver-mismatch"},
      {"InternalError: Blas xGEMMBatched launch failed : a.shape=[135,84,84]", "gpu-unsupported"},
      {"> E cuda_dnn.cc:319] Loaded runtime\r\n> CuDNN library: 7.0.5 but source was compiled",
       "cudnn-mismatch"},
      {"ImportError: /lib64/libm.so.6: version \u2018GLIBC_2.27\u2019 not found", "glibc-too-old"},
      {"libstdc++.so.6: version `GLIBCXX_3.4.29' not found", "libstdcxx-too-old"},
      {"ImportError: libcuda.so.1: cannot open shared object file", "driver-missing"},
      {"--- TypeError: Descriptors cannot not be created directly.", "package-conflict"},
      {"Unable to register cuDNN factory\nRuntimeError: CUDA error: no kernel image is available",
       "gpu-unsupported"},
      {"E Unable to register cuBLAS factory: Attempting to register factory", ""},
      {"AssertionError: Torch not compiled with CUDA enabled", "cpu-fallback"},
      {"nvrtc: error: invalid value for --gpu-architecture (-arch)", "gpu-unsupported"},
      {"Your CPU supports instructions that this TensorFlow binary was not compiled to use: AVX2",
       ""},
      {"CUDA_ERROR_NOT_READY", ""}};
  for (const auto& [text, id] : cases) EXPECT_EQ(first_cause(text), id) << text;
}

TEST_F(Explain, ACauseWithoutARuleComesWithItsCure) {
  EXPECT_THAT(
      tfguard({"explain", "ResourceExhaustedError: OOM when allocating by allocator cpu"}).out,
      AllOf(HasSubstr("the host's memory"), Not(HasSubstr("gpu-memory"))));
  EXPECT_THAT(tfguard({"explain", "module 'tensorflow' has no attribute 'Session'"}).out,
              HasSubstr("needs: tensorflow<2"));
}

TEST_F(Explain, ItTakesUnquotedWordsAndStandardInput) {
  EXPECT_THAT(tfguard({"explain", "CUDA", "out", "of", "memory", "-x"}).out,
              HasSubstr("cause: gpu-memory"));
  write("log", "step 1\nIllegal instruction (core dumped)\n");
  EXPECT_THAT(run_unguarded({"sh", "-c", "$0 explain - < log", built("tfguard")}).out,
              HasSubstr("cause: cpu-unsupported"));
}

TEST_F(Explain, ItReadsALogFileHoweverLongOrPacked) {
  std::string steps;
  while (steps.size() < 9 << 20) steps += "step 1: loss 0.5\r\n";
  write("slurm-1.out", steps + "RuntimeError: CUDA out of memory.\r\n");
  EXPECT_THAT(first_cause("slurm-1.out"), "gpu-memory");
  run_unguarded({"gzip", "slurm-1.out"});
  EXPECT_THAT(first_cause("slurm-1.out.gz"), "gpu-memory");
  EXPECT_THAT(tfguard({"explain", "slurm-1.out"}).err, HasSubstr("slurm-1.out"));
}

TEST_F(Explain, AStatusIsNotTakenForAShorterOne) {
  const std::string text = tfguard({"explain", "CUDNN_STATUS_BAD_PARAM_NULL_POINTER"}).out;
  EXPECT_THAT(text, StartsWith("CUDNN_STATUS_BAD_PARAM_NULL_POINTER\n"));
  EXPECT_EQ(count_of("meaning:", text), 1);
}

TEST_F(Explain, UnknownTextIsNotGuessedAt) {
  const Outcome outcome = tfguard({"explain", "ValueError: bad label"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("knows no message in this text"));
  EXPECT_THAT(tfguard({"explain", "CUBLAS_STATUS_ALOC_FAILED"}).err,
              HasSubstr("Did you mean 'CUBLAS_STATUS_ALLOC_FAILED'?"));
}

}  // namespace
}  // namespace tfguard::test
