// A job ends when and how it wants to, and every way of ending gives the same verdict.

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/time.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "forensics/trace/folder.h"
#include "tests/sim/client.h"
#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

using Dying = PythonTest;

[[noreturn]] void end_by(const std::string& how) {
  if (how == "abort") std::abort();
  if (how == "_Exit") std::_Exit(7);
  if (how == "quick_exit") std::quick_exit(7);
  _exit(7);
}

int status_after(const std::string& how) { return how == "abort" ? 128 + SIGABRT : 7; }

// A second thread makes malloc take its lock.
JOB(end_in_a_handler_during_malloc) {
  static const std::string how = arguments[0];
  sim::Client().multiply();
  std::thread([] {}).join();
  dup2(open("own.log", O_WRONLY | O_CREAT, 0600), STDERR_FILENO);
  static std::array<char, 8192> small_stack;
  const stack_t stack{small_stack.data(), 0, small_stack.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_handler = [](int) { end_by(how); };
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGALRM, &action, nullptr);
  ualarm(5000, 0);
  std::array<std::vector<char>, 64> blocks;
  for (size_t i = 0;; ++i) blocks[i % 64] = std::vector<char>(1500 + i % 999);
}

TEST_F(Dying, InAHandlerThatInterruptsMallocItStillSavesAndSpeaks) {
  for (int round = 0; round < 12; ++round) {
    const char* how = round % 2 == 0 ? "_exit" : "abort";
    write("own.log", "");
    EXPECT_EQ(run(job("end_in_a_handler_during_malloc", {how})).status, status_after(how));
    EXPECT_THAT(*read_file(path("own.log")), HasSubstr("error job-failed"));
    EXPECT_THAT(complaints(), ElementsAre("job-failed"));
  }
}

JOB(end_with_a_full_stderr) {
  std::array<int, 2> ends{};
  sim::succeed(pipe(ends.data()));
  dup2(ends[1], STDERR_FILENO);
  const std::string filling(fcntl(STDERR_FILENO, F_GETPIPE_SZ), 'x');
  sim::succeed(write(STDERR_FILENO, filling.data(), filling.size()) < 0);
  sim::Client().multiply();
  end_by(arguments[0]);
}

TEST_F(Dying, AStderrThatNobodyReadsHoldsUpNeitherTheJobNorItsEnd) {
  for (const char* how : {"_exit", "abort"}) {
    EXPECT_EQ(run(job("end_with_a_full_stderr", {how})).status, status_after(how));
    EXPECT_THAT(complaints(), ElementsAre("job-failed"));
  }
}

// Opening a named pipe for writing waits for ever, as a file on a dead server does.
JOB(end_with_a_hung_trace) {
  sim::Client().multiply();
  const std::string trace = traces_in("mount").at(0);
  sim::succeed(unlink(trace.c_str()));
  sim::succeed(mkfifo(trace.c_str(), 0600));
  sim::succeed(mkfifo((trace + ".new").c_str(), 0600));
  end_by(arguments[0]);
}

TEST_F(Dying, NorDoesAFileServerThatNeverAnswers) {
  std::filesystem::create_directory(path("mount"));
  if (run_unguarded({"unshare", "-rm", "mount", "-t", "ramfs", "none", "mount"}).status != 0)
    GTEST_SKIP() << kCannotMount;
  env["TFGUARD_DIR"] = path("mount");
  for (const char* how : {"_exit", "abort"}) {
    Words command = job("end_with_a_hung_trace", {how});
    command.insert(command.begin(),
                   {"unshare", "-rm", "sh", "-c", "mount -t ramfs none mount; exec \"$@\"", "sh"});
    EXPECT_EQ(run(command).status, status_after(how));
  }
}

JOB(work_then_end_by) {
  sim::Client().multiply();
  end_by(arguments[0]);
}

TEST_F(Dying, EveryNameOfExitIsSeen) {
  for (const char* how : {"_exit", "_Exit", "quick_exit"}) {
    EXPECT_THAT(run(job("work_then_end_by", {how})).err, HasSubstr("outputs checked")) << how;
    EXPECT_EQ(finding("job-failed")["evidence"]["status"], 7) << how;
  }
}

