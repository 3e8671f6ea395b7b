// Traces on a file system that is not safe to map. ramfs stands in for NFS.

#include <filesystem>

#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

class NetworkFolder : public PythonTest {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(path("mount"));
    if (run_unguarded({"unshare", "-rm", "mount", "-t", "ramfs", "none", "mount"}).status != 0)
      GTEST_SKIP() << kCannotMount;
  }

  // Runs one op and then `rest`. A shell runs `afterwards`, and the traces are then kept.
  Outcome run_there(const std::string& rest, const std::string& afterwards) const {
    Words command = script(R"(
import ctypes, glob, os, resource, time, standin
graph = standin.Graph()
x = graph.gpu.filled(1)
graph.matmul(x, x, "first")
)" + rest);
    command.insert(command.begin(), {"unshare", "-rm", "sh", "-c",
                                     "mount -t ramfs none mount; TFGUARD_DIR=$PWD/mount \"$@\"; " +
                                         afterwards + "; cp -r mount traces",
                                     "sh"});
    return run(command);
  }

  static constexpr const char* kClearTheNode = "rm -r tfguard-0";
};

TEST_F(NetworkFolder, TheLastOpOfACrashSurvivesTheClearingOfTheNode) {
  run_there(
      "graph.run(); graph.close(); graph.matmul(x, x, 'last')\n"
      "for _ in range(20): graph.run(); time.sleep(0.05)\nctypes.string_at(0)",
      kClearTheNode);
  EXPECT_EQ(report()["last_op"]["op"], "last");
  EXPECT_EQ(report()["last_op"]["line"], 5);
  EXPECT_THAT(finding_ids(), ElementsAre("job-failed"));
}

TEST_F(NetworkFolder, SoDoesTheWordOfAParentThatEndedItsWorker) {
  run_there(R"(
import subprocess, sys
graph.run()
if len(sys.argv) > 1: print(flush=True); time.sleep(600)
worker = subprocess.Popen([sys.executable, __file__, "worker"], stdout=subprocess.PIPE)
worker.stdout.readline(); worker.terminate(); worker.wait()
)",
            kClearTheNode);
  EXPECT_THAT(processes(), SizeIs(2));
  EXPECT_THAT(tfguard({"list"}).out, HasSubstr(" ok "));
}

constexpr const char* kFailWithoutDescriptors = R"(
resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))
held = []
try:
    while True: held.append(os.dup(0))
except OSError: graph.run("first")
)";

TEST_F(NetworkFolder, AFailedSaveIsMadeUpForByTheNext) {
  run_there(
      kFailWithoutDescriptors + std::string("os.close(held[0]); time.sleep(0.2); graph.run()\n"
                                            "os.kill(os.getpid(), 9)"),
      kClearTheNode);
  EXPECT_THAT(finding_ids(), ElementsAre("nonfinite-output", "job-failed"));
}

TEST_F(NetworkFolder, IfNoSaveWorksTheCopyOnTheNodeStaysUntilItIsMerged) {
  EXPECT_THAT(run_there(kFailWithoutDescriptors, "true").err,
              HasSubstr("The whole trace is on this node"));
  EXPECT_THAT(finding_ids(), ElementsAre("nonfinite-output"));
  run_there(kFailWithoutDescriptors, built("tfguard") + " run true; " + kClearTheNode);
  EXPECT_THAT(finding_ids(), ElementsAre("nonfinite-output"));
  EXPECT_EQ(report()["complete"], true);
}

TEST_F(NetworkFolder, AnEmptiedTraceIsWrittenAgain) {
  run_there("os.truncate(glob.glob('mount/*')[0], 0)\ngraph.run('first')\nos.abort()",
            kClearTheNode);
  EXPECT_THAT(finding_ids(), ElementsAre("nonfinite-output", "job-failed"));
  EXPECT_THAT(report()["trace_gaps"], IsEmpty());
}

}  // namespace
}  // namespace tfguard::test
