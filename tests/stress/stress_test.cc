// Churn, sudden death and hostile surroundings. STRESS=10 makes each test ten times as long.

#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "forensics/trace/folder.h"
#include "forensics/trace/reader.h"
#include "tests/support/guard_test.h"

namespace tfguard::test {
namespace {

using Stress = Guard;

int scaled(int count) {
  const char* factor = std::getenv("STRESS");
  return count * (factor ? std::atoi(factor) : 1);
}

constexpr int kCallsPerProduct = 1000;

// Returns how many products it made.
int work_until(const std::stop_token& stop, const sim::Client& gpu) {
  const auto set_stream = FIND(gpu.cublas, cublasSetStream);
  int products = 0;
  for (auto* const out = gpu.allocate<float>(1); !stop.stop_requested(); ++products) {
    multiply_nothing(gpu, out);
    for (int i = 0; i < kCallsPerProduct; ++i) set_stream(gpu.handle, gpu.stream);
    gpu.wait();
    usleep(5000);
  }
  return products;
}

// Each round reloads a library and forks. Every other one also multiplies and resets the device.
void churn(int rounds) {
  void* cudart = sim::load("libcudart.so.11.0");
  const auto set_device = sim::find<int(int)>(cudart, "cudaSetDevice");
  std::mt19937 random(1);
  for (int round = 0; round < rounds; ++round) {
    void* cudnn = sim::load(round % 2 == 0 ? "libcudnn.so.7" : "libcudnn.so.8");
    sim::succeed(sim::find<int()>(cudnn, "cudnnPoolingForward")());
    dlclose(cudnn);
    const bool execs = random() % 2 == 0;
    if (const pid_t child = fork(); child == 0) {
      alarm(20);
      set_device(0);
      if (execs) execl("/bin/true", "true", nullptr);
      _exit(0);
    } else {
      int status = 1;
      waitpid(child, &status, 0);
      sim::succeed(status);
    }
    if (round % 2 != 0) continue;
    const sim::Client gpu;
    multiply_nothing(gpu, gpu.allocate<float>(1));
    sim::find<int()>(cudart, "cudaDeviceReset")();
  }
}

// In two halves, each with sixteen new threads in two contexts. Prints the heap's KiB after each.
JOB(churn_under_load) {
  void* driver = sim::load("libcuda.so.1");
  const auto enter = FIND(driver, cuCtxSetCurrent);
  std::array<CUcontext, 2> contexts{};
  for (CUcontext& context : contexts)
    sim::find<int(CUcontext*, unsigned, int)>(driver, "cuCtxCreate_v2")(&context, 0, 0);
  std::atomic<int> products = 0;
  for (int half = 0; half < 2; ++half) {
    std::vector<std::jthread> threads;
    for (size_t number = 0; number < 16; ++number) {
      enter(contexts[number % 2]);
      threads.emplace_back([&, number, gpu = sim::Client()](const std::stop_token& stop) {
        enter(contexts[number % 2]);
        products += work_until(stop, gpu);
      });
    }
    enter(nullptr);
    churn(std::stoi(arguments[0]) / 2);
    threads.clear();
    std::printf("%zu ", (mallinfo2().uordblks + mallinfo2().hblkhd) >> 10);
  }
  std::printf("%zu %d", count_of("/dev/zero", *read_file("/proc/self/maps")), products.load());
}

TEST_F(Stress, ForkExecReloadAndResetUnderLoadLoseNothing) {
  env.erase("TFGUARD_DIR");
  env["TFGUARD_KEEP"] = "5M";
  const Outcome outcome = run(job("churn_under_load", {std::to_string(scaled(100))}));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const Words counts = split(outcome.out, " ");
  // The simulator keeps a few KiB of each stream, and tfguard nothing.
  EXPECT_LT(std::stoi(counts.at(1)) - std::stoi(counts.at(0)), 128 + scaled(100));
  EXPECT_EQ(counts.at(2), "3") << "result rings";
  const int products = std::stoi(counts.at(3));
  const std::string parent = traces_in(path(".local/state/tfguard")).at(0);
  const Json process = Json::parse(tfguard({"report", "--json", parent}).out)["processes"][0];
  EXPECT_THAT(process["findings"], IsEmpty());
  EXPECT_THAT(process["trace_gaps"], IsEmpty());
  EXPECT_THAT(process["libraries"], SizeIs(6));
  int pooled = 0;
  for (const Json& totals : process["functions"])
    pooled += totals["function"] == "cudnnPoolingForward" ? totals["calls"].get<int>() : 0;
  EXPECT_EQ(pooled, scaled(100));
  // Each reset comes after one more product, of one more client.
  const int resets = scaled(100) / 2;
  EXPECT_EQ(process["coverage"]["seen"], products + resets);
  EXPECT_GE(process["coverage"]["checked"], products);
  EXPECT_EQ(row(process["functions"], "function", "cublasSetStream_v2")["calls"],
            int64_t{products} * kCallsPerProduct + 32 + resets);
}

JOB(find_things_for_ever) {
  sim::load(built("sim/site-packages/tensorflow/libtensorflow_framework.so.2"));
  sim::load(built("sim/cudnn-8.0.5/libcudnn.so.8"));
  run_products({"tiny bad-a", "tiny huge", "tiny poison", "tiny fp16 huge", "tiny *100000"});
}

TEST_F(Stress, AfterSigkillAtAnyMomentTheTraceOpensAndHoldsWhatWasLogged) {
  env["TFGUARD_LOG"] = "debug";
  const auto began = std::chrono::steady_clock::now();
  ASSERT_TRUE(start(job("find_things_for_ever"))->wait_for_output("loss scaling"));
  const int64_t microseconds =
      (std::chrono::steady_clock::now() - began) / std::chrono::microseconds(1);
  std::mt19937 random(1);
  std::set<size_t> stages;
  for (int round = 0; round < scaled(100); ++round) {
    const auto child = start(job("find_things_for_ever"));
    usleep(random() % (3 * microseconds / 2));
    child->signal(SIGKILL);
    const std::string log = child->wait().err;
    const size_t logged =
        count_of("] error ", log) + count_of("] warning ", log) + count_of("] note ", log);
    stages.insert(logged);
    if (traces_in(path("traces")).empty()) {
      ASSERT_EQ(log, "");
      continue;
    }
    const std::string text = tfguard({"report", "--full", path("traces")}).out;
    ASSERT_THAT(text, HasSubstr("Process "));
    for (const std::string& line : split(log, "\n")) {
      if (line.starts_with("[tfguard] error ") || line.starts_with("[tfguard] warning ") ||
          line.starts_with("[tfguard] note ")) {
        ASSERT_THAT(text, HasSubstr(line.substr(10)));
      }
    }
  }
  EXPECT_GE(stages.size(), 2);
}

JOB(die_while_closing) {
  setenv("SIM_POISON", "nan", 1);
  const sim::Client gpu;
  gpu.multiply();
  gpu.wait();
  // A timer needs no other process to be scheduled, so the moments really fall into the closing.
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  timer_t timer{};
  const itimerspec delay{{}, {0, std::stol(arguments[0])}};
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &delay, nullptr);
}

TEST_F(Stress, SigkillAtAThousandMomentsAroundClosingLeavesEveryTraceWhole) {
  std::mt19937 random(1);
  size_t killed_before_packing = 0;
  size_t killed_after_packing = 0;
  // The window follows the machine's speed, so that most jobs are killed and some are not.
  double window_ns = 4e6;
  for (int round = 0; round < 1000; ++round) {
    const int64_t delay_ns = 1 + random() % static_cast<int64_t>(window_ns);
    const bool was_killed = run(job("die_while_closing", {std::to_string(delay_ns)})).status != 0;
    window_ns = std::min(window_ns * (was_killed ? 1.01 : 0.97), 5e8);
    const Trace trace = read_trace(traces_in(path("traces")).at(0));
    ASSERT_THAT(trace.gaps, IsEmpty()) << round;
    ASSERT_THAT(trace.facts.bad_calls, SizeIs(1)) << round;
    if (was_killed)
      ++(file_size(trace.path) < sizeof(TraceImage) ? killed_after_packing : killed_before_packing);
  }
  EXPECT_GT(killed_before_packing, 50);
  EXPECT_GT(killed_after_packing, 5);
}

void strike(const std::string& hazard) {
  const auto limit = [](auto resource, rlim_t most) {
    const rlimit limits = {most, most};
    setrlimit(resource, &limits);
  };
  if (hazard == "deleted trace") std::filesystem::remove_all("traces");
  if (hazard == "closed stderr") close(STDERR_FILENO);
  if (hazard == "file size limit") limit(RLIMIT_FSIZE, 512);
  if (hazard == "one descriptor") limit(RLIMIT_NOFILE, FileDescriptor(dup(0)).get() + 1);
  if (std::array<int, 2> ends{}; hazard == "broken pipe" && pipe(ends.data()) == 0) {
    dup2(ends[1], STDERR_FILENO);
    close(ends[0]);
  }
}

void* meet_every_kind_of_finding(void* hazard) {
  sim::load(built("sim/site-packages/tensorflow/libtensorflow_framework.so.2"));
  strike(static_cast<const char*>(hazard));
  sim::load(built("sim/cudnn-8.0.5/libcudnn.so.8"));
  std::printf("%d %s\n", dlopen("libcublas.so.1", RTLD_NOW) != nullptr,
              dlerror() ? "said why" : "");
  const sim::Client gpu;
  CUdeviceptr address = 0;
  std::printf("%d\n", FIND(gpu.driver, cuMemAlloc)(&address, size_t{1} << 40));
  FIND(gpu.driver, cuMemFree)(reinterpret_cast<CUdeviceptr>(gpu.allocate<char>(1)));
  setenv("SIM_POISON", "nan", 1);
  std::printf("%d\n", gpu.multiply());
  gpu.wait();
  return nullptr;
}

// On a thread with a stack of 64 KiB.
JOB(work_amid) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 64 << 10);
  pthread_t thread{};
  std::string hazard = arguments[0];
  pthread_create(&thread, &small, meet_every_kind_of_finding, hazard.data());
  pthread_join(thread, nullptr);
  std::exit(7);
}

