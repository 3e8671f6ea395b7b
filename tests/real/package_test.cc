// Each way to install, outside the checkout, with real TensorFlow on the simulated GPU.

#include <sys/stat.h>
#include <unistd.h>

#include "base/variables.h"
#include "tests/real/stacks.h"
#include "tests/support/readme.h"

namespace tfguard::test {
namespace {

class Packages : public RealTest {
 protected:
  Packages() {
    env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
    env["SIM_POISON"] = "nan";
    write("old.txt", "tensorflow-gpu==1.14\n");
    env["PYTHON"] = stack("tf-1.15.5/bin/python");
    env["JOB"] = SOURCE_FOLDER "/tests/real/job.py";
    if (!is_folder(built("dist"))) throw std::runtime_error("run scripts/package first");
    for (const std::string& file : list_folder(built("dist"))) copy(built("dist/" + file), file);
  }

  // `script` installs tfguard and runs the job under it.
  void expect_to_guard_the_job(const std::string& script, Words shell = {}) const {
    shell.insert(shell.end(), {"bash", "-ec",
                               script + "; tfguard fix --dry-run old.txt --gpu V100 --driver 535; "
                                        "tfguard report || tfguard path"});
    const Outcome outcome = run_unguarded(shell);
    EXPECT_THAT(outcome.err, HasSubstr("[tfguard]   cause:  cuBLAS produced it")) << outcome.out;
    EXPECT_THAT(outcome.out,
                testing::AllOf(HasSubstr("error nonfinite-output"), HasSubstr("cudatoolkit=10.0")));
    EXPECT_THAT(outcome.out, testing::AllOf(EndsWith("/lib/libtfguard.so\n"),
                                            Not(HasSubstr(built("libtfguard.so")))));
  }

  static constexpr const char* kJob = "; LD_PRELOAD=$(tfguard path) $PYTHON $JOB matmul";
};

TEST_F(Packages, TheTarballNeedsOnlyGlibcAndCarriesItsLicences) {
  expect_to_guard_the_job(install_command(".tar.gz") + kJob);
  const auto output_of = [&](const char* script) {
    return run_unguarded({"sh", "-c", script}).out;
  };
  EXPECT_EQ(output_of("readelf -d tfguard-*/bin/* tfguard-*/lib/* tfguard-*/libexec/*/gpu_check | "
                      "grep -E 'NEEDED|PATH' | grep -vE 'lib(c|m|dl|rt|pthread).so|ld-linux'"),
            "");
  for (const char* part : {"elfutils", "GPL-3", "gcc-runtime", "zlib", "zstd", "spdlog", "fmt",
                           "nlohmann", "cli11", "yaml-cpp", "toml", "versions"}) {
    EXPECT_THAT(output_of("ls tfguard-*/share/doc/tfguard/licenses"), HasSubstr(part));
  }
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"});
  env["CUBLAS"] = built("sim/cuda-11.2/libcublas.so.11");
  env["SIM_FAIL"] = "cuModuleLoadData=218";
  EXPECT_THAT(output_of("tfguard-*/libexec/tfguard/gpu-check --seconds 120"),
              HasSubstr("but got 218"));
}

TEST_F(Packages, TheTarballWorksUnderTheLoaderOfGlibc217) {
  ASSERT_EQ(run_unguarded({"cmake", "--build", built("package"), "--target", "doubles"}).status, 0);
  env["OLD"] = stack("../toolchain/x86_64-conda-linux-gnu/sysroot/lib64");
  env["SIM"] = built("package/sim");
  env["PYTHONHOME"] = stack("tf-1.15.5");
  // Python crashes if it is given to that loader as an argument, so copies name it instead.
  const std::string script = install_command(".tar.gz") + R"(; cp $PYTHON old-python
      for program in old-python tfguard-*/bin/tfguard; do patchelf --set-interpreter $OLD/ld-2.17.so $program; done
      export LD_LIBRARY_PATH=$OLD:$SIM/driver-12.4:$SIM/cuda-10.0:$SIM/cudnn-7.6.5:$PYTHONHOME/lib
      tfguard run --no-report ./old-python $JOB matmul)";
  expect_to_guard_the_job(script);
  EXPECT_EQ(report()["glibc"], "2.17");
}

TEST_F(Packages, TheTarballWorksForAnOrdinaryUser) {
  Words shell;
  if (getuid() == 0) shell = {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};
  chmod(path(".").c_str(), 0777);
  // That user may have no way into the checkout or the cache.
  ASSERT_EQ(run_unguarded({"cp", "-r", built("sim"), "."}).status, 0);
  env["LD_LIBRARY_PATH"] =
      "sim/driver-12.4:sim/cuda-11.2:sim/cudnn-8.2.1:sim/site-packages/tensorflow";
  expect_to_guard_the_job(install_command(".tar.gz") + "; LD_PRELOAD=$(tfguard path) sim/demo",
                          shell);
}

TEST_F(Packages, AfterTheDebTheBareNameWorks) {
  // Nothing outside the namespace changes.
  const std::string overlay =
      R"(mkdir -p layers; mount -t tmpfs none layers; for folder in /usr /var /etc; do
      mkdir -p layers$folder/{upper,work}
      mount -t overlay -o lowerdir=$folder,upperdir=layers$folder/upper,workdir=layers$folder/work none $folder; done)";
  if (run_unguarded({"unshare", "-m", "bash", "-ec", overlay}).status != 0)
    GTEST_SKIP() << kCannotMount;
  env["PATH"] += ":/usr/sbin:/sbin";
  expect_to_guard_the_job(overlay + "; sudo() { \"$@\"; }; " + install_command(".deb") +
                              "; LD_PRELOAD=libtfguard.so $PYTHON $JOB matmul",
                          {"unshare", "-m"});
}