TEST_F(Dying, ACrashInALibrarysDestructorIsNotTakenForAnExit) {
  write("last.cc", "struct Last { ~Last() { __builtin_trap(); } } last;");
  run_unguarded({COMPILER, "-shared", "-fPIC", "last.cc", "-o", "last.so"});
  for (const char* preload : {"", "./last.so"}) {
    env["LD_PRELOAD"] = preload;
    const Outcome outcome =
        run(script("import ctypes, standin\nctypes.CDLL('./last.so')\ngpu = standin.Gpu()\n"
                   "gpu.multiply(gpu.filled(1), gpu.filled(1)); gpu.wait()"));
    EXPECT_EQ(outcome.status, 128 + SIGILL);
    EXPECT_THAT(complaints(), ElementsAre("job-failed")) << preload;
  }
}

const char* const kHealthyEndings[] = {"sys.exit(0)", "os._exit(0)", "ctypes.CDLL(None)._Exit(0)",
                                       "ctypes.CDLL(None).quick_exit(0)"};

// Loss scaling would excuse the overflow, if the job recovered from it.
constexpr const char* kOverflow = R"(
import ctypes, os, sys, standin
gpu = standin.Gpu()
def step(value):
    x = gpu.filled(value, "e")
    gpu.multiply(x, x)
    gpu.wait()
for value in map(int, sys.argv[1]): step(300 if value else 1)
)";

TEST_F(Dying, ANanThatNeverClearedIsAnErrorHoweverTheJobEnds) {
  const auto verdict = [&](const std::string& ending, const char* steps) {
    Words command = script(kOverflow + ending);
    command.emplace_back(steps);
    run(command);
    const Json nan = finding("nonfinite-output");
    return nan["severity"].get<std::string>() + " " + brief(nan["evidence"]["site"]);
  };
  Words endings(std::begin(kHealthyEndings), std::end(kHealthyEndings));
  endings.insert(endings.end(), {"os.abort()", "os.kill(os.getpid(), 9)"});
  for (const std::string& ending : endings) {
    EXPECT_EQ(verdict(ending, "010011"), "error null:5@5") << ending;
    EXPECT_EQ(verdict(ending, "010110"), "note null:5@2") << ending;
  }
}

TEST_F(Dying, FailOnActsHoweverTheJobExits) {
  env["TFGUARD_FAIL_ON"] = "error";
  for (const char* ending : kHealthyEndings) {
    Words command = script(kOverflow + std::string(ending));
    command.emplace_back("011");
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 86) << ending;
    EXPECT_THAT(outcome.err, HasSubstr("includes this finding: nonfinite-output")) << ending;
    EXPECT_THAT(outcome.err, HasSubstr(" checked;")) << ending;
    EXPECT_THAT(complaints(), ElementsAre("nonfinite-output")) << ending;
  }
}

TEST_F(Dying, SoItDoesForALoadThatTheJobNeverRetried) {
  env["TFGUARD_FAIL_ON"] = "error";
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"});
  const std::string cudart = built("sim/cuda-11.2/libcudart.so.11.0");
  run_unguarded({COMPILER, "-shared", "-Wl,--no-as-needed", cudart, "-o", "op.so"});
  for (const char* ending : kHealthyEndings) {
    EXPECT_EQ(run(script("import ctypes, os, sys\ntry: ctypes.CDLL('./op.so')\nexcept OSError: " +
                         std::string(ending)))
                  .status,
              86)
        << ending;
  }
}

JOB(fail_to_load_and_never_ask_why) {
  sim::required(!dlopen("libcublas.so.99", RTLD_NOW), "a failure");
  if (arguments[0] == "kill") raise(SIGKILL);
  if (arguments[0] != "exit") end_by(arguments[0]);
}