class Hazards : public Guard {
 protected:
  std::string expect_no_change(const Words& command) {
    const Outcome plain = run_unguarded(command);
    const Outcome guarded = run(command);
    EXPECT_EQ(std::tuple(plain.status, count_of("\n", plain.out)), std::tuple(7, 3)) << plain.err;
    EXPECT_EQ(std::tuple(guarded.status, guarded.out), std::tuple(plain.status, plain.out))
        << command.back() << env["SIM_FAIL"] << guarded.err;
    return guarded.err;
  }
};

TEST_F(Hazards, NoneChangesTheJobsOutputOrStatus) {
  for (const char* capture : {"0", "1"}) {
    env["TFGUARD_CAPTURE"] = capture;
    EXPECT_THAT(expect_no_change(job("work_amid", {"none"})), HasSubstr("3 errors, 1 note"));
    for (const char* hazard :
         {"deleted trace", "closed stderr", "broken pipe", "file size limit", "one descriptor"})
      expect_no_change(job("work_amid", {hazard}));
  }
}

TEST_F(Hazards, NorDoesJemalloc) {
  env["LD_PRELOAD"] = "libjemalloc.so.2";
  EXPECT_THAT(expect_no_change(job("work_amid", {"none"})),
              testing::AllOf(HasSubstr("3 errors"), Not(HasSubstr("cannot be preloaded"))));
}