TEST_F(Packages, TheRpmInstallsIntoAScratchRoot) {
  expect_to_guard_the_job(
      "rpm --root $PWD/root -i tfguard-*.rpm; PATH=$PWD/root/usr/bin:$PATH; "
      "LD_LIBRARY_PATH+=:$PWD/root/usr/lib64; LD_PRELOAD=libtfguard.so $PYTHON $JOB matmul");
  EXPECT_EQ(run_unguarded(
                {"sh", "-c", "rpm --root $PWD/root -e tfguard && find root/usr -name '*tfguard*'"})
                .out,
            "");
}

TEST_F(Packages, TheModuleWatchesJobsAndTheManualPageIsValid) {
  expect_to_guard_the_job(
      "tar xf tfguard-*.tar.gz; mandoc -Tlint -Wwarning tfguard-*/share/man/man1/tfguard.1; source "
      "/usr/share/modules/init/bash; module use $PWD/tfguard-*/share/modulefiles; module load "
      "tfguard; $PYTHON $JOB matmul");
}

TEST_F(Packages, TheWheelInstallsOnPython27And3) {
  EXPECT_THAT(list_folder(built("dist")),
              Contains(EndsWith("-py2.py3-none-manylinux2014_x86_64.whl")));
  expect_to_guard_the_job(stack("analysis/bin/python") + " -m venv new; source new/bin/activate; " +
                          install_command(".whl") + kJob);
  env["PATH"] = path(".local/bin:") + stack("python-2.7/bin:") + env["PATH"];
  env["PIP_USER"] = "1";
  expect_to_guard_the_job(install_command(".whl") + kJob);
}

TEST_F(Packages, CmakeInstalls) {
  expect_to_guard_the_job("cmake --install '" + built("") +
                          "' --prefix here; PATH=$PWD/here/bin:$PATH" + kJob);
}

TEST_F(Packages, CmakeHonoursItsUsualVariables) {
  const Words configure = {"cmake",
                           "-S",
                           SOURCE_FOLDER,
                           "-B",
                           "plain",
                           "-DBUILD_TESTING=OFF",
                           "-DCMAKE_INSTALL_LIBDIR=lib64"};
  env["CUDAToolkit_ROOT"] = path("nowhere");
  EXPECT_THAT(run_unguarded(configure).err, HasSubstr("bin/ptxas"));
  env["CUDAToolkit_ROOT"] = CUDA_FOLDER;
  ASSERT_EQ(run_unguarded(configure).status, 0);
  const std::string commands = *read_file(path("plain/compile_commands.json"));
  EXPECT_THAT(commands, testing::AllOf(HasSubstr(R"(\"lib64\\\")"), Not(HasSubstr("unit_tests"))));
  EXPECT_THAT(*read_file(path("plain/cmake_install.cmake")), HasSubstr("/lib64/libtfguard.so"));
}

// It builds the latest commit.
TEST_F(Packages, PipInstallsFromGit) {
  for (const std::string& variable : current_environment())
    env.insert({variable.substr(0, variable.find('=')), variable.substr(variable.find('=') + 1)});
  env["HOME"] = std::getenv("HOME");
  expect_to_guard_the_job(
      stack("analysis/bin/python") +
      " -m venv new; source new/bin/activate; pip install 'git+file://" SOURCE_FOLDER "'" + kJob);
}

}  // namespace
}  // namespace tfguard::test
