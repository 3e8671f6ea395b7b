// Builds and packages that do not fit, and the plan for each.
#include "tests/unit/causes.h"

#include <cublas_v2.h>
#include <cuda.h>

#include <csignal>

#include "forensics/knowledge/releases.h"
#include "forensics/present/commentary.h"
#include "forensics/present/phrases.h"
#include "forensics/present/presentation.h"

namespace tfguard::test {
namespace {

using testing::AllOf;
using enum FrameworkName;

TEST_F(Causes, AnOldTensorFlowOnAmpereGetsOneBuildAndNoCuda10) {
  use_release(kTensorFlow, "1.14.0", "10.0", "7.4.1", "3.7");
  use_gpu("A100", "8.0", "11.4");
  facts.process.glibc = {{2, 17}};
  facts.framework->needs = {"libcublas.so.10.0"};
  facts.add(GpuUse());
  add_code(kKernels, "sm_60 sm_70 compute_70/6.3");
  facts.unmet_dependencies.emplace_back().libraries.emplace_back().name = "libcublas.so.10.0";

  const PrintedPlan cure = plan();
  EXPECT_TRUE(cure.is_verified);
  EXPECT_THAT(cure.cures, testing::UnorderedElementsAre(Id::kLibraryMissing, Id::kGpuUnsupported,
                                                        Id::kCpuFallback));
  EXPECT_THAT(steps(), ElementsAre(HasSubstr("python=3.8"), HasSubstr("--format=freeze"),
                                   AllOf(HasSubstr("--extra-index-url"),
                                         HasSubstr("nvidia-tensorflow==1.15.5+nv22.01")),
                                   StartsWith("export PATH=")));
  EXPECT_THAT(cure.alternatives.at(0).text, HasSubstr("nvcr.io/nvidia/tensorflow:22.01-tf1-py3"));
  EXPECT_EQ(cure.remarks.at(0).label, "not verified");
  for (const Finding& one : findings())
    EXPECT_THAT(as_text(finding_lines(one)),
                AllOf(Not(HasSubstr("cudatoolkit=10")), Not(HasSubstr("pyindex"))));
}

TEST_F(Causes, TensorFlow17WithoutItsCudaMovesTo18) {
  use_release(kTensorFlow, "1.7.0", "9.0", "7.0.5", "3.6");
  use_gpu("GTX 1080 Ti", "6.1", "11.4");
  UnmetDependencies& unmet = facts.unmet_dependencies.emplace_back();
  unmet.failed_file = "/env/site/tensorflow/core.so";
  unmet.libraries.emplace_back().name = "libcublas.so.9.0";
  EXPECT_THAT(steps(), AllOf(Contains(HasSubstr("tensorflow-gpu==1.8.0")),
                             Contains(HasSubstr("cudatoolkit=9.0 cudnn=7.1"))));
}

TEST_F(Causes, AGeneratedKernelForOneGpuDoesNotRunOnALaterOne) {
  use_release(kTensorFlow, "2.20.0", "12.5", "9.3.0");
  add_code(kKernels, "sm_80 compute_90/8.5");
  add_code(kKernels, "sm_80 compute_90a/8.5", true);
  use_gpu("RTX 5090", "12.0", "12.9");
  EXPECT_THAT(found(), ElementsAre("error gpu-unsupported"));
  EXPECT_THAT(steps(), ElementsAre(HasSubstr("nvcr.io/nvidia/tensorflow:25.02")));

  use_gpu("H100", "9.0", "12.2");
  EXPECT_EQ(found().at(0), "error driver-too-old");
  EXPECT_EQ(finding(Id::kDriverTooOld).evidence["ptx_version"], "8.5");
  use_gpu("A100", "8.0", "12.2");
  EXPECT_THAT(found(), IsEmpty()) << "nothing is compiled, so the minor version does not count";
}

TEST_F(Causes, AnAbortOfTensorFlowOnBlackwellIsItsXla) {
  use_release(kTensorFlow, "2.21.0", "12.5", "9.3.0");
  use_gpu("RTX 5090", "12.0", "12.9");
  EXPECT_THAT(found(), IsEmpty());
  facts.activity.termination = {{}, SIGABRT, {}};
  EXPECT_THAT(found(), ElementsAre("error known-defect", "error job-failed < known-defect"));
  EXPECT_THAT(steps(), ElementsAre(HasSubstr("nvcr.io")));
}

TEST_F(Causes, PtxThatTheDriverRefusesIsAnOldDriver) {
  facts.add(FailedCall{"cuModuleLoadData",
                       load("libcuda.so.1", "550.54"),
                       7,
                       100,
                       CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                       {}});
  EXPECT_THAT(found(), ElementsAre("error driver-too-old", "error call-failed < driver-too-old"));
}

TEST_F(Causes, ADriverThatPredatesTheNamedGpuNeedsAnAdministrator) {
  use_gpu("RTX 4090", "8.9", "11.4");
  EXPECT_THAT(found(), IsEmpty()) << "in a job, a driver that lists the GPU knows it";
  facts.prediction.emplace().is_gpu_named = true;
  EXPECT_THAT(found(), ElementsAre("error driver-too-old"));
  EXPECT_EQ(plan().steps.at(0).kind, FixKind::kAdmin);
}

TEST_F(Causes, ACublasFromBeforeTheGpusGenerationIsReplacedAndTheFrameworkStays) {
  use_gpu("H100", "9.0", "12.4");
  add_code("/cuda/libcublas.so.11", "sm_80 sm_86 compute_86/7.2");
  EXPECT_THAT(found(), ElementsAre("error gpu-unsupported"));
  EXPECT_THAT(steps(),
              ElementsAre(HasSubstr("cudatoolkit=11.8"), StartsWith("export LD_LIBRARY_PATH=")));
}

TEST_F(Causes, ACudnnThatDroppedTheGpuIsPinnedAlone) {
  use_release(kTensorFlow, "2.20.0", "12.5", "9.3.0");
  use_gpu("GTX 1080 Ti", "6.1", "12.9");
  load("libcudnn.so.9", "9.29.0");
  facts.libraries.back().path = "/env/site/nvidia/cudnn/lib/libcudnn.so.9";
  add_code(facts.libraries.back().path, "sm_75 sm_80 compute_120/8.8");
  EXPECT_THAT(
      steps(),
      ElementsAre(AllOf(StartsWith("/env/bin/python -m pip install --no-deps 'nvidia-cudnn-cu12>="),
                        EndsWith("<9.11'"))));
}

TEST_F(Causes, TheDoctorIgnoresAMixtureInALibraryThatMustGoAnyway) {
  use_release(kTensorFlow, "2.20.0", "12.5", "9.3.0");
  use_gpu("GTX 1080 Ti", "6.1", "12.9");
  load("libcudnn_graph.so.9", "9.29.0");
  UnmetDependencies unmet;
  unmet.failed_file = "/other/libcudnn_cnn.so.9";
  unmet.symbols.emplace_back().needed_by = unmet.failed_file;
  unmet.provider = facts.libraries.back();
  facts.add(unmet);
  facts.prediction.emplace();
  EXPECT_THAT(found(), ElementsAre("error library-mixed"));
  load("libcudnn_ops.so.9", "9.29.0");
  add_code(facts.libraries.back().path, "sm_75 sm_80");
  EXPECT_THAT(found(), ElementsAre("error gpu-unsupported"));
}

TEST_F(Causes, AWheelThatPipWouldKeepIsNotCountedAsReplaced) {
  use_release(kJax, "0.6.2", "12", "9.8.0");
  use_gpu("RTX 5090", "12.0", "12.9");
  load("libcublas.so.12", "12.4.5");
  facts.libraries.back().path = "/env/site/nvidia/cublas/lib/libcublas.so.12";
  add_code(facts.libraries.back().path, "sm_80 sm_90 compute_90/8.2");
  facts.add(Packages{{{"jaxlib", "0.6.2"}, {"nvidia-cublas-cu12", "12.4.5.8"}}, {}});
  EXPECT_THAT(steps(), ElementsAre(HasSubstr("install --no-deps 'nvidia-cublas-cu12>=12.8")));

  facts.packages->installed.push_back(
      {"torch", "2.5.1", requirements_in("nvidia-cublas-cu12==12.4.5.8")});
  EXPECT_THAT(steps().at(0), StartsWith("conda create"));
}

TEST_F(Causes, AWheelBringsOnlyTheFilesThatItHolds) {
  use_release(kTensorFlow, "2.15.0", "12.2", "8.9.4");
  facts.framework->needs = {"libcudnn.so.8"};
  facts.add(GpuUse());
  facts.add(Packages{{{"tensorflow", "2.15.0"}, {"nvidia-cudnn-cu12", "9.1.0.70"}}, {}});
  UnmetDependencies& unmet = facts.unmet_dependencies.emplace_back();
  unmet.failed_file = "libcudnn.so.8";
  unmet.libraries.emplace_back().name = "libcudnn.so.8";
  for (const Fix& fix : finding(Id::kLibraryMissing).fixes)
    EXPECT_THAT(fix.text, Not(HasSubstr("cu12==9")));
  unmet.failed_file.clear();
  EXPECT_THAT(steps(), ElementsAre(AllOf(HasSubstr("pip install"), Not(HasSubstr("cu12==9")))));
}

TEST_F(Causes, TheLogTakesBackAFixThatThePlanHasDropped) {
  facts = {};
  use_release(kTensorFlow, "1.7.0", "9.0", "7.0.5", "3.6");
  load("libcudnn.so.7", "7.1.2");
  const Settings settings;
  Commentary commentary(settings);
  const auto log = [&] {
    std::string text;
    for (const auto& message : commentary.review(facts, Commentary::Moment::kAnyTime).messages)
      text += as_text(message.lines);
    return text;
  };
  EXPECT_THAT(log(), AllOf(StartsWith("error cudnn-mismatch"), HasSubstr("fix: ")));
  EXPECT_EQ(log(), "");
  use_gpu("A100", "8.0", "12.4");
  add_code(kKernels, "sm_35 sm_70 compute_70/6.0");
  EXPECT_THAT(log(), AllOf(StartsWith("error gpu-unsupported"),
                           HasSubstr("the plan has changed for cudnn-mismatch. Do not use its")));
}

TEST_F(Causes, APlanAfterAFailedImportCoversThePinsThatTheJobHasNotMetYet) {
  use_release(kTensorFlow, "1.15.5", "10.0", "7.6.0", "3.7");
  facts.driver = {};
  facts.add(Packages{{{"tensorflow", "1.15.5"}, {"protobuf", "4.24.4"}, {"keras", "2.11.0"}}, {}});
  facts.packages->installed[1].is_on_python_path = true;
  raise("TypeError", "Descriptors cannot not be created directly.", {"tensorflow", "keras"});
  EXPECT_THAT(steps(),
              ElementsAre(StartsWith("export PYTHONPATH=/env/lib/python3.7/site-packages$"),
                          HasSubstr("'protobuf<3.21'"), HasSubstr("'keras<2.4'")));
}

TEST_F(Causes, PyTorchOnBlackwellGetsTheNearestBuildForIt) {
  use_release(kPyTorch, "2.5.1", "12.4", "9.1.0");
  use_gpu("RTX 5090", "12.0", "12.9");
  add_code(kKernels, "sm_50 sm_80 sm_90");
  facts.add(Packages{
      {{"torch", "2.5.1"}, {"torchvision", "0.20.1", requirements_in("torch==2.5.1")}}, {}});
  EXPECT_THAT(steps(), ElementsAre(AllOf(StartsWith("/env/bin/python -m pip install"),
                                         HasSubstr(" torch==2.8.0"),
                                         EndsWith(" 'torchvision>=0.23,<0.24'"))));
}

TEST_F(Causes, AnotherPackagesOlderCudnnIsAMismatchForPyTorchAndJaxToo) {
  for (const FrameworkName name : {kPyTorch, kJax}) {
    use_release(name, "2.8.0", "12.8", "9.10.2");
    load("libcudnn.so.9", "9.1.0");
    facts.libraries.back().requested_by = "/env/site/other/module.so";
    EXPECT_THAT(as_text(finding_lines(finding(Id::kCudnnMismatch))),
                HasSubstr("loaded by: /env/site/other/module.so"));
  }
}

TEST_F(Causes, APinThatWouldBreakAnotherPackageIsRuledOutAloud) {
  use_release(kTensorFlow, "2.8.0", "11.2", "8.1.0", "3.9");
  facts.driver.devices.clear();
  facts.add(Packages{
      {{"tensorflow", "2.8.0", requirements_in("protobuf>=3.9.2")}, {"protobuf", "4.24.4"}}, {}});
  EXPECT_THAT(found(), IsEmpty()) << "a job that runs is not warned";
  raise("TypeError", "Descriptors cannot not be created directly.");
  EXPECT_THAT(found(),
              ElementsAre("error package-conflict", "error job-failed < package-conflict"));
  EXPECT_THAT(
      steps(),
      ElementsAre("/env/bin/python -m pip install --prefer-binary 'protobuf>=3.9.2,<3.21'"));

  facts.packages->installed.push_back({"onnx", "1.18.0", requirements_in("protobuf>=4.24")});
  EXPECT_THAT(steps().at(0), StartsWith("conda create"));
  const std::vector<Detail> remarks = plan().remarks;
  EXPECT_THAT(remarks,
              Contains(testing::Field(&Detail::text,
                                      EndsWith("because onnx 1.18.0 requires protobuf>=4.24"))));
}

TEST_F(Causes, AnAddOnForAnotherReleaseOrCudaIsTheOneToChange) {
  use_release(kPyTorch, "2.5.1", "12.4", "9.1.0");
  facts.add(Packages{
      {{"torch", "2.5.1"}, {"torchvision", "0.19.0", requirements_in("torch==2.4.0")}}, {}});
  raise("RuntimeError", "operator torchvision::nms does not exist");
  EXPECT_EQ(finding(Id::kPackageConflict).evidence["package"], "torchvision");
  EXPECT_THAT(steps(), ElementsAre(EndsWith("'torchvision==0.20.*' torch==2.5.1")));

  facts.packages->installed.back() = {
      "torchvision", "0.20.1+cu118", requirements_in("torch==2.5.1"), false, {{11, 8}}};
  EXPECT_THAT(finding(Id::kPackageConflict).summary,
              EndsWith("for CUDA 11.8, but PyTorch for CUDA 12.4"));
}

TEST_F(Causes, ACompanionThatStatesNoRequirementIsJudgedByItsSeries) {
  use_release(kPyTorch, "2.5.1", "12.4", "9.1.0");
  facts.add(Packages{{{"torch", "2.5.1"}, {"torchaudio", "2.11.0", {}, false, {{12}}}}, {}});
  facts.prediction.emplace();
  EXPECT_THAT(found(), ElementsAre("warning package-conflict"));
  EXPECT_THAT(steps(), ElementsAre(EndsWith("'torchaudio==2.5.*' torch==2.5.1")));
  facts.packages->installed.back().is_from_conda = true;
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Causes, ACompanionThatServesLaterReleasesFitsThem) {
  use_release(kPyTorch, "2.16.0", "13.2", "9.20.0");
  use_gpu("H100", "9.0", "13.2");
  facts.add(
      Packages{{{"torch", "2.16.0"},
                {"torchvision", "0.29.2", requirements_in("torch>=2.14.0"), false, {{13, 2}}}},
               {}});
  facts.prediction.emplace();
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Causes, ACompanionThatHasEndedMovesTheFrameworkBack) {
  use_release(kPyTorch, "2.5.1", "12.4", "9.1.0");
  facts.process.glibc = {{2, 31}};
  use_gpu("A100", "8.0", "12.4");
  facts.add(
      Packages{{{"torch", "2.5.1"}, {"torchtext", "0.18.0", requirements_in("torch>=2.3.0")}}, {}});
  UnmetDependencies& unmet = facts.unmet_dependencies.emplace_back();
  unmet.package = "torchtext";
  unmet.failed_file = unmet.symbols.emplace_back().needed_by =
      "/env/site/torchtext/libtorchtext.so";
  EXPECT_THAT(steps(), Contains(AllOf(HasSubstr("torch==2.3.1"), HasSubstr("torchtext>=0.18"))))
      << as_text(plan_lines(plan()));
}

TEST_F(Causes, ThePartsOfJaxChangeTogether) {
  use_release(kJax, "0.4.30", "12", "9.1.0");
  facts.add(Packages{{{"jax", "0.4.30", requirements_in("jaxlib>=0.4.27,<=0.4.30")},
                      {"jaxlib", "0.4.30"},
                      {"jax-cuda12-plugin", "0.6.2", requirements_in("jax-cuda12-pjrt==0.6.2")},
                      {"jax-cuda12-pjrt", "0.6.2"}},
                     {}});
  facts.prediction.emplace();
  EXPECT_THAT(found(), ElementsAre("error package-conflict"));
  EXPECT_THAT(
      steps(),
      ElementsAre(EndsWith("jaxlib==0.4.30 jax-cuda12-plugin==0.4.30 jax-cuda12-pjrt==0.4.30")));
  facts.packages->installed.front() = {"jax", "0.6.2", requirements_in("jaxlib>=0.6.2,<=0.6.2")};
  EXPECT_THAT(
      steps(),
      ElementsAre(EndsWith("jaxlib==0.6.2 jax-cuda12-plugin==0.6.2 jax-cuda12-pjrt==0.6.2")));
}

TEST_F(Causes, AnyErrorInAnImportIsLinkedToTheBrokenRequirementOnThatPackage) {
  use_release(kTensorFlow, "2.20.0", "12.5", "9.3.0");
  facts.add(Packages{{{"tensorflow", "2.20.0", requirements_in("keras>=3.10.0 numpy>=1.26.0")},
                      {"keras", "2.15.0"},
                      {"numpy", "1.26.4"}},
                     {}});
  raise("AttributeError", "no such thing", {"pandas"});
  EXPECT_THAT(found(), ElementsAre("error job-failed"));
  raise("ModuleNotFoundError", "No module named 'rich'", {"keras", "tensorflow"});
  EXPECT_THAT(found(), ElementsAre("error job-failed"));
  raise("AttributeError", "no such thing", {"keras", "tensorflow"});
  EXPECT_THAT(found(),
              ElementsAre("error package-conflict", "error job-failed < package-conflict"));
  EXPECT_THAT(steps(), ElementsAre(EndsWith("'keras>=3.10.0'")));

  facts.exception.reset();
  facts.prediction.emplace();
  EXPECT_THAT(found(), ElementsAre("warning package-conflict"));
  facts.packages->installed[1].version = "3.10.0";
  facts.packages->installed[2].version = "1.23.5";
  EXPECT_THAT(found(), ElementsAre("error package-conflict"));
}

TEST_F(Causes, APtxasThatPredatesTheGpuExplainsAFailedCompilation) {
  use_gpu("H100", "9.0", "12.4");
  facts.add(XlaTools{"/usr/bin/ptxas", "/cuda/libdevice.10.bc", "", "", {{11, 5}}});
  EXPECT_THAT(found(), ElementsAre("note xla-tools-missing"));
  raise("InternalError", "ptxas exited with non-zero error code 65280");
  EXPECT_THAT(found(),
              ElementsAre("error xla-tools-missing", "error job-failed < xla-tools-missing"));
}

TEST_F(Causes, ALibraryBelowTheFrameworksMinimumIsReplaced) {
  use_release(kJax, "0.6.2", "12", "9.8.0");
  facts.framework->minimums["libcusparse"] = {{12, 1, 0}};
  load("libcusparse.so.11", "11.7.5");
  EXPECT_THAT(found(), IsEmpty()) << "JAX never asks for that name";
  load("libcusparse.so.12", "12.0.0");
  EXPECT_THAT(found(), ElementsAre("error library-mixed"));
  EXPECT_THAT(steps(), ElementsAre(HasSubstr("jax[cuda12]==0.6.2"), HasSubstr("cusparse/lib")));
  facts.process.environment["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1";
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Causes, ACublasFromALaterCudaThanTheDriversIsReplaced) {
  use_release(kTensorFlow, "2.3.0", "10.1", "7.6.5", "3.7");
  load("libcublas.so.10", "10.2.2");
  facts.libraries.back().built_for_cuda = {{10, 2}};
  facts.libraries.back().requested_by = kKernels;
  use_gpu("Tesla V100", "7.0", "10.2");
  EXPECT_THAT(found(), IsEmpty());
  use_gpu("Tesla V100", "7.0", "10.1");
  EXPECT_THAT(found(), ElementsAre("error library-mixed"));
  EXPECT_THAT(steps(), Contains(HasSubstr("cudatoolkit=10.1")));
}

TEST_F(Causes, AnotherLibraryFromALaterCudaMattersOnceItFails) {
  use_gpu("A100", "8.0", "11.4");
  const uint32_t cusolver = load("libcusolver.so.11", "11.6.1");
  add_code("/cuda/libcusolver.so.11", "sm_80 compute_90/8.4");
  EXPECT_THAT(found(), ElementsAre("note library-mixed"));
  facts.add(FailedCall{"cusolverDnCreate", cusolver, 7, 100, 7, {}});
  EXPECT_THAT(found(), ElementsAre("error library-mixed", "error call-failed < library-mixed"));
}

TEST_F(Causes, ACudnnFromBeforeTheGpuIsMoreThanASlowStart) {
  facts.framework.reset();
  facts.libraries.clear();
  use_gpu("GTX 1080", "6.1", "11.4");
  load("libcudnn.so.4", "4.0.7");
  add_code("/cuda/libcudnn.so.4", "sm_35 sm_50 compute_50/4.2");
  EXPECT_THAT(found(), ElementsAre("error gpu-unsupported"));

  facts.libraries.clear();
  facts.gpu_code.clear();
  use_gpu("Tesla V100", "7.0", "11.4");
  load("libcudnn.so.7", "7.0.5");
  add_code("/cuda/libcudnn.so.7", "sm_50 sm_60 compute_60/5.0");
  facts.libraries.back().built_for_cuda = {{8, 0}};
  EXPECT_THAT(found(), ElementsAre("error gpu-unsupported"));
}

TEST_F(Causes, AWheelWhoseOwnCublasLacksTuringGivesWayToTheNextPatch) {
  use_release(kPyTorch, "1.8.0", "10.2", "7.6.5", "3.8");
  use_gpu("RTX 2080 Ti", "7.5", "10.2");
  add_code(kKernels, "sm_60 sm_70");
  EXPECT_THAT(found(), ElementsAre("error gpu-unsupported"));
  EXPECT_THAT(steps(), ElementsAre(HasSubstr("torch==1.8.1")));
  load("libcublas.so.10", "10.2.2");
  EXPECT_THAT(found(), IsEmpty()) << "a cuBLAS in a file of its own is not pruned";
}

TEST_F(Causes, EachPatchReleaseIsKnownByItsOwnWheel) {
  const auto cubins_of = [](const std::string& version) {
    const auto text = [](const Release& one) { return one.version.text(); };
    return std::ranges::find(releases_of(kPyTorch), version, text)->code.front().cubins;
  };
  EXPECT_THAT(cubins_of("1.8.0"), Not(Contains(75)));
  EXPECT_THAT(cubins_of("1.8.1"), Contains(75));
}

}  // namespace
}  // namespace tfguard::test