TEST_F(Hazards, NorDoesAFullOrReadOnlyHome) {
  if (run_unguarded({"unshare", "-rm", "mount", "-t", "tmpfs", "none", "."}).status != 0)
    GTEST_SKIP() << kCannotMount;
  env.erase("TFGUARD_DIR");
  env["HOME"] = folder_of(write("home/file", ""));
  env["TFGUARD_CAPTURE"] = "1";
  env["TFGUARD_LOG_FILE"] = "~/log";
  for (const char* options : {"ro", "size=4k", "size=1028k"}) {
    Words command = job("work_amid", {"none"});
    command.insert(command.begin(), {"unshare", "-rm", "sh", "-c",
                                     "mount -t tmpfs -o $0 none home && exec \"$@\"", options});
    expect_no_change(command);
  }
}

TEST_F(Hazards, NorDoesADriverThatFailsEachOfOurCallsInTurn) {
  env["TFGUARD_CAPTURE"] = "1";
  const auto calls_in = [&](const std::string& log) {
    const Words lines = split(*read_file(path(log)), "\n");
    return std::set(lines.begin(), lines.end());
  };
  env["SIM_LOG"] = "jobs";
  run_unguarded(job("work_amid", {"none"}));
  env["SIM_LOG"] = "ours";
  run(job("work_amid", {"none"}));
  env.erase("SIM_LOG");
  std::set<std::string> ours = calls_in("ours");
  for (const std::string& function : calls_in("jobs")) ours.erase(function);
  EXPECT_GE(ours.size(), 14);
  for (const std::string& function : ours) {
    env["SIM_FAIL"] = function + "=999";
    expect_no_change(job("work_amid", {"none"}));
  }
}

}  // namespace
}  // namespace tfguard::test
