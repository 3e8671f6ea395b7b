// Whether loaded code can run on the GPU. tests/real has NVIDIA's own libraries.

#include "loader/elf_file.h"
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

TEST_F(GpuFit, ALeftoverKernelInALargeLibraryGetsNoVerdict) {
  EXPECT_EQ(verdict("8.0", library_with({"sm_52"}, "libcufft.so.11",
                                        ".section .rodata\n.zero 17000000\n")),
            "");
}

TEST_F(GpuFit, TheWaitIsAnnouncedBeforeTheFirstStepAndACacheThatKeepsTheCodeCuresIt) {
  const Words command = job("load_then_multiply", {library_with({"sm_80", "compute_80"})});
  env["SIM_GPU"] = "9.0";
  const Environment healthy = env;
  for (const auto& [name, value] :
       {std::pair<std::string, std::string>{"CUDA_CACHE_MAXSIZE", "1073741824"},
        {"CUDA_CACHE_DISABLE", "1"},
        {"CUDA_CACHE_PATH", write("file", "") + "/cache"}}) {
    env = healthy;
    env["CUDA_CACHE_MAXSIZE"] = "2147483648";
    env[name] = value;
    const std::string log = run(command).err;
    EXPECT_THAT(log.substr(0, log.find("first step")), HasSubstr("warning gpu-jit")) << name;
    EXPECT_THAT(finding("gpu-jit")["fixes"][0]["env"], SizeIs(1));
    expect_fix_to_cure("gpu-jit", command);
    EXPECT_THAT(tfguard({"report", "--full"}).out,
                HasSubstr("the first start waits while the driver compiles it"));
  }
}

TEST_F(GpuFit, ListingAHugeFileReadsOnlyItsHeaders) {
  const std::string library = library_with({"sm_80"});
  const ElfFile::Range section = ElfFile(library).section(".nv_fatbin");
  constexpr uint64_t kPayload = uint64_t{3} << 30;
  // The one entry, its container and their section all grow, over a hole in the file.
  std::string image = *read_file(library);
  const auto grow = [&](size_t offset) {
    *reinterpret_cast<uint64_t*>(&image[offset]) += kPayload;
  };
  grow(section.offset + 8);
  grow(section.offset + 24);
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(image.data());
  for (size_t i = 0, at = header->e_shoff; i < header->e_shnum; ++i, at += sizeof(Elf64_Shdr)) {
    if (reinterpret_cast<const Elf64_Shdr*>(&image[at])->sh_offset == section.offset)
      grow(at + offsetof(Elf64_Shdr, sh_size));
  }
  std::filesystem::resize_file(write("huge.so", image), image.size() + kPayload);

  const auto bytes_read = [] {
    return std::stoull(read_file("/proc/self/io").value_or("").substr(7));
  };
  const uint64_t before = bytes_read();
  EXPECT_EQ(read_gpu_code(path("huge.so")).cubins, std::vector{80});
  EXPECT_LT(bytes_read() - before, 16384);
}

TEST_F(GpuFit, PyTorchAndJaxAreNamedAndTheirOwnCodeIsJudged) {
  write("site/torch-1.4.0.dist-info/METADATA", "");
  write("site/torch/version.py", "__version__ = '1.4.0'\ncuda = '10.1'\n");
  EXPECT_EQ(verdict("8.6", library_with({"sm_75"}, "site/torch/lib/libtorch_cuda.so")),
            "error gpu-unsupported proven");
  EXPECT_THAT(tfguard({"report", "--full"}).out, HasSubstr("PyTorch 1.4.0, built for CUDA 10.1"));

  write("site/jaxlib-0.7.1.dist-info/METADATA", "");
  library_with({"sm_75"}, "site/jax_plugins/xla_cuda13/xla_cuda_plugin.so");
  verdict("7.0", link_library("site/jaxlib/libjax_common.so"));
  EXPECT_THAT(finding_ids(), ElementsAre("gpu-unsupported", "driver-too-old"));
  EXPECT_EQ(report()["framework"]["name"], "jax");
}

TEST_F(GpuFit, AFailedLaunchNamesItAsTheCause) {
  env["SIM_FAIL"] = "cublasSgemmStridedBatched=13";
  verdict("8.0", library_with({"sm_70", "compute_70"}));
  EXPECT_THAT(finding_ids(), ElementsAre("gpu-unsupported", "launch-failed"));
  EXPECT_THAT(column(report()["findings"], "cause"), ElementsAre("null", "gpu-unsupported"));
}

}  // namespace
}  // namespace tfguard::test
