// Which traces stay in a capped folder, and who can find them.

#include <sys/stat.h>

#include <filesystem>

#include "forensics/trace/folder.h"
#include "tests/sim/client.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

JOB(multiply_and_maybe_stay) {
  sim::Client().multiply();
  std::puts("done");
  if (!arguments.empty()) pause();
}

class Pruning : public JobTest {
 protected:
  Pruning() {
    env.erase("TFGUARD_DIR");
    // A running process needs 1,408 KiB, and this leaves room for a few finished ones.
    env["TFGUARD_KEEP"] = "1418K";
  }

  // Runs one process of that job to its end, and returns its trace.
  std::string finish(const std::string& job_id, const Environment& faults = {}) {
    const Environment original = env;
    env.insert(faults.begin(), faults.end());
    env["SLURM_JOB_ID"] = job_id;
    run(job("multiply_and_maybe_stay"));
    env = original;
    return traces().back();
  }

  Words traces() const { return traces_in(path(".local/state/tfguard")); }

  const Environment error = {{"SIM_POISON", "nan"}};
  const Environment warning = {{"SIM_FAIL", "cuModuleLoadData=218"}};
};

TEST_F(Pruning, AnErrorOutlastsNewerWarnings) {
  const std::string failed = finish("1", error);
  for (int i = 2; i < 8; ++i) finish(std::to_string(i), warning);
  EXPECT_EQ(traces().front(), failed);
  EXPECT_LT(traces().size(), 6);
}

TEST_F(Pruning, ALargeJobKeepsAllItsOwnTracesAndEarlierErrors) {
  const std::string earlier_failure = finish("1", error);
  const std::string earlier_success = finish("2");
  finish("3", error);
  for (int rank = 1; rank < 6; ++rank) finish("3");
  EXPECT_THAT(traces(), SizeIs(7));
  EXPECT_THAT(traces(), Contains(earlier_failure));
  EXPECT_THAT(traces(), Not(Contains(earlier_success)));
  EXPECT_EQ(tfguard({"report"}).status, 1);
}

TEST_F(Pruning, AnotherJobKeepsItsFailedRankWhileItRuns) {
  env["TFGUARD_KEEP"] = "0";
  const std::string failed = finish("1", error);
  env["SLURM_JOB_ID"] = "1";
  auto rank = start(job("multiply_and_maybe_stay", {"stay"}));
  ASSERT_TRUE(rank->wait_for_output("done"));
  finish("2");
  EXPECT_THAT(traces(), Contains(failed));
  rank.reset();
  const std::string newest = finish("3");
  EXPECT_THAT(traces(), ElementsAre(newest));
}

TEST_F(Pruning, InALargeFolderEachStartReadsAFewTracesAndNoErrorIsLost) {
  env["TFGUARD_KEEP"] = "1500K";
  const std::string failed = copy(finish("1", error), "failed");
  const std::string healthy = copy(finish("2"), "healthy");
  for (int rank = 0; rank < 1000; ++rank)
    copy(rank % 10 == 0 ? failed : healthy, ".local/state/tfguard/" + std::to_string(rank) +
                                                (rank % 10 == 0 ? "-failed" : "") +
                                                "-other.tfguard");
  const Outcome traced = run_unguarded(
      {"strace", "-e", "trace=%file", "-E", "LD_PRELOAD=" + shim(), built("sim/demo"), "healthy"});
  EXPECT_THAT(count_of("-other.tfguard", traced.err),
              testing::AllOf(testing::Gt(0), testing::Lt(120)));
  for (int i = 0; i < 30; ++i) finish("3");
  EXPECT_LT(traces().size(), 900);
  EXPECT_THAT(traces(), Contains(HasSubstr("-failed")).Times(100));
}

TEST_F(Pruning, ALimitBelowTheSizeOfARunningTraceStillKeepsErrors) {
  env["TFGUARD_KEEP"] = "1M";
  const std::string failed = finish("1", error);
  finish("2");
  EXPECT_THAT(traces(), Contains(failed));
}

TEST_F(Pruning, AFolderOfNothingButErrorsHoldsItsLimitToo) {
  env["TFGUARD_KEEP"] = "200K";
  const std::string failed = finish("1", error);
  for (int i = 0; i < 200; ++i)
    copy(failed, ".local/state/tfguard/" + std::to_string(i) + ".tfguard");
  for (int id = 2; id < 30; ++id) finish(std::to_string(id), error);
  EXPECT_LT(traces().size() * file_size(traces().back()), 220 << 10);
}

