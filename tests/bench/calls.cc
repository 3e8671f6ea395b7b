// What a call costs on the host. scripts/bench runs this bare, under tfguard and under its peers.

#include <benchmark/benchmark.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <x86intrin.h>

namespace {

void plain_call(benchmark::State& state) {
  while (state.KeepRunning()) cublasSetStream(nullptr, nullptr);
}
BENCHMARK(plain_call)->Threads(1)->Threads(2);

// No tracer that times a call's start and end can cost less.
void two_clock_readings(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(__rdtsc() - __rdtsc());
}
BENCHMARK(two_clock_readings);

void gemm(benchmark::State& state) {
  // The driver is linked only if something refers to it.
  CUcontext context = nullptr;
  cuCtxGetCurrent(&context);
  const auto operand = [](uintptr_t number) { return reinterpret_cast<float*>(number << 32); };
  const float one = 1;
  const float zero = 0;
  const auto multiply = [&] {
    cublasSgemmStridedBatched(reinterpret_cast<cublasHandle_t>(8), CUBLAS_OP_N, CUBLAS_OP_N, 16, 84,
                              84, &one, operand(1), 16, 1344, operand(2), 84, 7056, &zero,
                              operand(3), 16, 1344, 135);
  };
  multiply();  // The first sets up the context.
  while (state.KeepRunning()) multiply();
}
BENCHMARK(gemm);

}  // namespace

BENCHMARK_MAIN();
