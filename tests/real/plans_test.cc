// Plans are pasted whole, with the real pip and conda-forge, and their jobs then run on the
// simulated GPU. These tests download what the plans install.
#include "base/files.h"
#include "base/text.h"
#include "base/variables.h"
#include "tests/real/stacks.h"

namespace tfguard::test {
namespace {

class AppliedPlans : public RealTest {
 protected:
  // Returns the Python of a venv that has hard links to a stack's packages. pip replaces files
  // rather than changing them.
  std::string venv_like(const std::string& name) {
    shell(
        "$1/bin/python -m venv --without-pip env && cd env/lib/python* && "
        "(cp -al $1/lib/$(basename $PWD)/site-packages . || cp -a $1/lib/$(basename "
        "$PWD)/site-packages .)",
        stack(name));
    return path("env/bin/python");
  }

  std::string shell(const std::string& lines, const std::string& argument = "") const {
    Environment online = env;
    for (const std::string& entry : current_environment()) {
      if (has_any(lower_case(entry.substr(0, entry.find('='))), {"pip_", "ssl", "_ca_", "proxy"}))
        online[entry.substr(0, entry.find('='))] = entry.substr(entry.find('=') + 1);
    }
    online["MAMBA_ROOT_PREFIX"] = stack("../mamba");
    online["PIP_NO_CACHE_DIR"] = "1";
    const std::string conda = "conda() { micromamba \"$@\" --no-rc --override-channels; }\n";
    const Outcome outcome =
        Child({"bash", "-ec", conda + lines, "bash", argument}, online, path("")).wait();
    EXPECT_EQ(outcome.status, 0) << lines << outcome.err;
    return outcome.out;
  }

  // Keeps the variables that the lines set.
  void paste(const Json& plan) {
    std::string lines;
    for (const std::string& step : column(plan["steps"], "text"))
      lines += "{ " + step + "; } >&2\n";
    for (const std::string& entry : split(shell(lines + "env"), "\n")) {
      const std::string name = entry.substr(0, entry.find('='));
      if (name.ends_with("PATH") || name.starts_with("LD_") || name.starts_with("XLA_") ||
          name.starts_with("CUDA_"))
        env[name] = entry.substr(name.size() + 1);
    }
  }

  // The job must fail for `cause`, and print `output` once the plan is applied.
  void expect_plan_to_cure(const Words& command, const std::string& cause,
                           const std::string& output) {
    EXPECT_THAT(run(command).out, Not(HasSubstr(output)));
    const Json process = processes().front();
    ASSERT_EQ(process["findings"][0]["id"], cause);
    EXPECT_EQ(process["plan"]["verified"], true);
    paste(process["plan"]);
    expect_to_run(command, output);
  }

  void expect_to_run(const Words& command, const std::string& output) const {
    const Outcome outcome = run(command);
    EXPECT_THAT(outcome.out, HasSubstr(output)) << outcome.err;
    EXPECT_THAT(complaints(), IsEmpty()) << outcome.err;
  }

  static Words task(const std::string& python, const std::string& name) {
    return {python, SOURCE_FOLDER "/tests/real/job.py", name};
  }

  static Words torch_job(const std::string& python) {
    return {python, "-c", "import torch; a = torch.ones(4, 4).cuda(); print((a @ a).cpu()[0, 0])"};
  }

  // NVIDIA's own cuBLAS cannot compute on the simulated GPU, so the doubles must come before it.
  void expect_product_on_doubles(const std::string& python, const Words& doubles) {
    env["LD_LIBRARY_PATH"] = sim_path(doubles) + ":" + env["LD_LIBRARY_PATH"];
    expect_to_run(task(python, "matmul"), "right");
  }
};

TEST_F(AppliedPlans, AProtobufThatIsTooNew) {
  const std::string python = venv_like("tf-1.15.5");
  shell("$1 -m pip install --no-deps protobuf==4.24.4", python);
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  EXPECT_EQ(tfguard({"doctor", python}).status, 1);
  expect_plan_to_cure(task(python, "matmul"), "package-conflict", "right");
}

TEST_F(AppliedPlans, AProtobufThatAClustersModulePutsOnPythonPath) {
  const std::string python = venv_like("tf-1.15.5");
  shell("$1 -m pip install --no-deps --target module protobuf==4.24.4", python);
  env["PYTHONPATH"] = path("module");
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  expect_plan_to_cure(task(python, "matmul"), "package-conflict", "right");
}

TEST_F(AppliedPlans, AProtobufInTheModuleThatHasTensorFlowToo) {
  const std::string python = venv_like("tf-1.15.5");
  shell("$1 -m pip install --no-deps protobuf==4.24.4 && mv env/lib/python*/site-packages module",
        python);
  env["PYTHONPATH"] = path("module");
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  expect_plan_to_cure(task(python, "matmul"), "package-conflict", "right");
}

TEST_F(AppliedPlans, AMissingCuda) {
  const std::string python = stack("tf-1.14.0/bin/python");
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"});
  expect_plan_to_cure(task(python, "list_gpus"), "library-missing", "1 GPUs");
  expect_product_on_doubles(python, {"cuda-10.0", "cudnn-7.6.5"});
}

TEST_F(AppliedPlans, ATensorFlowThatRefusesANewerCudnn) {
  const std::string python = venv_like("tf-1.7.0");
  fill_in_for("tf-1.8.0");
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-9.0", "cudnn-7.1.2"});
  expect_plan_to_cure(task(python, "pool"), "cudnn-mismatch", "pooled");
}

TEST_F(AppliedPlans, ANewEnvironmentForAnInheritedRepository) {
  write("requirements.txt", "tensorflow==1.15.2\nKeras\ntqdm\n");
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4"});
  paste(Json::parse(
      tfguard({"doctor", "--json", "--want", "requirements.txt"}).out)["processes"][0]["plan"]);
  const std::string python = split(env["PATH"], ":").front() + "/python";
  expect_to_run({python, "-c", "import keras; print('imported')"}, "imported");
  expect_to_run(task(python, "list_gpus"), "1 GPUs");
  EXPECT_EQ(tfguard({"doctor"}).status, 0);
}

TEST_F(AppliedPlans, TwoWheelsThatOwnOneFile) {
  const std::string python = venv_like("cuda-12");
  shell("$1 -m pip install --no-deps nvidia-nccl-cu11==2.14.3", python);

  expect_plan_to_cure({python, "-c", "import torch; print('imported')"}, "package-conflict",
                      "imported");
  use_doubles_for_pytorch();
  expect_to_run(torch_job(python), "tensor(4.)");
}

TEST_F(AppliedPlans, AnOlderLibraryOnThePath) {
  const std::string python = stack("cuda-12/bin/python");
  shell("$1 -m pip install --no-deps --target old nvidia-nvjitlink-cu12==12.1.105", python);
  use_doubles_for_pytorch();
  env["LD_LIBRARY_PATH"] += ":" + path("old/nvidia/nvjitlink/lib");
  expect_plan_to_cure(torch_job(python), "library-mixed", "tensor(4.)");
}

TEST_F(AppliedPlans, AProcessorWithoutAvxIsNamedBeforeTheImportDies) {
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-10.0", "cudnn-7.6.5"});
  const Outcome outcome = run({"/usr/bin/qemu-x86_64-static", "-cpu", "Nehalem",
                               stack("tf-1.15.5/bin/python"), "-c", "import tensorflow"});
  EXPECT_EQ(outcome.status, 128 + SIGILL);
  EXPECT_THAT(outcome.err, HasSubstr("error cpu-unsupported"));
}

}  // namespace
}  // namespace tfguard::test
