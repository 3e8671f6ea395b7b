#include "shim/guard/sampler.h"

namespace tfguard {
namespace {

constexpr uint64_t kFirstCalls = 16;
constexpr size_t kProbes = 8;

// Never 0.
uint64_t key_of(const Gemm& gemm) {
  uint64_t key = 0;
  for (const int64_t field :
       {gemm.m, gemm.n, gemm.k, gemm.batch, static_cast<int64_t>(gemm.c.type),
        static_cast<int64_t>(gemm.a.transpose), static_cast<int64_t>(gemm.b.transpose)}) {
    key = (key + static_cast<uint64_t>(field)) * 0x9e3779b97f4a7c15;
    key ^= key >> 32;
  }
  return key | uint64_t{1} << 63;
}

}  // namespace

bool Sampler::picks(const Gemm& gemm, uint64_t every) {
  if (every == 1) return true;
  const uint64_t key = key_of(gemm);
  // When the table is crowded, a new shape shares the count of the last one probed.
  Shape* shape = nullptr;
  for (size_t probe = 0; probe < kProbes; ++probe) {
    shape = &shapes_[(key + probe) % shapes_.size()];
    uint64_t owner = 0;
    if (shape->key.compare_exchange_strong(owner, key) || owner == key) break;
  }
  const uint64_t call = ++shape->calls;
  return call <= kFirstCalls || (call - kFirstCalls) % every == 0;
}

}  // namespace tfguard