TEST_F(Dying, ALoadFailsEvenIfTheJobNeverAsksWhy) {
  env["LD_LIBRARY_PATH"] = "";
  run(job("fail_to_load_and_never_ask_why", {"exit"}));
  const Json at_exit = report()["findings"].at(0);
  for (const char* how : {"_exit", "abort", "kill"}) {
    run(job("fail_to_load_and_never_ask_why", {how}));
    EXPECT_EQ(finding(at_exit["id"])["summary"], at_exit["summary"]) << how;
    EXPECT_THAT(column(report()["libraries"], "state"), ElementsAre("failed")) << how;
  }
}

constexpr const char* kWriter = R"(
import gzip, os, threading, standin
type = list = "names of the job's own"
def train(keeps_gil=False):
    graph = standin.Graph()
    x = graph.gpu.filled(1)
    graph.matmul(x, x, "dense")
    if keeps_gil: graph.gpu.driver = standin.ctypes.PyDLL("libcuda.so.1")
    with open("metrics", "w") as text, gzip.open("packed", "wt") as packed:
        for step in range(1, 9):
            graph.run("dense" if step == 4 else None)
            for file in None, text, packed: print(step, file=file)
)";

TEST_F(Dying, FailOnKeepsWhatPythonHasPrintedAndWritten) {
  env["TFGUARD_FAIL_ON"] = "error";
  for (const char* start : {"train()", "threading.Thread(target=train).start()\nwhile True: pass",
                            "train(keeps_gil=True)"}) {
    const Outcome outcome = run(script(kWriter + std::string(start)));
    EXPECT_EQ(outcome.status, 86) << outcome.err;
    EXPECT_EQ(outcome.out, "1\n2\n3\n") << start;
    EXPECT_EQ(read_file(path("metrics")), "1\n2\n3\n") << start;
    EXPECT_EQ(run_unguarded({"sh", "-c", "zcat < packed && echo whole"}).out, "1\n2\n3\nwhole\n")
        << start;
  }
}

TEST_F(Dying, FailOnDoesNotWaitForEverForAFile) {
  env["TFGUARD_FAIL_ON"] = "error";
  const Outcome outcome = run(script(kWriter + std::string(R"(
unread, full = os.pipe()
os.write(full, bytes(65536))
stuck = os.fdopen(full, "w")
stuck.write("more")
train()
)")));
  EXPECT_EQ(outcome.status, 86);
  EXPECT_EQ(outcome.out, "1\n2\n3\n");
  EXPECT_EQ(read_file(path("metrics")), "1\n2\n3\n");
}

// `cat` ends only once no process of the job is left.
TEST_F(Dying, FailOnLeavesNoWorkerOrPoolWaitingAndRepeatsNothing) {
  env["TFGUARD_FAIL_ON"] = "error";
  for (const char* rest :
       {"with multiprocessing.Pool(2) as pool: pool.apply(train)",
        "import signal; signal.signal(2, signal.SIG_IGN); multiprocessing.Pool(2).map(train, "
        "[False])",
        "def rename(): multiprocessing.current_process().name = 'gpu0'\n"
        "multiprocessing.Pool(2, rename).apply(train)",
        "multiprocessing.Process(target=time.sleep, args=[600], daemon=True).start()\ntrain()"}) {
    script(
        kWriter +
        std::string("import multiprocessing, time\nown = open('own', 'w')\nown.write('once')\n") +
        rest);
    EXPECT_EQ(run({"timeout", "60", "sh", "-c", interpreter + " train.py | cat"}).status, 0)
        << rest;
    EXPECT_EQ(read_file(path("metrics")), "1\n2\n3\n") << rest;
    EXPECT_EQ(read_file(path("own")), "once") << rest;
  }
}

TEST_F(Dying, TheLastWordsHoldNoControlCode) {
  const Outcome outcome =
      run(script("import standin, os\nstandin.Graph()\n"
                 "exec(compile('os.abort()', '/模型\\x1b\\x7f\\x9b\\udc9b.py', 'exec'))"));
  EXPECT_THAT(outcome.err, HasSubstr("aborted (signal 6) at /模型?????.py:1"));
}

}  // namespace
}  // namespace tfguard::test
