// The cuDNN rule, with a stand-in for TensorFlow. tests/real has the real one.

#include "tests/sim/client.h"
#include "tests/support/linking_test.h"

namespace tfguard::test {
namespace {

// Loads the framework, has it open a cuDNN, and asks the version as TensorFlow does.
JOB(start_framework) {
  sim::find<void(const char*)>(sim::load(arguments[0]), "open_and_tell")(arguments[1].c_str());
  std::fputs("first op\n", stderr);
  void* cudnn = sim::load(arguments[1], RTLD_NOW | RTLD_NOLOAD);
  for (int part = 0, value = 0; part < 3 && arguments.size() == 2; ++part)
    sim::find<int(int, int*)>(cudnn, "cudnnGetProperty")(part, &value);
}

class Cudnn : public LinkingTest {
 protected:
  void install(const std::string& release, const std::string& cuda, const std::string& cudnn,
               const Words& flags = {}) {
    std::filesystem::remove_all(path("env"));
    framework_ = link_library(site_ + "tensorflow/libtensorflow_framework.so", flags);
    write(site_ + "tensorflow_gpu-" + release + ".dist-info/METADATA", "");
    write(site_ + "tensorflow/python/platform/build_info.py",
          "build_info = {'cuda_version': '" + cuda + "', 'cudnn_version': '" + cudnn + "'}");
    soname_ = "libcudnn.so." + cudnn.substr(0, 1);
  }

  Words command() const { return job("start_framework", {framework_, soname_}); }

  Json findings_with(const std::string& version) {
    link(built("sim/cudnn-" + version + "/libcudnn.so." + version), "lib/" + soname_);
    env["LD_LIBRARY_PATH"] = path("lib");
    EXPECT_EQ(run(command()).status, 0);
    // A link to another major is misnamed too, which is not what these tests are about.
    Json findings = report()["findings"];
    if (!findings.empty() && findings[0]["id"] == "library-misnamed") findings.erase(0);
    return findings;
  }

  void expect_the_fix_to_work() { expect_fix_to_cure("cudnn-mismatch", command()); }

