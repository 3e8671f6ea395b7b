#pragma once

#include <string>
#include <vector>

namespace tfguard {

// The GPUs that a file holds code for, sorted, with 86 for compute capability 8.6.
struct GpuCode {
  std::string path;
  std::vector<int> cubins;        // Each runs on its major version, from its minor on.
  std::vector<int> exact_cubins;  // Such as sm_90a, for that one GPU.
  std::vector<int> ptx;           // The driver can compile it for that GPU and later ones.

  bool empty() const { return cubins.empty() && exact_cubins.empty() && ptx.empty(); }
  bool is_native_on(int gpu) const;
  bool can_be_compiled_for(int gpu) const { return !ptx.empty() && ptx.front() <= gpu; }
};

// Reads only the headers in .nv_fatbin. If they are not all understood, it lists nothing, since
// part of a list could pass for a lack of code.
GpuCode read_gpu_code(const std::string& path);

}  // namespace tfguard
