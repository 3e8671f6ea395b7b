// gpu-check, rehearsed on the simulated GPU. A shell script stands in for a Python with PyTorch.

#include <csignal>
#include <filesystem>

#include "tests/sim/client.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;

// The argument, if there is one, is a failure for SIM_FAIL, which the job ignores.
JOB(multiply_and_print) {
  const sim::Client gpu;
  gpu.multiply();
  if (!arguments.empty()) setenv("SIM_FAIL", arguments[0].c_str(), 1);
  FIND(gpu.driver, cuStreamQuery)(gpu.stream);
  FIND(gpu.cublas, cublasSetMathMode)(gpu.handle, CUBLAS_DEFAULT_MATH);
  sim::find<int(int)>(sim::load("libcudart.so.11.0"), "cudaSetDevice")(0);
  gpu.wait();
  std::puts("the results");
}

// Stays for as long as the file exists.
JOB(multiply_and_stay) {
  const sim::Client gpu;
  gpu.multiply();
  std::puts("staying");
  while (is_present(arguments[0])) usleep(10'000);
}

class GpuCheck : public JobTest {
 protected:
  GpuCheck() { env["PYTHON"] = "false"; }

  static std::string start_of(const std::string& name, const std::string& argument = "") {
    return "exec '" + this_executable() + "' --job " + name + " " + argument;
  }

  // Each of `jobs` is the name of a job in gpu_jobs.py and shell code. The other jobs are healthy.
  void use_python(const Environment& jobs = {}) {
    std::string script =
        "#!/bin/sh\nguarded() { case $LD_PRELOAD in *libtfguard*) ;; *) false ;; esac; }\n"
        "case \"$*\" in\n*find_spec*torch*) ;;\n*find_spec*) exit 1 ;;\n";
    for (const auto& [name, code] : jobs)
      script.append("*").append(name).append("*) ").append(code).append(" ;;\n");
    script += "*gpu_jobs.py*) " + start_of("multiply_and_print") + " ;;\nesac\n";
    env["PYTHON"] = write("python", script);
    std::filesystem::permissions(env["PYTHON"], std::filesystem::perms::owner_all);
  }

  static Words rehearsal(const Words& options = {}) {
    Words command = {built("gpu-check"), "--tfguard", built("tfguard"),
                     "--rehearse",       "-o",        "a.tar"};
    command.insert(command.end(), options.begin(), options.end());
    return command;
  }

  Outcome rehearse(const Words& options = {}) const { return run_unguarded(rehearsal(options)); }

  std::string archived(const std::string& pattern) const {
    return run_unguarded({"tar", "-xOf", "a.tar", "--wildcards", "gpu-check/" + pattern}).out;
  }

  Words parts_that(const std::string& verdict) const {
    Words names;
    for (const std::string& line : split(archived("parts.txt"), "\n")) {
      if (count_of(" " + verdict + " ", line) != 0) names.push_back(split(line, " ").front());
    }
    return names;
  }

  // Returns once the archive shows that one of the jobs has started and does not end.
  std::unique_ptr<Child> start_a_rehearsal_that_stays() {
    use_python({{"torch_layers", start_of("multiply_and_stay", write("gate", ""))}});
    auto check = std::make_unique<Child>(rehearsal(), env, path("."));
    EXPECT_TRUE(check->wait_for_output("== PyTorch's convolutions"));
    for (int i = 0; i < 200 && archived("torch-layers/guarded.out").empty(); ++i) usleep(100'000);
    return check;
  }

  void expect_the_evidence_so_far() const {
    EXPECT_THAT(parts_that("passed"), AllOf(Contains("sweep"), Contains("torch-results")));
    EXPECT_THAT(archived("scan/plain.out"), HasSubstr("GB/s"));
    EXPECT_EQ(archived("torch-layers/guarded.out"), "staying\n");
    ASSERT_EQ(run_unguarded({"tar", "-xf", "a.tar"}).status, 0);
    EXPECT_THAT(tfguard({"report", "gpu-check/torch-layers/traces"}).out,
                HasSubstr("multiply_and_stay"));
  }

  // The command has no rehearsal, and the parts that need a cuBLAS take minutes on the interpreter.
  void leave_out_the_long_parts() { env["CUBLAS"] = "libabsent.so"; }
};

TEST_F(GpuCheck, ARehearsalPassesAndLeavesOneArchiveWithoutTheEnvironment) {
  use_python();
  env["API_TOKEN"] = "a-private-value";
  const Outcome outcome = rehearse();
  EXPECT_EQ(outcome.status, 0) << outcome.out;
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("no findings; 44 of 44 GEMMs checked"),
                                 HasSubstr("These show your user name"),
                                 EndsWith(" passed, 0 failed, 2 not tested\n")));
  EXPECT_THAT(list_folder(path(".")), ElementsAre("a.tar", "python"));
  EXPECT_THAT(archived("summary.txt"), EndsWith(" passed, 0 failed, 2 not tested\n"));
  EXPECT_THAT(archived("sweep/tfguard.log"), HasSubstr("libcublas.so.11 -> "));
  EXPECT_THAT(archived("*"), Not(HasSubstr("a-private-value")));

  ASSERT_EQ(run_unguarded({"tar", "-xf", "a.tar"}).status, 0);
  const Json sweep = Json::parse(tfguard({"report", "--json", "gpu-check/sweep/traces"}).out);
  EXPECT_EQ(sweep["processes"][0]["coverage"]["checked"], 44);
  EXPECT_THAT(sweep.dump(), Not(HasSubstr("a-private-value")));
}

