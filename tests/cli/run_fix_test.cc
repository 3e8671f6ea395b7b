// `tfguard run --fix`.
#include <sys/stat.h>

#include "base/files.h"
#include "tests/support/environment_test.h"
#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

// The job loads the stand-in for TensorFlow, which gets too old a cuDNN but never uses it.
class RunFix : public PythonTest {
 protected:
  RunFix() {
    env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.0.5", "cudnn-8.2.1"});
    script("import standin\nstandin.Graph()\nprint('trained on', input())");
  }
};

TEST_F(RunFix, AScriptRunsOnceAndToItsEndAndThePlanIsPrinted) {
  write("input", "data\n");
  const Outcome outcome =
      tfguard({"run", "--fix", "sh", "-c", interpreter + " train.py < input; rm input; echo sent"});
  EXPECT_EQ(outcome.out, "trained on data\nsent\n");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err,
              StartsWith("tfguard: --fix changes nothing, because sh is not a Python"));
  EXPECT_THAT(outcome.err,
              HasSubstr("fix:    export LD_LIBRARY_PATH=" + sim_path({"cudnn-8.2.1"})));
  EXPECT_THAT(outcome.err, Not(HasSubstr("permanent")));
}

TEST_F(RunFix, AJobWithoutATraceOrWithAFolderOfItsOwnIsNotEndedEither) {
  for (const char* folder : {"train.py/traces", "elsewhere"}) {
    EXPECT_EQ(tfguard({"run", "--fix", "env", "TFGUARD_DIR=" + path(folder), "sh", "-c",
                       "echo data | " + interpreter + " train.py"})
                  .out,
              "trained on data\n");
  }
}

class PredictedFix : public EnvironmentTest {
 protected:
  Outcome fix_with(const Words& folders) {
    make_environment();
    chmod(write("env/bin/python3.7", "#!/bin/sh\necho $LD_LIBRARY_PATH\n").c_str(), 0755);
    env["LD_LIBRARY_PATH"] = sim_path(folders);
    return tfguard({"run", "--fix", "env/bin/python"});
  }
};

TEST_F(PredictedFix, IsAppliedBeforeTheOnlyStart) {
  const Outcome outcome = fix_with({"cudnn-7.0.5", "cuda-10.0", "cudnn-7.6.5"});
  EXPECT_EQ(outcome.out, sim_path({"cudnn-7.6.5"}) + ":" + env["LD_LIBRARY_PATH"] + "\n");
  EXPECT_THAT(outcome.err, StartsWith("tfguard: to cure cudnn-mismatch, --fix applies: export"));
  EXPECT_THAT(outcome.err,
              EndsWith("batch script:\n  export LD_LIBRARY_PATH=" + sim_path({"cudnn-7.6.5"}) +
                       "${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\n"));
}

TEST_F(PredictedFix, IsNotAppliedIfItInstalls) {
  const Outcome outcome = fix_with({"cudnn-7.0.5", "cuda-10.0"});
  EXPECT_EQ(outcome.out, env["LD_LIBRARY_PATH"] + "\n");
  EXPECT_THAT(outcome.err, HasSubstr("because the plan needs more than variables"));
}

TEST_F(PredictedFix, LeavesAHealthyJobAlone) {
  const Outcome outcome = fix_with({"cuda-10.0", "cudnn-7.6.5"});
  EXPECT_EQ(outcome.out, env["LD_LIBRARY_PATH"] + "\n");
  EXPECT_EQ(outcome.err, "");
}

}  // namespace
}  // namespace tfguard::test
