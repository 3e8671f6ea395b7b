#include "loader/frameworks/framework.h"

#include "base/files.h"
#include "base/text.h"
#include "loader/cuda_library.h"
#include "loader/elf_file.h"
#include "loader/frameworks/installed.h"
#include "loader/frameworks/tensorflow.h"
#include "loader/processor.h"

namespace tfguard {
namespace {

bool is_pytorch_library(std::string_view name) {
  name = file_name(name);
  return name == "libtorch_global_deps.so" || name == "libtorch_python.so" ||
         name == "libtorch_cuda.so";
}

bool is_jax_library(std::string_view path) {
  return path.ends_with("/jaxlib/xla_extension.so") || file_name(path) == "libjax_common.so";
}

SourcedVersion cudnn_of_wheel(const Framework& framework, std::string_view package,
                              std::string_view extra) {
  const Version cudnn = required_cudnn(framework.site_packages(), package, extra);
  return {cudnn, cudnn.known() ? VersionSource::kPackage : VersionSource::kUnknown};
}

Framework read_pytorch(const std::string& path) {
  Framework framework;
  framework.folder = folder_of(folder_of(path));
  framework.version = installed_version(folder_of(framework.folder), "torch");
  const std::string build = read_file(framework.folder + "/version.py").value_or("");
  framework.cuda = version_after(build, "\ncuda: Optional[str]");
  if (!framework.cuda.known()) framework.cuda = version_after(build, "\ncuda");
  framework.cudnn = cudnn_of_wheel(framework, "torch", "");
  // Some releases split the library in two.
  for (const char* file : {"/lib/libtorch_cuda.so", "/lib/libtorch_cuda_cu.so"}) {
    if (is_readable(framework.folder + file))
      framework.kernel_files.push_back(framework.folder + file);
  }
  if (framework.kernel_files.empty() && framework.cuda.known())
    framework.kernel_files = {framework.folder + "/lib/libtorch.so"};  // Up to PyTorch 1.4.
  framework.is_cpu_build = has_any(build, {"\ncuda = None", "\ncuda: Optional[str] = None"}) &&
                           !is_present(framework.folder + "/lib/libtorch_hip.so");
  return framework;
}

// JAX starts with calls such as _version_check("cuSPARSE", ..., min_supported_version=12100).
void add_minimums_of_jax(const std::string& source_file, Framework& framework) {
  constexpr std::string_view kCall = "_version_check(";
  constexpr std::pair<std::string_view, Family> kChecked[] = {{"\"CUDA\"", Family::kCudart},
                                                              {"\"cuBLAS\"", Family::kCublas},
                                                              {"\"cuFFT\"", Family::kCufft},
                                                              {"\"cuSOLVER\"", Family::kCusolver},
                                                              {"\"cuSPARSE\"", Family::kCusparse}};
  // Some releases keep a check only as a comment.
  std::string code;
  for (const std::string& line : split(read_file(source_file).value_or(""), "\n"))
    code += line.substr(0, line.find('#'));
  for (size_t at = code.find(kCall); at != std::string::npos; at = code.find(kCall, at + 1)) {
    const std::string_view call = std::string_view(code).substr(at, code.find(')', at) - at);
    const int number = version_after(call, "min_supported_version").major_part();
    for (const auto& [title, family] : kChecked) {
      if (const Version minimum = version_from_number(family, number);
          minimum.known() && has_any(call, {title}))
        framework.minimums[std::string(stem_of(family))] = minimum;
    }
  }
}

// JAX's CUDA support is in a plugin, whose name ends with the major version of CUDA.
Framework read_jax(const std::string& path) {
  constexpr std::string_view kPlugin = "xla_cuda";
  Framework framework;
  framework.folder = folder_of(path);
  framework.version = installed_version(folder_of(framework.folder), "jaxlib");
  const std::string plugins = folder_of(framework.folder) + "/jax_plugins/";
  for (const std::string& plugin : list_folder(plugins)) {
    if (!plugin.starts_with(kPlugin)) continue;
    framework.cuda = Version::parse(plugin.substr(kPlugin.size()));
    framework.kernel_files = {plugins + plugin + "/xla_cuda_plugin.so"};
    framework.cudnn =
        cudnn_of_wheel(framework, "jax_cuda" + framework.cuda.text() + "_plugin", "with-cuda");
    // The checks have moved from JAX to the plugin.
    add_minimums_of_jax(plugins + plugin + "/__init__.py", framework);
    if (framework.minimums.empty())
      add_minimums_of_jax(framework.site_packages() + "/jax/_src/xla_bridge.py", framework);
  }
  // Before the plugins, a build for CUDA had a label such as +cuda11.cudnn86.
  framework.is_cpu_build = list_folder(plugins).empty() && framework.version.release().known() &&
                           framework.version.label().empty() &&
                           !is_folder(framework.folder + "/cuda");
  return framework;
}

// What the files of a framework look like.
struct Layout {
  bool (*is_its_library)(std::string_view);
  Framework (*read)(const std::string&);
  std::array<const char*, 2> modules;  // An import loads one of these first.
  // Set if it is detected from whichever of several files loads first.
  const char* fingerprinted = nullptr;
};

constexpr Layout layout_of(FrameworkName name) {
  switch (name) {
    case FrameworkName::kTensorFlow:
      return {is_tensorflow_library,
              read_tensorflow,
              {"/tensorflow_core/python/_pywrap_tensorflow_internal.so",
               "/tensorflow/python/_pywrap_tensorflow_internal.so"}};
    case FrameworkName::kPyTorch:
      return {is_pytorch_library,
              read_pytorch,
              {"/torch/lib/libtorch_python.so"},
              "/lib/libtorch_python.so"};
    case FrameworkName::kJax:
      return {is_jax_library, read_jax, {"/jaxlib/libjax_common.so", "/jaxlib/xla_extension.so"}};
  }
  return {};
}

const FrameworkRow* owner_of_library(std::string_view name) {
  for (const FrameworkRow& row : kFrameworks) {
    if (layout_of(row.name).is_its_library(name)) return &row;
  }
  return nullptr;
}

}  // namespace

bool is_since(std::string_view first, const PackageVersion& version) {
  const Version limit = Version::parse(first);
  return limit.known() && version.release().at_least(limit.major_part(), limit.minor_part());
}

std::string Framework::site_packages() const { return folder_of(folder); }

std::string Framework::nvcc_wheel_folder() const {
  return site_packages() + "/nvidia/" +
         (cuda.at_least(13, 0) ? "cu" + cuda.truncated(1).text() : "cuda_nvcc");
}

bool is_framework_library(std::string_view name) { return owner_of_library(name) != nullptr; }

std::vector<std::string> frameworks_in(const std::string& site_packages) {
  std::vector<std::string> files;
  for (const FrameworkRow& row : kFrameworks) {
    for (const char* file : layout_of(row.name).modules) {
      if (file && is_present(site_packages + file)) files.push_back(site_packages + file);
    }
  }
  return files;
}

Framework read_framework(const std::string& library_path) {
  const std::string path = real_path(library_path);
  const FrameworkName name = owner_of_library(library_path)->name;
  const Layout layout = layout_of(name);
  Framework framework = layout.read(path);
  framework.name = name;
  framework.environment = environment_of(folder_of(framework.folder));
  framework.build_id =
      ElfFile(layout.fingerprinted ? framework.folder + layout.fingerprinted : path).fingerprint();
  framework.needs_avx = !processor_has_avx() && is_compiled_for_avx(path);
  return framework;
}

}  // namespace tfguard
