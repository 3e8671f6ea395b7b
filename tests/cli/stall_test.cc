// Telling a stalled job from a busy one and from an idle one.

#include <csignal>
#include <filesystem>

#include "tests/sim/client.h"
#include "tests/support/site_test.h"

namespace tfguard::test {
namespace {

using testing::ContainsRegex;

// The arguments are the number of collectives to make, and what to do after them.
JOB(reduce_then) {
  const sim::Client gpu;
  const auto reduce = sim::find<int(void*, void*, size_t, int, int, void*, CUstream)>(
      sim::load(built("sim/nccl-2.21/libnccl.so.2")), "ncclAllReduce");
  for (int i = 0; i < std::stoi(arguments[0]); ++i)
    reduce(nullptr, nullptr, 0, 0, 0, nullptr, gpu.stream);
  gpu.multiply();
  const std::string& then = arguments[1];
  if (then == "poll" || then == "idle") setenv("SIM_FAIL", "cuStreamQuery=600", 1);
  if (then == "wait") setenv("SIM_HANG", "cuStreamSynchronize", 1);
  FIND(gpu.driver, cuStreamQuery)(gpu.stream);
  std::puts("started");
  if (then == "end") return;
  for (;; usleep(1000)) {
    if (then == "poll") FIND(gpu.driver, cuStreamQuery)(gpu.stream);
    if (then == "wait" || then == "work") gpu.wait();
  }
}

class Stalls : public SiteTest {
 protected:
  void start_rank(const std::string& id, int rank, const Words& arguments) {
    const auto& child = children_.emplace_back(
        std::make_unique<Child>(job("reduce_then", arguments),
                                of_job(id, {{"SLURM_PROCID", std::to_string(rank)}}), path(".")));
    ASSERT_TRUE(child->wait_for_output("started")) << child->so_far().err;
  }

