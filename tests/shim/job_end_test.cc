// A job that dies is never called clean.

#include <csignal>

#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

class JobEnd : public PythonTest {
 protected:
  // Runs one op twice, and then `ending` from line 7 on. Expects the same end without tfguard.
  Outcome end_with(const std::string& ending) {
    const Words command = script(R"(
import ctypes, os, sys, standin
graph = standin.Graph()
x = graph.gpu.filled(1)
graph.matmul(x, x, "dense")
graph.run()
graph.run()
)" + ending + "\n");
    const Outcome plain = run_unguarded(command);
    Outcome guarded = run(command);
    EXPECT_EQ(guarded.status, plain.status);
    EXPECT_EQ(guarded.out, plain.out);
    EXPECT_THAT(guarded.err, HasSubstr(plain.err));
    return guarded;
  }

  Json evidence() const { return finding("job-failed")["evidence"]; }
};

TEST_F(JobEnd, AnExceptionIsGivenWithItsLineAndTheLastOp) {
  const Outcome outcome = end_with("import json\ndef load():\n    json.loads('错')\nload()");
  EXPECT_THAT(
      outcome.err,
      HasSubstr("error job-failed: the job raised JSONDecodeError at train.py:9: Expecting value"));
  EXPECT_THAT(tfguard({"report", "--full"}).out, HasSubstr("outside what tfguard sees"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("no findings")));
  EXPECT_EQ(tfguard({"report"}).status, 1);
  Json found = evidence();
  EXPECT_EQ(brief(found["last_op"]), "dense:4@2");
  found.erase("last_op");
  EXPECT_EQ(found, Json({{"exception", "JSONDecodeError"},
                         {"message", "Expecting value: line 1 column 1 (char 0)"},
                         {"file", path("train.py")},
                         {"line", 9},
                         {"status", 1},
                         {"signal", nullptr}}));
}

TEST_F(JobEnd, AnOddExceptionIsStillNamed) {
  end_with("sys.excepthook = lambda *_: None\nraise KeyError('标签' * 5000)");
  EXPECT_THAT(evidence()["message"],
              testing::AllOf(StartsWith("'标签"), EndsWith("标签'"), Not(HasSubstr("\uFFFD")),
                             SizeIs(testing::Lt(2100))));
  end_with("class Odd(Exception):\n    __str__ = __repr__ = None\nraise Odd");
  EXPECT_EQ(evidence()["exception"], "Odd");
  end_with(
      "class Loud(Exception):\n    def __str__(self):\n        print('once')\n        return "
      "''\nraise Loud('why')");
  EXPECT_EQ(evidence()["message"], "why");
  end_with("sys.excepthook = lambda *_: os._exit(4)\n1 / 0");
  EXPECT_EQ(evidence()["line"], 8);
  end_with("exec('def raise_from(error): raise error')\nraise_from(ValueError())");
  EXPECT_EQ(evidence()["line"], 8);
  end_with("import code\ncode.InteractiveInterpreter().runsource('1 / 0')\nsys.exit(3)");
  EXPECT_EQ(evidence()["exception"], nullptr);
  EXPECT_EQ(end_with("raise KeyboardInterrupt").status, 128 + SIGINT);
  EXPECT_THAT(tfguard({"report", "--full"}).out, HasSubstr("the job was interrupted"));
}

TEST_F(JobEnd, AJobThatEndsWellHasNoFinding) {
  for (const char* ending :
       {"try:\n    1 / 0\nexcept Exception:\n    pass", "sys.exit(0)", "sys.exit(256)",
        "os._exit(0)", "import code\ncode.InteractiveInterpreter().runsource('1 / 0')",
        "import subprocess\ntry:\n    subprocess.run('/absent')\nexcept OSError:\n    os._exit(0)",
        "if os.fork() == 0:\n    os.abort()\nos.wait()"}) {
    EXPECT_THAT(end_with(ending).err, Not(HasSubstr("job-failed"))) << ending;
    EXPECT_THAT(finding_ids(), IsEmpty()) << ending;
  }
}

TEST_F(JobEnd, ABadStatusIsAnErrorThatFailOnDoesNotChange) {
  env["TFGUARD_FAIL_ON"] = "error,job-failed";
  for (const char* ending : {"sys.exit(3)", "os._exit(3)", "ctypes.CDLL(None).exit(3)"}) {
    EXPECT_THAT(end_with(ending).err, HasSubstr("job-failed: the job exited with status 3"));
    EXPECT_EQ(evidence()["status"], 3) << ending;
    EXPECT_EQ(evidence()["exception"], nullptr);
  }
}

// The session then starts before main.
TEST_F(JobEnd, TheStatusIsKnownIfCudaIsLinked) {
  write("main.cc", "int main() { return 1; }");
  run_unguarded({COMPILER, "main.cc", "-Wl,--no-as-needed", built("sim/driver-12.4/libcuda.so.1")});
  EXPECT_THAT(run({path("a.out")}).err, HasSubstr("job-failed: the job exited with status 1"));
  EXPECT_EQ(report()["complete"], true);
}

