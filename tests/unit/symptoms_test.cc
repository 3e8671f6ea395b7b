// The tables of symptoms and causes, and the probes that choose among the causes.
#include <set>

#include "base/text.h"
#include "forensics/knowledge/symptom_table.h"
#include "tests/support/rules_test.h"

namespace tfguard::test {
namespace {

TEST(SymptomTable, EachRowIsFoundInItsOwnMessage) {
  const Words lines =
      split(trimmed(*read_file(SOURCE_FOLDER "/tests/support/fixtures/messages.txt")), "\n");
  ASSERT_EQ(lines.size(), std::size(all_symptoms()));
  for (const std::string& line : lines) {
    const std::vector<KnownMessage> known = known_messages_in(line.substr(line.find('\t')));
    EXPECT_TRUE(!known.empty() && std::ranges::count(known, symptom_named(split(line, "\t")[0]),
                                                     &KnownMessage::symptom) == 1)
        << line;
  }
}

TEST(SymptomTable, EveryCauseExistsAndIsUsed) {
  std::set<std::string> used;
  for (const Symptom& symptom : all_symptoms()) {
    for (const std::string& key : split(symptom.causes, " ")) {
      EXPECT_TRUE(cause_named(key) || std::ranges::count(names(Id{}), key) != 0) << key;
      used.insert(key);
    }
  }
  for (const Cause& cause : all_causes()) EXPECT_THAT(used, Contains(cause.key));
}

TEST(SymptomTable, ACustomOpThatLacksASymbolIsAFailedLoad) {
  EXPECT_EQ(topic_of("NotFoundError", "./op.so: undefined symbol: _ZN10tensorflow"),
            Topic::kLoading);
}

TEST(SymptomTable, ALookalikeIsNotTakenForARow) {
  for (const char* text : {"ModuleNotFoundError: No module named 'importlib_metadata'",
                           "Compile with TORCH_USE_CUDA_DSA to enable device-side assertions.",
                           "The TensorFlow library wasn't compiled to use AVX instructions"})
    EXPECT_THAT(known_messages_in(text), IsEmpty()) << text;
  EXPECT_THAT(known_messages_in("ImportError: libGL.so.1: cannot open shared object file"),
              SizeIs(1));
}

class Suspects : public Rules {
 protected:
  void raise(const std::string& type, const std::string& message) {
    UncaughtException exception{type, message, {}, topic_of(type, message)};
    exception.symptoms = symptoms_of(exception);
    facts.add(exception);
  }