TEST_F(GpuCheck, AnErrorOrAWarningInAHealthyJobFailsItsPartAndIsShown) {
  use_python({{"torch_benchmark", start_of("multiply_and_print", "cuStreamQuery=999")},
              {"torch_compile", start_of("multiply_and_print", "cudaSetDevice=101")}});
  // The user's own settings cannot hide them.
  env["TFGUARD_IGNORE"] = "call-failed";
  env["TFGUARD_CONFIG"] = write("site.conf", "TFGUARD_LOG=off\n");
  const Outcome outcome = rehearse();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(ContainsRegex("error call-failed: [^\n]*cuStreamQuery"),
                                 ContainsRegex("warning call-failed: [^\n]*cudaSetDevice")));
  EXPECT_THAT(parts_that("FAILED"), ElementsAre("benchmark", "compile"));
}

TEST_F(GpuCheck, AFindingThatIsOnlyInTheTraceCountsToo) {
  use_python({{"torch_benchmark", "export TFGUARD_IGNORE=call-failed; " +
                                      start_of("multiply_and_print", "cuStreamQuery=999")}});
  EXPECT_THAT(rehearse().out, ContainsRegex("error call-failed: [^\n]*cuStreamQuery"));
  EXPECT_THAT(parts_that("FAILED"), ElementsAre("benchmark"));
}

TEST_F(GpuCheck, AJobIsTfguardsFailureOnlyIfItWorksWithoutTfguard) {
  const std::string healthy = start_of("multiply_and_print");
  use_python({{"torch_compile", "echo 'OSError: no compiler' >&2; echo 'A hint' >&2; exit 1"},
              {"torch_benchmark", "guarded && exit 9; " + healthy},
              {"torch_layers", "guarded && echo other results; " + healthy},
              {"torch_results", "echo $$; " + healthy},
              {"torch_expandable", "echo a job that tfguard never sees"}});
  // As after `module load tfguard`.
  env["LD_PRELOAD"] = shim();
  const Outcome outcome = rehearse();
  env.erase("LD_PRELOAD");
  EXPECT_THAT(outcome.out,
              AllOf(ContainsRegex("NOT TESTED: even without tfguard[^\n]*OSError: no compiler\n"),
                    HasSubstr("With tfguard, the job ended with status 9"),
                    HasSubstr("results differ with and without tfguard")));
  EXPECT_THAT(parts_that("FAILED"),
              ElementsAre("torch-layers", "benchmark", "expandable", "old-cudnn"));
  EXPECT_THAT(parts_that("NOT TESTED"),
              ElementsAre("sanitizer", "torch-results", "torch-graphs", "jax-start", "compile"));
}