TEST_F(JobEnd, AnAbortIsGivenWithItsLineOrItsOp) {
  EXPECT_THAT(end_with("os.abort()").err,
              HasSubstr("job-failed: the job aborted (signal 6) at " + path("train.py") + ":7"));
  EXPECT_EQ(evidence()["signal"], SIGABRT);
  EXPECT_EQ(evidence()["line"], 7);
  end_with("graph.core.run_kernel(graph.ops[0][1], 5, ctypes.CDLL(None).abort)");
  EXPECT_THAT(finding("job-failed")["summary"], HasSubstr("aborted in op dense at train.py:4"));
}

TEST_F(JobEnd, ACrashHasItsLineOnlyIfASettingAsksForAHandler) {
  const std::string handlers = "print([l for l in open('/proc/self/status') if 'SigCgt' in l])";
  end_with(handlers);
  end_with("ctypes.string_at(0)");
  EXPECT_THAT(tfguard({"report"}).out, HasSubstr("it stopped after op dense"));
  env["TFGUARD_SIGNALS"] = "1";
  for (const char* crash : {"ctypes.string_at(0)", "os.kill(os.getpid(), 11)"}) {
    EXPECT_EQ(end_with(crash).status, 128 + SIGSEGV);
    EXPECT_EQ(evidence()["signal"], SIGSEGV);
    EXPECT_EQ(evidence()["line"], 7);
  }
}

TEST_F(JobEnd, RunSeesASignalAndAFailureOfTheWrappingScript) {
  end_with("os.kill(os.getpid(), 9)");
  EXPECT_THAT(tfguard({"run", interpreter, "train.py"}).err,
              HasSubstr("job-failed: the job was ended by signal 9"));
  end_with("");
  EXPECT_THAT(tfguard({"run", "sh", "-c", interpreter + " train.py; exit 5"}).err,
              HasSubstr("job-failed: the job's command exited with status 5"));
}

TEST_F(JobEnd, AnotherFindingIsTheCauseOnlyIfTheExceptionIsAboutIt) {
  const auto cause_of = [&](const std::string& fault, const std::string& exception) {
    end_with(fault + "\nraise " + exception);
    return finding("job-failed")["cause"];
  };
  const std::string failure = "os.environ['SIM_FAIL'] = 'cublasGemmEx=13'; graph.run()";
  EXPECT_EQ(cause_of(failure, "RuntimeError('Blas GEMM launch failed')"), "launch-failed");
  EXPECT_THAT(tfguard({"report", "--full", "--redact"}).out, HasSubstr("caused by: launch-failed"));
  EXPECT_EQ(cause_of(failure, "ValueError('bad label')"), nullptr);
  EXPECT_EQ(cause_of(failure, "RuntimeError('step 3') from RuntimeError('CUDA error')"),
            "launch-failed");
  EXPECT_EQ(cause_of(failure, "OSError('cannot read runs/resnet_gpu_0.ckpt')"), nullptr);
  EXPECT_EQ(cause_of(failure, "SystemExit(2)"), "launch-failed");
  EXPECT_EQ(cause_of(failure + "; os.environ['SIM_FAIL'] = ''; [graph.run() for _ in range(99)]",
                     "SystemExit(2)"),
            nullptr);
  EXPECT_EQ(cause_of("graph.gpu.driver.cuMemAlloc_v2(ctypes.byref(x[0]), ctypes.c_size_t(1 << 50))",
                     "RuntimeError('CUDA out of memory')"),
            "gpu-memory");
  EXPECT_EQ(cause_of("graph.run('dense')", "AssertionError('loss is NaN')"), "nonfinite-output");
  EXPECT_EQ(cause_of("graph.run('dense')", "OSError('no information on financial.csv')"), nullptr);
}

TEST_F(JobEnd, RedactionCoversMessagesAndSourcePaths) {
  write("home/zhangwei/model.py",
        "def fail(graph, x):\n    graph.matmul(x, x, 'last')\n    graph.run('last')\n    raise "
        "ValueError('patient 4711')\n");
  end_with("sys.path.append('" + path("home/zhangwei") + "')\nimport model\nmodel.fail(graph, x)");
  for (const Words& form : {Words{"report"}, Words{"report", "--json"}, Words{"export"}}) {
    EXPECT_THAT(tfguard(form).out, testing::AllOf(HasSubstr("zhangwei"), HasSubstr("patient")));
    Words redacted = form;
    redacted.emplace_back("--redact");
    EXPECT_THAT(tfguard(redacted).out,
                testing::AllOf(HasSubstr("model.py"), HasSubstr("ValueError"),
                               Not(HasSubstr("zhangwei")), Not(HasSubstr("patient"))));
  }
}

}  // namespace
}  // namespace tfguard::test