  Surroundings& around() {
    return facts.surroundings ? *facts.surroundings : facts.surroundings.emplace();
  }
};

TEST_F(Suspects, TensorFlow1CodeGetsATensorFlow1ThatFitsTheGpu) {
  raise("AttributeError", "module 'tensorflow' has no attribute 'contrib'");
  EXPECT_THAT(found(), ElementsAre("error code-outdated", "error job-failed < code-outdated"));
  EXPECT_THAT(steps(), Contains(HasSubstr("nvidia-tensorflow==1.15")));
  EXPECT_FALSE(plan().is_verified);
  facts.add(Driver{{{12, 4}}, {{"V100", {{7, 0}}}}});
  EXPECT_THAT(steps(), Contains(HasSubstr(" tensorflow-gpu==1.15.5")));
}

TEST_F(Suspects, TheExceptionExplainsTheFailedCallBehindIt) {
  use_framework(FrameworkName::kPyTorch, "2.6.0");
  facts.add(FailedCall{"cudaSetDevice", load("libcudart.so.12", "12.4.127"), 7, 100, 101, {}});
  raise("RuntimeError", "CUDA error: invalid device ordinal");
  EXPECT_THAT(finding(Id::kCallFailed).why, HasSubstr("names a GPU that it does not have"));
}

TEST_F(Suspects, APoolThatLastedForManyStepsIsNotCuredByASmallerBatch) {
  raise("ResourceExhaustedError", "OOM when allocating tensor with shape[64,64]");
  facts.activity.last_op.emplace().step = {1, 1};
  EXPECT_THAT(steps(), ElementsAre("batch_size //= 2"));
  facts.activity.last_op->step = {250, 1};
  EXPECT_THAT(steps(), ElementsAre("total += float(loss)"));
  const GpuState nearly_empty{15ULL << 30, 16ULL << 30, 1ULL << 30};
  facts.add(FailedCall{"cudaMalloc", load("libcudart.so.12", "12.4.127"), 7, 100, 2, nearly_empty});
  EXPECT_THAT(steps(), ElementsAre("batch_size //= 2"));
}

TEST_F(Suspects, APtxasThatRefusesTheCodeIsTooOldEvenForTheSameCuda) {
  facts.add(XlaTools{"/usr/local/cuda/bin/ptxas", "/usr/libdevice.10.bc", "", "", {{11, 1}}});
  raise("XlaRuntimeError", "ptxas fatal : Unsupported .version 7.2; current version is '7.1'");
  EXPECT_THAT(found(), Contains("error job-failed < xla-tools-missing"));
}

TEST_F(Suspects, AnOpThatXlaRefusesIsToldHowToTurnXlaOff) {
  raise("InvalidArgumentError", "Detected unsupported operations when trying to compile graph");
  EXPECT_THAT(finding(Id::kJobFailed).next, HasSubstr("jit_compile=False"));
}

TEST_F(Suspects, AFailedCompilationIsBlamedOnPythonsHeadersOnlyIfTheyAreMissing) {
  around();
  raise("BackendCompilerFailed", "CalledProcessError: Command '['/usr/bin/gcc', '/tmp/a/main.c'");
  EXPECT_THAT(found(), ElementsAre("error job-failed"));
  around().lacks_python_headers = true;
  EXPECT_THAT(steps(), ElementsAre(HasSubstr("python3-dev")));
}

TEST_F(Suspects, ThePoolOfOneFrameworkCanStarveAnother) {
  facts.add(OtherFramework{FrameworkName::kTensorFlow});
  facts.add(OtherFramework{FrameworkName::kPyTorch});
  raise("OutOfMemoryError", "CUDA out of memory. Tried to allocate 20.00 MiB");
  EXPECT_THAT(finding(Id::kGpuMemory).summary, HasSubstr("leaves too little for PyTorch"));
  EXPECT_THAT(steps(), ElementsAre("export TF_FORCE_GPU_ALLOW_GROWTH=true"));
}

TEST_F(Suspects, TheNextStepIsWrittenForTheFrameworkOfTheBadOp) {
  facts.add(OtherFramework{FrameworkName::kPyTorch});
  add_gemm(nan_with(Verdict::kOverflow));
  facts.bad_calls.front().site.op = "aten::matmul";
  EXPECT_THAT(steps(), ElementsAre(StartsWith("c = torch.matmul(")));
}

TEST_F(Suspects, ATypoIsNotTakenForOldCode) {
  around().packages = {{"numpy", "2.1.0"}};
  for (const char* module : {"tensorflow", "numpy", "tensorflow._api.v2.train", "keras.backend"}) {
    raise("AttributeError", std::string("module '") + module + "' has no attribute 'zeroes'");
    EXPECT_THAT(found(), ElementsAre("error job-failed"));
  }
}

TEST_F(Suspects, AnOrdinaryMistakeGetsNoCureThatDoesHarm) {
  around().packages = {{"numpy", "2.1.0"}, {"keras", "3.5.0"}};
  use_framework(FrameworkName::kPyTorch, "2.6.0");
  for (const char* message :
       {"Weights only load failed. WeightsUnpickler error: Unsupported operand 60",
        "Unrecognized keyword arguments passed to Dense: {'activaton': 'relu'}",
        "reduce_sum() got an unexpected keyword argument 'keep_dims'",
        "The requested array has an inhomogeneous shape"}) {
    raise("ValueError", message);
    EXPECT_THAT(found(), ElementsAre("error job-failed")) << message;
    EXPECT_THAT(steps(), IsEmpty()) << message;
  }
}

TEST_F(Suspects, ATransferThatFailedIsAnErrorEvenIfTheNextOneWorks) {
  facts.add(FailedCall{"ncclRecv", load("libnccl.so.2", "2.21.5"), 7, 100, 3, {}});
  facts.activity.functions = {{"ncclRecv"}};
  facts.activity.calls = {{0, 7, 200, 1, 0}};
  EXPECT_THAT(found(), ElementsAre("error call-failed"));
}

TEST_F(Suspects, TheInstalledVersionRulesACauseOut) {
  facts.add(Packages{{{"tensorflow", "2.6.2"}}, {}});
  raise("AttributeError", "module 'networkx' has no attribute 'from_numpy_matrix'");
  around().packages = {{"networkx", "3.1"}};
  EXPECT_THAT(steps(), ElementsAre(EndsWith(" 'networkx<3'")));
  around().packages = {{"networkx", "2.8"}};
  EXPECT_THAT(found(), ElementsAre("error job-failed"));
}

TEST_F(Suspects, AnOlderPackageThatTheFrameworkRefusesIsNotInstalled) {
  facts.add(
      Packages{{{"tensorflow", "2.6.2", requirements_in("scipy>=1.4")}, {"scipy", "1.10.1"}}, {}});
  around().packages = {{"scipy", "1.10.1"}};
  raise("AttributeError", "module 'scipy.misc' has no attribute 'imread'");
  EXPECT_THAT(steps(), IsEmpty());
  EXPECT_THAT(finding(Id::kCodeOutdated).next, HasSubstr("imageio"));
}

TEST_F(Suspects, OneThatIsConfirmedLeadsAndOthersAreOnlyListed) {
  raise("RuntimeError", "NCCL error: unhandled system error");
  around().free_shared_memory = 2 << 20;
  EXPECT_THAT(found(), ElementsAre("error machine-limit", "error job-failed < machine-limit"));
  EXPECT_THAT(steps(), ElementsAre("export NCCL_SHM_DISABLE=1"));
  around().free_shared_memory = uint64_t{100} << 30;
  EXPECT_THAT(found(), ElementsAre("error job-failed"));
  EXPECT_THAT(finding(Id::kJobFailed).evidence["possible_causes"],
              ElementsAre("nccl-network", "rank-missing"));
}

TEST_F(Suspects, AMissingNvccIsTakenFromTheMachineOrInstalled) {
  raise("RuntimeError", "NVCC returned an error: /bin/sh: 1: nvcc: not found");
  around().absent_programs = {"nvcc"};
  EXPECT_THAT(steps().at(0), EndsWith("cudatoolkit-dev=11.2"));
  around().nvcc_folder = "/usr/local/cuda-11.2/bin";
  EXPECT_THAT(steps(), ElementsAre(StartsWith("export PATH=/usr/local/cuda-11.2/bin")));
}

TEST_F(Suspects, ASchedulerThatGrantedNoGpuIsNamedOnlyUnderOne) {
  facts.driver = {};
  raise("RuntimeError", "No CUDA GPUs are available");
  around();
  EXPECT_THAT(found(), ElementsAre("error job-failed"));
  around().is_gpu_granted = false;
  EXPECT_THAT(finding(Id::kMachineLimit).next, HasSubstr("--gres=gpu:1"));
}

TEST_F(Suspects, ASmallPoolIsTheDoingOfWhoeverHeldTheMemory) {
  raise("InternalError", "Dst tensor is not initialized.");
  facts.add(GpuUse{uint64_t{300} << 20, uint64_t{16} << 30});
  EXPECT_THAT(finding(Id::kGpuMemory).summary, StartsWith("other processes"));
  facts.add(GpuUse{uint64_t{15} << 30, uint64_t{16} << 30});
  facts.add(OtherFramework{FrameworkName::kJax});
  raise("XlaRuntimeError",
        "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 2147483648 bytes");
  EXPECT_THAT(finding(Id::kGpuMemory).summary, EndsWith("too little for JAX"));
  EXPECT_THAT(steps(), ElementsAre("export TF_FORCE_GPU_ALLOW_GROWTH=true"));
}

TEST_F(Suspects, ACpuBuildIsAnErrorOnceTheJobDiesForWantOfAGpu) {
  facts.framework->is_cpu_build = true;
  facts.framework->cuda = {};
  facts.libraries.clear();
  EXPECT_THAT(found(), ElementsAre("note cpu-fallback"));
  raise("UnimplementedError",
        "The Conv2D op currently only supports the NHWC tensor format on the CPU");
  EXPECT_THAT(found(), ElementsAre("error cpu-fallback", "error job-failed < cpu-fallback"));
  EXPECT_THAT(steps(), Contains(HasSubstr("cudatoolkit=11.2")));
}

}  // namespace
}  // namespace tfguard::test
