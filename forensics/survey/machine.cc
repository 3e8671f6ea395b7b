#include "forensics/survey/machine.h"

#include <unistd.h>

#include "base/files.h"
#include "loader/processor.h"
#include "loader/system_loader.h"

namespace tfguard {
namespace {

// Users share traces, and an environment can hold secrets, so only these variables are recorded.
constexpr std::string_view kTracedVariables[] = {"LD_LIBRARY_PATH",
                                                 "LD_PRELOAD",
                                                 "CUDA_HOME",
                                                 "CUDA_PATH",
                                                 "CUDA_VISIBLE_DEVICES",
                                                 "CUDA_LAUNCH_BLOCKING",
                                                 "CUDA_CACHE_MAXSIZE",
                                                 "CUDA_CACHE_DISABLE",
                                                 "CUDA_CACHE_PATH",
                                                 "CONDA_PREFIX",
                                                 "VIRTUAL_ENV",
                                                 "TF_FORCE_GPU_ALLOW_GROWTH",
                                                 "JAX_SKIP_CUDA_CONSTRAINTS_CHECK",
                                                 "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION",
                                                 "NVIDIA_TF32_OVERRIDE"};

// The driver creates a missing cache folder, so this tests the nearest parent that exists.
bool can_be_written(std::string folder) {
  while (access(folder.c_str(), F_OK) != 0 && folder != folder_of(folder))
    folder = folder_of(folder);
  return is_folder(folder) && access(folder.c_str(), W_OK) == 0;
}

}  // namespace

void describe_machine_and_user(Variables environment, Process& process) {
  process.host = host_name();
  process.user_id = getuid();
  process.user =
      value_in(environment, "USER").value_or(value_in(environment, "LOGNAME").value_or(""));
  process.home = value_in(environment, "HOME").value_or("");
  process.working_folder = working_folder();
  if (const auto first = value_in(environment, "PWD"))
    process.may_have_moved = real_path(std::string(*first)) != process.working_folder;
  process.glibc = glibc_version();
  process.kernel_module = kernel_module_version();
  process.lacks_avx = !processor_has_avx();
  for (const std::string_view name : kTracedVariables) {
    if (const auto value = value_in(environment, name))
      process.environment[std::string(name)] = *value;
  }
  const std::string cache =
      value_in(environment, "CUDA_CACHE_PATH").value_or(process.home + "/.nv/ComputeCache");
  if (!can_be_written(cache)) process.unwritable_jit_cache = cache;
}

}  // namespace tfguard
