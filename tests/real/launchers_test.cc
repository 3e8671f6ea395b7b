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
    const auto is_its_row = testing::AllOf(HasSubstr(listed["job"].get<std::string>()),
                                           HasSubstr("user" + std::to_string(number % 3)),
                                           HasSubstr(kind.cause), HasSubstr(kind.line));
    EXPECT_THAT(texts[0], Contains(is_its_row));
    const std::string card = "0000:0" + std::to_string(number % 5 == 1 ? 7 : number % 5);
    EXPECT_THAT(texts[1], Contains(testing::AllOf(is_its_row, HasSubstr(card))));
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

class Slurm : public Launchers {
 protected:
  void SetUp() override {
    env["PATH"] += ":/usr/sbin";
    if (getuid() != 0 ||
        run_unguarded({"unshare", "-n", "which", "slurmd", "slurmdbd", "mariadbd"}).status != 0)
      GTEST_SKIP() << "NOT TESTED: this needs root and Slurm, which scripts/test --heavy installs";
    const std::string prolog =
        "#!/bin/sh\necho \"export LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}" + shim() + "\"\n";
    chmod(write("prolog", prolog).c_str(), 0755);
  }

  static constexpr const char* kWithSlurm = SOURCE_FOLDER "/tests/real/with-slurm.sh";
};

TEST_F(Slurm, ATaskPrologWatchesEveryRank) {
  expect_both_to_be_singled_out(launch({"unshare", "-n", kWithSlurm, "srun", "-n", "4"}));
}

// Each job hangs in CUDA the first time, so that its trace cannot tell how it ended.
TEST_F(Slurm, SacctSettlesWhatTheTracesCannotAndTasksAreToldApart) {
  env["PATH"] = built("") + ":" + built("sim:") + env["PATH"];
  const char* script = R"sh(
    hang='[ "$SLURM_RESTART_COUNT" ] || export SIM_HANG=cuStreamSynchronize; exec demo healthy'
    traces() { until [ "$(ls traces | wc -l)" = $1 ]; do sleep 0.2; done; sleep 1; }
    sbatch --wait --array=3,4 --wrap 'demo healthy'
    cancelled=$(sbatch --parsable --wrap "$hang"); traces 3
    late=$(sbatch --parsable --time=9 --wrap "$hang"); traces 4
    requeued=$(sbatch --parsable --requeue --wrap "$hang"); traces 5
    scancel $cancelled
    scontrol update job $late EndTime=now+1
    scontrol requeue $requeued
    until [ "$(squeue -h -o %t -j $requeued)" = PD ]; do sleep 0.2; done
    scontrol update job $requeued StartTime=now
    traces 6
    until sacct -nX -j $late -o state | grep -q TIMEOUT; do sleep 0.5; done
    tfguard report --job $cancelled >reports
    tfguard report --job $late >>reports || echo "status $?" >>reports
    tfguard report --job $late --json --html late.html >late.json || true
    tfguard list --json >settled.json)sh";
  const Outcome outcome = run_unguarded({"unshare", "-n", kWithSlurm, "bash", "-exc", script});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json jobs = Json::parse(*read_file(path("settled.json")))["jobs"];
  EXPECT_THAT(column(jobs, "state"), ElementsAre("ok", "ok", "stopped", "failed", "stopped", "ok"));
  EXPECT_THAT(column(jobs, "task"), testing::IsSupersetOf({"1_3", "1_4", "5#2"}));
  EXPECT_EQ(jobs[3]["death"], "TIMEOUT");
  EXPECT_THAT(*read_file(path("reports")),
              testing::ContainsRegex("^note job-failed: Slurm [^\n]* CANCELLED\n.*\nerror "
                                     "job-failed: Slurm [^\n]* TIMEOUT\n.*status 1\n"));
  for (const char* file : {"late.json", "late.html"})
    EXPECT_THAT(*read_file(path(file)), HasSubstr("TIMEOUT"));
  const Json alone = Json::parse(tfguard({"list", "--json"}).out)["jobs"];
  EXPECT_EQ(alone[2]["state"], "failed") << "without sacct, it has only vanished";
}

}  // namespace
}  // namespace tfguard::test
