// What a library's own file says about it, and the plans that follow. Each library is really built.

#include "forensics/survey/xla_tools.h"
#include "tests/sim/client.h"
#include "tests/support/linking_test.h"

namespace tfguard::test {
namespace {

using testing::AllOf;

JOB(open_in_turn) {
  for (const std::string& name : arguments) {
    if (!dlopen(name.c_str(), RTLD_NOW)) std::printf("%s\n", dlerror());
  }
}

JOB(start_cuda) { sim::find<int(int)>(sim::load("libcuda.so.1"), "cuInit")(0); }

class LibraryFiles : public LinkingTest {
 protected:
  LibraryFiles() { env.erase("LD_LIBRARY_PATH"); }

  std::string library(const std::string& relative, const std::string& code, Words flags = {}) {
    flags.insert(flags.begin(), {"-fPIC", write("code.cc", "extern \"C\" {" + code + "}")});
    return link_library(relative, flags);
  }

  std::string cublas_lt(const std::string& folder, int version, const std::string& more = "") {
    return library(folder + "/libcublasLt.so.11",
                   "long cublasLtGetVersion() { return " + std::to_string(version) + "; }" + more);
  }

  // Like the real one, it has no version of its own.
  std::string cublas(const std::string& lt, const std::string& called = "cublasLtGetVersion") {
    return library(
        folder_of(lt).substr(path("").size()) + "/libcublas.so.11",
        "long " + called + "(); void cublasGetVersion_v2(void*, int* v) { *v = " + called + "(); }",
        {lt, runpath("$ORIGIN")});
  }

  // Only the front file and libcudnn_ops_infer give a version.
  void cudnn_8(const std::string& folder, const std::string& minor) {
    library(folder + "/libcudnn.so.8", "");
    library(folder + "/libcudnn_ops_infer.so.8",
            "unsigned char cudnn_ops_infer_version[4] = {0, " + minor + ", 8};");
    library(folder + "/libcudnn_cnn_infer.so.8", "");
  }

