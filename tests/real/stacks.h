#pragma once

#include <set>

#include "base/files.h"
#include "tests/support/python_test.h"

namespace tfguard::test {

// A path within what tests/real/install has installed.
inline std::string stack(const std::string& relative) {
  const char* stacks = std::getenv("REAL_STACKS");
  if (!stacks || !is_folder(stacks))
    throw std::runtime_error("run these tests with scripts/test --real");
  return real_path(stacks) + "/" + relative;
}

class RealTest : public PythonTest {
 protected:
  RealTest() {
    env["NO_GCE_CHECK"] = "true";
    env.erase("PYTHONPATH");
    env.erase("SIM_DEFER");
    env["LD_LIBRARY_PATH"] = "";
  }

  static Words python_job(const std::string& python, const std::string& task) {
    return {stack(python), SOURCE_FOLDER "/tests/real/job.py", task};
  }

  // Runs a cuDNN op on each double in turn. Returns those that TensorFlow refused, having expected
  // tfguard to flag the same.
  Words sweep_cudnn(const std::string& python, const std::string& cuda, const Words& versions) {
    Words refused;
    for (const std::string& version : versions) {
      env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-" + cuda, "cudnn-" + version});
      const Outcome outcome = run(python_job(python, "pool"));
      const bool refuses = count_of("Loaded runtime CuDNN library", outcome.err) != 0;
      EXPECT_EQ(outcome.out, refuses ? "" : "pooled\n") << version << outcome.err;
      EXPECT_EQ(complaints(), refuses ? Words({"cudnn-mismatch", "job-failed"}) : Words{})
          << version << outcome.err;
      EXPECT_THAT(column(processes().back()["functions"], "function"), Contains("cudnnCreate"));
      if (refuses) refused.push_back(version);
    }
    return refused;
  }

  // TensorFlow 1.7 and 1.8 bind every CUDA symbol at import, and so does PyTorch.
  void fill_in_for(const std::string& release) {
    const std::string package = stack(release + "/lib/python3.6/site-packages/tensorflow/");
    fill_in(package + "*.so " + package + "python/*.so",
            built("sim/cuda-9.0/*.so ") + built("sim/cudnn-7.0.5/*.so"));
  }

  // Preloads a library of functions that do nothing, for the symbols that the doubles lack.
  void fill_in(const std::string& users, const std::string& doubles,
               const std::string& driver = "driver-12.4") {
    env.erase("LD_PRELOAD");
    const auto symbols = [&](const std::string& option, const std::string& files) {
      std::set<std::string> found;
      const Words command = {"sh", "-c", "nm -D -j $0 $1", option, files};
      for (const std::string& line : split(run_unguarded(command).out, "\n")) {
        if (line.starts_with("cu") || line.starts_with("__cuda")) found.insert(split(line, "@")[0]);
      }
      return found;
    };
    const std::set<std::string> defined =
        symbols("--defined-only", built("sim/" + driver + "/*.so ") + doubles);
    std::string source;
    for (const std::string& name : symbols("--undefined-only", users)) {
      if (!defined.contains(name))
        source.append("extern \"C\" int ").append(name).append("() { return 0; }\n");
    }
    ASSERT_EQ(
        run_unguarded({COMPILER, "-shared", "-o", path("filler.so"), write("filler.cc", source)})
            .status,
        0);
    env["LD_PRELOAD"] = path("filler.so");
  }

  void use_doubles_for_pytorch() {
    const std::string packages = stack("cuda-12/lib/python3.11/site-packages/");
    fill_in(packages + "torch/lib/*.so " + packages + "nvidia/*/lib/*.so*",
            built("sim/cuda-12.5/libcudart.so ") + built("sim/cuda-12.5/libcublas*.so ") +
                built("sim/cudnn-9.1.0/libcudnn.so"));
    env["LD_PRELOAD"] += ":" + built("sim/cudnn-9.1.0/libcudnn.so.9");
    preload_cuda_12();
  }

  // For the PyTorch or JAX in this environment, whose RPATHs outrank LD_LIBRARY_PATH.
  void use_cuda_13(const std::string& environment) {
    interpreter = stack(environment + "/bin/python");
    const std::string packages = stack(environment + "/lib/python3.12/site-packages/");
    fill_in(packages + "torch/lib/*.so " + packages + "nvidia/*/lib/*.so*",
            built("sim/cuda-13.2/*.so ") + built("sim/cudnn-9.28.1/libcudnn.so"), "driver-13.2");
    for (const char* library :
         {"cudnn-9.28.1/libcudnn.so.9", "cuda-13.2/libcudart.so.13", "cuda-13.2/libcublas.so.13"})
      env["LD_PRELOAD"] += ":" + built("sim/") + library;
    env["LD_LIBRARY_PATH"] = sim_path({"driver-13.2"});
    env["SIM_GPU"] = "8.0";
  }

  void use_doubles_for_jax() {
    env["LD_PRELOAD"] = built("sim/cudnn-9.3.0/libcudnn.so.9");
    env["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1";
    env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false";
    env["XLA_FLAGS"] = "--xla_gpu_enable_triton_gemm=false --xla_gpu_autotune_level=0";
    preload_cuda_12();
  }

  // The wheels' RPATHs outrank LD_LIBRARY_PATH.
  void preload_cuda_12() {
    for (const char* library : {"cuda-12.5/libcudart.so.12", "cuda-12.5/libcublas.so.12"})
      env["LD_PRELOAD"] += ":" + built("sim/") + library;
    env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"});
    env["SIM_GPU"] = "8.0";
  }

  Json diagnose(const std::string& environment, const Words& machine = {}) const {
    Words arguments = {"doctor", "--json", stack(environment)};
    arguments.insert(arguments.end(), machine.begin(), machine.end());
    return Json::parse(tfguard(arguments).out).at("processes");
  }

  // Every library that the job asks for must be foreseen, with its file. Returns how many loaded.
  size_t expect_doctor_to_foresee(const std::string& environment, const Words& command) {
    run(command);
    const Json job = processes().back();
    const Json all = diagnose(environment);
    Json foreseen = Json::array();
    for (const Json& prediction : all) {
      if (prediction["framework"] == job["framework"]) foreseen = prediction["libraries"];
    }
    size_t loaded = 0;
    for (const Json& library : job["libraries"]) {
      if (library["state"] != "loaded") continue;
      EXPECT_THAT(column(foreseen, "path"), Contains(library["path"])) << library;
      ++loaded;
    }
    // And nothing else, but for cuDNN's parts, which load at its first use.
    for (const Json& library : foreseen) {
      if (library["state"] != "loaded" ||
          library["name"].get<std::string>().starts_with("libcudnn_"))
        continue;
      EXPECT_THAT(column(job["libraries"], "path"), Contains(library["path"])) << library;
    }
    return loaded;
  }
};

}  // namespace tfguard::test
