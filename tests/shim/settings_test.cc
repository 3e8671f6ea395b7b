#include "forensics/settings.h"

#include "base/files.h"
#include "tests/sim/client.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

Settings parsed(const std::string& entry) { return Settings::parse(Words{"TFGUARD_" + entry}); }

TEST(SettingValues, AreTakenAsPeopleTypeThem) {
  for (const std::string yes : {"1", "true", " YES ", "On\r"})
    EXPECT_TRUE(parsed("DISABLE=" + yes).disabled) << yes;
  EXPECT_EQ(parsed("LOG= Warning").log_level, LogLevel::kWarn);
  EXPECT_EQ(parsed("EVERY= 16").sampling.every, 16);
  EXPECT_TRUE(parsed("EVERY=Budget").sampling.budgets_batched);
  for (const std::string budget : {"0.3%", " 0,3 % ", ".3%\r", "0.30％"})
    EXPECT_DOUBLE_EQ(parsed("BUDGET=" + budget).budget, 0.003) << budget;
  EXPECT_EQ(parsed("BUDGET=0").budget, 0);
  EXPECT_FALSE(parsed("CHECK=gemm, conv").checks_route(Route::kBatched));
  EXPECT_TRUE(parsed("CHECK=conv,Batched").checks_route(Route::kBatched));
  EXPECT_THAT(parsed("FAIL_ON=Error, cudnn_mismatch launch-failed,").fail_on,
              ElementsAre("cudnn-mismatch", "error", "launch-failed"));
  for (const auto& [size, bytes] : {std::pair{"0", 0},
                                    {"2048", 2048},
                                    {"500k", 500 << 10},
                                    {"100 MB", 100 << 20},
                                    {"1.5GiB", 3 << 29}}) {
    EXPECT_EQ(parsed(std::string("KEEP=") + size).keep_bytes, bytes) << size;
  }
  for (const char* entry :
       {"LOG=", "EVERY=AUTO", "CHECK=all", "FAIL_ON=none", "SYNC=0", "DISABLE=no"}) {
    EXPECT_THAT(parsed(entry).warnings, IsEmpty()) << entry;
  }
}

TEST(SettingValues, ABadOneGetsOneWarningWithTheChoicesAndTheDefault) {
  const std::pair<const char*, const char*> cases[] = {
      {"LOG=loud", "off, error, warn, info or debug"},
      {"KEEP=-1", "100M"},
      {"KEEP=1.2.3", "100M"},
      {"KEEP=5 parsecs", "100M"},
      {"KEEP=M", "100M"},
      {"EVERY=0", "auto"},
      {"BUDGET=0.5", "with its sign"},
      {"BUDGET=101%", "up to 100%"},
      {"BUDGET=-1%", "2%"},
      {"BUDGET=nan%", "2%"},
      {"EVERY=1e3", "auto"},
      {"CHECK=of", "batched, gemm and conv"},
      {"DISABLE=maybe", "true"},
      {"FAIL_ON=error,nan", "nonfinite-output"},
      {"IGNORE=error", "cudnn-mismatch"},
      {"SYNC=2", "true"},
      {"LOGG=off", "TFGUARD_LOG_FILE"}};
  const auto values = [](const Settings& s) {
    return std::tuple(s.disabled, s.log_level, s.keep_bytes, s.checks_route(Route::kBatched),
                      s.sampling.every, s.budget, s.fail_on, s.ignore);
  };
  for (const auto& [entry, choices] : cases) {
    const Settings settings = parsed(entry);
    EXPECT_THAT(settings.warnings, ElementsAre(HasSubstr(choices))) << entry;
    EXPECT_TRUE(values(settings) == values(Settings())) << entry;
  }
}

JOB(make_a_nan) {
  std::setvbuf(stdout, nullptr, _IOFBF, BUFSIZ);
  const sim::Client gpu;
  sim::succeed(chdir("/"));
  std::printf("before ");
  setenv("SIM_POISON", "nan", 1);
  gpu.multiply();
  std::printf("after");
}

using Setting = JobTest;

TEST_F(Setting, DisableInstallsNothingAndWritesNothing) {
  env["TFGUARD_DISABLE"] = "1";
  env["SIM_LOG"] = path("calls");
  EXPECT_EQ(run(job("make_a_nan")).err, "");
  EXPECT_FALSE(is_folder(path("traces")));
  EXPECT_THAT(*read_file(path("calls")), Not(HasSubstr("cuLaunchKernel")));
}

TEST_F(Setting, LogChangesWhatIsSaidButNotTheTrace) {
  env["TFGUARD_EVERY"] = "often";
  for (const auto& [level, errors, warnings, loads] : {std::tuple{"off", 0, 0, 0},
                                                       {"error", 1, 0, 0},
                                                       {"warn", 1, 1, 0},
                                                       {"info", 1, 1, 1},
                                                       {"debug", 1, 1, 1}}) {
    SCOPED_TRACE(level);
    env["TFGUARD_LOG"] = level;
    const std::string log = run(job("make_a_nan")).err;
    EXPECT_EQ(count_of("nonfinite-output", without_verdicts(log)), errors);
    EXPECT_EQ(count_of("TFGUARD_EVERY=often", log), warnings);
    EXPECT_EQ(count_of("libcuda.so.1 ->", log), loads);
    EXPECT_EQ(count_of("hooked", log) != 0, level == std::string("debug"));
    EXPECT_THAT(report()["libraries"], SizeIs(3));
    EXPECT_THAT(finding_ids(), ElementsAre("nonfinite-output"));
  }
}

TEST_F(Setting, LogFileIsAppendedToWhereverTheJobMoves) {
  write("log", "earlier\n");
  env["TFGUARD_LOG_FILE"] = "log";
  EXPECT_EQ(run(job("make_a_nan")).err, "");
  EXPECT_THAT(*read_file(path("log")),
              testing::AllOf(StartsWith("earlier\n[tfguard]"), HasSubstr("nonfinite-output")));
}

TEST_F(Setting, ALogFileThatCannotBeOpenedFallsBackToStderr) {
  env["TFGUARD_LOG_FILE"] = path("absent/log");
  const std::string log = run(job("make_a_nan")).err;
  EXPECT_EQ(count_of("cannot append to", log), 1);
  EXPECT_THAT(log, HasSubstr("nonfinite-output"));
}

TEST_F(Setting, FailOnEndsTheJobAtTheFinding) {
  for (const char* value : {"error", "nonfinite-output"}) {
    env["TFGUARD_FAIL_ON"] = value;
    const Outcome outcome = run(job("make_a_nan"));
    EXPECT_EQ(outcome.status, 86);
    EXPECT_EQ(outcome.out, "before ");
    EXPECT_THAT(tfguard({"report"}).out,
                HasSubstr("stopped by TFGUARD_FAIL_ON because of nonfinite-output"));
  }
  env["TFGUARD_FAIL_ON"] = "cudnn-mismatch";
  EXPECT_EQ(run(job("make_a_nan")).status, 0);
}

TEST_F(Setting, IgnoreKeepsAFindingOutOfTheLogAndFailOnButInTheTrace) {
  env["TFGUARD_FAIL_ON"] = "error";
  env["TFGUARD_IGNORE"] = "nonfinite-output";
  const Outcome outcome = run(job("make_a_nan"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, Not(HasSubstr("nonfinite-output")));
  EXPECT_THAT(finding_ids(), ElementsAre("nonfinite-output"));
}

}  // namespace
}  // namespace tfguard::test
