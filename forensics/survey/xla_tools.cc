#include "forensics/survey/xla_tools.h"

#include <algorithm>

#include "base/files.h"
#include "loader/cuda_library.h"
#include "loader/elf_file.h"

namespace tfguard {
namespace {

constexpr const char* kPtxas = "/bin/ptxas";
constexpr const char* kLibdevice = "/nvvm/libdevice/libdevice.10.bc";

std::string first_with(const std::vector<std::string>& roots, const char* file) {
  for (const std::string& root : roots) {
    if (!root.empty() && is_readable(root + file)) return real_path(root + file);
  }
  return "";
}

bool is_another_cuda(const std::string& root, const Version& cuda) {
  for (const char* lib : {"/lib64", "/lib"}) {
    for (const std::string& file : list_folder(root + lib)) {
      if (file.starts_with("libcudart.so."))
        return version_in_name(file).major_part() != cuda.major_part();
    }
  }
  return false;
}

std::string data_folder_in(std::string_view flags) {
  constexpr std::string_view kFlag = "--xla_gpu_cuda_data_dir=";
  const size_t at = flags.rfind(kFlag);
  if (at == std::string::npos) return "";
  flags.remove_prefix(at + kFlag.size());
  const bool is_quoted = flags.starts_with('"') || flags.starts_with('\'');
  return std::string(is_quoted ? flags.substr(1, flags.find(flags.front(), 1) - 1)
                               : flags.substr(0, flags.find(' ')));
}

Version cuda_named_in(const std::string& ptxas, uint64_t max_bytes) {
  const ElfFile file(ptxas);
  const ElfFile::Range constants = file.section(".rodata");
  std::string text(std::min(constants.bytes, max_bytes), '\0');
  if (!file.read_at(constants.offset, text.data(), text.size())) return {};
  return version_after(text, "Cuda compilation tools, release").truncated(2);
}

}  // namespace

// Searches the same folders as TensorFlow's CandidateCudaRoots. Later releases search more folders.
std::optional<XlaTools> find_xla_tools(const Framework& framework, Variables variables) {
  const Version& release = framework.version.release();
  const bool is_recent = !framework.is_tensorflow();
  if (!framework.cuda.known() || !is_since(row_of(framework.name).has_xla_from, framework.version))
    return std::nullopt;

  XlaTools tools;
  tools.flags = value_in(variables, "XLA_FLAGS").value_or("");
  const std::string wheel = framework.nvcc_wheel_folder();
  std::vector<std::string> roots = {data_folder_in(tools.flags), "./cuda_sdk_lib",
                                    framework.toolkit};
  if (is_recent || release.at_least(2, 1)) roots.emplace_back("/usr/local/cuda");
  if (is_recent || release.at_least(2, 14) || framework.version.label().starts_with("+nv"))
    roots.push_back(wheel);
  roots.emplace_back(".");
  tools.ptxas = find_program(variables, "ptxas");
  if (tools.ptxas.empty()) tools.ptxas = first_with(roots, kPtxas);
  // The version is among the first of several megabytes of constants.
  tools.ptxas_cuda = cuda_named_in(tools.ptxas, 128 << 10);
  tools.libdevice = first_with(roots, kLibdevice);
  if (tools.libdevice.empty()) tools.libdevice = first_with({"."}, "/libdevice.10.bc");

  for (const std::string& root :
       {wheel, framework.environment.prefix, value_in(variables, "CUDA_HOME").value_or(""),
        "/usr/local/cuda-" + framework.cuda.text()}) {
    if (tools.spare_toolkit.empty() && !first_with({root}, kPtxas).empty() &&
        !first_with({root}, kLibdevice).empty() && !is_another_cuda(root, framework.cuda))
      tools.spare_toolkit = root;
  }
  return tools;
}

Version cuda_of_ptxas(const std::string& path) { return cuda_named_in(path, 64 << 20); }

}  // namespace tfguard
