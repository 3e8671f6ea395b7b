// tfguard reads the job's Python, but runs none of its code and never disturbs its threads.

#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

using Python = PythonTest;

TEST_F(Python, AThreadThatBuildsAGraphMayBeEndedWithTheScript) {
  for (int round = 0; round < 8; ++round) {
    log_of(R"(
import threading, time, standin
graph = standin.Graph()
def tf__rewritten_by_autograph():
    while True: graph.core.define_op(b"dense", b"MatMul")
for _ in range(3): threading.Thread(target=tf__rewritten_by_autograph, daemon=True).start()
time.sleep(0.02)
sum(range(300000))
)");
  }
}

TEST_F(Python, TheFramesOfAThreadAreNotReadAfterPythonHasFreedThem) {
  write("spin.cc", "extern \"C\" void spin(int (*call)(long), long any) { for (;;) call(any); }");
  ASSERT_EQ(run_unguarded({COMPILER, "-shared", "-fPIC", "spin.cc", "-o", "spin.so"}).status, 0);
  env["PYTHONMALLOC"] = "malloc";
  const std::string source = R"(
import ctypes, sys, threading, time, standin
gpu = standin.Gpu()
spin = ctypes.CDLL("./spin.so").spin
def descend(depth): descend(depth - 1) if depth else spin(gpu.driver.cuStreamSynchronize, None)
threading.Thread(target=descend, args=[30], daemon=True).start()
time.sleep(0.05)
class ReusesMemory:
    def __del__(self, sleep=time.sleep): self.junk = [b"\xff" * n for n in range(3000)]; sleep(0.03)
sys.last_to_go = ReusesMemory()
)";
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(run(script(source + "import atexit; atexit._clear()")).status, 0);
    EXPECT_EQ(run(script(source, {"-m", "cProfile", "-o", "profile"})).status, 0);
  }
}

TEST_F(Python, NothingIsImportedAndNoFinderIsAsked) {
  const Words command = script(R"(
import ctypes, sys
class Finder:
    def find_spec(self, name, *rest): print("asked for", name)
sys.meta_path.insert(0, Finder())
before = set(sys.modules)
ctypes.CDLL("libcuda.so.1").cuInit(0)
for _ in range(1000): pass
print(set(sys.modules) - before)
raise ValueError("seen")
)",
                               {"-S"});
  EXPECT_EQ(run(command).out, "set()\n");
  EXPECT_EQ(finding("job-failed")["evidence"]["message"], "seen");
}

TEST_F(Python, AnExceptionIsReadWithoutRunningTheJobsCode) {
  const std::string classes = R"(
import ctypes, sys
ctypes.CDLL("libcuda.so.1").cuInit(0)
sys.excepthook = lambda *_: None
def tell(*_): print("ran"); return "text"
class Batch: __str__ = __repr__ = __getattr__ = tell
class Name(str): __str__ = __repr__ = tell
class Odd(Exception): __getattr__ = tell; _message = msg = __cause__ = property(tell)
raise )";
  for (const auto& [exception, message] :
       {std::pair{"ValueError(Batch())", "<Batch>"},
        {"ValueError('row', 7, [Batch()])", "row, 7, <list>"},
        {"AssertionError((3, [4], {'a': None}))", "(3, [4], {'a': None})"},
        {"OSError(str(path := __import__('pathlib').Path('/a/b')) and path)", "/a/b"},
        {"KeyError(Name('label'))", "label"},
        {"OSError(2, 'absent', Batch())", "2, absent"},
        {"OSError(2, 'absent', 'data.csv')", "[Errno 2] absent: 'data.csv'"},
        {"RuntimeError(ValueError(Batch(), 'inner'))", "<Batch>, inner"},
        {"Odd('why') from ValueError(Batch())", "why"}}) {
    EXPECT_EQ(run(script(classes + exception)).out, "") << exception;
    EXPECT_EQ(finding("job-failed")["evidence"]["message"], message) << exception;
  }
}

TEST_F(Python, CodeThatTakesTheAddressOfFreedCodeHasItsOwnLine) {
  for (int trial = 1; trial <= 30; ++trial)
    write(std::to_string(trial) + "/the_same_long_name.py",
          "def forward(gpu, x): gpu.multiply(x, x)");
  log_of(R"(
import gc, os, runpy, standin
gpu = standin.Gpu()
for trial in range(1, 31):
    os.environ["SIM_POISON"] = "nan" if trial == 30 else ""
    runpy.run_path("%d/the_same_long_name.py" % trial)["forward"](gpu, gpu.filled(1))
    gpu.wait()
    gc.collect()
)");
  const Json evidence = finding("nonfinite-output")["evidence"];
  EXPECT_EQ(evidence["site"]["file"], "30/the_same_long_name.py");
  EXPECT_EQ(evidence["last_clean"]["file"], "29/the_same_long_name.py");
}

}  // namespace
}  // namespace tfguard::test
