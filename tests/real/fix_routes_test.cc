#include "tests/real/real_fix.h"

namespace tfguard::test {
namespace {

using FixRoutes = RealFix;

TEST_F(FixRoutes, NativeTrainsAndItsLocksBuildTheSameAgain) {
  fix("native", "V100");
  ASSERT_EQ(last.status, 0) << last.err;
  expect_to_train();
  const Outcome again =
      run_unguarded({"sh", "-c",
                     "micromamba create -qy -p $PWD/again --file new/conda.lock >&2 && "
                     "again/bin/python -m pip install -q --no-cache-dir --no-deps -r "
                     "new/requirements.lock >&2 && "
                     "again/bin/python -m pip freeze"});
  EXPECT_THAT(again.out, HasSubstr("tensorflow-gpu==1.14.0")) << again.err;
  EXPECT_EQ(again.out, run_unguarded({"new/env/bin/python", "-m", "pip", "freeze"}).out);
}

TEST_F(FixRoutes, CompatTrainsTheSameCodeOnTensorFlow2) {
  fix("compat", "A100");
  ASSERT_EQ(last.status, 0) << last.err;
  expect_to_train();
  EXPECT_EQ(inside("import tensorflow as tf; print(tf.__version__)").out, "2.6.5\n");
}

TEST_F(FixRoutes, TheCpuNeedsNoCudaEvenForAWheelThatHasGpuCode) {
  write("job/requirements.txt", "tensorflow==1.15.0\nscipy\n");
  fix("cpu", "A100");
  ASSERT_EQ(last.status, 0) << last.err;
  expect_to_train();
}

TEST_F(FixRoutes, CondasOwnEntriesAndConstraintsOnIndirectPackagesAreKept) {
  write("job/environment.yml", "dependencies:\n- libgcc-ng=7.2\n- jq=1.6\n- no-such-package\n");
  write("job/requirements.txt", "-c limits.txt\ntensorflow==1.14.0\nscipy\n");
  write("job/limits.txt", "werkzeug==0.14.1\nflask==1.0\n");
  EXPECT_EQ(fix("cpu", "A100")["moved"][0]["from"], "no-such-package");
  ASSERT_EQ(last.status, 0) << last.err;
  EXPECT_THAT(*read_file(path("new/conda.lock")), HasSubstr("/jq-1.6-"));
  EXPECT_THAT(*read_file(path("new/requirements.lock")),
              testing::AllOf(HasSubstr("\nwerkzeug==0.14.1\n"), Not(HasSubstr("flask"))));
}

// The wheel is a stand-in with no TensorFlow in it, so the proof must fail.
TEST_F(FixRoutes, NvidiasBuildComesFromAFolderAndIsNotTakenOnTrust) {
  const std::string records = "nvidia_tensorflow-1.15.5+nv22.1.dist-info";
  write(records + "/METADATA",
        "Metadata-Version: 2.1\nName: nvidia-tensorflow\nVersion: 1.15.5+nv22.1\n");
  write(records + "/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
  write(records + "/RECORD", "");
  write("wheels/README", "");
  run_unguarded({"/usr/bin/python3", "-m", "zipfile", "-c",
                 "wheels/nvidia_tensorflow-1.15.5+nv22.1-py3-none-any.whl", records});
  const Json attempt = fix("nvidia", "A100", {"--wheels", "wheels"});
  EXPECT_TRUE(is_folder(path("new/env/lib/python3.8/site-packages/" + records))) << last.err;
  EXPECT_THAT(*read_file(path("new/fix.log")), Not(HasSubstr("nvidia.com")));
  EXPECT_THAT(last.err, HasSubstr("not verified"));
  EXPECT_EQ(attempt["proof"]["imports"]["result"], "failed");
  EXPECT_FALSE(is_present(path("new/activate")));
}

}  // namespace
}  // namespace tfguard::test
