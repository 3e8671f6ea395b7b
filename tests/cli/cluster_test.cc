// Reports on jobs that died or hang, and on many processes at once.

#include <csignal>
#include <thread>

#include "forensics/trace/folder.h"
#include "tests/sim/client.h"
#include "tests/support/job_test.h"
#include "tests/support/readme.h"

namespace tfguard::test {
namespace {

class Cluster : public JobTest {
 protected:
  // Leaves the trace of a stand-in TensorFlow in `folder`, as if from that host.
  void run_on(const std::string& host, const std::string& folder, const Environment& more = {}) {
    const Environment usual = env;
    for (const auto& [name, value] : more) env[name] = value;
    run({built("sim/demo"), "healthy"});
    env = usual;
    const std::string trace = traces_in(path("traces")).at(0);
    std::string bytes = image_of(trace);
    const std::string own = "\"host\":\"" + host_name() + "\"";
    const std::string wanted = "\"host\":\"" + host + "\"";
    // The padding keeps every offset, at the cost of a field that no test here reads.
    const size_t start = bytes.find("\"parent_pid\"");
    const size_t length = bytes.find(own) + own.size() - start;
    bytes.replace(start, length, wanted + std::string(length - wanted.size(), ' '));
    write(folder + "/" + std::string(file_name(trace)), bytes);
  }
};

JOB(hang_on_one_thread) {
  const sim::Client gpu;
  std::thread([] { sim::Client().multiply(); }).join();
  void* cudnn = sim::load(built("fixtures/libcudnn.so.7"));
  sim::find<int(void (*)())>(cudnn, "cudnnCallsBack")([] {
    std::puts("hanging");
    pause();
  });
}

TEST_F(Cluster, AReportShowsWhereAJobHangsAndAfterwardsWhereItDied) {
  env["SIM_DEFER"] = "1";
  Words command = job("hang_on_one_thread");
  command.insert(command.begin(), {built("tfguard"), "run", "--no-report"});
  Child child(command, env, path("."));
  ASSERT_TRUE(child.wait_for_output("hanging")) << child.so_far().err;
  EXPECT_THAT(tfguard({"report", "--full"}).out,
              testing::ContainsRegex("still running inside cudnnCallsBack.*has been in its last "
                                     "call.*cudnnCallsBack: did not return.*"
                                     "thread [0-9]+\n.*cublasSgemmStridedBatched: "
                                     "CUBLAS_STATUS_SUCCESS.*1 check still pending"));
  EXPECT_EQ(report()["running"], true);
  child.signal(SIGTERM);
  child.wait();
  EXPECT_THAT(tfguard({"report"}).out,
              HasSubstr("was ended by signal 15 (SIGTERM) inside cudnnCallsBack"));
  EXPECT_EQ(report()["exit"], Json::parse(R"({"status": null, "signal": 15, "is_own": true})"));
  EXPECT_THAT(column(report()["in_flight"], "function"), ElementsAre("cudnnCallsBack"));
}

TEST_F(Cluster, EachLaunchersJobAndRankAreKeptAndTheLogCarriesTheRank) {
  const Environment launchers[] = {{{"SLURM_JOB_ID", "7"}, {"SLURM_PROCID", "3"}},
                                   {{"PMIX_NAMESPACE", "7"}, {"OMPI_COMM_WORLD_RANK", "3"}},
                                   {{"PMI_JOBID", "7"}, {"PMI_RANK", "3"}},
                                   {{"TORCHELASTIC_RUN_ID", "7"}, {"RANK", "3"}},
                                   {{"SLURM_JOB_ID", "7"}, {"SLURM_PROCID", "0"}, {"RANK", "3"}}};
  const Environment usual = env;
  for (const Environment& launcher : launchers) {
    env = usual;
    env.insert(launcher.begin(), launcher.end());
    const std::string log = run({built("sim/demo")}).err;
    EXPECT_EQ(count_of("[tfguard] rank 3: ", log), count_of("\n", log));
    EXPECT_EQ(std::pair(report()["job"], report()["rank"]), std::pair(Json("7"), Json(3)));
  }
}

TEST_F(Cluster, TheOneHostWithAnotherCudnnStandsOutThoughItCausesNoFinding) {
  for (int job = 0; job < 12; ++job) {
    const bool is_odd = job % 6 == 5;
    run_on(is_odd ? "n07" : "n0" + std::to_string(job % 3), "all/user" + std::to_string(job % 2),
           {{"SLURM_JOB_ID", std::to_string(job)},
            {"LD_LIBRARY_PATH",
             sim_path({"driver-12.4", "cuda-11.2", is_odd ? "cudnn-8.9.7" : "cudnn-8.2.1"})}});
  }
  write("all/broken.tfguard", "text");
  const Outcome outcome = tfguard({"report", "all"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "tfguard: all/broken.tfguard is not a tfguard trace\n");
  EXPECT_THAT(outcome.out,
              StartsWith("12 processes of 12 jobs on 4 hosts: 0 with an error, 0 unfinished"));
  EXPECT_THAT(outcome.out,
              testing::ContainsRegex(
                  "libcudnn\n +these: [^\n]*8.9.7[^\n]*\n +others: [^\n]*8.2.1[^\n]*\n +in: "
                  "+process [0-9]+ of job 5 on n07, process"));
  EXPECT_EQ(count_of("\nProcess ", tfguard({"report", "--full", "all"}).out), 1);
  EXPECT_THAT(column(Json::parse(tfguard({"report", "all", "--json"}).out)["oddities"], "aspect"),
              ElementsAre("libcudnn"));
}

TEST_F(Cluster, ManyProcessesAreGroupedByCause) {
  run_on("n01", "one",
         {{"LD_LIBRARY_PATH", sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.0.5"})}});
  for (int i = 0; i < 70; ++i)
    link(traces_in(path("one")).at(0), "all/" + std::to_string(i) + ".tfguard");
  run_on("n02", "all");
  EXPECT_THAT(tfguard({"report", "all"}).out,
              HasSubstr("but 8.0.5 was loaded\n    in:     70 processes on n01\n"));
  const Json json = Json::parse(tfguard({"report", "all", "--json"}).out);
  EXPECT_THAT(json["processes"], SizeIs(71));
  EXPECT_THAT(json["processes"][0]["calls"], SizeIs(4));
  EXPECT_THAT(json["causes"][0]["processes"], SizeIs(70));
}

TEST_F(Cluster, TheRecipeGuardsGlibcProgramsAndLeavesMuslProgramsAlone) {
  write("hello.c", "#include <stdio.h>\nint main() { puts(\"hello\"); }\n");
  ASSERT_EQ(run_unguarded({"musl-gcc", "hello.c", "-o", "hello"}).status, 0);
  ASSERT_NE(run({path("hello")}).status, 0) << "the plain path is no longer a danger";

  copy(shim(), "site/lib/libtfguard.so");
  std::string recipe;
  for (const std::string& line : fenced_lines("docs/clusters.md", "sh")) recipe += line + "\n";
  for (size_t at = 0; (at = recipe.find("/opt/tfguard")) != std::string::npos;)
    recipe.replace(at, std::strlen("/opt/tfguard"), path("site"));
  const Outcome prolog = run_unguarded({"sh", "-ec", recipe});
  ASSERT_EQ(prolog.status, 0) << prolog.err;
  // Slurm takes each value as it stands, with no shell in between.
  for (const std::string& line : split(prolog.out, "\n")) {
    const Words parts = split(line, " =");
    if (parts.size() == 3) env[parts[1]] = parts[2];
  }

  std::string defaults;
  for (const std::string& line : fenced_lines("docs/clusters.md", "ini")) defaults += line + "\n";
  env["TFGUARD_CONFIG"] = write("tfguard.conf", defaults);

  const Outcome musl = run_unguarded({path("hello")});
  EXPECT_EQ(std::tuple(musl.status, musl.out, musl.err), std::tuple(0, "hello\n", ""));
  EXPECT_EQ(run_unguarded({built("sim/demo"), "healthy"}).err, "");
  EXPECT_EQ(report()["framework"]["name"], "tensorflow");
  EXPECT_GT(report()["coverage"]["checked"], 0);
}

}  // namespace
}  // namespace tfguard::test