TEST_F(GpuCheck, ItGoesOnWhenTheKernelDoesNotLoad) {
  use_python();
  env["SIM_FAIL"] = "cuModuleLoadData=218";
  const Outcome outcome = rehearse();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("but got 218"), HasSubstr("warning not-checked")));
  EXPECT_THAT(parts_that("FAILED"), AllOf(Contains("kernel"), Contains("old-cudnn")));
}

TEST_F(GpuCheck, TheSweepGoesOnAfterAWrongResult) {
  env["SIM_WRONG"] = "5% off";
  EXPECT_THAT(rehearse().out,
              AllOf(HasSubstr("error wrong-result"), HasSubstr("44 of 44 GEMMs checked")));
  EXPECT_THAT(parts_that("FAILED"), ElementsAre("sweep"));
}

TEST_F(GpuCheck, TheSweepAllowsAFewRefusalsButNoOtherFailure) {
  env["SIM_FAIL"] = "cublasZgemv_v2=15";
  const Outcome outcome = rehearse();
  EXPECT_EQ(outcome.status, 0) << outcome.out;
  EXPECT_THAT(archived("sweep/tfguard.log"), HasSubstr("CUBLAS_STATUS_NOT_SUPPORTED"));
  env["SIM_FAIL"] = "cublasZgemv_v2=13";
  EXPECT_THAT(rehearse().out, HasSubstr("CUBLAS_STATUS_EXECUTION_FAILED"));
  EXPECT_THAT(parts_that("FAILED"), ElementsAre("sweep"));
}

TEST_F(GpuCheck, TheEntriesOfTheSweepsPointerArraysAreAligned) {
  // This cuBLAS prints each entry's remainder, and leaves its other functions to the simulated one.
  write("strict.cc", R"(
      #include <cstdio>
      extern "C" int cuMemcpyDtoHAsync_v2(void*, void*, size_t, void*), cuCtxSynchronize();
      extern "C" int cublasGemmBatchedEx(void*, int, int, int, int, int, void*, void* a, int, int,
          void* b, int, int, void*, void* c, int, int, int batch) {
        void* arrays[] = {a, b, c};
        for (void* array : arrays) {
          size_t entries[16];
          if (cuCtxSynchronize() || cuMemcpyDtoHAsync_v2(entries, array, 8 * batch, 0) ||
              cuCtxSynchronize()) return 1;
          for (int i = 0; i < batch; ++i) std::printf("remainder %zu\n", entries[i] % 16);
        }
        return 0;
      })");
  ASSERT_EQ(run_unguarded({COMPILER, "-shared", "-fPIC", "-o", "strict.so", "strict.cc",
                           "-Wl,--no-as-needed", built("sim/cuda-11.2/libcublas.so.11"),
                           built("sim/driver-12.4/libcuda.so.1")})
                .status,
            0);
  const std::string out =
      run_unguarded({built("gpu_check"), path("strict.so"), "sweep", "200", "300"}).out;
  EXPECT_GT(count_of("remainder 0\n", out), 150);
  EXPECT_EQ(count_of("remainder 0\n", out), count_of("remainder ", out));
}

TEST_F(GpuCheck, APartWithoutTimeDoesFewerRoundsAndSaysSo) {
  const Outcome outcome =
      run_unguarded({built("gpu_check"), "libcublas.so.11", "kernel", "9", "0"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("only 1 of the 9"), HasSubstr("1 of 1 outputs agree")));
}

