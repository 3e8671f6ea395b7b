// tfguard changes nothing: each job prints the same and ends the same with and without it.

#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <numeric>
#include <span>
#include <thread>

#include "tests/sim/client.h"
#include "tests/support/linking_test.h"

extern "C" {
__attribute__((visibility("default"))) void (*in_constructor)() = nullptr;
}

namespace tfguard::test {
namespace {

class Transparency : public LinkingTest {
 protected:
  // Returns what the job printed, so that a test can also see that it did its work.
  std::string same_output(const Words& command, int status = 0) {
    const Outcome plain = run_unguarded(command);
    EXPECT_EQ(plain.status, status) << plain.err;
    env["TFGUARD_LOG"] = "off";
    const Outcome guarded = run(command);
    EXPECT_EQ(guarded.status, plain.status);
    EXPECT_EQ(guarded.out, plain.out);
    EXPECT_EQ(guarded.err, plain.err);
    return guarded.out;
  }
};

void* odd_cudnn() { return sim::load(built("fixtures/libcudnn.so.7")); }
auto sets_errno() { return sim::find<int(int)>(odd_cudnn(), "cudnnSetsErrno"); }
void print_dlerror(const char* when) {
  const char* message = dlerror();
  std::printf("%s: %s\n", when, message ? message : "none");
}

TEST_F(Transparency, DlopenKeepsItsCallersRunpathAndOrigin) {
  link_library("program/libcufft.so.1");
  link_library("program/libcurand.so.1");
  link_library("plugin/private/libcufft.so.1");
  link_library("plugin/private/libnccl.so.1");
  const std::string program = link_program("program/main", {rpath("$ORIGIN")});
  const std::string plugin = link_library("plugin/libplugin.so", {runpath("$ORIGIN/private")});

  const std::string out = same_output(
      {program, plugin, "libcufft.so.1", "libcurand.so.1", "$ORIGIN/private/libnccl.so.1"});
  EXPECT_EQ(count_of(path("plugin/private") + "\n", out), 2);
  EXPECT_THAT(out, HasSubstr("libcurand.so.1: cannot open"))
      << "a RUNPATH hides the program's RPATH";
}

TEST_F(Transparency, DlopenKeepsInheritedRpathsAndStopsAtABrokenFile) {
  link_library("private/libcufft.so.1");
  link_library("later/libcurand.so.1");
  write("private/libcurand.so.1", std::string(200, '0'));
  const std::string top = link_library(
      "libtop.so", {rpath("$ORIGIN:$ORIGIN/private:$ORIGIN/later"), link_library("libmiddle.so")});

  const std::string out =
      same_output({link_program("main"), top, "libcufft.so.1", "libcurand.so.1"});
  EXPECT_THAT(out, HasSubstr("libcufft.so.1: " + path("private")));
  EXPECT_THAT(out, HasSubstr("invalid ELF header"));
}

JOB(probe_for_symbols) {
  sim::load("libcublas.so.11");
  for (const char* name :
       {"cublasCreate_v2", "cudaMalloc", "cuInit", "cudnnGetVersion", "elf_begin", "inflate"}) {
    std::printf("%d%d", dlsym(RTLD_DEFAULT, name) != nullptr, dlsym(RTLD_NEXT, name) != nullptr);
  }
}

TEST_F(Transparency, NoSymbolAppearsInTheGlobalScope) {
  EXPECT_EQ(same_output(job("probe_for_symbols")), "000000000000");
}

JOB(read_dlerror) {
  print_dlerror("at first");
  dlopen("libcudnn.so.1", RTLD_NOW);
  std::thread(print_dlerror, "on another thread").join();
  print_dlerror("missing");
  print_dlerror("again");

  dlopen("libcudnn.so.2", RTLD_NOW);
  const auto call = sets_errno();
  print_dlerror("after a success");
  sim::required(!dlsym(odd_cudnn(), "cudnnAbsent"), "a failed look-up");
  call(1);
  print_dlerror("across a call");
}

TEST_F(Transparency, DlerrorSaysTheSame) {
  EXPECT_THAT(same_output(job("read_dlerror")), HasSubstr("undefined symbol: cudnnAbsent"));
  EXPECT_THAT(column(report()["libraries"], "error"), Not(Contains(HasSubstr("cudnnAbsent"))));
}

JOB(watch_errno) {
  const auto after = [](auto action) {
    errno = 1234;
    action();
    std::printf("%d ", errno);
  };
  after([] { dlopen("libcublas.so.11", RTLD_NOW); });
  after([] { dlopen("libcublas.so.1", RTLD_NOW); });
  after([] { dlerror(); });
  const auto call = sets_errno();
  after([&] { call(0); });
  after([&] { call(EDOM); });
  setenv("SIM_POISON", "nan", 1);
  const sim::Client gpu;
  after([&] { gpu.multiply(); });
}

TEST_F(Transparency, ErrnoIsKept) {
  EXPECT_THAT(same_output(job("watch_errno")), HasSubstr("1234 33 "));
}

JOB(pass_awkward_arguments) {
  struct Pair {
    long first;
    long second;
  };
  std::array<long, 28> block{};
  std::iota(block.begin(), block.end(), 100);
  void* cudnn = odd_cudnn();
  using Many = int(long, long, long, long, long, long, double, std::array<long, 28>, float, long,
                   long, long, long, long, long, long);
  const int status = sim::find<Many>(cudnn, "cudnnManyArguments")(1, 2, 3, 4, 5, 6, 0.25, block,
                                                                  0.5F, 7, 8, 9, 10, 11, 12, 13);
  const Pair pair = sim::find<Pair()>(cudnn, "cudnnReturnsPair")();
  std::printf("%d %ld %ld %g %s", status, pair.first, pair.second,
              sim::find<double(double)>(cudnn, "cudnnReturnsDouble")(1.5),
              sim::find<const char*(int)>(cudnn, "cudnnGetErrorString")(1));
}

TEST_F(Transparency, ArgumentsAndResultsPassUnchanged) {
  EXPECT_THAT(same_output(job("pass_awkward_arguments")),
              EndsWith("127 7 8 9 10 11 12 13\n3 -1 1099511627776 3 bad"));
  EXPECT_THAT(report()["calls"], SizeIs(4));
}

JOB(compare_addresses) {
  void* user = sim::load(built("fixtures/libuser-now-11.2.so"));
  void* function = dlsym(user, "cublasDestroy_v2");
  Dl_info info{};
  void* symbol = nullptr;
  dladdr1(function, &info, &symbol, RTLD_DL_SYMENT);
  dladdr(function, &info);
  std::printf("%d%d%d%d %s %s", function == sim::find<void*()>(user, "bound_address")(),
              function == dlvsym(user, "cublasDestroy_v2", "libcublas.so.11"),
              info.dli_saddr == function, symbol != nullptr, info.dli_sname, info.dli_fname);
}

TEST_F(Transparency, AFunctionHasOneAddressWhichLeadsToItsLibrary) {
  EXPECT_EQ(same_output(job("compare_addresses")),
            "1111 cublasDestroy_v2 " + built("sim/cuda-11.2/libcublas.so.11"));
}

JOB(load_and_unload) {
  for (int round = 0; round < 200; ++round) {
    const char* name = round % 4 < 2 ? "libcublas.so.11" : "libcublas.so.10.0";
    void* cublas = sim::load(name);
    FIND(cublas, cublasDestroy)(nullptr);
    dlclose(cublas);
    if (dlopen(name, RTLD_NOW | RTLD_NOLOAD)) std::puts("still loaded");
  }
}

TEST_F(Transparency, DlcloseUnloadsAndAReloadIsHookedAgain) {
  EXPECT_EQ(same_output(job("load_and_unload")), "");
  EXPECT_THAT(column(report()["functions"], "calls"), ElementsAre("100", "100"));
  EXPECT_THAT(report()["libraries"], SizeIs(3));
}

JOB(use_another_namespace) {
  void* user = sim::required(
      dlmopen(LM_ID_NEWLM, built("fixtures/libuser-lazy-10.0.so").c_str(), RTLD_LAZY), "dlmopen");
  std::printf("%d %d", sim::find<int()>(user, "call_directly")(), sets_errno()(0));
}

TEST_F(Transparency, OtherNamespacesWork) {
  EXPECT_EQ(same_output(job("use_another_namespace")), "0 0");
}

JOB(call_at_the_top_of_a_fiber) {
  constexpr size_t kStack = 1 << 16;
  static const auto call = sets_errno();
  void* stack = mmap(nullptr, 2 * kStack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack, kStack, PROT_READ | PROT_WRITE);
  ucontext_t fiber;
  ucontext_t back;
  getcontext(&fiber);
  fiber.uc_stack = {stack, 0, kStack};
  fiber.uc_link = &back;
  makecontext(
      &fiber, [] { std::printf("%d", call(7)); }, 0);
  swapcontext(&back, &fiber);
}

TEST_F(Transparency, ACallBelowAGuardPageDoesNotFault) {
  EXPECT_EQ(same_output(job("call_at_the_top_of_a_fiber")), "7");
}

JOB(wait_for_a_thread_inside_dlopen) {
  static const auto call = sets_errno();
  in_constructor = [] { std::thread([] { std::printf("%d", call(5)); }).join(); };
  sim::load(built("fixtures/libhooked_constructor.so"));
}

TEST_F(Transparency, ACallNeverNeedsTheLoadersLock) {
  EXPECT_EQ(same_output(job("wait_for_a_thread_inside_dlopen")), "5");
}

JOB(unwind) {
  const auto calls_back = sim::find<int(void (*)())>(odd_cudnn(), "cudnnCallsBack");
  calls_back([] {
    std::array<void*, 64> frames{};
    const int depth = backtrace(frames.data(), frames.size());
    for (void* frame : std::span(frames).first(depth)) {
      Dl_info info{};
      dladdr(frame, &info);
      const std::string name = info.dli_sname ? info.dli_sname : "";
      if (name == "cudnnCallsBack" || name == "__libc_start_main")
        std::printf("%s ", info.dli_sname);
    }
  });
  try {
    calls_back([] { throw std::runtime_error("through a call"); });
  } catch (const std::exception& error) {
    std::printf("%s", error.what());
  }
  sets_errno()(0);
}

TEST_F(Transparency, BacktracesAndExceptionsPassThroughACall) {
  EXPECT_EQ(same_output(job("unwind")), "cudnnCallsBack __libc_start_main through a call");
  EXPECT_THAT(column(report()["calls"], "function"), Contains("cudnnSetsErrno"));
}

JOB(fork_among_busy_threads) {
  const auto call = sets_errno();
  std::atomic<bool> is_done = false;
  const auto spin = [&] {
    while (!is_done) {
      dlclose(odd_cudnn());
      call(0);
    }
  };
  std::thread first(spin);
  std::thread second(spin);
  int failed = 0;
  for (int i = 0; i < 30; ++i) {
    if (fork() == 0) {
      alarm(20);
      _exit(dlopen("libcudart.so.11.0", RTLD_NOW) ? call(0) : 1);
    }
    int status = 0;
    wait(&status);
    failed += status != 0 ? 1 : 0;
  }
  is_done = true;
  first.join();
  second.join();
  std::printf("%d failed", failed);
}

TEST_F(Transparency, AForkedChildNeverHangs) {
  EXPECT_EQ(same_output(job("fork_among_busy_threads")), "0 failed");
}

JOB(use_cuda_in_fork_handlers) {
  static int (*call)(int) = nullptr;
  const auto prepare = [] { std::thread([] { call(0); }).join(); };
  pthread_atfork(prepare, nullptr, [] { sim::load("libcudart.so.11.0"); });
  call = sets_errno();
  if (fork() == 0) _exit(7);
  int status = 0;
  wait(&status);
  std::printf("%d", WEXITSTATUS(status));
}

TEST_F(Transparency, TheJobsOwnForkHandlersCanUseCuda) {
  EXPECT_EQ(same_output(job("use_cuda_in_fork_handlers")), "7");
  EXPECT_THAT(processes(), SizeIs(2));
}

JOB(reopen_while_the_link_map_is_held) {
  odd_cudnn();
  dl_iterate_phdr(
      [](dl_phdr_info*, size_t, void*) {
        std::thread([] { std::printf("%d", sets_errno()(4)); }).join();
        return 1;
      },
      nullptr);
}

TEST_F(Transparency, ReopeningALibraryTakesNoLockOfTheLoaders) {
  EXPECT_EQ(same_output(job("reopen_while_the_link_map_is_held")), "4");
}

JOB(exit_from_a_signal_handler) {
  const sim::Client stalled;
  const sim::Client idle;
  const auto query = FIND(idle.driver, cuStreamQuery);
  for (int i = 0; i < 1000; ++i) stalled.multiply();
  std::signal(SIGALRM, [](int) { std::exit(0); });  // NOLINT(bugprone-signal-handler): jobs do.
  ualarm(20'000, 0);
  while (true) query(idle.stream);
}

TEST_F(Transparency, ExitFromASignalHandlerDoesNotHang) {
  env["SIM_DEFER"] = "1";
  for (int i = 0; i < 3; ++i) same_output(job("exit_from_a_signal_handler"));
}

JOB(open_lazily) { sim::load(arguments[0], RTLD_LAZY); }

TEST_F(Transparency, ALibraryWithoutExportsStillBindsLazily) {
  const std::string source =
      write("forwarder.cc", "#include <cstdio>\nstatic const int greeted = std::puts(\"hello\");");
  ASSERT_EQ(run_unguarded(
                {COMPILER, "-shared", "-fPIC", "-Wl,-z,lazy", source, "-o", "libcusolver.so.10"})
                .status,
            0);
  EXPECT_EQ(same_output(job("open_lazily", {path("libcusolver.so.10")})), "hello\n");
}

JOB(describe_process) {
  const sim::Client gpu;
  gpu.multiply();
  std::printf("%zu threads, %zu descriptors, next %d\n", list_folder("/proc/self/task").size(),
              list_folder("/proc/self/fd").size(), open("/dev/null", O_RDONLY));
  for (const std::string& line : split(*read_file("/proc/self/status"), "\n")) {
    if (line.starts_with("Sig") && !line.starts_with("SigQ")) std::puts(line.c_str());
  }
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void*) {
        if (object->dlpi_name != shim()) std::puts(object->dlpi_name);
        return 0;
      },
      nullptr);
}

TEST_F(Transparency, NoThreadDescriptorHandlerOrLibraryIsAdded) {
  env["TFGUARD_LOG_FILE"] = path("log");
  EXPECT_THAT(same_output(job("describe_process")), StartsWith("1 threads"));
}

JOB(reuse_stderrs_number) {
  close(STDERR_FILENO);
  const int file = open("data", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  sim::load("libcublas.so.11");
  std::printf("%d", file);
}

TEST_F(Transparency, TheLogNeverLandsInAJobsFile) {
  EXPECT_EQ(run(job("reuse_stderrs_number")).out, "2");
  EXPECT_EQ(read_file(path("data")), "");
}

JOB(log_into_a_broken_pipe) {
  std::array<int, 2> ends{};
  sim::succeed(pipe(ends.data()));
  dup2(ends[1], STDERR_FILENO);
  close(ends[0]);
  sim::load("libcublas.so.11");
}

TEST_F(Transparency, ABrokenPipeSendsNoSignal) {
  EXPECT_EQ(run(job("log_into_a_broken_pipe")).status, 0);
}

JOB(crash) {
  sets_errno()(0);
  std::raise(SIGSEGV);
}

TEST_F(Transparency, ACrashKeepsItsSignal) { same_output(job("crash"), 128 + SIGSEGV); }

TEST_F(Transparency, AnotherPreloadWorksOnEitherSide) {
  const std::string other = built("fixtures/libother_preload.so");
  for (const std::string& preloads : {other + ":" + shim(), shim() + ":" + other}) {
    env["LD_PRELOAD"] = preloads;
    const Outcome outcome = run(job("load_and_unload"));
    EXPECT_EQ(count_of("the other preload saw libcublas.so.11", outcome.out), 200) << preloads;
    EXPECT_THAT(column(report()["functions"], "calls"), ElementsAre("100", "100"));
  }
}

TEST_F(Transparency, AProcessWithoutCudaLeavesNoOutputAndNoFile) {
  env["TFGUARD_NONSENSE"] = "1";
  const Outcome outcome = run({link_program("main"), link_library("libplain.so"), "libabsent.so"});
  EXPECT_THAT(outcome.out, HasSubstr("libabsent.so: cannot open"));
  EXPECT_EQ(outcome.err, "");
  EXPECT_FALSE(is_folder(path("traces")));
}

TEST_F(Transparency, TheLibraryNeedsOnlyGlibcAndExportsOnlyItsHooks) {
  for (const std::string& line : split(run_unguarded({"readelf", "-d", shim()}).out, "\n")) {
    EXPECT_THAT(line, Not(HasSubstr("PATH")));
    if (line.find("NEEDED") == std::string::npos) continue;
    EXPECT_THAT(line, testing::ContainsRegex(R"(\[(libc|libdl|libpthread|ld-linux-x86-64)\.so)"));
  }
  EXPECT_THAT(
      split(run_unguarded({"nm", "-D", "--defined-only", "--format=just-symbols", shim()}).out,
            "\n"),
      testing::UnorderedElementsAre(
          "__gmon_start__", "dladdr", "dladdr1", "dlerror", "dlopen", "abort", "_exit", "_Exit",
          "quick_exit", "kill", "killpg", "raise", "daemon", "execl", "execle", "execlp", "execv",
          "execve", "execvp", "execvpe", "fexecve", "dup2", "dup3", "freopen", "freopen64",
          "InitializeInjectionNvtx2", "__asan_default_options", ""));
}

}  // namespace
}  // namespace tfguard::test
