// Whether this processor can run a library's machine code.
#pragma once

#include <string>

namespace tfguard {

bool is_intel_processor();
bool processor_has_avx();
// Returns the x86-64 microarchitecture level, from 1 to 4. Tests only a few features of each level.
int processor_level();

// Returns whether the compiler was free to use AVX everywhere in the file. A file that has AVX only
// in some kernels, and tests the processor before it calls them, does not count.
bool is_compiled_for_avx(const std::string& path);

}  // namespace tfguard