class TwoUsers : public JobTest {
 protected:
  void SetUp() override {
    if (run_unguarded(as_user({"true"})).status != 0)
      GTEST_SKIP() << "NOT TESTED: acting as another user needs root";
    chmod(path("").c_str(), 0755);
    // The build folder may be closed to other users.
    for (const char* file : {"tfguard", "libtfguard.so", "sim/cuda-11.2/libcudart.so.11.0"})
      copy(built(file), "bin/" + std::string(file_name(file)));
    env["LD_LIBRARY_PATH"] = path("bin");
  }

  static Words as_user(Words command) {
    command.insert(command.begin(),
                   {"setpriv", "--reuid=60001", "--regid=60001", "--clear-groups"});
    return command;
  }

  void make_folder(const std::string& name, mode_t mode, uid_t owner = 0) const {
    std::filesystem::create_directory(path(name));
    ASSERT_EQ(chown(path(name).c_str(), owner, 60010), 0);
    chmod(path(name).c_str(), mode);
  }

  const Words touch_cuda = {"sh", "-c", "LD_PRELOAD=$LD_PRELOAD:libcudart.so.11.0 /bin/true"};

  Outcome run_as_user(const std::string& folder) {
    Words command = as_user({path("bin/tfguard"), "run", "--log", "off", "--dir", path(folder)});
    command.insert(command.end(), touch_cuda.begin(), touch_cuda.end());
    return run_unguarded(command);
  }
};

TEST_F(TwoUsers, RunReportsInASitesFolderThatUsersCannotList) {
  make_folder("traces", 03773);
  EXPECT_THAT(run_as_user("traces").err, HasSubstr("no findings"));
  EXPECT_EQ(report()["exit"]["status"], 0);
  struct stat trace {};
  stat(report()["trace"].get<std::string>().c_str(), &trace);
  EXPECT_EQ(trace.st_gid, 60010);
  EXPECT_NE(trace.st_mode & S_IRGRP, 0);
}

TEST_F(TwoUsers, ThereAUserCanReadTheReportOfAPlainPreloadAndNoOtherUserCan) {
  make_folder("traces", 03773);
  run_unguarded(as_user({"sh", "-c",
                         "umask 077; LD_PRELOAD=bin/libtfguard.so /usr/bin/python3 -c 'import "
                         "ctypes; ctypes.CDLL(\"libcudart.so.11.0\"); exit(1)'"}));
  for (const Words& command : {Words{"bin/tfguard", "report"}, {"bin/tfguard", "list", "traces"}})
    EXPECT_THAT(run_unguarded(as_user(command)).out, HasSubstr("job-failed"));
  const auto list_as = [&](const std::string& groups) {
    return run_unguarded({"setpriv", "--reuid=60002", "--regid=60002", groups, "bin/tfguard",
                          "list", "traces", "traces/user-60001"})
        .out;
  };
  EXPECT_THAT(list_as("--clear-groups"), Not(HasSubstr("job-failed")));
  EXPECT_THAT(list_as("--groups=60010"), HasSubstr("job-failed"));
}

TEST_F(TwoUsers, RunSaysWhyItHasNoReport) {
  make_folder("closed", 0755);
  EXPECT_THAT(run_as_user("closed").err, HasSubstr(path("closed") + ": Permission denied"));
}

TEST_F(TwoUsers, ReportNamesAFolderThatItCannotReadAndPassesAnEmptyOne) {
  make_folder("all", 01777);
  make_folder("all/closed", 0700);
  make_folder("all/empty", 0755);
  run_as_user("all/mine");
  for (const Words& folders : {Words{"all"}, Words{"all/closed", "all/empty", "all/mine"}}) {
    Words command = as_user({path("bin/tfguard"), "report", "--full"});
    command.insert(command.end(), folders.begin(), folders.end());
    const Outcome outcome = run_unguarded(command);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("cannot read the folder all/closed: Permission denied"));
    EXPECT_THAT(outcome.out, HasSubstr("libcudart.so.11.0 ->"));
    EXPECT_THAT(outcome.out, HasSubstr("This report is incomplete"));
  }
}

TEST_F(TwoUsers, RootLeavesNothingInAnotherUsersHome) {
  make_folder("home", 0755, 60001);
  for (const Words& variables :
       {Words{"HOME=" + path("home")}, Words{"HOME=/root", "XDG_STATE_HOME=" + path("home/state")}})
    EXPECT_EQ(TraceFolder::chosen_by(variables).path, "/root/.local/state/tfguard");
  EXPECT_EQ(TraceFolder::chosen_by(Words{"HOME=" + path("bin")}).path,
            path("bin/.local/state/tfguard"));
}

}  // namespace
}  // namespace tfguard::test
