// A program that works without tfguard works with it, however it was built and whatever happens to
// its trace.

#include <filesystem>

#include "forensics/trace/folder.h"
#include "tests/sim/client.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

class Surroundings : public JobTest {
 protected:
  std::string hello_built_with(Words compiler) const {
    write("hello.c", "#include <stdio.h>\nint main() { puts(\"hello\"); }\n");
    compiler.insert(compiler.end(), {"hello.c", "-o", "hello"});
    EXPECT_EQ(run_unguarded(compiler).status, 0);
    return path("hello");
  }
};

TEST_F(Surroundings, AProgramWithAddressSanitizerRuns) {
  const std::string hello = hello_built_with({"gcc", "-fsanitize=address"});
  env["ASAN_OPTIONS"] = "detect_leaks=0";
  if (run_unguarded({"setarch", "-R", hello}).status != 0)
    GTEST_SKIP() << "NOT TESTED: AddressSanitizer does not work here";
  EXPECT_EQ(run({"setarch", "-R", hello}).out, "hello\n");
  EXPECT_EQ(tfguard({"run", "setarch", "-R", hello}).out, "hello\n");
}

TEST_F(Surroundings, AProgramOnMuslRunsAndItsChildrenAreStillWatched) {
  const std::string script =
      hello_built_with({"musl-gcc"}) + " && " + built("sim/demo") + " healthy";
  const Outcome outcome = tfguard({"run", "sh", "-c", script});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, StartsWith("hello\n"));
  EXPECT_EQ(report()["coverage"]["checked"], 3);
}

JOB(meet_faults_on_the_smallest_stack) {
  sim::load(built("sim/site-packages/tensorflow/libtensorflow_framework.so.2"));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  sim::succeed(pthread_attr_setstacksize(&attributes, 16 << 10));
  const auto work = [](void* /*unused*/) -> void* {
    sim::load("libcudnn.so.8");
    if (!dlopen("libcufft.so.1", RTLD_NOW)) dlerror();
    setenv("SIM_FAIL", "cublasSgemmStridedBatched=13", 1);
    sim::Client().multiply();
    _exit(0);
  };
  pthread_t thread{};
  sim::succeed(pthread_create(&thread, &attributes, work, nullptr));
  pthread_join(thread, nullptr);
}

TEST_F(Surroundings, AThreadMayHaveTheSmallestStack) {
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.0.5"});
  EXPECT_EQ(run(job("meet_faults_on_the_smallest_stack")).status, 0);
  EXPECT_THAT(finding_ids(), testing::IsSupersetOf({"cudnn-mismatch", "launch-failed"}));
}

JOB(try_to_empty_the_trace) {
  const sim::Client gpu;
  std::ignore = truncate(traces_in("traces").at(0).c_str(), 0);
  gpu.multiply();
  gpu.wait();
}

TEST_F(Surroundings, AUserCannotEmptyTheTraceUnderARunningJob) {
  Words command = job("try_to_empty_the_trace");
  // Root is then no more than the owner of its files.
  if (geteuid() == 0) command.insert(command.begin(), {"setpriv", "--bounding-set=-all"});
  EXPECT_EQ(run(command).status, 0);
  EXPECT_EQ(report()["coverage"]["checked"], 1);
}

// As Triton does, each step loads a library that launches a kernel.
JOB(load_a_launcher_at_each_step) {
  const sim::Client gpu;
  for (int step = 0; step < std::stoi(arguments[0]); ++step) {
    const std::string file = "./launcher-" + arguments[0] + "-" + std::to_string(step) + ".so";
    std::filesystem::copy_file("launcher.so", file);
    sim::find<int(void*, void*)>(sim::load(file), "launch")(
        dlsym(gpu.driver, "cuStreamSynchronize"), gpu.stream);
    gpu.multiply();
  }
}

TEST_F(Surroundings, TheWorkForALoadDoesNotGrowWithTheLoadsBeforeIt) {
  write("launcher.cc",
        "extern \"C\" int launch(int (*call)(void*), void* on) { return call(on) + 1; }");
  run_unguarded({COMPILER, "-shared", "-fPIC", "launcher.cc", "-o", "launcher.so"});
  const auto system_calls = [&](int steps) {
    Words command = job("load_a_launcher_at_each_step", {std::to_string(steps)});
    command.insert(command.begin(), {"strace", "-E", "LD_PRELOAD=" + shim()});
    return count_of("\n", run_unguarded(command).err);
  };
  const size_t first = system_calls(100);
  const size_t second = system_calls(200);
  EXPECT_GT(second, first + 100);
  EXPECT_LT(system_calls(300) - second, (second - first) * 11 / 10);
}

}  // namespace
}  // namespace tfguard::test