  Words steps() const { return column(report()["plan"]["steps"], "text"); }
};

TEST_F(LibraryFiles, CublasAndCublasLtOfTwoReleasesAreToldApartWithNoVersionInTheirNames) {
  const Words command = job("open_in_turn", {cublas(cublas_lt("new", 111103))});
  run(command);
  EXPECT_THAT(finding_ids(), IsEmpty());

  env["LD_LIBRARY_PATH"] = folder_of(cublas_lt("old", 11401));
  EXPECT_THAT(run(command).err, HasSubstr("is version 11.11.3, but libcublasLt.so.11, which "
                                          "belongs to it, is version 11.4.1"));
  expect_fix_to_cure("library-mixed", command);
}

TEST_F(LibraryFiles, AnOldCublasLtIsTracedToThePackageThatLoadedIt) {
  const std::string rival =
      link_library("site/rival/rival.so", {cublas_lt("old", 11401), rpath(path("old"))});
  const std::string own =
      cublas_lt("site/nvidia/cublas/lib", 111003, "long cublasLtNew() {return 0;}");
  const Words command = job("open_in_turn", {rival, cublas(own, "cublasLtNew")});
  EXPECT_THAT(run(command).out, HasSubstr("undefined symbol: cublasLtNew"));
  EXPECT_EQ(finding("library-mixed")["evidence"]["path"], path("old/libcublasLt.so.11"));
  EXPECT_EQ(finding("library-mixed")["evidence"]["loaded_by"], rival);
  expect_fix_to_cure("library-mixed", command);
}

TEST_F(LibraryFiles, ASymbolThatPyTorchsFirstFileLacksIsNotTakenForALoadThatItRetries) {
  const std::string old = cublas_lt("old", 11401);
  const std::string own = cublas(cublas_lt("own", 111003, "void cublasLtNew() {}"));
  const std::string first = library("site/torch/lib/libtorch_global_deps.so",
                                    "void cublasLtNew(); void use() { cublasLtNew(); }",
                                    {own, path("own/libcublasLt.so.11"), rpath(path("own"))});
  run(job("open_in_turn", {link_library("rival.so", {old, rpath(path("old"))}), first}));
  EXPECT_EQ(finding("library-mixed")["evidence"]["path"], old);
}

TEST_F(LibraryFiles, OnePlanTakesAllOfCudnnFromOneFolder) {
  cudnn_8("wheel", "9");
  cudnn_8("system", "1");
  env["LD_LIBRARY_PATH"] = path("wheel");
  // The program's RPATH beats any search path, so only a preload can help.
  Words command = {link_program("main", {rpath(path("system"))}), path("wheel/libcudnn.so.8"),
                   "libcudnn_ops_infer.so.8"};
  run(command);
  EXPECT_THAT(steps(), ElementsAre(HasSubstr("LD_PRELOAD")));
  // The job had not yet asked for this part.
  command.emplace_back("libcudnn_cnn_infer.so.8");
  expect_fix_to_cure("library-mixed", command);
  EXPECT_THAT(run(command).out, HasSubstr("libcudnn_cnn_infer.so.8: " + path("wheel")));
}

TEST_F(LibraryFiles, TheNamesThatCudnnTriesForAPartAreOneRequest) {
  const std::string front = library("site-packages/app.libs/libcudnn.so.9", "");
  // The machine may have the real parts.
  library("site-packages/nvidia/cudnn/lib/libcudnn_part.so.9", "");
  const std::string module = library("site-packages/app/module.so",
                                     "void* dlopen(const char*, int);"
                                     "__attribute__((constructor)) void start() { dlopen(\"" +
                                         front + "\", 0x102); }");
  run(job("open_in_turn", {module, "libcudnn_part.so.9", "libcudnn_part.so"}));
  EXPECT_THAT(complaints(), ElementsAre("library-off-path"));
  EXPECT_THAT(steps(), ElementsAre(AllOf(StartsWith("export LD_LIBRARY_PATH="),
                                         HasSubstr("site-packages/nvidia/cudnn/lib"))));
}

TEST_F(LibraryFiles, AProgramThatIsNoFrameworkGetsItsCudnnWithItsCuda) {
  const std::string provider = link_library(
      "provider.so", {library("gone/libcublas.so.11", ""), library("gone/libcudnn.so.8", "")});
  std::filesystem::remove_all(path("gone"));
  run(job("open_in_turn", {provider}));
  EXPECT_THAT(steps(), ElementsAre(AllOf(HasSubstr("cudatoolkit=11.8"), HasSubstr("cudnn>=8,<9")),
                                   StartsWith("export LD_LIBRARY_PATH=")));
  EXPECT_EQ(report()["plan"]["verified"], true);
}

TEST_F(LibraryFiles, TheHostsDriverIsFoundBesideAContainersCompatDriver) {
  const Words soname = {"-Wl,-soname,libcuda.so.1"};
  link(library("lib/libcuda.so.530.30.02", "int cuInit() { return 804; }", soname),
       "lib/libcuda.so.1");
  const std::string own = library("lib/libcuda.so.525.60.13", "int cuInit() { return 0; }", soname);
  env["LD_LIBRARY_PATH"] = path("lib");
  run(job("start_cuda"));
  EXPECT_THAT(steps(), ElementsAre(AllOf(StartsWith("export LD_PRELOAD="), HasSubstr(own))));
  expect_fix_to_cure("driver-mismatch", job("start_cuda"));
}

TEST_F(LibraryFiles, TheCudaOfPtxasIsKnownBeforeAnythingFails) {
  Framework jax;
  jax.name = FrameworkName::kJax;
  jax.version = "0.6.2";
  jax.cuda = {{12}};
  const Words variables = {"PATH=" + folder_of(PTXAS)};
  EXPECT_THAT(
      run_unguarded({PTXAS, "--version"}).out,
      HasSubstr("release " + find_xla_tools(jax, variables).value().ptxas_cuda.text() + ","));
}

}  // namespace
}  // namespace tfguard::test
