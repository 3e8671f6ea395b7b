// Why CUDA does not start, and libraries that do not belong together.

#include <sys/wait.h>

#include "tests/sim/client.h"
#include "tests/support/linking_test.h"

namespace tfguard::test {
namespace {

using DriverFaults = LinkingTest;

JOB(count_devices) {
  const auto count = sim::find<int(int*)>(sim::load("libcudart.so.11.0"), "cudaGetDeviceCount");
  int devices = 0;
  count(&devices);
  count(&devices);
}

TEST_F(DriverFaults, OneInsufficientDriverMessageIsToldApart) {
  env["SIM_FAIL"] = "cudaGetDeviceCount=35";
  EXPECT_EQ(count_of("error driver-missing", without_verdicts(run(job("count_devices")).err)), 1);

  env["LD_PRELOAD"] = built("sim/driver-8.0/libcuda.so.1");
  EXPECT_THAT(run(job("count_devices")).err,
              HasSubstr("driver-too-old: the job needs CUDA 11.2, but the driver is for CUDA 8.0"));
  EXPECT_THAT(finding_ids(), ElementsAre("driver-too-old"));

  env["LD_PRELOAD"] = built("sim/driver-12.4/libcuda.so.1");
  run(job("count_devices"));
  EXPECT_THAT(finding_ids(), IsEmpty()) << "this driver is new enough, whatever cudart says";
}

TEST_F(DriverFaults, AStubIsNamedAndTheFixFindsTheRealDriver) {
  link_library("stubs/libcuda.so.1", {"-Wl,-z,noexecstack", "-nostartfiles",
                                      write("stub.s",
                                            ".globl cuInit\n.type cuInit, @function\ncuInit: mov "
                                            "$-1, %eax\nret\n.size cuInit, 6\n")});
  env["LD_LIBRARY_PATH"] = path("stubs") + ":" + env["LD_LIBRARY_PATH"];
  run(job("count_devices"));
  ASSERT_THAT(finding_ids(), ElementsAre("driver-stub"));
  expect_fix_to_cure("driver-stub", job("count_devices"));
}

JOB(start_driver) {
  const auto start = sim::find<int(int)>(sim::load("libcuda.so.1"), "cuInit");
  if (!arguments.empty()) setenv("CUDA_VISIBLE_DEVICES", arguments[0].c_str(), 1);
  start(0);
}

TEST_F(DriverFaults, AFailedStartIsJudgedByItsStatusAndWhatTheJobCouldSee) {
  const std::tuple<const char*, Words, Words> cases[] = {{"803", {}, {"driver-mismatch"}},
                                                         {"804", {}, {"driver-mismatch"}},
                                                         {"34", {}, {"driver-stub"}},
                                                         {"100", {"3"}, {"gpu-hidden"}},
                                                         {"802", {}, {"call-failed"}},
                                                         {"999", {}, {"call-failed"}},
                                                         {"100", {"-1"}, {}},
                                                         {"100", {""}, {}},
                                                         {"100", {}, {"call-failed"}}};
  for (const auto& [status, visible, expected] : cases) {
    env["SIM_FAIL"] = std::string("cuInit=") + status;
    run(job("start_driver", visible));
    EXPECT_EQ(finding_ids(), expected) << status;
  }
}

TEST_F(DriverFaults, AHiddenGpuIsTracedToTheCallerOrTheJob) {
  env["CUDA_VISIBLE_DEVICES"] = "0";
  EXPECT_THAT(run(job("start_driver", {"2"})).err,
              HasSubstr("the job itself. When the job started, the variable was 0"));
  EXPECT_EQ(finding("gpu-hidden")["fixes"][0]["env"], nullptr);

  env["CUDA_VISIBLE_DEVICES"] = "2";
  run(job("start_driver"));
  expect_fix_to_cure("gpu-hidden", job("start_driver"));
}

TEST_F(DriverFaults, ACompatCopyIsPassedForTheModulesOwnButOnlyIfItFails) {
  const std::optional<Words> on_550 = with_kernel_module("550.54.14", job("start_driver"));
  const std::optional<Words> on_470 = with_kernel_module("470.82.01", job("start_driver"));
  if (!on_550 || !on_470) GTEST_SKIP() << kCannotMount;
  run(*on_470);
  EXPECT_THAT(finding_ids(), IsEmpty());

  const auto build_compat_copy = [&](const std::string& status) {
    return link_library(
        "compat/libcuda.so.570.26",
        {"-Wl,-soname,libcuda.so.1",
         write("compat.c", "extern \"C\" int cuInit() { return " + status + "; }")});
  };
  link(build_compat_copy("0"), "compat/libcuda.so.1");
  env["LD_LIBRARY_PATH"] = path("compat") + ":" + env["LD_LIBRARY_PATH"];
  EXPECT_THAT(run(*on_550).err, HasSubstr(path("compat/libcuda.so")));
  EXPECT_THAT(finding_ids(), IsEmpty());

  build_compat_copy("804");
  EXPECT_THAT(run(*on_550).err, HasSubstr("whose version 550.54.14 is older"));
  expect_fix_to_cure("driver-mismatch", *on_550);
}

TEST_F(DriverFaults, OnlyARebootIsSaidToNeedRoot) {
  env["SIM_FAIL"] = "cuInit=803";
  EXPECT_THAT(run(job("start_driver")).err, HasSubstr(" This needs root.\n"));
  EXPECT_EQ(finding("driver-mismatch")["fixes"][0]["needs_root"], true);
}

JOB(start_driver_again_in_a_child) {
  start_driver_job({});
  if (fork() == 0) {
    setenv("SIM_FAIL", "cuInit=3", 1);
    start_driver_job({});
  }
  wait(nullptr);
}

TEST_F(DriverFaults, AStartAfterForkIsBlamedOnTheFork) {
  run(job("start_driver_again_in_a_child"));
  EXPECT_THAT(processes()[0]["findings"], IsEmpty());
  EXPECT_THAT(column(processes()[1]["findings"], "id"), ElementsAre("cuda-after-fork"));
}

JOB(multiply_on_bad_card) { sim::Client().multiply(); }

TEST_F(DriverFaults, AnEccErrorIsTheHardwaresAndNamesTheCard) {
  env["SIM_FAIL"] = "cublasSgemmStridedBatched=13,cuCtxSynchronize=214,cuMemGetInfo_v2=214";
  run(job("multiply_on_bad_card"));
  EXPECT_THAT(finding_ids(), ElementsAre("gpu-hardware", "launch-failed"));
  EXPECT_THAT(finding("gpu-hardware")["evidence"]["pci"], StartsWith("0000:"));
  EXPECT_THAT(finding("gpu-hardware")["evidence"]["uuid"], StartsWith("GPU-"));
}

TEST_F(DriverFaults, ADriverRunsEveryMinorOfItsMajorButNoLaterMajor) {
  env["LD_PRELOAD"] = link_library("site/tensorflow/libtensorflow_framework.so.2");
  for (const auto& [cuda, findings] : {std::pair{"12.9", 0}, {"13.0", 1}}) {
    write("site/tensorflow/python/platform/build_info.py",
          std::string("{'cuda_version': '") + cuda + "'}");
    EXPECT_EQ(count_of("error driver-too-old", without_verdicts(run(job("start_driver")).err)),
              findings)
        << cuda;
  }
}

using Mixtures = LinkingTest;

TEST_F(Mixtures, ACublasLtOfAnotherReleaseGetsAFixThatWorks) {
  link(copy(built("sim/cuda-11.2/libcublasLt.so.11"), "other/libcublasLt.so.11.11.3.6"),
       "other/libcublasLt.so.11");
  env["LD_LIBRARY_PATH"] = path("other") + ":" + env["LD_LIBRARY_PATH"];
  const Words command = {link_program("main"), "libcublas.so.11"};
  EXPECT_THAT(run(command).err,
              HasSubstr("libcublas.so.11 is version 11.4.1.1043, but libcublasLt.so.11, which "
                        "belongs to it, is version 11.11.3.6"));
  expect_fix_to_cure("library-mixed", command);
}

TEST_F(Mixtures, ALinkUnderAnotherVersionsNameIsOnlyARisk) {
  const std::string program = link_program("main");
  env["LD_LIBRARY_PATH"] = path("lib");
  for (const auto& [name, findings] : {std::pair{"libcudart.so.10.1", 1},
                                       {"libcudart.so", 0},
                                       {"libcudart.so.11.2", 0},
                                       {"libcudart.so.11", 0}}) {
    link(built("sim/cuda-11.2/libcudart.so.11.0"), std::string("lib/") + name);
    EXPECT_EQ(count_of("warning library-misnamed", without_verdicts(run({program, name}).err)),
              findings)
        << name;
  }
}

TEST_F(Mixtures, TheFixForSuchALinkFindsTheRealVersion) {
  link(built("sim/cuda-11.2/libcudart.so.11.0"), "lib/libcudart.so.10.0");
  env["LD_LIBRARY_PATH"] = path("lib") + ":" + env["LD_LIBRARY_PATH"];
  const Words command = {link_program("main"), "libcudart.so.10.0"};
  run(command);
  expect_fix_to_cure("library-misnamed", command);
}

}  // namespace
}  // namespace tfguard::test
