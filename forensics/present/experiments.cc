// The lines of Python to change, written for the job's framework, and the ways to find out more.

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "forensics/facts/process_end.h"
#include "forensics/knowledge/gpu_fit.h"
#include "forensics/knowledge/hazards.h"
#include "forensics/present/fix.h"

namespace tfguard {
namespace {

struct Dialect {
  std::string_view check;
  std::string_view product;
  std::string_view wider_product;  // {0} stands for the type.
  std::string_view concatenate;
  Fix full_precision;
  std::string_view about_fp64 = {};
};

FrameworkName framework_of_bad_op(const Facts& facts) {
  return !facts.bad_calls.empty() && is_pytorchs(facts.bad_calls.front().site)
             ? FrameworkName::kPyTorch
             : facts.framework->name;
}

Dialect dialect_of(const Facts& facts) {
  const std::string note = "Use this Python line in place of the one that selects fp16.";
  const char* const cast = "a.astype('{0}') @ b.astype('{0}')";
  // NumPy's functions also accept CuPy arrays.
  if (!facts.framework)
    return {"assert numpy.isfinite(x).all()",
            "{} @ {}",
            cast,
            "numpy.concatenate",
            {"dtype = 'float32'", note}};
  switch (framework_of_bad_op(facts)) {
    case FrameworkName::kTensorFlow:
      return {"x = tf.check_numerics(x, 'x')",
              "tf.matmul({}, {})",
              "tf.matmul(tf.cast(a, tf.{0}), tf.cast(b, tf.{0}))",
              "tf.concat",
              {"tf.keras.mixed_precision.set_global_policy('float32')", note}};
    case FrameworkName::kPyTorch:
      return {"assert torch.isfinite(x).all()",
              "torch.matmul({}, {})",
              "torch.matmul(a.to(torch.{0}), b.to(torch.{0}))",
              "torch.cat",
              {"model = model.float()", note + " Switch autocast off too."}};
    case FrameworkName::kJax:
      return {"jax.debug.print('finite: {}', jax.numpy.isfinite(x).all())",
              "{} @ {}",
              cast,
              "jax.numpy.concatenate",
              {"dtype = jax.numpy.float32", note},
              " JAX has float64 only with JAX_ENABLE_X64=1."};
  }
  return {};
}

Fix python_line(const Facts& facts, std::string_view line, const std::string& note) {
  return {
      std::string(line),
      note + (facts.framework
                  ? ""
                  : " tfguard saw no framework that it knows, so the line is written for NumPy.")};
}

Fix in_place_of_product(const Facts& facts, const std::string& product, const std::string& more) {
  return python_line(
      facts, "c = " + product,
      fmt::format("Use this Python line in place of c = {}. {}",
                  fmt::format(fmt::runtime(dialect_of(facts).product), "a", "b"), more));
}

Fix multiply_in(const Facts& facts, std::string_view type, std::string more) {
  const Dialect dialect = dialect_of(facts);
  if (type == "float64") more += dialect.about_fp64;
  return in_place_of_product(facts, fmt::format(fmt::runtime(dialect.wider_product), type), more);
}

Fix exporting(const std::string& settings, std::string note) {
  Fix fix{"export " + settings, std::move(note)};
  for (const std::string& setting : split(settings, " "))
    fix.env[setting.substr(0, setting.find('='))] = setting.substr(setting.find('=') + 1);
  return fix;
}

}  // namespace

Fix command_for(const Facts& facts, EditCode edit) {
  const char* const scale_down = "Or scale the inputs down, or lower the learning rate.";
  const Dialect dialect = dialect_of(facts);
  switch (edit) {
    case EditCode::kSpawnWorkers:
      return {"import multiprocessing; multiprocessing.set_start_method('spawn')",
              "Add this Python line at the start of the job's main block. Or fork before the first "
              "use of the GPU. With Keras, pass use_multiprocessing=False."};
    case EditCode::kBuildForOldAbi:
    case EditCode::kBuildForNewAbi:
      return {fmt::format("CXXFLAGS=-D_GLIBCXX_USE_CXX11_ABI={:d} make -B",
                          edit == EditCode::kBuildForNewAbi),
              "This builds the file again, if it uses make. Remove any other value of that macro "
              "from its flags."};
    case EditCode::kAvoidXla:
      return {"model.compile(optimizer, loss, jit_compile=False)",
              "Add jit_compile=False to the job's own call like this, and to each tf.function."};
    case EditCode::kAvoidFp16:
      return dialect.full_precision;
    case EditCode::kHalveBatch:
      return {"batch_size //= 2",
              "Add this Python line after the one that sets the batch size. If the failing line "
              "takes a whole data set, such as the test set, give it small batches. Or use a GPU "
              "with more memory."};
    case EditCode::kKeepNoTensors:
      return {
          "total += float(loss)",
          "Keep only numbers from step to step, as in this Python line. Make no new model or op "
          "inside the loop. If nothing grows, make the largest batch smaller."};
    case EditCode::kAllowGrowth:
      return {"config = tf.ConfigProto(); config.gpu_options.allow_growth = True",
              "Add this Python line, and pass config=config to the job's first tf.Session."};
    case EditCode::kSplitBatch:
      return in_place_of_product(
          facts,
          fmt::format(
              "{}([{} for i in range(0, int(a.shape[0]), 65535)], 0)", dialect.concatenate,
              fmt::format(fmt::runtime(dialect.product), "a[i:i + 65535]", "b[i:i + 65535]")),
          "Or use fp64, or a build for CUDA 10.1 or later.");
    case EditCode::kAvoidLargeSizeDefect:
      return multiply_in(
          facts, "float64",
          "Cast c back to the type of a afterwards. Or use a build for CUDA 9.2 or later.");
    case EditCode::kMultiplyInFp32:
      return multiply_in(facts, "float32", scale_down);
    case EditCode::kMultiplyInFp64:
      return multiply_in(facts, "float64", scale_down);
  }
  return {};
}

Fix command_for(const Facts& facts, const Investigate& action) {
  using enum Investigate::Probe;
  const std::string target = shell_quoted(action.target);
  const std::string finds_failure =
      "This does not cure the failure, but finds it: the first op that then fails is the cause";
  const char* const finds_fault =
      "This does not cure the fault, but finds it: the op that then fails is the one that faults.";
  const int gpu = facts.driver.devices.empty() ? 0 : architecture_of(facts.driver.devices.front());
  switch (action.probe) {
    case kMpsLog:
      return {
          "tail /var/log/nvidia-mps/control.log /var/log/nvidia-mps/server.log",
          "This shows why MPS refused the job. Its server admits the jobs of only one user at a "
          "time."};
    case kGpuProcesses:
      return {
          "nvidia-smi --query-compute-apps=pid,process_name,used_memory --format=csv",
          "This lists the processes on the GPU. End them or wait for them, or choose a free GPU "
          "with CUDA_VISIBLE_DEVICES."};
    case kOpOfKernel:
      return exporting(
          "CUDA_LAUNCH_BLOCKING=1",
          "The op that then fails is the one with this kernel. If it is a custom op, build it "
          "again " +
              (gpu == 0 ? "for this GPU." : fmt::format("with nvcc -arch=sm_{}.", gpu)));
    case kNcclLog:
      return exporting("NCCL_DEBUG=WARN", "NCCL then prints the reason for the failure.");
    case kLibraryLog:
      return exporting(
          "CUDA_LAUNCH_BLOCKING=1 CUBLAS_LOGINFO_DBG=1 CUBLAS_LOGDEST_DBG=stderr "
          "CUDNN_LOGINFO_DBG=1 CUDNN_LOGDEST_DBG=stderr",
          finds_failure + ", and its arguments are logged.");
    case kFailingOp:
      return exporting("CUDA_LAUNCH_BLOCKING=1", finds_failure + ".");
    case kFaultingOp:
      return exporting("CUDA_LAUNCH_BLOCKING=1", finds_fault);
    case kFaultingCall:
      return exporting("CUDA_LAUNCH_BLOCKING=1 TFGUARD_SYNC=1", finds_fault);
    case kBadAddress:
      return {"compute-sanitizer " + command_to_rerun(facts.process),
              "This shows the bad address. Before CUDA 11, the tool is called cuda-memcheck."};
    case kFileType:
      return {"file -L " + target, "This shows what the file really is. Copy or install it again."};
    case kMixedFiles:
      return {"ls -l " + target,
              "This lists the files. Install both libraries from the same release."};
    case kMisnamedFile:
      return {
          "ls -l " + target,
          "This lists the files. Replace the link or the renamed copy with the version that the "
          "job asks for."};
    case kSystemPackage:
      return {fmt::format("dnf provides {} || apt-file search {}",
                          shell_quoted("*/" + action.target), target),
              "This names the system package that has the file. Install that package."};
    case kDriver:
      return {"nvidia-smi",
              facts.process.kernel_module.known()
                  ? "If this command fails, start the container with --gpus all (Docker) or --nv "
                    "(Apptainer)."
                  : "Run the job on a node where this command works. For a container, add --gpus "
                    "all (Docker) or --nv (Apptainer)."};
    case kRealDriver:
      return {
          "nvidia-smi",
          "No real driver was found. Run the job on a node where this command works, and remove "
          "the stub's folder from LD_LIBRARY_PATH."};
    case kGpuList:
      return {"nvidia-smi",
              "If this lists no GPU, run the job on a node that has one, or ask the scheduler for "
              "one."};
    case kWhoHidesGpu:
      return {"grep -rn CUDA_VISIBLE_DEVICES " + target,
              "This finds the line that sets the variable. Remove that line, or use a GPU number "
              "that nvidia-smi -L lists."};
    case kKernelLog:
      return {.text = "dmesg -T | grep -i 'killed process'",
              .note =
                  "This shows whether the kernel ended the job for lack of memory. Under a "
                  "scheduler, also check the job's limits on memory and time.",
              .needs_root = true};
    case kCrashSite:
      return exporting("TFGUARD_SIGNALS=1",
                       "tfguard then records the op and the line at which the job crashes.");
    case kNativeStack:
      return {"gdb -ex run -ex backtrace --args " + command_to_rerun(facts.process),
              "This shows the native functions in which the job dies."};
    case kThreadStacks:
      if (end_of(facts).has_ended())
        return {"py-spy dump --native --pid PID",
                "This process has ended. When the job hangs again, run this on its node with the "
                "new process id, to see the whole stack of each thread."};
      return {fmt::format("py-spy dump --native --pid {}", facts.process.pid),
              "Run this on the job's node, to see the whole stack of each thread. If the job has "
              "several ranks, start with the one that tfguard list says fell behind."};
    case kReplay:
      return {
          "tfguard replay " + target,
          "Run this with other versions of cuBLAS on LD_LIBRARY_PATH, or on other GPUs, to find "
          "one that is correct."};
    case kCapture:
      return exporting("TFGUARD_CAPTURE=1",
                       "This saves the call, so that tfguard replay can try it with another cuBLAS "
                       "or GPU. It does not cure the fault.");
    case kOtherCudnn:
      return {"Run the job with another release of cuDNN, or on another GPU",
              "If the NaN goes away on another GPU of the same model, this GPU is faulty."};
    case kOneGpu: {
      const std::string visible = facts.variable("CUDA_VISIBLE_DEVICES");
      return exporting(
          "CUDA_VISIBLE_DEVICES=" +
              shell_quoted(visible.empty() ? "0" : split(visible, ",").front()),
          "Run the job on this one GPU. If the NaN goes away, ask an administrator to turn off the "
          "IOMMU or ACS, and to test copies between the GPUs.");
    }
    case kEveryCall:
      return exporting("TFGUARD_EVERY=1", "This checks every call, to find the first bad one.");
    case kEarlierOps:
      return python_line(facts, dialect_of(facts).check,
                         "Add this Python line after each op that feeds this one, with x as the "
                         "op's result. The first that is not finite is the source.");
    case kInputs:
      return python_line(facts, dialect_of(facts).check,
                         "Add this Python line for each input x of this op. If all inputs are "
                         "finite, the op overflowed or the library is at fault.");
  }
  return {};
}

}  // namespace tfguard