 private:
  std::vector<std::unique_ptr<Child>> children_;
};

TEST_F(Stalls, TheListTellsThemApartAndNamesTheRankThatFellBehind) {
  start_rank("idle", 0, {"0", "idle"});
  start_rank("busy", 0, {"0", "work"});
  start_rank("polling", 0, {"0", "poll"});
  start_rank("uneven", 0, {"0", "work"});
  start_rank("uneven", 1, {"1", "wait"});
  for (int rank = 0; rank < 3; ++rank)
    start_rank("hung", rank, rank == 1 ? Words{"4", "idle"} : Words{"5", "wait"});
  EXPECT_THAT(column(listed()["jobs"], "state"), testing::Each("running"));
  sleep(2);
  const Json jobs = listed({"--stall", "1.5s"})["jobs"];
  EXPECT_THAT(column(jobs, "state"),
              ElementsAre("running", "running", "stalled", "running", "stalled"));
  EXPECT_THAT(column(jobs, "cause"),
              ElementsAre("null", "null", "job-stalled", "null", "job-stalled"));
  EXPECT_EQ(jobs[4]["ranks_behind"], Json({1}));
  EXPECT_THAT(tfguard({"list", "--stall", "1.5s"}).out,
              ContainsRegex("rank 1 on [^ ]+ fell behind: 4 collective calls, where others have "
                            "made 5\n.*thread: [0-9]+ is inside cuStreamSynchronize"));
  EXPECT_THAT(tfguard({"prune", "site", "--keep", "0"}).out, HasSubstr("Kept 8 traces"));
}

TEST_F(Stalls, AHungCollectiveGetsTheCausesThatThisMachineAllows) {
  for (int rank = 0; rank < 2; ++rank) start_rank("hung", rank, {"1", "wait"});
  sleep(1);
  const std::string list = tfguard({"list", "--stall", "0.5s"}).out;
  EXPECT_THAT(list, AllOf(HasSubstr("same collective"), HasSubstr("network interface")));
  // Each simulated process sees one GPU.
  EXPECT_THAT(list, Not(HasSubstr("IOMMU")));
}

TEST_F(Stalls, AnEarlierStepOfTheJobIsNotCompared) {
  for (const char* rank : {"0", "1", "2"}) {
    const Words arguments = {*rank == '2' ? "1" : "9", "end"};
    Child(job("reduce_then", arguments), of_job("1", {{"SLURM_PROCID", rank}}), path(".")).wait();
  }
  start_rank("1", 0, {"5", "wait"});
  start_rank("1", 1, {"4", "idle"});
  sleep(1);
  EXPECT_THAT(
      tfguard({"list", "--stall", "0.5s"}).out,
      ContainsRegex("  rank 1 on [^ ]+ fell behind: 4 collective calls, where others have made 5"));
}

TEST_F(Stalls, RunMentionsAJobThatUsesNoCpuButDoesNotCallItStalled) {
  write("train.py",
        "import os, standin\nstandin.Graph()\nread, write = os.pipe()\n"
        "if os.fork() == 0: os.close(write)\nos.read(read, 1)\n");
  env["PYTHONPATH"] = built("sim/site-packages");
  Child child({built("tfguard"), "run", "--stall", "0.5s", "/usr/bin/python3", "train.py"}, env,
              path("."));
  ASSERT_TRUE(child.wait_for_output("py-spy")) << child.so_far().err;
  EXPECT_THAT(child.so_far().err,
              AllOf(HasSubstr("no CPU time"), ContainsRegex("maybe: +a child was forked"),
                    Not(HasSubstr("queue"))));
  EXPECT_EQ(listed()["jobs"][0]["state"], "running");
  child.signal(SIGTERM);
  child.wait();
}

TEST_F(Stalls, RunSaysWhereAndLeavesTheJobRunning) {
  write("train.py",
        "import os, standin\ngraph = standin.Graph()\nx = graph.gpu.filled(1)\ngraph.matmul(x, x, "
        "'dense')\ngraph.run()\nos.environ['SIM_HANG'] = 'cublasGemmEx'\ngraph.run()\n");
  env["PYTHONPATH"] = built("sim/site-packages");
  Child child({built("tfguard"), "run", "--stall", "0.5s", "/usr/bin/python3", "train.py"}, env,
              path("."));
  ASSERT_TRUE(child.wait_for_output("py-spy")) << child.so_far().err;
  EXPECT_THAT(child.so_far().err, ContainsRegex("thread: [0-9]+ is inside cublasGemmEx, for op "
                                                "dense .MatMul. at train.py:4, on its run 2"));
  EXPECT_EQ(listed()["jobs"][0]["state"], "stalled");
  EXPECT_EQ(listed()["jobs"][0]["line"], "train.py:4");
  child.signal(SIGTERM);
  EXPECT_EQ(child.wait().status, 128 + SIGTERM);
  EXPECT_EQ(count_of("has made no progress", child.so_far().err), 1);
  EXPECT_EQ(listed()["jobs"][0]["state"], "failed");
  EXPECT_EQ(listed()["jobs"][0]["cause"], "job-stalled");
  EXPECT_THAT(tfguard({"report"}).out, HasSubstr("py-spy dump --native --pid PID"));
  const Json timeline = Json::parse(tfguard({"export", "--format", "perfetto"}).out);
  double longest_us = 0;
  for (const Json& event : timeline["traceEvents"]) {
    if (event["name"] == "cublasGemmEx") longest_us = std::max(longest_us, event.value("dur", 0.0));
  }
  EXPECT_GE(longest_us, 500'000) << "the call lasts as long as the stall that was recorded";
}

TEST_F(Stalls, AJobThatIsKilledInACallStillHasItsLine) {
  write("train.py",
        "import os, standin\ngraph = standin.Graph()\nx = graph.gpu.filled(1)\ngraph.matmul(x, x, "
        "'dense')\ngraph.run()\nos.environ['SIM_KILL'] = 'cublasGemmEx'\ngraph.run()\n");
  env["PYTHONPATH"] = built("sim/site-packages");
  run({"/usr/bin/python3", "train.py"});
  EXPECT_THAT(tfguard({"list"}).out, ContainsRegex("failed .* job-failed at train.py:4\n"));
}

TEST_F(Stalls, OnANetworkFileSystemRunShowsItToOtherNodes) {
  if (run_unguarded({"unshare", "-rmu", "mount", "-t", "ramfs", "none", "."}).status != 0)
    GTEST_SKIP() << kCannotMount;
  std::filesystem::create_directory(path("site"));
  // The other node has another name, and no access to the local copy.
  const char* script = R"(mount -t ramfs none site
    $0 run --no-report --stall 0.5s "$@" 2>log & run=$!
    for try in $(seq 600); do grep -q py-spy log && break; sleep 0.1; done
    unshare -mu sh -c "hostname login; mount -t tmpfs none tfguard-0; $0 list --json"
    kill $run; wait)";
  Words command = job("reduce_then", {"1", "wait"});
  command.insert(command.begin(), {"unshare", "-rm", "sh", "-c", script, built("tfguard")});
  EXPECT_THAT(run_unguarded(command).out, HasSubstr("\"state\":\"stalled\""));
}

}  // namespace
}  // namespace tfguard::test
