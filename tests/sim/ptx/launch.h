// Runs a kernel one block at a time. Threads take turns between barriers, so this shows wrong
// arithmetic, wrong addresses and shared state, but nothing about memory ordering.
#pragma once

#include <cstddef>

#include "tests/sim/ptx/program.h"

namespace sim::ptx {

// What would put a real context in error.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Memory {
 public:
  virtual ~Memory() = default;
  // Throws a Fault unless the whole range is valid.
  virtual std::byte* resolve(uint64_t address, size_t bytes) = 0;
};

struct Counts {
  uint64_t instructions = 0;
  uint64_t bytes_by_128_bit_loads = 0;
  uint64_t bytes_by_other_loads = 0;
};

class Launch {
 public:
  // `arguments` as for cuLaunchKernel. They are copied.
  Launch(const Kernel& kernel, uint32_t blocks, uint32_t threads, void* const* arguments);

  // Blocks run in a scattered order, as a GPU may run them. Returns true after the last.
  bool run_next_block(Memory& memory);

  const Counts& counts() const { return counts_; }

 private:
  // Returns where to go on after the barrier, or null at the end.
  const Instruction* run_to_barrier(const Instruction* next, uint64_t* registers, Memory& memory);
  void access(const Instruction& instruction, uint64_t* registers, Memory& memory);
  std::byte* locate(Space space, uint64_t address, size_t bytes, Memory& memory);

  const Kernel& kernel_;
  uint32_t blocks_;
  uint32_t threads_;
  uint32_t blocks_done_ = 0;
  std::vector<std::byte> parameters_;
  std::vector<std::byte> shared_;
  std::vector<uint64_t> registers_;
  Counts counts_;
};

}  // namespace sim::ptx
