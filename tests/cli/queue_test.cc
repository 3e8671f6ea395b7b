// Telling the jobs of a cluster apart.

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "cli/report/short_command.h"
#include "tests/support/site_test.h"

namespace tfguard::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using Queue = SiteTest;

TEST_F(Queue, ARowHasTheCommandTheHostAndTheDeathIn120Columns) {
  env["PYTHONPATH"] = built("sim/site-packages");
  write("train.py", "import standin\nstandin.Gpu()\nraise KeyError(1)\n");
  const std::string long_word(300, 'x');
  Child({"/usr/bin/python3", "-u", path("train.py"), "--lr=3", long_word},
        of_job("8812", {{"USER", long_word}}), path("."))
      .wait();
  env["SIM_KILL"] = "cublasSgemmStridedBatched";
  tfguard({"run", built("sim/demo"), "healthy"});
  const Words lines = split(trimmed(tfguard({"list"}).out), "\n");
  EXPECT_THAT(lines, testing::Each(SizeIs(testing::Le(120))));
  const std::string host = split(host_name(), ".").front().substr(0, 7);
  EXPECT_THAT(lines, ElementsAre(StartsWith("JOB "),
                                 AllOf(HasSubstr(host), HasSubstr(" train.py --lr=3 "),
                                       EndsWith("job-failed: KeyError at train.py:3")),
                                 AllOf(StartsWith("run-"), EndsWith("job-failed: SIGKILL"))));
  EXPECT_THAT(column(listed()["jobs"], "death"), ElementsAre("KeyError", "SIGKILL"));
  EXPECT_THAT(tfguard({"report", "--job", "8812"}).out, HasSubstr("xxx ...\n"));
  EXPECT_THAT(tfguard({"report", "--job", "8812", "--full"}).out, HasSubstr("--lr=3 " + long_word));
}

TEST(ShortCommands, StartWithWhatTellsJobsApart) {
  const std::pair<const char*, const char*> cases[] = {
      {"/env/bin/python -u -W ignore /code/train.py --lr 3", "train.py --lr 3"},
      {"python3 -m pkg.train --config a.py", "-m pkg.train --config a.py"},
      {"python -Bc open('a/b')", "-Bc open('a/b')"},
      {"python pkg/", "pkg/"},
      {"python /env/bin/torchrun --nproc 2 train.py -v", "train.py -v"},
      {"python", "python"}};
  for (const auto& [command, in_short] : cases)
    EXPECT_EQ(command_in_short(split(command, " ")), in_short);
}

TEST_F(Queue, UnderRunTheCauseIsTheRankThatRaised) {
  env["PYTHONPATH"] = built("sim/site-packages");
  write("rank.py", "import standin, sys\nstandin.Gpu()\nif sys.argv[1] == '1': raise KeyError\n");
  tfguard({"run", "sh", "-c", "/usr/bin/python3 rank.py 0; /usr/bin/python3 rank.py 1"});
  EXPECT_THAT(tfguard({"list"}).out, HasSubstr("job-failed: KeyError at rank.py:3"));
}

TEST_F(Queue, TheCommandsInAVerdictAreAboutItsOwnJob) {
  run_job("1", {{"SIM_POISON", "nan"}});
  EXPECT_THAT(tfguard({"report"}).out, HasSubstr("more:   tfguard report --full"));
  run_job("2");
  EXPECT_THAT(tfguard({"report", "--job", "1"}).out, HasSubstr("the same command, with --full"));
}

TEST_F(Queue, WideLettersKeepTheColumnsInLine) {
  run_job("1", {{"USER", "张三"}});
  run_job("2", {{"USER", "anne"}});
  EXPECT_THAT(tfguard({"list"}).out,
              AllOf(ContainsRegex("张三  [0-9]"), ContainsRegex("anne  [0-9]")));
}

