// Libraries that the framework needs and does not get.

#include <elf.h>

#include "tests/sim/client.h"
#include "tests/support/linking_test.h"

namespace tfguard::test {
namespace {

// As TensorFlow 1.14 and later do it: cudart at import, then the driver, then the rest.
JOB(probe_for_a_gpu) {
  const auto open = sim::find<void(const char*)>(sim::load(arguments[0]), "open_and_tell");
  if (const char* late = std::getenv("LATE_PATH")) setenv("LD_LIBRARY_PATH", late, 1);
  open("libcudart.so.10.0");
  if (arguments.size() > 1) return;
  sim::find<int(int)>(sim::load("libcuda.so.1"), "cuInit")(0);
  for (const std::string stem : {"cublas", "cufft", "curand", "cusolver", "cusparse"})
    open(("lib" + stem + ".so.10.0").c_str());
  open("libcudnn.so.7");
  open("libnvinfer.so.5");
  std::puts("first step");
}

class MissingLibraries : public LinkingTest {
 protected:
  MissingLibraries() {
    env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-11.2", "cudnn-7.6.5"});
  }

  std::string install(const std::string& cuda, const Words& flags = {}) {
    write("site/tensorflow_gpu-1.14.0.dist-info/METADATA", "");
    write("site/tensorflow/include/external/local_config_cuda/cuda/cuda/cuda_config.h",
          "#define TF_CUDA_VERSION \"" + cuda + "\"\n#define TF_CUDA_LIB_VERSION \"" + cuda +
              "\"\n#define TF_CUDNN_VERSION \"7\"\n");
    return link_library("site/tensorflow/libtensorflow_framework.so.1", flags);
  }

