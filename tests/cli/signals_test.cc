// Under `tfguard run`, each signal reaches the job exactly once, however it is sent.

#include <fmt/format.h>

#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

// Plays the scheduler. The job prints each signal that it takes, until it gets the last one.
constexpr const char* kScheduler = R"py(
import os, signal, subprocess, sys, time
JOB = """
import os, signal, sys
every = signal.valid_signals()
signal.pthread_sigmask(signal.SIG_BLOCK, every)
if sys.argv[1] == "leaves": os.setsid()
print(os.getpid(), flush=True)
while (number := signal.sigwait(every)) != signal.SIGRTMAX: print(int(number), flush=True)
"""
def state(pid):
    try: return open(f"/proc/{pid}/stat").read().rsplit(")")[1].split()[0]
    except OSError: return "Z"
def wait_until(condition):
    for _ in range(3000):
        if condition(): return
        time.sleep(0.01)
    sys.exit("no change")
def start(source=JOB, argument="stays"):
    global run, job, children
    run = subprocess.Popen([os.environ["CLI"], "run", sys.executable, "-c", source, argument],
                           process_group=0, stdout=subprocess.PIPE, text=True)
    job = int(run.stdout.readline())
    def children():
        stats = subprocess.getoutput("cat /proc/[0-9]*/stat 2>/dev/null").splitlines()
        return [int(s.split()[0]) for s in stats if s.rsplit(")")[-1].split()[1] == str(run.pid)]
    wait_until(lambda: len(children()) == 3)
    time.sleep(0.1)
def to_run(number): os.kill(run.pid, number)
def to_group(number): os.killpg(run.pid, number)
def to_each(number):
    for pid in [run.pid] + children(): os.kill(pid, number)
def by_many_senders(number):
    for pid in [run.pid] + children(): subprocess.run(["sh", "-c", f"kill -{number} {pid}"])
def as_timeout_does(number): to_run(number); to_group(number)
def finish():
    time.sleep(0.1)
    to_run(signal.SIGRTMAX)
    print(*run.stdout.read().split(), "status", run.wait())
)py";

class Signals : public PythonTest {
 protected:
  std::string scheduled(const std::string& steps) {
    env["CLI"] = built("tfguard");
    const Outcome outcome = run_unguarded(script(kScheduler + steps));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }
};

TEST_F(Signals, EachArrivesOnceWhoeverItIsSentTo) {
  for (const char* job : {"stays", "leaves"}) {
    for (const char* send :
         {"to_run", "to_group", "to_each", "by_many_senders", "as_timeout_does"}) {
      EXPECT_EQ(scheduled(fmt::format("start(JOB, '{}')\n"
                                      "for number in 1, 2, 10, 15, 24, 28:\n"
                                      "    {}(number); time.sleep(0.02)\nfinish()",
                                      job, send)),
                "1 2 10 15 24 28 status 0\n")
          << job << " " << send;
    }
  }
}

TEST_F(Signals, ALaterOneForRunAloneIsNotTakenForTheGroups) {
  EXPECT_EQ(scheduled("start()\nto_group(15)\ntime.sleep(1)\nto_run(15)\nfinish()"),
            "15 15 status 0\n");
}

TEST_F(Signals, TwoInQuickSuccessionAreTwo) {
  EXPECT_EQ(scheduled("start()\nto_run(2)\ntime.sleep(0.2)\nto_run(2)\nfinish()"),
            "2 2 status 0\n");
}

TEST_F(Signals, OneThatTheJobSendsToItsParentReachesTheLauncher) {
  EXPECT_EQ(scheduled(R"(
signal.pthread_sigmask(signal.SIG_BLOCK, [10])
subprocess.run([os.environ["CLI"], "run", "sh", "-c", "kill -USR1 $PPID"])
print(*map(int, signal.sigpending()))
)"),
            "10\n");
}

TEST_F(Signals, AJobThatLeadsAGroupOfItsOwnGetsTheTerminalAndItsWorkersTheSignal) {
  EXPECT_EQ(scheduled(R"py(
import pty
signal.alarm(60)
def at_a_prompt(*command, rest="", keys=b""):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp("bash", ["bash", "-mc", f'"$@" {rest}; echo "gave $?"', "-", os.environ["CLI"], "run", *command])
    os.write(terminal, b"typed\n")
    shown = b""
    while b"got typed" not in shown: shown += os.read(terminal, 999)
    os.write(terminal, keys)
    while b"gave" not in shown or not shown.endswith(b"\n"): shown += os.read(terminal, 999)
    os.close(terminal)
    return shown.decode().split()
print(*at_a_prompt(sys.executable, "-c", "import os; os.setpgrp(); print('got', input())")[-4:])
print(*at_a_prompt("timeout", "60", "sed", "s/^/got /;q")[-4:])
print(*at_a_prompt("timeout", "60", "sed", "-u", "s/^/got /", rest="| cat", keys=b"\x1a")[-2:])
start("import os, time; os.setpgrp(); os.fork() and print(os.getpid(), flush=True); time.sleep(600)")
to_group(15)
print(repr(run.stdout.read()), run.wait())
)py"),
            "got typed gave 0\ngot typed gave 0\ngave 148\n'' -15\n");
}

TEST_F(Signals, RunEndsWithTheJobThoughNobodyReadsItsReport) {
  EXPECT_EQ(scheduled(R"py(
run = subprocess.Popen([os.environ["CLI"], "run", sys.executable, "-c",
    "import os, standin; os.write(2, bytes(65536)); standin.Gpu()"], stderr=subprocess.PIPE)
print(run.wait(60))
)py"),
            "0\n");
}

constexpr const char* kSleeper =
    "start('import os, time; print(os.getpid(), flush=True); time.sleep(600)')\n";

TEST_F(Signals, SigkillForRunEndsTheJobAndLeavesNoProcess) {
  scheduled(kSleeper + std::string("all_of_them = children()\nto_run(9)\n"
                                   "wait_until(lambda: {*map(state, all_of_them)} == {'Z'})"));
}

TEST_F(Signals, RunStopsAndContinuesWithTheJob) {
  EXPECT_EQ(scheduled(kSleeper + std::string(R"(
for send in to_group, to_run:
    send(signal.SIGTSTP)
    wait_until(lambda: state(run.pid) == state(job) == "T")
    send(signal.SIGCONT)
    wait_until(lambda: "T" not in (state(run.pid), state(job)))
    time.sleep(0.6)
to_run(15)
print(run.wait())
)")),
            "-15\n");
}

}  // namespace
}  // namespace tfguard::test
