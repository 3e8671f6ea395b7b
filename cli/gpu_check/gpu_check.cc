#include <array>

#include "cli/gpu_check/parts.h"

namespace tfguard::gpu_check {
namespace {

// Prints the GPU that the parts will use, or why there is none.
bool describe_gpu() {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) {
    std::printf("NVIDIA's driver cannot be loaded (%s)\n", dlerror());
    return false;
  }
  CUdevice device = 0;
  CUresult status = FIND(driver, cuInit)(0);
  if (status == CUDA_SUCCESS) status = FIND(driver, cuDeviceGet)(&device, 0);
  if (status != CUDA_SUCCESS) {
    std::printf("NVIDIA's driver %s (status %d)\n",
                status == CUDA_ERROR_NO_DEVICE ? "sees none" : "does not start", status);
    return false;
  }
  std::array<char, 256> name{};
  int major = 0;
  int minor = 0;
  int cuda = 0;
  succeed(FIND(driver, cuDeviceGetName)(name.data(), name.size(), device));
  const auto ask = FIND(driver, cuDeviceGetAttribute);
  succeed(ask(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  succeed(ask(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  succeed(FIND(driver, cuDriverGetVersion)(&cuda));
  std::printf("%s, compute capability %d.%d, driver for CUDA %d.%d\n", name.data(), major, minor,
              cuda / 1000, cuda % 1000 / 10);
  return true;
}

bool run_part(const std::vector<std::string>& words) {
  if (words.size() == 1 && words[0] == "gpu") return describe_gpu();
  const std::string part = words.size() == 4 ? words[1] : "";
  required(part == "kernel" || part == "sweep" || part == "scan",
           "its arguments: gpu, or CUBLAS kernel|sweep|scan AMOUNT SECONDS");
  const int amount = std::atoi(words[2].c_str());
  const std::chrono::seconds seconds(std::atoi(words[3].c_str()));
  const Rounds rounds{amount, std::chrono::steady_clock::now() + seconds};
  const Client gpu(load(words[0]));
  if (part == "kernel") return check_the_kernel(gpu, rounds);
  if (part == "sweep") return sweep(gpu, rounds);
  time_the_kernel(gpu, amount);
  return true;
}

}  // namespace
}  // namespace tfguard::gpu_check

int main(int argc, char** argv) {
  // What was printed must survive a kill.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return tfguard::gpu_check::run_part({argv + 1, argv + argc}) ? 0 : 1;
}
