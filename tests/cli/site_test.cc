// A folder that a whole site writes to: its list, its cards, its metrics and its retention.

#include "tests/support/site_test.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "forensics/trace/folder.h"

namespace tfguard::test {
namespace {

using Site = SiteTest;
using testing::AllOf;
using testing::ContainsRegex;

Environment wrong_on(const std::string& card) {
  return {{"SIM_CARD", card}, {"SIM_WRONG", "5% off"}};
}

TEST_F(Site, TheListHasARowForEachJob) {
  run_job("1");
  run_job("2", {{"USER", "bob"}, {"SLURM_PROCID", "0"}});
  run_job("2", {{"USER", "bob"}, {"SLURM_PROCID", "1"}, {"SIM_POISON", "nan"}, {"SIM_CARD", "3"}});
  run_job("3", {{"SIM_KILL", "cublasSgemmStridedBatched"}});
  run_job("");
  run_job("");
  const Json jobs = listed()["jobs"];
  EXPECT_THAT(column(jobs, "job"), ElementsAre("1", "2", "3", "null", "null"));
  EXPECT_THAT(column(jobs, "state"), ElementsAre("ok", "failed", "failed", "ok", "ok"));
  EXPECT_THAT(column(jobs, "cause"),
              ElementsAre("null", "nonfinite-output", "job-failed", "null", "null"));
  EXPECT_EQ(jobs[1]["processes"], 2);
  EXPECT_TRUE(jobs[2]["gpu"].contains("uuid")) << "a killed job has a card too";
  EXPECT_THAT(
      tfguard({"list"}).out,
      ContainsRegex(
          "\n2 +bob +[-0-9]+ [:0-9]+ .* failed +[^ ]+ +2x demo healthy +nonfinite-output\n"));

  EXPECT_THAT(column(listed({"--failed"})["jobs"], "job"), ElementsAre("2", "3"));
  EXPECT_THAT(column(listed({"--user", "bob"})["jobs"], "job"), ElementsAre("2"));
  EXPECT_THAT(listed({"--user", std::to_string(getuid())})["jobs"], SizeIs(5));
  EXPECT_THAT(tfguard({"prune", "site", "--older-than", "2199-01-01"}).err,
              HasSubstr("is in the future"));
  EXPECT_THAT(tfguard({"prune", "site", "--older-than", "6M"}).err, HasSubstr("instead of months"));
  EXPECT_THAT(listed({"--since", "1h"})["jobs"], SizeIs(5));
  EXPECT_THAT(listed({"--since", "2100-01-01"})["jobs"], IsEmpty());
  EXPECT_THAT(tfguard({"list", "--since", "30"}).err, HasSubstr("Use an age with its unit"));
  EXPECT_THAT(tfguard({"list", "--redact"}).out, AllOf(HasSubstr("user-"), Not(HasSubstr("bob"))));

  const std::string pid = jobs[0]["pid"].dump();
  EXPECT_THAT(tfguard({"report", "--pid", pid}).out,
              AllOf(StartsWith("Process " + pid), HasSubstr("job 1 of ann, started 20")));
  EXPECT_EQ(tfguard({"report", "--pid", "1"}).err, "tfguard: no trace belongs to process 1\n");
  EXPECT_THAT(tfguard({"report", "site"}).out,
              HasSubstr("5 jobs of 2 users: 2 failed, 3 ok\n  JOB "));

  tfguard({"report", "site", "--html", "page.html"});
  const std::string page = *read_file(path("page.html"));
  EXPECT_THAT(page, HasSubstr("<title>tfguard: 5 jobs of 2 users"));
  EXPECT_EQ(count_of("<a href=", page), 5);
  EXPECT_THAT(
      page,
      ContainsRegex("href=\"#process-2\">2<.*<h2 id=process-2>Process [0-9]+ on [^<]*, rank 1"));
}

TEST_F(Site, ACardStandsOutOnlyIfItFailsAgainAndOthersDoNot) {
  run_job("1", wrong_on("3"));
  for (const char* id : {"2", "3", "4"}) run_job(id, {{"SIM_CARD", "5"}, {"TFGUARD_CHECK", "off"}});
  run_job("5", wrong_on("3"));
  EXPECT_THAT(listed()["suspect_gpus"], IsEmpty()) << "nothing was checked on the other card";
  for (const char* id : {"6", "7", "8"}) run_job(id, {{"SIM_CARD", "5"}});
  EXPECT_THAT(column(listed()["suspect_gpus"], "pci"), ElementsAre("0000:03:00.0"));
  EXPECT_THAT(tfguard({"report", "site"}).out,
              HasSubstr("gave wrong results in 2 of 2 jobs. With the same software, 1 other card "
                        "gave none in 3 jobs"));
  EXPECT_THAT(tfguard({"report", "--full", "site", "--job", "1"}).out,
              ContainsRegex("card: +GPU-[-0-9a-f]+ at 0000:03:00.0"));

  run_job("9", wrong_on("6"));
  run_job("10", wrong_on("7"));
  EXPECT_THAT(listed()["suspect_gpus"], IsEmpty()) << "most cards fail, so the software does";
  for (const char* id : {"11", "12"})
    run_job(id, {{"SIM_CARD", "8"}, {"SIM_FAIL", "cuStreamSynchronize=214"}});
  EXPECT_THAT(column(listed()["suspect_gpus"], "pci"), ElementsAre("0000:08:00.0"));
  EXPECT_THAT(listed({"--since", "2100-01-01"})["suspect_gpus"], IsEmpty());
  EXPECT_THAT(tfguard({"list"}).out,
              HasSubstr("Elsewhere, 3 other cards failed too. Drain this card"));
  for (const char* id : {"11", "12"})
    run_job(id, {{"SIM_CARD", "9"}, {"SIM_FAIL", "cuStreamSynchronize=214"}});
  EXPECT_THAT(tfguard({"list"}).out, HasSubstr("between its cards. Drain the node"));
}

TEST_F(Site, AJobThatEndsItsWorkersWithASignalIsHealthy) {
  write("pool.py", R"(
import multiprocessing, standin
def work(_):
    graph = standin.Graph()
    x = graph.gpu.filled(1)
    graph.matmul(x, x, 'dense')
    graph.run()
if __name__ == '__main__':
    work(0)
    with multiprocessing.get_context('spawn').Pool(2) as pool: pool.map(work, range(4))
)");
  env["PYTHONPATH"] = built("sim/site-packages");
  for (const char* id : {"1", ""})
    ASSERT_EQ(Child({"/usr/bin/python3", "pool.py"}, of_job(id), path(".")).wait().status, 0);
  const Json jobs = listed()["jobs"];
  EXPECT_THAT(column(jobs, "state"), ElementsAre("ok", "ok"));
  EXPECT_GT(jobs[0]["processes"], 1);
}

TEST_F(Site, RanksAreOneJobWhetherRunWrapsEachOrAll) {
  const std::string demo = built("sim/demo") + " healthy";
  for (const char* rank : {"0", "1"}) {
    run_unguarded({"env", "PMIX_NAMESPACE=7", std::string("PMIX_RANK=") + rank, built("tfguard"),
                   "run", built("sim/demo"), "healthy"});
  }
  tfguard({"run", "sh", "-c", "PMIX_NAMESPACE=8 " + demo + "; PMIX_NAMESPACE=9 " + demo});
  EXPECT_THAT(column(listed()["jobs"], "job"), ElementsAre("7", StartsWith("run-")));
}

TEST_F(Site, ADeathInsideACallIsPrunedAsAnError) {
  run_job("1", {{"SIM_KILL", "cublasSgemmStridedBatched"}});
  EXPECT_THAT(tfguard({"prune", "site", "--keep", "0"}).out, HasSubstr(", 1 of them with errors"));
}

TEST_F(Site, PruningDeletesOnlyWhatItHasReadAsATrace) {
  run_job("1");
  copy(traces_in(path("site")).at(0), "site/torn.tfguard.new");
  for (const char* name : {".tfguard", "notes.tfguard", "notes.tfguard.new"})
    write("site/" + std::string(name), "TFGUARD_LOG=warn\n");
  std::filesystem::create_directory(path("site/run-20240101_120000-3k2j"));
  run_unguarded({"sh", "-c", "touch -d '40 days ago' site/* site/.tfguard"});
  EXPECT_THAT(tfguard({"prune", "site", "--older-than", "30d"}).out,
              AllOf(StartsWith("Deleted 1 trace "), HasSubstr("Kept 2 files that cannot be read")));
  EXPECT_THAT(
      list_folder(path("site")),
      ElementsAre(".tfguard", "notes.tfguard", "notes.tfguard.new", "run-20240101_120000-3k2j"));
}

TEST_F(Site, AFaultyCardStillStandsOutAfterTheHealthyJobsArePruned) {
  for (const char* id : {"1", "2"}) run_job(id, wrong_on("7"));
  uint64_t limit = 500;
  for (const std::string& trace : traces_in(path("site"))) limit += file_size(trace);
  for (const char* id : {"3", "4", "5", "6"}) run_job(id, {{"SIM_CARD", id}});
  const Json before = listed()["suspect_gpus"];
  ASSERT_THAT(before, SizeIs(1));
  tfguard({"prune", "site", "--keep", std::to_string(limit)});
  EXPECT_THAT(column(listed()["jobs"], "job"), ElementsAre("1", "2"));
  EXPECT_EQ(listed()["suspect_gpus"], before);
  for (const std::string& trace : traces_in(path("site"))) EXPECT_LE(file_size(trace), limit / 2);
}

TEST_F(Site, MetricsReplaceTheirFileInOneStep) {
  std::filesystem::create_directory(path("site"));
  const Words command = {"export", "--format", "prometheus", "-o", "tfguard.prom"};
  ASSERT_EQ(tfguard(command).status, 0);
  EXPECT_THAT(*read_file(path("tfguard.prom")), HasSubstr("tfguard_jobs{state=\"failed\"} 0\n"));
  std::filesystem::create_hard_link(path("tfguard.prom"), path("being-read"));
  run_job("1", wrong_on("3"));
  run_job("2", wrong_on("3"));
  ASSERT_EQ(tfguard(command).status, 0);
  EXPECT_THAT(*read_file(path("tfguard.prom")),
              ContainsRegex("tfguard_findings.finding=\"wrong-result\",severity=\"error\",host=\"[^"
                            "\"]+\",gpu=\"GPU-[^\"]+\". 2\n"));
  EXPECT_THAT(*read_file(path("being-read")), Not(HasSubstr("wrong-result")));
  EXPECT_THAT(list_folder(path(".")), Contains(StartsWith("tfguard.prom")).Times(1));
}

TEST_F(Site, PruningAThousandRanksOfSeveralUsersLosesNoError) {
  run_job("1", {{"SIM_POISON", "nan"}, {"TFGUARD_DIR", path("failed")}});
  run_job("2", {{"TFGUARD_DIR", path("healthy")}});
  for (int rank = 0; rank < 1000; ++rank) {
    const std::string kind = rank % 20 == 0 ? "failed" : "healthy";
    const std::string trace =
        copy(traces_in(path(kind)).at(0), "site/" + std::string(rank % 3 == 0 ? "run-1/" : "") +
                                              kind + std::to_string(rank) + ".tfguard");
    if (getuid() != 0) continue;
    ASSERT_EQ(chown(trace.c_str(), 60001 + rank % 4, 60010), 0);
  }
  const std::string notes = write("site/notes.txt", "mine");
  link(path("healthy"), "site/elsewhere");
  const auto count = [&](const std::string& kind) {
    return count_of(kind, run_unguarded({"find", "site", "-name", "*.tfguard"}).out);
  };
  EXPECT_THAT(tfguard({"prune", "site", "--keep", "500K", "--dry-run"}).out,
              HasSubstr("Would delete"));
  EXPECT_EQ(count(".tfguard"), 1000);
  EXPECT_THAT(tfguard({"prune", "site", "--keep", "500K"}).out,
              HasSubstr(", 0 of them with errors"));
  EXPECT_EQ(count("failed"), 50);
  EXPECT_THAT(count("healthy"), AllOf(testing::Gt(0), testing::Lt(150)));

  run_unguarded({"touch", "-d", "40 days ago", "site/failed20.tfguard"});
  EXPECT_THAT(tfguard({"prune", "site", "--older-than", "30d"}).out,
              StartsWith("Deleted 1 trace "));
  EXPECT_EQ(tfguard({"prune", "site", "--keep", "0"}).status, 0);
  EXPECT_EQ(count(".tfguard"), 0);
  EXPECT_TRUE(is_readable(notes));
  EXPECT_THAT(traces_in(path("healthy")), SizeIs(1));
  EXPECT_THAT(tfguard({"prune", "site"}).err, HasSubstr("needs --older-than, --keep or both"));
}

}  // namespace
}  // namespace tfguard::test
