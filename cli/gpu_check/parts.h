// The parts of scripts/gpu-check that need no framework. They work with a real or a simulated
// driver and cuBLAS. Each goes on for as long as the GPU works, and returns whether it passed.
#pragma once

#include <chrono>

#include "cli/gpu_check/client.h"

namespace tfguard::gpu_check {

// On a slow machine, a part does fewer rounds, so that it ends by itself and gives its result.
struct Rounds {
  int wanted;
  std::chrono::steady_clock::time_point deadline;

  bool go_on_after(int done) const {
    if (done >= wanted) return false;
    if (done == 0 || std::chrono::steady_clock::now() < deadline) return true;
    std::printf("There was time for only %d of the %d rounds.\n", done, wanted);
    return false;
  }
};

// Tests the check kernel on outputs whose faults are known.
bool check_the_kernel(const Client& gpu, const Rounds& rounds);

// Times the check kernel on outputs of several sizes, up to the given one.
void time_the_kernel(const Client& gpu, int mebibytes);

// Computes correct products in every form, type and mode. tfguard must report no finding for them.
bool sweep(const Client& gpu, const Rounds& rounds);

}  // namespace tfguard::gpu_check