  void SetUp() override {
    if (is_folder("/usr/local/cuda-10.0"))
      GTEST_SKIP() << "NOT TESTED: this expects a machine without CUDA 10.0";
  }
};

TEST_F(MissingLibraries, AllAreNamedAtOnceWithTheFallbackThatFollows) {
  const std::string log = run(job("probe_for_a_gpu", {install("10.0")})).err;
  EXPECT_EQ(count_of("error library-missing", without_verdicts(log)), 1);
  const Json findings = report()["findings"];
  ASSERT_THAT(column(findings, "id"), ElementsAre("library-missing", "cpu-fallback"));
  EXPECT_THAT(findings[0]["evidence"]["names"], SizeIs(6));
  EXPECT_THAT(findings[0]["evidence"]["other_versions"],
              Contains(built("sim/cuda-11.2/libcublas.so.11.4.1.1043")));
  EXPECT_THAT(findings[0]["fixes"][0]["text"],
              StartsWith("conda create -y -p ~/envs/cuda-10.0 -c conda-forge cudatoolkit=10.0 "
                         "'cudnn>=7.3,<8' && export"));
  EXPECT_EQ(findings[1]["cause"], "library-missing");
}

TEST_F(MissingLibraries, NoneMattersWithoutAGpuOrIfItIsOptional) {
  const std::string framework = install("10.0");
  run(job("probe_for_a_gpu", {framework, "import only"}));
  EXPECT_THAT(finding_ids(), IsEmpty());

  env["SIM_FAIL"] = "cuInit=100";
  run(job("probe_for_a_gpu", {framework}));
  EXPECT_THAT(finding_ids(), ElementsAre("call-failed"));
  EXPECT_THAT(complaints(), IsEmpty());

  env.erase("SIM_FAIL");
  env["LD_LIBRARY_PATH"] += ":" + sim_path({"cuda-10.0"});
  run(job("probe_for_a_gpu", {framework}));
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_F(MissingLibraries, OneInAUsualPlaceGetsAFixThatWorks) {
  const Words command = job("probe_for_a_gpu", {install("10.0")});
  const Environment original = env;
  link(built("sim/cuda-10.0"), "toolkit/lib64");
  for (const std::string way : {"module", "late", "pip"}) {
    SCOPED_TRACE(way);
    env = original;
    if (way == "module") env["EBROOTCUDA"] = path("toolkit");
    if (way == "late") env["LATE_PATH"] = built("sim/cuda-10.0");
    if (way == "pip") link(built("sim/cuda-10.0"), "site/nvidia/cublas/lib");
    EXPECT_EQ(count_of("after it had started", without_verdicts(run(command).err)),
              way == "late" ? 1 : 0);
    ASSERT_THAT(finding_ids(), ElementsAre("library-off-path", "cpu-fallback"));
    expect_fix_to_cure("library-off-path", command);
  }
}

TEST_F(MissingLibraries, AFailedImportNamesEveryOneNotOnlyTheLoadersFirst) {
  const std::string core =
      install("9.0", {link_library("gone/libcublas.so.9.0"), link_library("gone/libcufft.so.9.0"),
                      link_library("gone/libcuda.so.0")});
  const std::string module = link_library("site/tensorflow/python/_pywrap_tensorflow_internal.so",
                                          {rpath("$ORIGIN/.."), core});
  run({link_program("main"), module});
  EXPECT_THAT(finding_ids(), ElementsAre("library-missing", "driver-missing"));
  EXPECT_THAT(report()["findings"][0]["evidence"]["names"],
              ElementsAre("libcublas.so.9.0", "libcufft.so.9.0"));
  EXPECT_EQ(report()["framework"]["cuda"], "9.0");
}

TEST_F(MissingLibraries, ADependencyMayBeTheMissingOne) {
  link_library("lib/libcufft.so.10.0", {link_library("gone/libnvJitLink.so.10")});
  env["LD_LIBRARY_PATH"] =
      path("lib") + ":" + sim_path({"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  EXPECT_THAT(run(job("probe_for_a_gpu", {install("10.0")})).err,
              HasSubstr("libcufft.so.10.0 needs libnvJitLink.so.10"));
  EXPECT_THAT(finding_ids(), ElementsAre("library-missing", "cpu-fallback"));
}

TEST_F(MissingLibraries, ADamagedOrForeignCopyIsPassedByTheFix) {
  const Words command = job("probe_for_a_gpu", {install("10.0")});
  const std::string sound = sim_path({"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  write("lib/libcublas.so.10.0", "<html>404</html>");
  env["LD_LIBRARY_PATH"] = path("lib") + ":" + sound;
  run(command);
  EXPECT_THAT(finding_ids(), ElementsAre("library-damaged", "cpu-fallback"));
  EXPECT_EQ(finding("cpu-fallback")["cause"], "library-damaged");
  expect_fix_to_cure("library-damaged", command);

  std::string for_arm = *read_file(built("sim/cudnn-7.6.5/libcudnn.so.7"));
  for_arm[offsetof(Elf64_Ehdr, e_machine)] = static_cast<char>(EM_AARCH64);
  write("arm/libcudnn.so.7", for_arm);
  env["LD_LIBRARY_PATH"] = path("arm") + ":" + sim_path({"driver-12.4", "cuda-10.0"});
  EXPECT_THAT(run(command).err, HasSubstr("is built for another processor"));
  EXPECT_THAT(finding_ids(), ElementsAre("library-damaged", "cpu-fallback"));
}

TEST_F(MissingLibraries, AProbeThatFailsBeforeOneThatSucceedsIsNoFinding) {
  const std::string opener = link_library("libopener.so");
  run({link_program("main"), opener, "libcublas.so.9.9", "libcublas.so.11"});
  EXPECT_THAT(finding_ids(), IsEmpty());
  run({link_program("main"), opener, "libcublas.so.9.9"});
  EXPECT_THAT(column(report()["findings"], "severity"), ElementsAre("note"));
}

TEST_F(MissingLibraries, CuptiIsFoundInItsOwnFolder) {
  link_library("toolkit/extras/CUPTI/lib64/libcupti.so.10.0");
  env["CUDA_HOME"] = path("toolkit");
  const Words command = {link_program("main"), install("10.0"), "libcupti.so.10.0"};
  run(command);
  expect_fix_to_cure("library-off-path", command);
}

TEST_F(MissingLibraries, ADriverOffThePathIsNotCalledMissing) {
  env["LD_LIBRARY_PATH"] = "";

  env["CUDA_HOME"] = folder_of(link(built("sim/driver-12.4"), "wsl/lib"));
  const Words command = {link_program("main"), install("10.0"), "libcuda.so.1"};
  run(command);
  EXPECT_THAT(complaints(), ElementsAre("library-off-path"));
  expect_fix_to_cure("library-off-path", command);
}

TEST_F(MissingLibraries, NoDriverIsAnErrorOnlyWhereThereIsAGpu) {
  env["LD_LIBRARY_PATH"] = "";
  const Words command = {link_program("main"), install("10.0"), "libcuda.so.1"};
  run(command);
  EXPECT_EQ(finding("driver-missing")["severity"], "note");

  const std::optional<Words> in_container = with_kernel_module("470.82.01", command);
  if (!in_container) GTEST_SKIP() << kCannotMount;
  run(*in_container);
  EXPECT_THAT(complaints(), ElementsAre("driver-missing", "cpu-fallback"));
  env["CUDA_VISIBLE_DEVICES"] = "";
  run(*in_container);
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_F(MissingLibraries, ACpuWheelOverTheGpuWheelIsNamed) {
  const Words command = {link_program("main"), install("10.0")};
  write("site/tensorflow-1.14.0.dist-info/METADATA", "");
  write("site/tensorflow/python/platform/build_info.py", "is_cuda_build = False\n");
  EXPECT_THAT(run(command).err, HasSubstr("warning cpu-fallback: a CPU build of TensorFlow has "
                                          "overwritten the files of tensorflow-gpu==1.14.0"));
  std::filesystem::remove_all(path("site/tensorflow_gpu-1.14.0.dist-info"));
  run(command);
  EXPECT_THAT(finding_ids(), IsEmpty());
}

}  // namespace
}  // namespace tfguard::test