TEST_F(Queue, ArrayTasksAndRequeuedJobsAreToldApart) {
  run_job("71", {{"SLURM_ARRAY_JOB_ID", "70"}, {"SLURM_ARRAY_TASK_ID", "1"}});
  run_job("72", {{"SLURM_ARRAY_JOB_ID", "70"}, {"SLURM_ARRAY_TASK_ID", "12"}});
  run_job("9", {{"SIM_POISON", "nan"}});
  run_job("9", {{"SLURM_RESTART_COUNT", "1"}});
  for (const char* index : {"1", "2"}) run_job("", {{"LSB_JOBID", "5"}, {"LSB_JOBINDEX", index}});
  const auto tasks = [&](const char* id) { return column(listed({"--job", id})["jobs"], "task"); };
  EXPECT_THAT(tasks("70"), ElementsAre("70_1", "70_12"));
  EXPECT_THAT(tasks("70_1"), ElementsAre("70_1"));
  EXPECT_THAT(tasks("72"), ElementsAre("70_12"));
  EXPECT_THAT(tasks("7"), IsEmpty());
  EXPECT_THAT(tasks("5"), ElementsAre("5[1]", "5[2]"));
  EXPECT_THAT(column(listed({"--job", "9"})["jobs"], "state"), ElementsAre("failed", "ok"));
  EXPECT_EQ(tfguard({"report", "--job", "9#1"}).status, 1);
  EXPECT_EQ(tfguard({"report", "--job", "9#2"}).status, 0);
}

TEST_F(Queue, ListAndReportTakeFilters) {
  run_job("1", {{"SIM_POISON", "nan"}});
  run_job("2", {{"USER", "bob"}});
  EXPECT_THAT(listed({"--host", host_name()})["jobs"], SizeIs(2));
  EXPECT_THAT(listed({"--host", host_name() + "0"})["jobs"], IsEmpty());
  EXPECT_THAT(listed({"--redact", "--user", "bob", "--host", host_name()})["jobs"], SizeIs(1));
  EXPECT_EQ(tfguard({"list", "--since", "2027-02-31"}).status, 2);
  EXPECT_EQ(tfguard({"report", "--user", "ann"}).status, 1);
  EXPECT_EQ(tfguard({"report", "site", "--user", "bob"}).status, 0);
  EXPECT_THAT(tfguard({"report", "--since", "1h"}).out, HasSubstr("2 jobs of 2 users"));
  EXPECT_EQ(tfguard({"report", "--user", "bob", "--since", "2100-01-01"}).err,
            "tfguard: no trace belongs to user bob since 2100-01-01 00:00\n");
}

TEST_F(Queue, DiffTakesJobIds) {
  run_job("1");
  run_job("2", {{"SIM_POISON", "nan"}});
  EXPECT_THAT(tfguard({"diff", "1", "2"}).out, HasSubstr("nonfinite-output"));
  env.erase("TFGUARD_DIR");
  EXPECT_EQ(tfguard({"diff", "--dir", "site", "1", "1"}).status, 0);
  EXPECT_EQ(tfguard({"diff", "--dir", "site", "1", "3"}).err,
            "tfguard: no trace belongs to job 3\n");
}

TEST_F(Queue, OneBadCardIsOneCause) {
  write("layers.py", R"(import standin, sys
graph = standin.Graph()
x = graph.gpu.filled(1)
graph.matmul(x, x, 'first_of_' + sys.argv[1])
graph.matmul(x, x, 'second_of_' + sys.argv[1])
graph.run()
)");
  env["PYTHONPATH"] = built("sim/site-packages");
  for (const char* id : {"1", "2"})
    Child({"/usr/bin/python3", "layers.py", id}, of_job(id, {{"SIM_WRONG", "5% off"}}), path("."))
        .wait();
  const Json all = Json::parse(tfguard({"report", "site", "--json"}).out);
  EXPECT_THAT(column(all["processes"][0]["findings"], "id"), Contains("wrong-result").Times(2));
  EXPECT_THAT(column(all["causes"], "id"), Contains("wrong-result").Times(1));
  EXPECT_EQ(all["causes"][0]["processes"], Json({0, 1}));
}

TEST_F(Queue, MetricsCarryTheirTimeAndAreNeverZerosForAMissingFolder) {
  run_job("1");
  const Words command = {"export", "--format", "prometheus", "-o", "jobs.prom"};
  ASSERT_EQ(tfguard(command).status, 0);
  const std::string metrics = *read_file(path("jobs.prom"));
  const Words words = split(metrics.substr(metrics.rfind("tfguard_export_timestamp")), " \n");
  EXPECT_NEAR(std::stod(words.at(1)), time(nullptr), 600);
  std::filesystem::rename(path("site"), path("unmounted"));
  EXPECT_EQ(tfguard(command).status, 2);
  EXPECT_EQ(read_file(path("jobs.prom")), metrics);
}

}  // namespace
}  // namespace tfguard::test
