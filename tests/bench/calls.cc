// What a call costs on the host. scripts/bench runs this bare, under tfguard and under its peers.

#include <benchmark/benchmark.h>
#include <x86intrin.h>

#include "tests/sim/idle/client.h"

namespace {

void plain_call(benchmark::State& state) {
  while (state.KeepRunning()) cublasSetStream(nullptr, nullptr);
}
BENCHMARK(plain_call)->Threads(1)->Threads(2);

// No tracer that times a call's start and end can cost less.
void two_clock_readings(benchmark::State& state) {
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(__rdtsc());
    benchmark::DoNotOptimize(__rdtsc());
  }
}
BENCHMARK(two_clock_readings);

// The first sets up the context.
void begin_with_a_gemm(uintptr_t stream) {
  cuCtxSetCurrent(sim::idle_context(0));
  sim::multiply_idly(cublasSgemmStridedBatched, stream);
}

void call_during_a_check(benchmark::State& state) {
  begin_with_a_gemm(sim::kLaggingStream);
  plain_call(state);
  cuStreamSynchronize(nullptr);
}
BENCHMARK(call_during_a_check);

void gemm(benchmark::State& state) {
  begin_with_a_gemm(sim::kPromptStream);
  while (state.KeepRunning()) sim::multiply_idly(cublasSgemmStridedBatched, sim::kPromptStream);
}
BENCHMARK(gemm);

}  // namespace

BENCHMARK_MAIN();
