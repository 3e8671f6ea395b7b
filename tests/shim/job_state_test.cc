// The job may unload libraries, change its variables, fork and jump, all behind tfguard's back.

#include <sys/wait.h>

#include <clocale>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <thread>

#include "tests/support/guard_test.h"
#include "tests/support/linking_test.h"

namespace tfguard::test {
namespace {

using JobState = LinkingTest;

// With an argument, cudart's own calls of dlopen and dlclose bypass the preload.
JOB(count_devices_on_threads) {
  void* const cudart =
      sim::load("libcudart.so.10.0", RTLD_NOW | (arguments.size() > 1 ? RTLD_DEEPBIND : 0));
  std::vector<std::jthread> threads(std::stoi(arguments.at(0)));
  for (std::jthread& thread : threads) {
    thread = std::jthread([cudart] {
      int count = 0;
      for (int i = 0; i < 20; ++i)
        sim::required(sim::find<int(int*)>(cudart, "cudaGetDeviceCount")(&count) == 35, "35");
    });
  }
}

TEST_F(JobState, ADriverThatCudartUnloadsIsNotCalledAndStillExplained) {
  env["LD_LIBRARY_PATH"] = built("fixtures") + ":" + sim_path({"driver-8.0"});
  for (const Words& arguments : {Words{"1"}, Words{"4"}, Words{"1", "deepbind"}}) {
    EXPECT_EQ(run(job("count_devices_on_threads", arguments)).status, 0);
    EXPECT_EQ(finding("driver-too-old")["evidence"]["driver_cuda"], "8.0");
  }
}

JOB(fail_after_unloading_the_driver) {
  void* const driver = sim::load("libcuda.so.1");
  void* const cudnn = sim::load("libcudnn.so.8");
  FIND(driver, cuInit)(0);
  void* const function = dlsym(driver, "cuInit");
  dlclose(driver);
  Dl_info place{};
  std::printf("%d ", dladdr(function, &place) != 0 && place.dli_sname);
  setenv("SIM_FAIL", "cudnnPoolingForward=8", 1);
  std::printf("%d", sim::find<int()>(cudnn, "cudnnPoolingForward")());
}

TEST_F(JobState, AFailedCallDoesNotProbeADriverThatHasGone) {
  EXPECT_EQ(run(job("fail_after_unloading_the_driver")).out, "0 8");
  EXPECT_THAT(finding_ids(), ElementsAre("call-failed"));
}

JOB(load_while_setting_variables) {
  // In this locale, an unread dlerror that tfguard fetches would look for a translation.
  std::setlocale(LC_ALL, "C.UTF-8");
  sim::load("libcublas.so.11");
  std::atomic<bool> is_done = false;
  const std::jthread setter([&] {
    std::vector<std::string> litter;
    for (int i = 0; i < 1500; ++i) {
      setenv(("JOB_VARIABLE_" + std::to_string(i)).c_str(), "1", 1);
      // This takes over the memory of the old array.
      litter.emplace_back(8 * i + 400, '\1');
      usleep(20);
    }
    is_done = true;
  });
  while (!is_done) {
    sim::required(!dlopen("libcudnn.so.6", RTLD_NOW), "a failed load");
  }
}

TEST_F(JobState, AnotherThreadMaySetVariablesAtAnyTime) {
  for (int i = 0; i < 5; ++i) EXPECT_EQ(run(job("load_while_setting_variables")).status, 0);
}

JOB(set_a_setting_then_multiply) {
  setenv("TFGUARD_CHECK", "off", 1);
  sim::Client().multiply();
}

TEST_F(JobState, ASettingThatTheJobSetsBeforeItUsesCudaCounts) {
  run(job("set_a_setting_then_multiply"));
  EXPECT_EQ(report()["coverage"]["unchecked"], Json({{"disabled", 1}}));
}

// As setproctitle does: it copies the variables, and then reuses the memory they started in.
JOB(rename_then_load_cudnn) {
  for (char** entry = environ; *entry; ++entry) {
    char* const original = std::exchange(*entry, strdup(*entry));
    std::memset(original, 0, std::strlen(original));
  }
  std::memset(program_invocation_name, 'x', std::strlen(program_invocation_name));
  void* const framework = sim::load(arguments.at(0));
  sim::find<void*(const char*)>(framework, "open_cuda_library")("libcudnn.so.8");
}

TEST_F(JobState, AJobThatRenamesItselfKeepsItsCommandAndSearchPath) {
  env["LD_LIBRARY_PATH"] = sim_path({"cudnn-8.0.5", "cudnn-8.2.1"});
  const Words command = job("rename_then_load_cudnn",
                            {built("sim/site-packages/tensorflow/libtensorflow_framework.so.2")});
  for (const size_t padding : {0, 100'000}) {
    env["A_LONG_VARIABLE"] = std::string(padding, 'a');
    run(command);
    EXPECT_EQ(report()["command"], Json(command));
    EXPECT_EQ(finding("cudnn-mismatch")["evidence"]["found_by"], "ld_library_path");
  }
  expect_fix_to_cure("cudnn-mismatch", command);
}

JOB(fail_to_start_then_fork) {
  FIND(sim::load("libcuda.so.1"), cuInit)(0);
  if (fork() == 0) {
    for (const std::string& name : arguments) {
      if (!dlopen(name.c_str(), RTLD_NOW)) dlerror();
    }
    std::exit(0);
  }
  wait(nullptr);
}

TEST_F(JobState, AChildDoesNotWithdrawItsParentsError) {
  env["SIM_FAIL"] = "cuInit=803";
  const std::string log = run(job("fail_to_start_then_fork", {"libcublas.so.11"})).err;
  EXPECT_EQ(count_of("error driver-mismatch", without_verdicts(log)), 1);
  EXPECT_THAT(log, Not(HasSubstr("withdrawn")));
  EXPECT_THAT(processes(), SizeIs(2));
}

TEST_F(JobState, AWorkerThatLoadsNothingNewOfCudasGetsNoTrace) {
  run(job("fail_to_start_then_fork",
          {"libabsent.so", write("broken.so", "text"), link_library("plain.so"), "libcuda.so.1"}));
  EXPECT_THAT(processes(), SizeIs(1));
}

sigjmp_buf escape;

[[gnu::noinline]] void at_depth(size_t bytes, const std::function<void()>& action) {
  // Never written, so that whatever the abandoned call left on the stack stays there.
  asm volatile("" : : "r"(alloca(bytes)) : "memory");
  action();
}

JOB(leave_a_call_then_multiply_deeper) {
  const sim::Client gpu;
  const auto crash = [&] {
    const auto* const nowhere = reinterpret_cast<const float*>(8);
    FIND(gpu.cublas, cublasSgemm)
    (gpu.handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, nowhere, nowhere, 1, nowhere, 1, nowhere,
     nullptr, 1);
  };
  std::signal(SIGSEGV, [](int) { siglongjmp(escape, 1); });
  if (sigsetjmp(escape, 1) == 0) at_depth(4096, crash);
  at_depth(65536, [&] {
    for (int i = 0; i < 10; ++i) gpu.multiply();
    gpu.wait();
  });
}

TEST_F(JobState, CallsAfterALongjmpOutOfOneAreStillCheckedAndJudged) {
  env["SIM_POISON"] = "nan";
  EXPECT_EQ(run(job("leave_a_call_then_multiply_deeper")).status, 0);
  EXPECT_EQ(finding("nonfinite-output")["count"], 10);
  EXPECT_EQ(finding("nonfinite-output")["evidence"]["origin"], "library");
}

JOB(load_late_and_multiply) {
  for (const std::string& library : arguments) sim::load(library);
  sim::Client().multiply();
}

TEST_F(JobState, WhereNcclMayRunOnlyTheCallsStreamIsWaitedFor) {
  env["TFGUARD_SYNC"] = "1";
  env["SIM_LOG"] = path("calls");
  const auto waits_for_context = [&](const Words& libraries) {
    write("calls", "");
    run(job("load_late_and_multiply", libraries));
    const std::string calls = read_file(path("calls")).value_or("");
    EXPECT_NE(count_of("cuCtxSynchronize", calls) != 0,
              count_of("cuStreamSynchronize", calls) != 0);
    return count_of("cuCtxSynchronize", calls) != 0;
  };
  EXPECT_TRUE(waits_for_context({}));
  EXPECT_FALSE(waits_for_context({link_library("libnccl.so.2")}));
  env["RANK"] = "1";
  EXPECT_FALSE(waits_for_context({}));
}

}  // namespace
}  // namespace tfguard::test
