#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "cli/gpu_check/buffer.h"
#include "cli/gpu_check/parts.h"
#include "kernels/check_plan.h"

namespace tfguard::gpu_check {
namespace {

class Checker {
 public:
  explicit Checker(const Client& gpu)
      : gpu_(gpu), launch_kernel_(FIND(gpu.driver, cuLaunchKernel)) {
    CUmodule module = nullptr;
    succeed(FIND(gpu.driver, cuModuleLoadData)(&module, check_ptx()));
    succeed(FIND(gpu.driver, cuModuleGetFunction)(&kernel_, module, kCheckKernel));
    succeed(FIND(gpu.driver, cuMemHostAlloc)(reinterpret_cast<void**>(&slot_), sizeof *slot_,
                                             CU_MEMHOSTALLOC_DEVICEMAP));
    *slot_ = {};
    succeed(FIND(gpu.driver, cuMemHostGetDevicePointer)(&on_device_, slot_, 0));
    succeed(FIND(gpu.driver, cuDeviceGetAttribute)(&multiprocessors_,
                                                   CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  }

  void launch(CheckParameters plan) const {
    if (plan.scan.output != 0) size_grid(plan.scan, multiprocessors_);
    plan.result = on_device_;
    void* argument = &plan;
    succeed(launch_kernel_(kernel_, std::max(blocks_of(plan), 1U), 1, 1, kBlockThreads, 1, 1, 0,
                           gpu_.stream, &argument, nullptr));
  }

  // Waits for the last launch.
  ResultSlot result() {
    gpu_.wait();
    required(slot_->summary, "the kernel's result");
    return std::exchange(*slot_, {});
  }

 private:
  const Client& gpu_;
  decltype(cuLaunchKernel)* launch_kernel_;
  CUfunction kernel_ = nullptr;
  ResultSlot* slot_ = nullptr;
  CUdeviceptr on_device_ = 0;
  int multiprocessors_ = 0;
};

// Times work on the GPU alone. The stream is busy with copies while the host queues the work.
class Stopwatch {
 public:
  Stopwatch(const Client& gpu, size_t bytes)
      : from(reinterpret_cast<CUdeviceptr>(gpu.allocate<char>(2 * bytes))),
        gpu_(gpu),
        bytes_(bytes) {
    succeed(FIND(gpu.driver, cuMemsetD32Async)(from, 0, bytes / 4, gpu.stream));
    for (CUevent* event : {&start_, &end_}) succeed(FIND(gpu.driver, cuEventCreate)(event, 0));
  }

  void copy(size_t offset, size_t bytes) const {
    succeed(FIND(gpu_.driver, cuMemcpyDtoDAsync)(from + bytes_ + offset, from + offset, bytes,
                                                 gpu_.stream));
  }

  // Returns the mean time of `work(offset)`. Each call gets other memory, so the caches are cold.
  template <class Work>
  double microseconds(size_t bytes, Work work) const {
    constexpr int kBusyCopies = 10;
    const size_t places = bytes_ / bytes;
    const size_t times = std::clamp<size_t>(places, 10, 200);
    for (int i = 0; i < kBusyCopies; ++i) copy(0, bytes_);
    succeed(FIND(gpu_.driver, cuEventRecord)(start_, gpu_.stream));
    for (size_t i = 0; i < times; ++i) work(i % places * bytes);
    succeed(FIND(gpu_.driver, cuEventRecord)(end_, gpu_.stream));
    gpu_.wait();
    float milliseconds = 0;
    succeed(find<int(float*, CUevent, CUevent)>(gpu_.driver, "cuEventElapsedTime")(&milliseconds,
                                                                                   start_, end_));
    return 1e3 * milliseconds / static_cast<double>(times);
  }

  const CUdeviceptr from;

 private:
  const Client& gpu_;
  size_t bytes_;
  CUevent start_ = nullptr;
  CUevent end_ = nullptr;
};

}  // namespace

// The outputs are products of all-ones matrices. Each output has NaN in its padding, and
// NaN or a wrong value in some elements.
bool check_the_kernel(const Client& gpu, const Rounds& rounds) {
  constexpr int kMaxShown = 20;
  Checker checker(gpu);
  std::mt19937 random(1);
  int round = 0;
  int wrong = 0;
  for (; rounds.go_on_after(round); ++round) {
    const auto type = static_cast<ElementType>(1 + round % 6);
    Gemm gemm;
    for (int64_t* size : {&gemm.m, &gemm.n, &gemm.batch})
      *size = 1 + random() % (2 << random() % 6);
    gemm.k = 1 + random() % 16;
    const int64_t step = gemm.m + random() % 3;
    const int64_t elements = gemm.m * gemm.n * gemm.batch;
    const bool is_last_wrong = random() % 2 == 0;
    NonFiniteCounts expected;
    const Buffer ones(gpu, filled(type, 64 * 16, [](int64_t) { return 1.0; }));
    const Buffer output(gpu, filled(type, step * gemm.n * gemm.batch, [&](int64_t i) -> double {
                          const int64_t index = i / step * gemm.m + i % step;
                          if (i % step >= gemm.m) return NAN;
                          if (index == elements - 1)
                            return is_last_wrong ? 0 : static_cast<double>(gemm.k);
                          if (random() % 97 != 0) return static_cast<double>(gemm.k);
                          if (expected.total++ == 0) expected.first = index;
                          return NAN;
                        }));
    gemm.a = {ones.address(), type, Transpose::kNone, gemm.m};
    gemm.b = {ones.address(), type, Transpose::kNone, gemm.k};
    gemm.c = {output.address(), type, Transpose::kNone, step, step * gemm.n};
    gemm.scalars = {type, {1}, {}};
    gemm.arithmetic = {Precision::kF32, Precision::kF32, false};
    checker.launch(plan_check(gemm, round));
    const BadValues found = checker.result().bad;
    const bool is_right =
        found.counts.nan == expected.total && found.counts.first == expected.first &&
        (found.wrong_samples != 0) == is_last_wrong &&
        (expected.total == 0 || found.first_non_finite.verdict == Verdict::kLibrary);
    if (is_right || ++wrong > kMaxShown) continue;
    std::printf(
        "Round %d, CUDA type %d, %ld x %ld x %ld: expected %s NaN from element %s on, and %s wrong "
        "value; found %s from %s on, and %s\n",
        round, cuda_type(type), gemm.m, gemm.n, gemm.batch, std::to_string(expected.total).c_str(),
        std::to_string(expected.first).c_str(), is_last_wrong ? "a" : "no",
        std::to_string(found.counts.nan).c_str(), std::to_string(found.counts.first).c_str(),
        std::to_string(found.wrong_samples).c_str());
  }
  std::printf("%d of %d outputs agree with the reference\n", round - wrong, round);
  return wrong == 0;
}

// The GPU's bandwidth is taken from a large copy, which reads and writes each byte.
void time_the_kernel(const Client& gpu, int mebibytes) {
  const size_t largest = size_t{1} * mebibytes << 20;
  const Stopwatch watch(gpu, largest);
  Checker checker(gpu);
  const auto time_of_copy = [&](size_t bytes) {
    return watch.microseconds(bytes, [&](size_t offset) { watch.copy(offset, bytes); });
  };
  const double bytes_per_microsecond = 2 * static_cast<double>(largest) / time_of_copy(largest);
  std::printf("A copy moves %.0f GB/s. A launch that does nothing takes %.1f us.\n",
              bytes_per_microsecond / 1e3,
              watch.microseconds(1024, [&](size_t) { checker.launch({}); }));
  std::printf("The targets are 80%% of that bandwidth at 4 MiB, and 90%% from 32 MiB up.\n");

  for (const size_t bytes :
       {size_t{720} << 10, size_t{4} << 20, size_t{32} << 20, size_t{128} << 20, largest}) {
    if (bytes > largest) continue;
    const double scan = watch.microseconds(bytes, [&](size_t offset) {
      checker.launch(plan_check(Tensor{
          watch.from + offset, ElementType::kF32, 1, {static_cast<int32_t>(bytes / 4)}, {1}}));
    });
    std::printf(
        "%5.1f MiB: %5.1f us, %2.0f%% of the bandwidth; %.1f us by the kernel's timer; a copy "
        "takes %.1f us\n",
        static_cast<double>(bytes) / (1 << 20), scan,
        100 * static_cast<double>(bytes) / scan / bytes_per_microsecond,
        Summary(checker.result().summary).duration_ns() / 1e3, time_of_copy(bytes));
  }

  for (const int64_t k : {64, 768, 4096}) {
    constexpr int64_t kSide = 32;
    const size_t bytes = 2 * kSide * (2 * k + kSide);
    const double check = watch.microseconds(bytes, [&](size_t offset) {
      Gemm gemm;
      gemm.m = gemm.n = kSide;
      gemm.k = k;
      gemm.batch = 1;
      gemm.a = {watch.from + offset, ElementType::kBf16, Transpose::kNone, kSide};
      gemm.b = {gemm.a.address + 2 * kSide * k, ElementType::kBf16, Transpose::kNone, k};
      gemm.c = {gemm.b.address + 2 * kSide * k, ElementType::kBf16, Transpose::kNone, kSide};
      gemm.scalars = {ElementType::kF32, {1}, {}};
      gemm.arithmetic = {Precision::kBf16, Precision::kF32, false};
      checker.launch(plan_check(gemm, 0));
    });
    std::printf(
        "A small product with k = %ld, recomputed: %.1f us; %.1f us by the kernel's timer\n", k,
        check, Summary(checker.result().summary).duration_ns() / 1e3);
  }
}

}  // namespace tfguard::gpu_check
