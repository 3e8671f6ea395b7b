// Four ranks under real launchers, wrapped as docs/clusters.md says.

#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

class Launchers : public JobTest {
 protected:
  Launchers() { env["OMPI_ALLOW_RUN_AS_ROOT"] = env["OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"] = "1"; }

  Outcome launch(Words command) const {
    command.insert(command.end(),
                   {SOURCE_FOLDER "/tests/real/rank.sh", built("sim/demo"), "healthy"});
    return run_unguarded(command);
  }

  void expect_both_to_be_singled_out(const Outcome& job) const {
    EXPECT_EQ(job.status, 0) << job.err;
    const std::string text = tfguard({"report", "traces"}).out;
    EXPECT_THAT(text,
                testing::ContainsRegex(
                    "^error cudnn-mismatch.*\n4 processes of job [^\n]* on 1 host: 2 with an "
                    "error, 1 unfinished\n\n"
                    "Causes\n  error cudnn-mismatch[^\n]*\n +in: +rank 1 on [^,\n]*\n"
                    "  error job-failed[^\n]*\n +in: +rank 2 on [^,\n]*\n\n"
                    "Processes that differ from the rest\n  libcudnn\n[^\n]*8.0.5[^\n]*\n[^\n]*\n "
                    "+in: +rank 1 on [^,\n]*\n\n"
                    "Unfinished\n[^\n]* inside cublasSgemmStridedBatched[^\n]*\n +in: +rank 2 on "
                    "[^,\n]*\n\n"))
        << job.err;
    EXPECT_THAT(job.err, HasSubstr("[tfguard] rank 1: error cudnn-mismatch"));
  }
};

TEST_F(Launchers, Mpirun) {
  expect_both_to_be_singled_out(
      launch({"mpirun", "--oversubscribe", "-n", "4", "-x", "LD_PRELOAD=" + shim()}));
}

TEST_F(Launchers, TwentyFiveMixedJobsGiveOneListAndOnePage) {
  struct Kind {
    const char* fault;
    const char* cause;
    const char* line;
  };
  const Kind kinds[] = {{"none", "", ""},
                        {"wrong", "wrong-result", "mixed_job.py:11"},
                        {"none", "", ""},
                        {"nan", "nonfinite-output", "mixed_job.py:11"},
                        {"raise", "job-failed", "mixed_job.py:16"}};
  copy(SOURCE_FOLDER "/tests/real/mixed_job.py", "mixed_job.py");
  env["PYTHONPATH"] = built("sim/site-packages");
  for (int number = 0; number < 25; ++number) {
    env["USER"] = "user" + std::to_string(number % 3);
    env["SIM_CARD"] = number % 5 == 1 ? "7" : std::to_string(number % 5);
    run_unguarded({"mpirun", "--oversubscribe", "-n", "2", "-x", "LD_PRELOAD=" + shim(), "sh", "-c",
                   "/usr/bin/python3 mixed_job.py $0 || true", kinds[number % 5].fault});
  }
  const Json list = Json::parse(tfguard({"list", "--json"}).out);
  ASSERT_THAT(list["jobs"], SizeIs(25));
  EXPECT_THAT(column(list["suspect_gpus"], "pci"), Contains("0000:07:00.0"));
  tfguard({"report", "traces", "--html", "page.html"});
  const Words texts[] = {split(tfguard({"list"}).out, "\n"),
                         split(*read_file(path("page.html")), "\n")};
  for (int number = 0; number < 25; ++number) {
    const Json& listed = list["jobs"][number];
    const Kind& kind = kinds[number % 5];
    EXPECT_EQ(listed["ranks"], 2);
    ASSERT_EQ(listed["state"], *kind.cause ? "failed" : "ok") << listed;
    if (!*kind.cause) continue;
    for (const Words& lines : texts) {
      EXPECT_THAT(lines,
                  Contains(testing::AllOf(
                      HasSubstr(listed["job"].get<std::string>()),
                      HasSubstr("user" + std::to_string(number % 3)), HasSubstr(kind.cause),
                      HasSubstr(kind.line),
                      HasSubstr("0000:0" + std::to_string(number % 5 == 1 ? 7 : number % 5)))));
    }
  }
}

TEST_F(Launchers, MpirunAsOnANetworkFileSystem) {
  if (run_unguarded({"unshare", "-rm", "mount", "-t", "ramfs", "none", "."}).status != 0)
    GTEST_SKIP() << kCannotMount;
  env["TFGUARD_DIR"] = path("shared");
  // Nothing on the node outlives the job, so the report has only what reached the shared folder.
  const char* script =
      "mkdir shared && mount -t ramfs none shared && \"$@\" && cp -r shared traces && rm -r "
      "tfguard-0";
  expect_both_to_be_singled_out(
      launch({"unshare", "-rm", "sh", "-c", script, "sh", built("tfguard"), "run", "--no-report",
              "mpirun", "--oversubscribe", "-n", "4"}));
}

TEST_F(Launchers, SlurmWithATaskProlog) {
  env["PATH"] += ":/usr/sbin";
  if (getuid() != 0 || run_unguarded({"unshare", "-n", "slurmd", "-V"}).status != 0) {
    GTEST_SKIP() << "NOT TESTED: this needs root and Slurm, which scripts/test --heavy installs";
  }
  chmod(write("prolog",
              "#!/bin/sh\necho \"export LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}" + shim() + "\"\n")
            .c_str(),
        0755);
  const char* with_slurm = SOURCE_FOLDER "/tests/real/with-slurm.sh";
  expect_both_to_be_singled_out(launch({"unshare", "-n", with_slurm, "srun", "-n", "4"}));
}

}  // namespace
}  // namespace tfguard::test
