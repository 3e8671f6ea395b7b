// Hand-made facts for causes that look like others.
#pragma once

#include "forensics/knowledge/symptoms.h"
#include "tests/support/rules_test.h"

namespace tfguard::test {

class Causes : public Rules {
 protected:
  void use_release(FrameworkName name, const std::string& version, const std::string& cuda,
                   const std::string& cudnn, const std::string& python = "3.11") {
    facts.libraries.clear();
    Framework framework;
    framework.name = name;
    framework.version = version;
    framework.folder = "/env/site/" + std::string(name_of(name));
    framework.environment = {"/env", false, Version::parse(python)};
    framework.cuda = Version::parse(cuda);
    framework.cudnn = {Version::parse(cudnn), VersionSource::kBinary};
    framework.kernel_files = {kKernels};
    facts.add(framework);
  }

  void use_gpu(const std::string& name, const std::string& capability,
               const std::string& driver_cuda) {
    facts.add(Driver{Version::parse(driver_cuda), {{name, Version::parse(capability)}}});
  }

  void add_code(const std::string& path, const std::string& targets, bool is_generated = false) {
    GpuCode code = gpu_code_from(targets);
    code.path = path;
    code.is_generated = is_generated;
    facts.add(code);
  }

  void raise(const std::string& type, const std::string& message,
             const std::vector<std::string>& imports = {}) {
    UncaughtException exception{type, message, {}, topic_of(type, message), imports};
    exception.symptoms = symptoms_of(exception);
    facts.add(exception);
  }

  StartFailure& fail_to_start(int32_t status, const std::string& library,
                              const std::string& module) {
    facts = {};
    facts.process.kernel_module = Version::parse(module);
    facts.add(StartFailure{"cuInit", load("libcuda.so.1", library), status, {}, false, false, {}});
    return facts.start_failures.back();
  }

  static constexpr const char* kKernels = "/env/site/kernels.so";
};

}  // namespace tfguard::test
