#include "loader/frameworks/tensorflow.h"

#include <algorithm>

#include "base/files.h"
#include "loader/cuda_library.h"
#include "loader/elf_file.h"
#include "loader/frameworks/packages.h"
#include "loader/machine_code.h"

namespace tfguard {
namespace {

constexpr std::string_view kCoreLibrary = "libtensorflow_framework.so";
constexpr std::string_view kPythonModule = "_pywrap_tensorflow_internal.so";
constexpr std::string_view kDistributions[] = {"tensorflow",     "tensorflow_gpu",
                                               "tensorflow_cpu", "nvidia_tensorflow",
                                               "tf_nightly",     "tf_nightly_gpu"};

std::string read_all(std::initializer_list<std::string> paths) {
  std::string text;
  for (const std::string& path : paths) text += read_file(path).value_or("");
  return text;
}

Version most_exact(std::initializer_list<Version> versions) {
  return std::max(
      versions, [](const Version& a, const Version& b) { return a.parts.size() < b.parts.size(); });
}

// pip's version includes suffixes such as +nv22.01, but its record can be left over from another
// installation. The version header is inside the package, so it decides which record is right.
std::string release_of(const std::string& package) {
  const std::string folder = package + "/include/tensorflow/core/public/";
  const std::string header = read_all({folder + "release_version.h", folder + "version.h"});
  Version declared;
  for (const char* key : {"TF_MAJOR_VERSION", "TF_MINOR_VERSION", "TF_PATCH_VERSION"}) {
    const Version part = version_after(header, std::string("#define ") + key);
    if (part.known()) declared.parts.push_back(part.major_part());
  }
  for (const auto& [name, version, records] : distributions_in(folder_of(package))) {
    if (std::find(std::begin(kDistributions), std::end(kDistributions), name) !=
            std::end(kDistributions) &&
        (!declared.known() || Version::parse(version).truncated(3) == declared)) {
      return version;
    }
  }
  return declared.text();
}

// Up to TensorFlow 1.13 the libraries are linked, so their sonames state the versions.
Version linked_version(const SharedObject& object, Family family) {
  for (const std::string& name : object.needed) {
    if (family_of(name) == family) return version_in_name(name);
  }
  return {};
}

SourcedVersion compiled_cudnn(const ElfFile& library, const Framework& framework,
                              const Version& declared) {
  if (!declared.known()) return {};
  const auto init = library.symbol_bytes({"_ZN15stream_executor3gpu12CudnnSupport4InitEv",
                                          "_ZN15stream_executor4cuda12CudnnSupport4InitEv",
                                          "_ZN9perftools8gputools4cuda12CudnnSupport4InitEv"});
  if (Version exact = cudnn_version_printed_by(init, declared.major_part()); exact.known()) {
    return {exact, VersionSource::kBinary};
  }
  if (!declared.has_minor()) {
    const Version bound = conda_cudnn_bound(folder_of(framework.folder), framework.version.text());
    if (bound.major_part() == declared.major_part()) return {bound, VersionSource::kPackage};
  }
  return {declared, VersionSource::kBuildInfo};
}

// The list comes from TensorFlow's dlopen_checker.cc, which was added in 1.14.
std::vector<std::string> opened_sonames(std::string_view build, const Version& release) {
  if (!release.at_least(1, 14)) return {};
  std::vector<std::string> sonames;
  const auto add = [&](const std::string& stem, std::string_view key, std::string_view older_key) {
    Version suffix = version_after(build, key);
    if (!suffix.known()) suffix = version_after(build, older_key);
    if (suffix.known()) sonames.push_back("lib" + stem + ".so." + suffix.text());
  };
  constexpr std::string_view kShared = "TF_CUDA_LIB_VERSION";
  add("cudart", "TF_CUDART_VERSION", "TF_CUDA_VERSION");
  add("cublas", "TF_CUBLAS_VERSION", kShared);
  if (release.at_least(2, 4)) add("cublasLt", "TF_CUBLAS_VERSION", kShared);
  add("cufft", "TF_CUFFT_VERSION", kShared);
  if (!release.at_least(2, 14)) add("curand", "TF_CURAND_VERSION", kShared);
  add("cusolver", "TF_CUSOLVER_VERSION", kShared);
  add("cusparse", "TF_CUSPARSE_VERSION", kShared);
  add("cudnn", "TF_CUDNN_VERSION", "cudnn_version_number");
  return sonames;
}

std::string toolkit_in(std::string_view build) {
  constexpr std::string_view kKey = "TF_CUDA_TOOLKIT_PATH \"";
  const size_t at = build.find(kKey);
  if (at == std::string::npos) return "";
  build.remove_prefix(at + kKey.size());
  return std::string(build.substr(0, build.find('"')));
}

bool says_cpu_build(std::string_view build) {
  constexpr std::string_view kKey = "is_cuda_build";
  const size_t at = build.find(kKey);
  const size_t value =
      at == std::string::npos ? at : build.find_first_not_of(" '\",:=", at + kKey.size());
  return value != std::string::npos && build.substr(value).starts_with("False");
}

// From 2.1 on, the plain package is a GPU build too, and tensorflow-cpu is not.
std::string gpu_package_beside(const std::string& package) {
  for (const auto& [name, version, records] : distributions_in(folder_of(package))) {
    if (name == "tensorflow_gpu") return "tensorflow-gpu==" + version;
    if (name == "nvidia_tensorflow") return "nvidia-tensorflow==" + version;
    if (name == "tensorflow" && Version::parse(version).at_least(2, 1) &&
        !installed_version(folder_of(package), "tensorflow_cpu").empty()) {
      return "tensorflow==" + version;
    }
  }
  return "";
}

}  // namespace

bool is_tensorflow_library(std::string_view name) {
  return file_name(name).starts_with(kCoreLibrary) || file_name(name) == kPythonModule;
}

Framework read_tensorflow(const std::string& path) {
  const ElfFile library(path);
  const SharedObject object = library.describe();

  Framework framework;
  framework.folder = folder_of(file_name(path) == kPythonModule ? folder_of(path) : path);
  framework.version = release_of(framework.folder);
  if (framework.version.text().empty()) {
    // TensorFlow's C library is not in a Python package, but its file name has the full version.
    const Version in_name = version_in_name(file_name(path));
    if (in_name.has_minor()) framework.version = in_name.text();
  }

  const std::string config = "/external/local_config_cuda/cuda/cuda/cuda_config.h";
  const std::string build =
      read_all({framework.folder + "/include" + config, folder_of(framework.folder) + config,
                framework.folder + "/python/platform/build_info.py"});
  // A CPU wheel overwrites build_info.py, but can leave the GPU wheel's headers behind.
  if (says_cpu_build(build)) {
    framework.is_cpu_build = true;
    framework.displaced_package = gpu_package_beside(framework.folder);
    return framework;
  }
  framework.cuda =
      most_exact({version_after(build, "cuda_version"), version_after(build, "TF_CUDA_VERSION"),
                  version_after(build, "cuda_version_number"),
                  linked_version(object, Family::kCudart)})
          .truncated(2);
  framework.cudnn = compiled_cudnn(
      library, framework,
      most_exact({version_after(build, "cudnn_version"), version_after(build, "TF_CUDNN_VERSION"),
                  version_after(build, "cudnn_version_number"),
                  linked_version(object, Family::kCudnn)}));
  framework.needs = opened_sonames(build, framework.version.release());
  framework.toolkit = toolkit_in(build);
  for (const std::string& file :
       {"/python/" + std::string(kPythonModule), std::string("/libtensorflow_cc.so.2")}) {
    if (is_readable(framework.folder + file))
      framework.kernel_files.push_back(framework.folder + file);
  }
  return framework;
}

}  // namespace tfguard
