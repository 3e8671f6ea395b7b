// Jobs end in every way and in every role. Each keeps its status and its output, each death is
// listed as failed, and no healthy job is.

#include <fmt/format.h>

#include <filesystem>
#include <random>

#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

struct Way {
  std::string code;
  bool is_healthy;
};

std::vector<Way> every_way() {
  std::vector<Way> ways = {{"pass", true},
                           {"os.execv('/bin/true', ['true'])", true},
                           {"libc.execlp(b'true', b'true', None)", true},
                           {"raise ValueError('bad label')", false},
                           {"libc.execle(b'/usr/bin/env', b'env', b'printenv', b'A', None, "
                            "(ctypes.c_char_p * 2)(b'A=1'))",
                            true},
                           {"os.abort()", false},
                           {"ctypes.string_at(0)", false},
                           {"libc.execl(b'/absent', None); ctypes.string_at(0)", false}};
  for (const char* exit : {"sys.exit", "os._exit", "libc.exit", "libc._Exit", "libc.quick_exit"}) {
    for (const int status : {0, 3})
      ways.push_back({fmt::format("{}({})", exit, status), status == 0});
  }
  for (const char* name : {"HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL",
                           "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM", "XCPU", "XFSZ", "SYS"})
    ways.push_back({fmt::format("die_of(signal.SIG{})", name), false});
  return ways;
}

// Its arguments are a role, the code that ends the process, and the number of steps before that.
constexpr const char* kJob = R"(
import ctypes, multiprocessing, os, resource, signal, sys, standin
role, ending, steps = sys.argv[1:]
libc = ctypes.CDLL(None)
def die_of(number):
    if number != signal.SIGKILL: signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
def train():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gpu = standin.Gpu()
    for step in range(int(steps)):
        gpu.multiply(gpu.filled(1), gpu.filled(1))
        gpu.wait()
        print("step", step, flush=True)
    print("still in a buffer")
    exec(ending, {**globals(), **locals()})
if __name__ == "__main__" and role == "main": train()
elif __name__ == "__main__":
    if "all" in role: os.setpgrp()
    if "watched" in role: ctypes.CDLL("libcuda.so.1")
    worker = multiprocessing.get_context(role.split()[0]).Process(target=train)
    worker.start()
    if "ends" in role:
        while not os.path.exists("ready"): worker.join(0.01)
        os.remove("ready")
        if "group" in role: os.killpg(worker.pid, signal.SIGTERM)
        elif "all" in role: signal.signal(15, signal.SIG_IGN); os.killpg(0, signal.SIGTERM)
        else: worker.kill() if "kills" in role else worker.terminate()
        if "twice" in role: worker.terminate()
    worker.join()
    print("the worker gave", worker.exitcode)
    sys.exit("fails" in role)
)";

class Endings : public PythonTest {
 protected:
  Words command_for(const std::string& role, const std::string& ending) {
    Words command = script(kJob);
    command.insert(command.end(),
                   {role == "stage" ? "main" : role, ending, std::to_string(1 + random_() % 5)});
    if (role == "stage")
      command.insert(command.begin(), {"sh", "-c", R"("$@"; echo "the stage gave $?")", "sh"});
    return command;
  }

  void expect_state(const Words& command, const std::string& state) {
    const Outcome plain = run_unguarded(command);
    for (const bool is_wrapped : {false, true}) {
      SCOPED_TRACE(testing::PrintToString(command) + (is_wrapped ? " under run" : ""));
      std::filesystem::remove_all(path("traces"));
      Words wrapped = command;
      wrapped.insert(wrapped.begin(), "run");
      const Outcome guarded = is_wrapped ? tfguard(wrapped) : run(command);
      EXPECT_EQ(guarded.status, plain.status) << guarded.err;
      EXPECT_EQ(guarded.out, plain.out);
      // Only `run` learns which signal it was.
      const bool is_stopped = is_wrapped && plain.status == 128 + SIGINT;
      EXPECT_THAT(column(Json::parse(tfguard({"list", "--json"}).out)["jobs"], "state"),
                  ElementsAre(is_stopped ? "stopped" : state));
      EXPECT_EQ(tfguard({"report"}).status, state == "ok" || is_stopped ? 0 : 1);
    }
  }

  void try_every_way(const Words& roles) {
    for (const auto& [code, is_healthy] : every_way())
      expect_state(command_for(roles[random_() % roles.size()], code),
                   is_healthy ? "ok" : "failed");
  }

  const Words workers = {"fork", "spawn", "forkserver", "fork watched", "spawn watched"};

 private:
  std::mt19937 random_{1};
};

TEST_F(Endings, OfTheMainProcess) { try_every_way({"main"}); }
TEST_F(Endings, OfAWorker) { try_every_way(workers); }
TEST_F(Endings, OfAStageOfAScript) { try_every_way({"stage"}); }

constexpr const char* kWait =
    "signal.pthread_sigmask(signal.SIG_BLOCK, [15]); open('ready', 'w').close(); "
    "signal.raise_signal(signal.sigwait([15])); signal.pthread_sigmask(signal.SIG_UNBLOCK, [15])";

TEST_F(Endings, AWorkerThatItsParentTerminatesIsHealthy) {
  for (const std::string& worker : workers)
    expect_state(command_for(worker + " ends", kWait), "ok");
}

TEST_F(Endings, SoIsOneThatItKillsOrThatAnswersWithAStatus) {
  expect_state(command_for("spawn ends kills", kWait), "ok");
  expect_state(
      command_for("fork ends kills twice", std::string("signal.signal(15, print); ") + kWait),
      "ok");
  expect_state(command_for("fork ends all", kWait), "ok");
  expect_state(command_for("spawn ends group", std::string("os.setsid(); ") + kWait), "ok");
  for (const char* answer :
       {"sys.exit(143)", "os._exit(15)", "libc._exit(15)", "(gpu.wait(), die_of(15))",
        "(signal.signal(15, signal.SIG_DFL), signal.raise_signal(15))"}) {
    expect_state(command_for("fork ends",
                             fmt::format("signal.signal(15, lambda *_: {}); {}", answer, kWait)),
                 "ok");
  }
}

TEST_F(Endings, OneThatSurvivesTheSignalAndThenFailsIsNot) {
  for (const char* failure : {"ctypes.string_at(0)", "raise OSError('the disk is full')"}) {
    expect_state(command_for("fork ends", fmt::format("signal.signal(15, lambda *_: 0); {}; {}",
                                                      kWait, failure)),
                 "failed");
  }
}

TEST_F(Endings, NorIsOneWhoseParentThenFails) {
  expect_state(command_for("spawn ends fails", kWait), "failed");
}

TEST_F(Endings, AJobThatItsWrapperTerminatesIsNot) {
  Words command = command_for("main", "os.kill(os.getppid(), signal.SIGALRM); signal.pause()");
  command.insert(command.begin(), {"timeout", "600"});
  expect_state(command, "failed");
}

}  // namespace
}  // namespace tfguard::test
