// Whether loaded code can run on the GPU. tests/real has NVIDIA's own libraries.

#include "loader/gpu_code.h"
#include "tests/sim/client.h"
#include "tests/support/linking_test.h"

namespace tfguard::test {
namespace {

JOB(load_then_multiply) {
  sim::load(arguments[0]);
  const sim::Client gpu;
  std::fputs("first step\n", stderr);
  gpu.multiply();
}

class GpuFit : public LinkingTest {
 protected:
  // A library with one fat binary, whose entries are such as "sm_70", "sm_90a" and "compute_70".
  std::string library_with(const Words& targets, const std::string& name = "libcudnn.so.7",
                           const std::string& tail = "") {
    std::string text = ".section .nv_fatbin, \"a\"\n.long 0xba55ed50\n.short 1, 16\n.quad " +
                       std::to_string(72 * targets.size()) + "\n";
    for (const std::string& target : targets) {
      text += target.starts_with("sm") ? ".short 2" : ".short 1";
      text += ", 0\n.long 64\n.quad 8\n.long 0, 0, 0, " +
              std::to_string(std::stoi(target.substr(target.find('_') + 1)));
      text += target.ends_with('a') ? "\n.quad 0, 0x100000, 0, 0, 0\n" : "\n.quad 0, 0, 0, 0, 0\n";
    }
    return link_library(name, {"-Wl,-z,noexecstack", write("code.s", text + tail)});
  }

  std::string verdict(const std::string& gpu, const std::string& library) {
    env["SIM_GPU"] = gpu;
    run(job("load_then_multiply", {library}));
    const Json findings = report()["findings"];
    std::string text;
    for (const Json& finding : findings) {
      for (const char* key : {"severity", "id", "confidence"})
        text += (text.empty() ? "" : " ") + finding[key].get<std::string>();
    }
    return text;
  }
};

TEST_F(GpuFit, GoesByMajorVersionAndPtxNotByARange) {
  const std::string old =
      library_with({"sm_37", "sm_52", "sm_70", "compute_70"}, "old/libcudnn.so.7");
  EXPECT_EQ(verdict("7.5", old), "");
  EXPECT_EQ(verdict("5.0", old), "error gpu-unsupported proven");
  EXPECT_EQ(verdict("8.0", old), "error gpu-unsupported likely");

  const std::string recent =
      library_with({"sm_80", "sm_100a", "compute_80"}, "recent/libcudnn.so.8");
  EXPECT_EQ(verdict("8.9", recent), "");
  EXPECT_EQ(verdict("10.0", recent), "");
  EXPECT_EQ(verdict("10.3", recent), "warning gpu-jit proven");
  EXPECT_EQ(verdict("7.0", library_with({"sm_80"}, "libnccl.so.2")),
            "warning gpu-unsupported proven");
}

TEST_F(GpuFit, ALibraryThatMayGoUnusedDoesNotMakeTheVerdictCertain) {
  env["LD_PRELOAD"] = library_with({"sm_70"}, "libnccl.so.2");
  EXPECT_EQ(verdict("8.0", library_with({"sm_70", "compute_70"})), "error gpu-unsupported likely");
}

TEST_F(GpuFit, CodeThatIsNotUnderstoodGetsNoVerdict) {
  EXPECT_EQ(read_gpu_code(library_with({"sm_35"}, "libcudnn.so.7", ".quad 0\n")).cubins,
            std::vector{35});
  EXPECT_EQ(verdict("8.0", library_with({"sm_35"}, "libcudnn.so.7", ".quad 1, 2, 3\n")), "");
}

TEST_F(GpuFit, TheWaitIsAnnouncedBeforeTheFirstStepAndALargerCacheMakesItANote) {
  const std::string library = library_with({"sm_80", "compute_80"});
  env["SIM_GPU"] = "9.0";
  const std::string log = run(job("load_then_multiply", {library})).err;
  EXPECT_THAT(log.substr(0, log.find("first step")), HasSubstr("warning gpu-jit"));
  env["CUDA_CACHE_MAXSIZE"] = report()["findings"][0]["fixes"][0]["env"]["CUDA_CACHE_MAXSIZE"];
  EXPECT_EQ(verdict("9.0", library), "note gpu-jit proven");
}

TEST_F(GpuFit, AFailedLaunchNamesItAsTheCause) {
  env["SIM_FAIL"] = "cublasSgemmStridedBatched=13";
  verdict("8.0", library_with({"sm_70", "compute_70"}));
  EXPECT_THAT(finding_ids(), ElementsAre("gpu-unsupported", "launch-failed"));
  EXPECT_THAT(column(report()["findings"], "cause"), ElementsAre("null", "gpu-unsupported"));
}

}  // namespace
}  // namespace tfguard::test