TEST_F(GpuCheck, AJobThatHangsIsEndedAndLeavesTimeForTheLastPart) {
  use_python({{"torch_benchmark", "guarded || exit 0; trap '' TERM; " +
                                      start_of("multiply_and_stay", write("gate", ""))}});
  EXPECT_THAT(rehearse({"--seconds", "120"}).out,
              HasSubstr("With tfguard, the job did not end within"));
  EXPECT_THAT(parts_that("FAILED"), Contains("benchmark"));
  EXPECT_THAT(archived("old-cudnn/tfguard.log"), HasSubstr("libcublas.so.11 -> "));
}

TEST_F(GpuCheck, AKillLeavesTheEvidenceSoFar) {
  const std::unique_ptr<Child> check = start_a_rehearsal_that_stays();
  check->signal(SIGKILL);
  EXPECT_EQ(check->wait().status, 128 + SIGKILL);
  expect_the_evidence_so_far();
}

TEST_F(GpuCheck, ASignalEndsTheJobAndCompletesTheArchive) {
  const std::unique_ptr<Child> check = start_a_rehearsal_that_stays();
  check->signal(SIGTERM);
  const Outcome outcome = check->wait();
  EXPECT_EQ(outcome.status, 128 + SIGTERM);
  EXPECT_THAT(outcome.out, HasSubstr("The evidence is in " + path("a.tar")));
  EXPECT_THAT(archived("summary.txt"), HasSubstr("STOPPED by SIGTERM"));
  expect_the_evidence_so_far();
  EXPECT_THAT(tfguard({"report", "gpu-check/torch-layers/traces"}).out, HasSubstr("SIGTERM"));
}

TEST_F(GpuCheck, TheCostFiguresOutliveAProcessThatDies) {
  // This PyTorch does nothing, and dies under tfguard when it is asked for the second step.
  write("packages/torch.py", R"(import os, sys, unittest.mock
def names(lines):
    for name in lines:
        if name.startswith("batched") and "LD_PRELOAD" in os.environ:
            os._exit(5)
        yield name
sys.stdin = names(sys.stdin)
for module in "torch", "torch.nn", "torch.nn.attention":
    sys.modules[module] = unittest.mock.MagicMock()
)");
  use_python({{"step_cost.py", "PYTHONPATH=packages exec python3 \"$@\""}});
  EXPECT_THAT(rehearse().out, HasSubstr("FAILED: a process with tfguard ended with status 5"));
  EXPECT_THAT(archived("cost/figures.txt"),
              AllOf(ContainsRegex("fused attention, .*the default: [-+][0-9.]+%"),
                    Not(HasSubstr("batched attention"))));
}

TEST_F(GpuCheck, APlantedNanMustBeFoundAtItsOwnLine) {
  // Its NaN is born in line 10.
  copy(SOURCE_FOLDER "/tests/sim/train.py", "gpu_jobs.py");
  env["PYTHONPATH"] = built("sim/site-packages");
  use_python({{"dense", "echo gpu_jobs.py:10; exec python3 -B gpu_jobs.py"},
              {"convolution", "echo gpu_jobs.py:1; exec python3 -B gpu_jobs.py"},
              {"graph", "echo gpu_jobs.py:10; " + start_of("multiply_and_print")}});
  leave_out_the_long_parts();
  EXPECT_EQ(tfguard({"gpu-check", "-o", "a.tar"}).status, 1);
  EXPECT_THAT(parts_that("passed"), Contains("nan-dense"));
  EXPECT_THAT(parts_that("FAILED"), AllOf(Contains("nan-convolution"), Contains("nan-graph")));
}

