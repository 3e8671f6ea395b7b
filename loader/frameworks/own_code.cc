#include "loader/frameworks/own_code.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace tfguard {
namespace {

// Inductor's cache can be anywhere. It holds files that are named by a hash in base 32.
bool is_from_inductor(std::string_view file) {
  constexpr size_t kHashLength = 52;
  const std::string_view name = file_name(file);
  return name.starts_with('c') &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == kHashLength &&
         name.substr(kHashLength) == ".py";
}

}  // namespace

CodeOwner code_owner_of(std::string_view file) {
  constexpr std::string_view kPackages = "-packages/";
  constexpr std::string_view kFrameworkFolders[] = {
      "tensorflow/", "tensorflow_core/", "tensorflow_estimator/",
      "keras/",      "tf_keras/",        "torch/",
      "jax/",        "jaxlib/",          "IPython/",
      "ipykernel/"};
  if (has_any(file, {"site-packages/", "dist-packages/"})) {
    const std::string_view inside = file.substr(file.rfind(kPackages) + kPackages.size());
    const auto holds_it = [&](std::string_view folder) { return inside.starts_with(folder); };
    return std::ranges::any_of(kFrameworkFolders, holds_it) ? CodeOwner::kFramework
                                                            : CodeOwner::kPackage;
  }
  // A framework can also be installed in any other folder, as with `pip install --target`.
  if (has_any(file, {"/tensorflow/python/", "/tensorflow_core/", "/keras/src/", "/keras/engine/",
                     "/keras/layers/", "/keras/utils/", "/torch/nn/", "/torch/autograd/",
                     "/torch/utils/", "/torch/_", "/torch/functional.py", "/jax/_src/"}))
    return CodeOwner::kFramework;
  if (has_any(file,
              {"/lib/python2.", "/lib/python3.", "/lib64/python", "<frozen ", "<decorator-gen-",
               "<__array_function__", "<eval_with_key>", "__autograph_generated_file"}))
    return CodeOwner::kFramework;
  if (is_from_inductor(file)) return CodeOwner::kFramework;
  if (file == "<string>") return CodeOwner::kUnnamed;
  // pip writes a launcher for each command that a package installs.
  const bool is_launcher = !file.ends_with(".py") &&
                           file.substr(0, file.size() - file_name(file).size()).ends_with("/bin/");
  return is_launcher ? CodeOwner::kFramework : CodeOwner::kUser;
}

}  // namespace tfguard
