// NVIDIA's own libraries, as far as they go without a GPU.

#include <sched.h>

#include "forensics/knowledge/status.h"
#include "tests/real/stacks.h"
#include "tests/sim/client.h"
#include "tests/support/loader_debug.h"

namespace tfguard::test {
namespace {

class RealLibraries : public RealTest {
 protected:
  // Returns the libraries that the job loaded by a search.
  Json expect_agreement_with_the_loader(const Words& command) {
    env["LD_DEBUG"] = "libs";
    const Outcome plain = run_unguarded(command);
    env.erase("LD_DEBUG");
    const Outcome guarded = run(command);
    EXPECT_EQ(guarded.status, 0) << guarded.err;
    EXPECT_EQ(guarded.out, plain.out);

    const Json process = report();
    Json searched = Json::array();
    for (const Json& library : process["libraries"]) {
      if (library["found_by"] == "already-loaded" || library["found_by"] == "path") continue;
      LoaderVerdict verdict = loader_verdict(plain.err, library["name"], path("."));
      // LD_DEBUG labels a folder by the first list that named it, but no RPATH counts beside a
      // RUNPATH.
      const std::string tags = run_unguarded({"readelf", "-d", library["requested_by"]}).out;
      if (verdict.rule == "rpath" && tags.find("(RUNPATH)") != std::string::npos)
        verdict.rule = "runpath";
      EXPECT_EQ(library["path"], verdict.path.empty() ? Json() : Json(verdict.path)) << library;
      EXPECT_EQ(library["found_by"], verdict.path.empty() ? Json() : Json(verdict.rule)) << library;
      if (!verdict.path.empty()) searched.push_back(library);
    }
    EXPECT_THAT(process["findings"], IsEmpty());
    return searched;
  }
};

TEST_F(RealLibraries, TheSearchModelAgreesOnCondasStackWithAndWithoutPythonsRpath) {
  // With a driver to be found, TensorFlow goes on to load the rest.
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"});
  for (const char* python : {"tf-2.6.2/bin/python", "tf-2.6.2/bin/python-without-rpath"}) {
    const Json libraries = expect_agreement_with_the_loader(python_job(python, "list_gpus"));
    EXPECT_THAT(libraries, SizeIs(11)) << python;
    EXPECT_EQ(row(libraries, "name", "libcudnn.so.8")["version"], "8.9.7");
    EXPECT_EQ(row(libraries, "name", "libcudnn.so.8")["version_source"], "binary");
    EXPECT_EQ(row(libraries, "name", "libcublasLt.so.11")["version"], "11.11.3.6");
  }
}

TEST_F(RealLibraries, TheSearchModelAgreesOnPipsStack) {
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"}) + ":" + stack("cuda-10.0/lib");
  const Json libraries =
      expect_agreement_with_the_loader(python_job("tf-1.15.5/bin/python", "list_gpus"));
  EXPECT_THAT(libraries, SizeIs(8));
  EXPECT_EQ(row(libraries, "name", "libcudnn.so.7")["version"], "7.6.5");
  EXPECT_EQ(row(libraries, "name", "libcudnn.so.7")["version_source"], "binary");
}

JOB(ask_cudnn) {
  std::printf("%zu", sim::find<size_t()>(sim::load(arguments[0]), "cudnnGetVersion")());
}

TEST_F(RealLibraries, Cudnn8StillFindsItsPartByItsOwnRunpath) {
  const Json libraries =
      expect_agreement_with_the_loader(job("ask_cudnn", {stack("tf-2.6.2/lib/libcudnn.so.8")}));
  EXPECT_EQ(row(libraries, "name", "libcudnn_ops_infer.so.8")["found_by"], "runpath");
  EXPECT_THAT(column(report()["calls"], "function"), ElementsAre("cudnnGetVersion"));
}

JOB(open_only) { sim::load(arguments[0]); }

TEST_F(RealLibraries, ACudnn8WithoutItsPartsIsNotMadeToAbort) {
  const std::string alone = copy(stack("tf-2.6.2/lib/libcudnn.so.8"), "libcudnn.so.8");
  EXPECT_NE(run_unguarded(job("ask_cudnn", {alone})).status, 0);
  EXPECT_EQ(run(job("open_only", {alone})).status, 0);
  EXPECT_THAT(column(report()["libraries"], "version"), ElementsAre("8"));
}

JOB(call_two_toolkits) {
  // As root, the real driver would leave a device node in /dev.
  unshare(CLONE_NEWUSER);
  for (const std::string& folder : arguments) {
    int number = 0;
    void* handle = nullptr;
    void* cublas = sim::load(folder + "/libcublas.so");
    const int counted =
        sim::find<int(int*)>(sim::load(folder + "/libcudart.so"), "cudaGetDeviceCount")(&number);
    sim::find<int(int, int*)>(cublas, "cublasGetProperty")(0, &number);
    std::printf("%d %d %d ", counted, number,
                sim::find<int(void**)>(cublas, "cublasCreate_v2")(&handle));
  }
}

TEST_F(RealLibraries, TwoToolkitsOnTheRealDriverAreEachRecordedInTheirOwnWords) {
  if (is_folder("/proc/driver/nvidia"))
    GTEST_SKIP() << "NOT TESTED: this expects a machine without a GPU";
  env["LD_LIBRARY_PATH"] = stack("driver/cuda-compat");
  const Words command = job("call_two_toolkits", {stack("cuda-10.0/lib"), stack("tf-2.6.2/lib")});
  EXPECT_EQ(run_unguarded(command).out, "38 10 1 100 11 1 ");
  EXPECT_EQ(run(command).out, "38 10 1 100 11 1 ");
  EXPECT_THAT(
      column(report()["calls"], "status"),
      ElementsAre("cudaErrorNoDevice", "CUBLAS_STATUS_SUCCESS", "CUBLAS_STATUS_NOT_INITIALIZED",
                  "cudaErrorNoDevice", "CUBLAS_STATUS_SUCCESS", "CUBLAS_STATUS_NOT_INITIALIZED"));
  EXPECT_EQ(row(report()["libraries"], "name", "libcuda.so.1")["version"], "575.57.8");
}

JOB(count_unhooked) {
  void* library = sim::load(arguments[0]);
  const std::string maps = *read_file("/proc/self/maps");
  const size_t line = maps.rfind('\n', maps.find("libtfguard.so")) + 1;
  const uintptr_t shim_start = std::stoull(maps.substr(line, 16), nullptr, 16);
  for (auto name = arguments.begin() + 1; name != arguments.end(); ++name) {
    if (reinterpret_cast<uintptr_t>(dlsym(library, name->c_str())) - shim_start > 1 << 20)
      std::puts(name->c_str());
  }
}

TEST_F(RealLibraries, EveryExportedFunctionLeadsThroughTheShim) {
  for (const char* library :
       {"cuda-10.0/lib/libcudart.so", "cuda-10.0/lib/libcublas.so", "cuda-10.0/lib/libcudnn.so",
        "tf-2.6.2/lib/libcudart.so", "tf-2.6.2/lib/libcublas.so", "tf-2.6.2/lib/libcublasLt.so",
        "tf-2.6.2/lib/libcudnn.so"}) {
    Words arguments = {stack(library)};
    for (const std::string& line :
         split(run_unguarded({"nm", "-D", "--defined-only", stack(library)}).out, "\n")) {
      if (line.find(" T cu") != std::string::npos) arguments.push_back(split(line, " @")[2]);
    }
    EXPECT_GT(arguments.size(), 150) << library;
    const Outcome outcome = run(job("count_unhooked", arguments));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out, "") << library;
  }
}

TEST_F(RealLibraries, EachReleaseIsReadFromTheBinary) {
  const std::pair<std::string, const char*> releases[] = {
      {"libcudart.so.11.0", "11.8"},  {"libcublasLt.so.11", "11.11.3"},
      {"libcublas.so.11", "11.11.3"}, {"libcufft.so.10", "10.9.0"},
      {"libcurand.so.10", "10.3.0"},  {"libcusolver.so.11", "11.4.1"},
      {"libcusparse.so.11", "11.7.5"}};
  for (const auto& [soname, release] : releases) {
    // The link hides the version in the file's name.
    const SourcedVersion version = library_version(link(stack("tf-2.6.2/lib/" + soname), soname));
    EXPECT_EQ(version.number.text(), release) << soname;
    EXPECT_EQ(version.source, VersionSource::kBinary) << soname;
  }
  EXPECT_EQ(cuda_of_library(path("libcublas.so.11")).text(), "11.8");
}

TEST_F(RealLibraries, StatusNamesAreTheLibrariesOwn) {
  const std::pair<const char*, const char*> namers[] = {
      {"cuda-10.0/lib/libcudart.so", "cudaGetErrorName"},
      {"tf-2.6.2/lib/libcudart.so", "cudaGetErrorName"},
      {"cuda-10.0/lib/libcudnn.so", "cudnnGetErrorString"},
      {"tf-2.6.2/lib/libcudnn.so", "cudnnGetErrorString"},
      {"tf-2.6.2/lib/libcublas.so", "cublasGetStatusName"}};
  for (const auto& [file, function] : namers) {
    Library library;
    library.name = file;
    library.version = library_version(real_path(stack(file)));
    const auto own_name = sim::find<const char*(int)>(sim::load(stack(file)), function);
    const std::string unknown = own_name(9999);
    for (int status = 0; status < 1000; ++status) {
      if (own_name(status) == unknown) continue;
      EXPECT_EQ(status_name(&library, status), own_name(status)) << file;
    }
  }
}

}  // namespace
}  // namespace tfguard::test