TEST_F(GpuCheck, TheLibrariesLogsAreKeptAndAMissingOneIsNamed) {
  use_python({{"torch_few_calls", "echo level $CUBLASLT_LOG_LEVEL >$CUBLASLT_LOG_FILE"}});
  leave_out_the_long_parts();
  EXPECT_THAT(tfguard({"gpu-check", "-o", "a.tar"}).out,
              HasSubstr("NOT TESTED: the library wrote no cudnn.log"));
  write("log.gz", archived("library-logs/cublaslt.log.gz"));
  EXPECT_EQ(run_unguarded({"gzip", "-cd", "log.gz"}).out, "level 5\n");
}

TEST_F(GpuCheck, TheCommandRefusesABadOutputBeforeItStarts) {
  run(job("multiply_and_print"));
  const std::string trace = report()["trace"];
  const std::string bytes = *read_file(trace);
  copy(trace, "renamed.tar");
  link(trace, "link.tar");
  ASSERT_EQ(run_unguarded({"sh", "-c", "gzip <renamed.tar >packed.gz"}).status, 0);
  env["SIM_LOG"] = path("calls");
  const std::pair<std::string, std::string> mistakes[] = {{trace, "a trace"},
                                                          {"renamed.tar", "is a trace"},
                                                          {"link.tar", "a trace"},
                                                          {"packed.gz", "is a trace"},
                                                          {"traces", "is a folder"},
                                                          {"absent/a.tar", "does not exist"},
                                                          {"/proc/a.tar", "cannot write"},
                                                          {"/dev/null", "not a regular file"},
                                                          {"a.zip", "Use .tar"},
                                                          {"-", "needs the name"},
                                                          {"", "needs the name"}};
  for (const auto& [output, cause] : mistakes) {
    const Outcome outcome = tfguard({"gpu-check", "-o", output});
    EXPECT_EQ(outcome.status, 2) << output;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(count_of("\n", outcome.err), 1) << outcome.err;
  }
  EXPECT_FALSE(is_present(path("calls")));
  EXPECT_EQ(read_file(trace), bytes);
  EXPECT_EQ(read_file(path("renamed.tar")), bytes);
}

TEST_F(GpuCheck, WithoutAGpuTheCommandSaysSoAndKeepsAnEarlierArchive) {
  write("a.tar", "earlier");
  env["CUDA_VISIBLE_DEVICES"] = "-1";
  const Outcome outcome = tfguard({"gpu-check", "-o", "a.tar"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("there is no GPU to test: NVIDIA's driver sees none"));
  EXPECT_THAT(list_folder(path(".")), ElementsAre("a.tar"));
  EXPECT_EQ(read_file(path("a.tar")), "earlier");
}

TEST_F(GpuCheck, TheCommandDoesNotPassIfNothingCouldBeTested) {
  leave_out_the_long_parts();
  const Outcome outcome = tfguard({"gpu-check"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.out, EndsWith("0 passed, 0 failed, 4 not tested\n"));
  const Words files = list_folder(path("."));
  ASSERT_THAT(files, ElementsAre(testing::MatchesRegex("gpu-check-[0-9-]+[.]tar[.]gz")));
  EXPECT_EQ(run_unguarded({"gzip", "-t", files[0]}).status, 0);
}

TEST_F(GpuCheck, TheCommandWorksWhereItIsInstalled) {
  ASSERT_EQ(run_unguarded({"cmake", "--install", built(""), "--prefix", "my tools"}).status, 0);
  leave_out_the_long_parts();
  use_python({{"torch_start", "echo \"$1\" >&2; test -f \"$1\"; exit $((7 + $?))"}});
  EXPECT_THAT(
      run_unguarded({link(path("my tools/bin/tfguard"), "bin/tfguard"), "gpu-check", "-o", "a.tar"})
          .out,
      HasSubstr("status 7: " + path("my tools/libexec/tfguard/gpu_jobs.py")));
  EXPECT_THAT(archived("summary.txt"), HasSubstr("GPU: Simulated GPU, compute capability 7.0"));
}

}  // namespace
}  // namespace tfguard::test
