#include "loader/processor.h"

#include <cpuid.h>

#include "base/text.h"
#include "loader/elf_file.h"

namespace tfguard {

namespace {

// __builtin_cpu_supports would ask in every process, and a virtual machine is slow to answer.
bool has_features(unsigned leaf, unsigned in_ebx, unsigned in_ecx) {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  return __get_cpuid_count(leaf, 0, &eax, &ebx, &ecx, &edx) != 0 && (ebx & in_ebx) == in_ebx &&
         (ecx & in_ecx) == in_ecx;
}

}  // namespace

bool is_intel_processor() {
  unsigned vendor = 0;
  return __get_cpuid_max(0, &vendor) != 0 && vendor == signature_INTEL_ebx;
}

bool processor_has_avx() { return has_features(1, 0, bit_AVX | bit_OSXSAVE); }

int processor_level() {
  if (!has_features(1, 0, bit_SSE4_2 | bit_POPCNT)) return 1;
  if (!processor_has_avx() || !has_features(7, bit_AVX2 | bit_BMI2, 0)) return 2;
  return has_features(7, bit_AVX512BW | bit_AVX512VL, 0) ? 4 : 3;
}

// Ordinary code often clears xmm0, and each instruction set has its own encodings for that.
bool is_compiled_for_avx(const std::string& path) {
  constexpr uint64_t kSamples = 128;
  const ElfFile file(path);
  const ElfFile::Range code = file.section(".text");
  std::string sample(4096, '\0');
  uint64_t with_avx = 0;
  uint64_t with_sse = 0;
  for (uint64_t i = 0; i < kSamples && code.bytes != 0; ++i) {
    if (!file.read_at(code.offset + code.bytes / kSamples * i, sample.data(), sample.size())) break;
    with_avx += has_any(sample, {"\xc5\xf8\x57\xc0", "\xc5\xf9\xef\xc0", "\xc5\xf8\x77"}) ? 1 : 0;
    with_sse += has_any(sample, {"\x0f\x57\xc0", "\x66\x0f\xef\xc0"}) ? 1 : 0;
  }
  return with_avx > 4 + 2 * with_sse;
}

}  // namespace tfguard