 private:
  std::string site_ = "env/lib/python3.8/site-packages/";
  std::string framework_;
  std::string soname_;
};

TEST_F(Cudnn, EachReleaseHasItsOwnRule) {
  struct Case {
    const char* release;
    const char* compiled;
    const char* loaded;
    bool fits;
  };
  for (const Case& c : {Case{"1.7.0", "7.0.3", "7.0.5", true},
                        {"1.7.0", "7.0.5", "7.6.5", false},
                        {"1.8.0", "7.0.5", "7.6.5", true},
                        {"1.15.5", "7.6.0", "7.0.5", false},
                        {"1.15.5", "7.6.0", "8.2.1", false},
                        {"2.6.2", "8.2.4", "8.2.1", true},
                        {"2.6.2", "8.2.1", "8.9.7", true},
                        {"2.6.2", "8.2.1", "8.0.5", false},
                        {"2.6.2", "8.2.1", "9.3.0", false}}) {
    install(c.release, "10.0", c.compiled);
    EXPECT_EQ(findings_with(c.loaded).empty(), c.fits)
        << c.release << " " << c.compiled << " " << c.loaded;
  }
}

TEST_F(Cudnn, AMismatchIsLoggedAtLoadWithTheCopyThatLost) {
  install("2.2.0", "9.2", "7.6.5");
  env["LD_LIBRARY_PATH"] = sim_path({"cudnn-7.0.5", "cudnn-7.6.5"});
  const std::string log = run(command()).err;
  const std::string before_first_op = log.substr(0, log.find("first op"));
  EXPECT_THAT(before_first_op, HasSubstr("TensorFlow 2.2.0, built for CUDA 9.2 and cuDNN 7.6.5\n"));
  EXPECT_THAT(before_first_op, HasSubstr("error cudnn-mismatch: TensorFlow needs cuDNN 7.6 or a "
                                         "later 7.x, but 7.0.5 was loaded\n"));
  EXPECT_THAT(before_first_op,
              HasSubstr("libcudnn.so.7.6.5 fits, but it comes later in the search"));
  EXPECT_EQ(count_of("cudnn-mismatch", without_verdicts(log)), 1);
  expect_the_fix_to_work();
}

TEST_F(Cudnn, AFittingCopyInTheToolkitIsFoundThoughItWasNotSearched) {
  install("2.2.0", "9.2", "7.6.5");
  env["LD_LIBRARY_PATH"] = sim_path({"cudnn-7.0.5"});
  env["CUDA_HOME"] = folder_of(link(built("sim/cudnn-7.6.5"), "toolkit/lib64"));
  EXPECT_THAT(run(command()).err,
              HasSubstr("libcudnn.so.7.6.5 fits, but it is not on the search path"));
  expect_the_fix_to_work();
}

TEST_F(Cudnn, TheFixIsQuotedForTheShell) {
  install("2.2.0", "9.2", "7.6.5");
  const std::string fitting =
      copy(built("sim/cudnn-7.6.5/libcudnn.so.7"), "it's 库\n`x`/libcudnn.so.7");
  env["LD_LIBRARY_PATH"] = sim_path({"cudnn-7.0.5"}) + ":" + folder_of(fitting);
  run(command());
  expect_the_fix_to_work();
}

TEST_F(Cudnn, AnRpathIsNotFoughtWithLdLibraryPath) {
  install("2.2.0", "9.2", "7.6.5", {rpath(sim_path({"cudnn-7.0.5"}))});
  run(command());
  EXPECT_THAT(report()["findings"][0]["fixes"][0]["text"], StartsWith("export LD_PRELOAD="));
  expect_the_fix_to_work();
}

TEST_F(Cudnn, APreloadedCopyIsReplaced) {
  install("2.2.0", "9.2", "7.6.5");
  env["LD_PRELOAD"] = built("sim/cudnn-7.0.5/libcudnn.so.7");
  run(command());
  expect_the_fix_to_work();
}

TEST_F(Cudnn, ACopyThatAnotherPackageLoadedFirstIsTracedToIt) {
  install("2.2.0", "9.2", "7.6.5", {runpath(sim_path({"cudnn-7.6.5"}))});
  env["LD_LIBRARY_PATH"] = "";
  const std::string other = link_library(
      "libother.so", {runpath(sim_path({"cudnn-7.0.5"})), built("sim/cudnn-7.0.5/libcudnn.so.7")});
  env["LD_PRELOAD"] = other;
  run(command());
  EXPECT_THAT(column(report()["libraries"], "found_by"), ElementsAre("runpath", "already-loaded"));
  EXPECT_THAT(tfguard({"report"}).out,
              HasSubstr("fits, but libother.so had already loaded the other copy"));
  expect_the_fix_to_work();
}

TEST_F(Cudnn, AnEstimateIsLikelyAndSaysWhereItIsFrom) {
  install("2.6.2", "11.2", "8");
  EXPECT_THAT(column(findings_with("8.0.5"), "confidence"), ElementsAre("likely"));
  EXPECT_EQ(report()["framework"]["cudnn"], "8.1");
  EXPECT_EQ(report()["framework"]["cudnn_source"], "table");

  write("env/conda-meta/tensorflow-base-2.6.2-cuda112_1.json",
        R"({"depends": ["cudnn >=8.2.1.32,<9.0a0"]})");
  EXPECT_THAT(column(findings_with("8.0.5"), "confidence"), ElementsAre("likely"));
  EXPECT_EQ(report()["framework"]["cudnn"], "8.2.1");
  EXPECT_EQ(report()["framework"]["cudnn_source"], "package");
}

TEST_F(Cudnn, TheTableSaysNothingOfAnUnofficialBuild) {
  install("2.2.0", "9.2", "7");
  EXPECT_THAT(findings_with("7.0.5"), IsEmpty());
  EXPECT_THAT(column(findings_with("8.0.5"), "confidence"), ElementsAre("proven"));
}

TEST_F(Cudnn, TheLibrarysAnswerOutranksItsName) {
  install("2.6.2", "11.2", "8.2.1");
  env["LD_LIBRARY_PATH"] = path("lib");
  link(copy(built("sim/cudnn-8.0.5/libcudnn.so.8"), "lib/libcudnn.so.8.9.7"), "lib/libcudnn.so.8");
  EXPECT_THAT(run(command()).err, HasSubstr("but 8.0.5 was loaded\n"));
  EXPECT_EQ(report()["libraries"][0]["version"], "8.0.5");

  link(copy(built("sim/cudnn-8.9.7/libcudnn.so.8"), "lib/libcudnn.so.8.0.5"), "lib/libcudnn.so.8");
  const std::string log = run(command()).err;
  EXPECT_THAT(log, HasSubstr("but 8.0.5 was loaded (likely)"));
  EXPECT_THAT(log, HasSubstr("withdrawn"));
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_F(Cudnn, LearningTheVersionCallsNothing) {
  install("2.6.2", "11.2", "8.9.0");
  env["SIM_LOG"] = path("calls");
  Words without_questions = command();
  without_questions.emplace_back("ask nothing");
  EXPECT_THAT(run(without_questions).err, HasSubstr("cudnn-mismatch"));
  EXPECT_FALSE(read_file(path("calls")));
}

TEST_F(Cudnn, AnotherPackagesCudnnOfAnotherMajorIsNoMismatch) {
  install("2.6.2", "11.2", "8.2.1");
  env["LD_PRELOAD"] = built("sim/cudnn-9.3.0/libcudnn.so.9");
  run(command());
  EXPECT_THAT(column(report()["libraries"], "version"), ElementsAre("9.3.0", "8.2.1"));
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_F(Cudnn, AnOlderOneThatAnotherPackageOpensLaterIsNoMismatch) {
  install("2.6.2", "11.2", "8.2.1");
  run({link_program("main"), command()[3], "libcudnn.so.8",
       built("sim/cudnn-8.0.5/libcudnn.so.8")});
  EXPECT_THAT(column(report()["libraries"], "version"), ElementsAre("8.2.1", "8.0.5"));
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_F(Cudnn, AFolderThatTheLoaderCannotListIsReachedByALink) {
  for (const Words& flags : {Words{}, {rpath(sim_path({"cudnn-7.0.5"}))}}) {
    install("2.2.0", "9.2", "7.6.5", flags);
    copy(built("sim/cudnn-7.6.5/libcudnn.so.7"), "my $5 kit/lib64/libcudnn.so.7");
    env["CUDA_HOME"] = path("my $5 kit");
    env["LD_LIBRARY_PATH"] = sim_path({"cudnn-7.0.5"});
    run(command());
    expect_the_fix_to_work();
  }
}

TEST_F(Cudnn, OneThatIsTooNewIsMetWithTheNextReleaseNotAnOlderCudnn) {
  install("1.7.0", "9.0", "7.0.5");
  std::filesystem::rename(path("env/lib/python3.8"), path("env/lib/python3.6"));
  env["LD_LIBRARY_PATH"] = sim_path({"cudnn-7.1.2"});
  run(job("start_framework",
          {path("env/lib/python3.6/site-packages/tensorflow/libtensorflow_framework.so"),
           "libcudnn.so.7"}));
  EXPECT_THAT(column(finding("cudnn-mismatch")["fixes"], "text"),
              ElementsAre(HasSubstr("tensorflow-gpu==1.8.0")));
}

TEST_F(Cudnn, OneForAnotherCudaMajorIsWrongButALaterMinorIsNot) {
  install("2.6.2", "11.2", "8.2.1");
  env["LD_LIBRARY_PATH"] = sim_path({"cudnn-for-12020", "cudnn-for-11030"});
  EXPECT_THAT(run(command()).err,
              HasSubstr("was built for CUDA 12.2, but TensorFlow was built for CUDA 11.2"));
  EXPECT_THAT(finding_ids(), ElementsAre("cudnn-wrong-cuda"));
  expect_fix_to_cure("cudnn-wrong-cuda", command());
}

JOB(create_cudnn) {
  sim::find<int(int)>(sim::load("libcuda.so.1"), "cuInit")(0);
  void* handle = nullptr;
  sim::find<int(void**)>(sim::load("libcudnn.so.8"), "cudnnCreate")(&handle);
}

TEST_F(Cudnn, OneForANewerCudaThanTheDriverRunsExplainsItsFailedHandle) {
  env["LD_LIBRARY_PATH"] = sim_path({"driver-8.0", "cudnn-for-11030"});
  env["SIM_FAIL"] = "cudnnCreate=1";
  run(job("create_cudnn"));
  EXPECT_THAT(finding_ids(), ElementsAre("cudnn-wrong-cuda", "call-failed"));
  EXPECT_EQ(finding("cudnn-wrong-cuda")["confidence"], "proven");
  EXPECT_EQ(finding("call-failed")["cause"], "cudnn-wrong-cuda");
}

TEST_F(Cudnn, ALinkedCudnnIsJudgedAtImport) {
  install("1.7.0", "", "", {built("sim/cudnn-7.6.5/libcudnn.so.7")});
  EXPECT_THAT(run({link_program("main"), command()[3]}).err,
              HasSubstr("TensorFlow needs cuDNN 7.0.x, but 7.6.5 was loaded (likely)"));
}

}  // namespace
}  // namespace tfguard::test
