// Whether a process is running, gone or out of sight, and what that means for lists and pruning.

#include <csignal>
#include <filesystem>

#include "forensics/trace/folder.h"
#include "tests/sim/client.h"
#include "tests/support/site_test.h"

namespace tfguard::test {
namespace {

JOB(multiply_then_stay) {
  sim::Client().multiply();
  std::puts("done");
  pause();
}

class Whereabouts : public SiteTest {
 protected:
  void SetUp() override {
    if (run_unguarded({"unshare", "-rmupf", "--mount-proc", "true"}).status != 0)
      GTEST_SKIP() << kCannotMount;
  }

  static Words in_container(Words command) {
    command.insert(command.begin(), {"unshare", "-rpf", "--kill-child", "--mount-proc"});
    return command;
  }

  Words on_another_node(const std::string& script, Words command = {}) const {
    write("boot", "another kernel\n");
    command.insert(
        command.begin(),
        {"unshare", "-rmu", "sh", "-c",
         "hostname n07; mount --bind boot /proc/sys/kernel/random/boot_id; " + script, "sh"});
    return command;
  }

  Words states() const { return column(listed()["jobs"], "state"); }
};

TEST_F(Whereabouts, ContainersThatShareANameAndAPidAreToldApart) {
  Child first(in_container(job("multiply_then_stay")), of_job(""), path("."));
  ASSERT_TRUE(first.wait_for_output("done"));
  Words dying = job("multiply_then_stay");
  dying.insert(dying.begin(), {"sh", "-c", "\"$@\"; true", "sh"});
  Child(in_container(dying), of_job("", {{"SIM_KILL", "cublasSgemmStridedBatched"}}), path("."))
      .wait();
  EXPECT_THAT(states(), ElementsAre("running", "failed"));
  EXPECT_THAT(tfguard({"prune", "site", "--keep", "0"}).out, HasSubstr("Kept 1 trace of jobs"));
  EXPECT_THAT(states(), ElementsAre("running"));
}

TEST_F(Whereabouts, ADeathOnAnotherNodeIsUnknownThoughItsParentEndedWell) {
  write("train.py", R"(
import ctypes, os, standin
ctypes.CDLL("libcuda.so.1")
if os.fork() == 0:
    gpu = standin.Gpu()
    gpu.multiply(gpu.filled(1), gpu.filled(1))
    os.kill(os.getpid(), 9)
os.wait()
)");
  write("clock.c",
        "#include <time.h>\n#include <unistd.h>\n#include <sys/syscall.h>\n"
        "int clock_gettime(clockid_t which, struct timespec* time) {\n"
        "  int result = syscall(SYS_clock_gettime, which, time);\n"
        "  if (which == CLOCK_REALTIME) time->tv_sec -= 3600;\n  return result;\n}\n");
  run_unguarded({"gcc", "-shared", "-fPIC", "clock.c", "-o", "an-hour-ago.so"});
  const Environment variables = of_job("1", {{"PYTHONPATH", built("sim/site-packages")},
                                             {"LD_PRELOAD", path("an-hour-ago.so:") + shim()}});
  Child(on_another_node("/usr/bin/python3 -B train.py"), variables, path(".")).wait();
  EXPECT_THAT(states(), ElementsAre("unknown"));
  EXPECT_THAT(run_unguarded(on_another_node(built("tfguard") + " list")).out,
              HasSubstr(" failed "));
}

TEST_F(Whereabouts, RanksThatWereKilledElsewhereCostLaterJobsNoTrace) {
  env.erase("TFGUARD_DIR");
  env["TFGUARD_KEEP"] = "10M";
  const std::string folder = path(".local/state/tfguard");
  Child(on_another_node("for rank in $(seq 12); do \"$@\"; done", job("multiply_then_stay")),
        of_job("1", {{"SIM_KILL", "cublasSgemmStridedBatched"}}), path("."))
      .wait();
  run_unguarded({"sh", "-c", "touch -d '3 hours ago' $0/*", folder});
  for (int id = 2; id < 7; ++id) run_job(std::to_string(id));
  EXPECT_THAT(traces_in(folder), SizeIs(12 + 5));
  EXPECT_LT(std::stoi(run_unguarded({"du", "-sk", folder}).out), 10 << 10);

  EXPECT_THAT(tfguard({"prune", folder, "--keep", "0"}).out, HasSubstr("Kept 12 traces of jobs"));
  run_unguarded({"sh", "-c", "touch -d '3 days ago' $0/*", folder});
  EXPECT_THAT(tfguard({"prune", folder, "--keep", "0"}).out, HasSubstr("12 of them with errors"));
}

}  // namespace
}  // namespace tfguard::test
