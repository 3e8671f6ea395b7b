#include "loader/cuda_library.h"
#include "loader/elf_file.h"
#include "loader/gpu_code.h"
#include "loader/machine_code.h"
#include "loader/symbols.h"
#include "tests/fuzz/input.h"

FUZZ_TARGET {
  using namespace tfguard;
  const ScratchFile scratch(input.size());
  scratch.put(0, input);
  const std::string path = scratch.path();
  const ElfFile file(path);
  file.describe();
  file.fingerprint();
  file.version_needs();
  file.defined_versions();
  cudnn_version_printed_by(file.symbol_bytes({"cudnnGetVersion"}), 7);
  read_gpu_code(path);
  library_version(path);
  cuda_of_library(path);
  cudnn_sublibraries(path);
  missing_symbols({path}, {});
  function_at(path, 0x400);
}
