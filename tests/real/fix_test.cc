#include "tests/real/real_fix.h"

namespace tfguard::test {
namespace {

TEST_F(RealFix, OnTheCpuAnOldJobTrainsAndTheLockHasItsPackages) {
  const Json attempt = fix("cpu", "A100");
  ASSERT_EQ(last.status, 0) << last.err;
  EXPECT_EQ(attempt["moved"][0]["from"], "numpy==1.14.1");
  EXPECT_THAT(attempt["moved"][0]["reason"].dump(), HasSubstr("depends on numpy>=1.14.5"));
  EXPECT_EQ(attempt["proof"]["gpu"]["result"], "not run");
  expect_to_train();
  EXPECT_THAT(*read_file(path("new/requirements.lock")), HasSubstr("\nscipy==1.0.0\n"));
  EXPECT_THAT(*read_file(path("new/conda.lock")), HasSubstr("/python-3.6."));
  EXPECT_THAT(list_folder(path("job")), ElementsAre("model.py", "requirements.txt", "setup.py"));

  EXPECT_THAT(fix("cpu", "A100", {"--as-of", "2019-01-01"})["failure"].dump(),
              HasSubstr("another plan"));
  EXPECT_TRUE(is_present(path("new/activate")));

  // The second run goes on with the same Python, and a failure takes the finish away.
  write("job/extra.py", "import absent_everywhere\nFLAGS._parse_flags()\n");
  EXPECT_THAT(fix("cpu", "A100")["proof"]["imports"].dump(),
              testing::AllOf(HasSubstr("extra.py has import absent"),
                             HasSubstr("_parse_flags. Delete its call from extra.py")));
  EXPECT_EQ(last.status, 1);
  EXPECT_THAT(last.err, Not(HasSubstr("from conda-forge")));
  EXPECT_FALSE(is_present(path("new/activate")));
}

}  // namespace
}  // namespace tfguard::test
