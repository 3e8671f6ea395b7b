// Millions of calls, mostly on doubles that take no time.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <barrier>
#include <csignal>
#include <thread>

#include "forensics/trace/recorder.h"
#include "kernels/check.h"
#include "tests/sim/idle/client.h"
#include "tests/sim/libraries/framework.h"
#include "tests/support/guard_test.h"

namespace tfguard::test {
namespace {

class Load : public Guard {
 protected:
  Load() { env["LD_LIBRARY_PATH"] = sim_path({"idle"}); }
};

struct IdleGpu {
  explicit IdleGpu(uintptr_t context) { FIND(driver, cuCtxSetCurrent)(sim::idle_context(context)); }

  void work(uintptr_t stream, int times) const {
    for (int i = 0; i < times; ++i) {
      set_stream(nullptr, nullptr);
      sim::multiply_idly(multiply, stream);
    }
  }

  void* driver = sim::load("libcuda.so.1");
  void* cublas = sim::load("libcublas.so.11");
  decltype(&cublasSetStream) set_stream = FIND(cublas, cublasSetStream);
  decltype(&cublasSgemmStridedBatched) multiply = FIND(cublas, cublasSgemmStridedBatched);
  decltype(&cuStreamSynchronize) wait = FIND(driver, cuStreamSynchronize);
};

int64_t resident_kib() { return 4 * std::stoll(split(*read_file("/proc/self/statm"), " ")[1]); }

constexpr int kThreads = 16;
constexpr int kRounds = 2;
constexpr int kProductsPerRound = 160'000;

// The first thread runs far ahead of its GPU, in a context of its own. The rest share three.
JOB(work_on_sixteen_threads) {
  for (const int context : {0, 1, 2, 3}) IdleGpu(context).work(sim::kPromptStream, 1);
  std::barrier everyone(kThreads);
  std::vector<std::thread> threads(kThreads);
  for (int number = 0; number < kThreads; ++number) {
    threads[number] = std::thread([&, number] {
      const IdleGpu gpu(number == 0 ? 0 : 1 + number % 3);
      for (int round = 0; round < kRounds; ++round) {
        gpu.work(number == 0 ? sim::kLaggingStream : sim::kPromptStream + 2 * number,
                 kProductsPerRound);
        gpu.wait(nullptr);
        everyone.arrive_and_wait();
        if (number == 0) std::printf("%ld ", resident_kib());
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// The file has a fixed size, so it is the used part that could grow.
uint32_t bytes_of_facts(const std::string& trace) {
  TraceHeader header{};
  read_file(trace)->copy(reinterpret_cast<char*>(&header), sizeof header);
  return header.fact_bytes;
}

TEST_F(Load, TenMillionCallsAddUpAndLeaveMemoryAndTheTraceFlat) {
  const Words resident = split(run(job("work_on_sixteen_threads")).out, " ");
  EXPECT_LT(std::stoll(resident.at(1)) - std::stoll(resident.at(0)), 1024);
  constexpr int kProducts = 4 + kThreads * kRounds * kProductsPerRound;
  for (const char* function : {"cublasSetStream_v2", "cublasSgemmStridedBatched"})
    EXPECT_EQ(row(report()["functions"], "function", function)["calls"], kProducts);
  constexpr int kRefused = kRounds * (kProductsPerRound - kCheckSlots);
  expect_coverage(kProducts - kRefused, {{"ring-full", kRefused}});
  EXPECT_LT(bytes_of_facts(report()["trace"]), 16 * 1024);
}

void use_own_context() {
  CUcontext context = nullptr;
  sim::find<int(CUcontext*, unsigned, int)>(sim::load("libcuda.so.1"), "cuCtxCreate_v2")(&context,
                                                                                         0, 0);
}

// Half a million calls, of which 50 are GEMMs.
void call_a_lot(const sim::Client& gpu, float* out) {
  const auto set_stream = FIND(gpu.cublas, cublasSetStream);
  for (int i = 0; i < 50; ++i) {
    for (int j = 1; j < 10'000; ++j) set_stream(gpu.handle, gpu.stream);
    multiply_nothing(gpu, out);
  }
  gpu.wait();
}

JOB(call_on_sixteen_threads) {
  std::barrier everyone(16);
  std::vector<std::thread> threads(16);
  for (size_t number = 0; number < threads.size(); ++number) {
    threads[number] = std::thread([&, number] {
      if (number % 4 == 0) use_own_context();
      const sim::Client gpu;
      auto* const out = gpu.allocate<float>(1);
      for (int round = 0; round < 2; ++round) {
        call_a_lot(gpu, out);
        everyone.arrive_and_wait();
        if (number == 0) std::printf("%ld ", resident_kib());
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// On the simulated GPU, since the idle one never finds anything.
TEST_F(Guard, SixteenMillionCallsAmongBadOutputsAddUpAndLeaveMemoryAndTheTraceFlat) {
  env["SIM_POISON"] = "nan";
  const Words resident = split(run(job("call_on_sixteen_threads")).out, " ");
  EXPECT_LT(std::stoll(resident.at(1)) - std::stoll(resident.at(0)), 1024);
  EXPECT_EQ(row(report()["functions"], "function", "cublasSetStream_v2")["calls"],
            16 * (1 + 2 * 50 * 9999));
  expect_coverage(1600, {});
  EXPECT_EQ(finding("nonfinite-output")["count"], 1600);
  EXPECT_LT(bytes_of_facts(report()["trace"]), 16 * 1024);
}

JOB(work_on_passing_threads) {
  IdleGpu(0).work(sim::kPromptStream, 1);
  for (int wave = 0; wave < 100; ++wave) {
    std::vector<std::jthread> threads(1 + wave % 12);
    for (std::jthread& thread : threads)
      thread = std::jthread([] { IdleGpu(0).work(sim::kPromptStream, 1000); });
  }
}

TEST_F(Load, CountsStayExactWhileThreadsComeAndGo) {
  log_of("work_on_passing_threads");
  int products = 1;
  for (int wave = 0; wave < 100; ++wave) products += 1000 * (1 + wave % 12);
  const std::string count = std::to_string(products);
  EXPECT_THAT(column(report()["functions"], "calls"), ElementsAre(testing::_, count, count));
  expect_coverage(products, {});
}

TEST(Lanes, ANewThreadTakesOverThatOfAnEndedOneAndElseShares) {
  const auto image = std::make_unique<TraceImage>();
  Recorder recorder(*image);
  const auto has_ended = [](int32_t thread) { return thread == 3; };
  std::vector<Recorder::Lane> lanes;
  for (int32_t thread = 1; thread <= 10; ++thread)
    lanes.push_back(recorder.new_lane(thread, has_ended));
  EXPECT_EQ(std::tuple(lanes[8].is_shared, lanes[8].ring), std::tuple(false, lanes[2].ring));
  EXPECT_TRUE(lanes[9].is_shared);
}

// Where the clock is not the processor's, reading it is a system call.
bool allow_only_the_clock_and_ending() {
  std::vector<sock_filter> filter = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const uint32_t allowed : {SYS_clock_gettime, SYS_exit_group}) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL));
  const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

constexpr int kCannotFilter = 77;

// From each position in a page, since a call's arguments may run over the end of one.
void work_at_every_depth(const IdleGpu& gpu) {
  for (int depth = 0; depth < 256; ++depth) {
    *static_cast<volatile char*>(alloca(1)) = 0;
    gpu.work(sim::kPromptStream, 100);
  }
}

JOB(work_in_a_sandbox) {
  void* const core = sim::load(built("sim/site-packages/tensorflow/libtensorflow_framework.so.2"));
  const auto ask_jemalloc =
      sim::find<int(const char*, void*, size_t*, void*, size_t)>(RTLD_DEFAULT, "mallctl");
  const volatile uint64_t* allocated = nullptr;
  size_t size = sizeof allocated;
  sim::succeed(ask_jemalloc("thread.allocatedp", &allocated, &size, nullptr, 0));
  static const IdleGpu gpu(0);
  // Half of the calls are made inside one of the framework's ops.
  const auto work = [run = FIND(core, run_kernel), op = FIND(core, new_kernel)("dense", "MatMul")] {
    work_at_every_depth(gpu);
    run(op, 1, [] { work_at_every_depth(gpu); });
  };
  work();
  if (!allow_only_the_clock_and_ending()) _exit(kCannotFilter);
  const uint64_t before = *allocated;
  work();
  if (arguments[0] == "and a system call") getppid();
  if (arguments[0] == "and an allocation") std::free(std::malloc(1));
  syscall(SYS_exit_group, *allocated == before ? 0 : 1);
}

TEST_F(Load, NeitherARecordedCallNorACheckMakesASystemCallOrAllocates) {
  env["LD_PRELOAD"] = "libjemalloc.so.2";
  const auto status_of = [&](const char* what) {
    return run(job("work_in_a_sandbox", {what})).status;
  };
  const int status = status_of("only calls");
  if (status == kCannotFilter) GTEST_SKIP() << "NOT TESTED: this kernel has no seccomp filters";
  EXPECT_EQ(status, 0);
  // A clean result is read at the next call.
  expect_coverage(4 * 256 * 100 - 1, {{"pending", 1}});
  EXPECT_EQ(status_of("and a system call"), 128 + SIGSYS);
  EXPECT_EQ(status_of("and an allocation"), 1);
}

}  // namespace
}  // namespace tfguard::test
