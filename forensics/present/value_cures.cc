// How to find the op that makes a NaN, and the usual cure for each kind of op.

#include <fmt/format.h>

#include "base/text.h"
#include "forensics/present/fix.h"

namespace tfguard {
namespace {

struct Cure {
  std::string_view tensorflow;
  std::string_view pytorch;
  std::string_view note;
};

Cure cure_for(Hazard hazard) {
  switch (hazard) {
    case Hazard::kLog:
      return {"x = tf.maximum(x, 1e-7)", "x = x.clamp(min=1e-7)",
              "Keep the argument of log above 0. For a cross entropy, use the framework's loss "
              "that takes logits."};
    case Hazard::kRoot:
      return {"y = tf.sqrt(tf.maximum(x, 1e-12))", "y = x.clamp(min=1e-12).sqrt()",
              "Keep the value under the root above 0, also in a norm or a distance. At 0 the "
              "gradient is infinite, and a where() after the root does not help."};
    case Hazard::kPower:
      return {"x = tf.maximum(x, 1e-7)", "x = x.clamp(min=1e-7)",
              "Keep the base of the power above 0. If the base is very large, lower the learning "
              "rate."};
    case Hazard::kDivision:
      return {"y = a / (b + 1e-8)", "y = a / (b + 1e-8)",
              "Keep the divisor away from 0. A where() after the division does not protect its "
              "gradient."};
    case Hazard::kExponential:
      return {"x = tf.minimum(x, 80.0)", "x = x.clamp(max=80)",
              "Limit the argument of exp, or use softmax, softplus or logsumexp, which cannot "
              "overflow."};
    case Hazard::kDomain:
      return {"x = tf.clip_by_value(x, -1 + 1e-6, 1 - 1e-6)", "x = x.clamp(-1 + 1e-6, 1 - 1e-6)",
              "Keep the argument inside the range that this op accepts, and away from its ends."};
    case Hazard::kMask:
      return {"x = tf.clip_by_value(x, -1e4, 1e4)", "x = x.clamp(-1e4, 1e4)",
              "Fill or mask with a finite number. A row that is -Inf everywhere has no softmax, "
              "and 0 times Inf is NaN."};
    case Hazard::kEmptyMean:
      return {"mean = tf.reduce_sum(x) / tf.maximum(count, 1.0)", "mean = x.sum() / max(count, 1)",
              "The mean of no values is NaN, and so is the variance of one. Look for a batch in "
              "which a mask or a label leaves nothing."};
    case Hazard::kAlignment:
      return {"loss = tf.where(tf.math.is_finite(loss), loss, tf.zeros_like(loss))",
              "criterion = torch.nn.CTCLoss(zero_infinity=True)",
              "A target is too long for its input. Leave such samples out."};
    case Hazard::kOverflow:
      return {"learning_rate /= 10", "learning_rate /= 10",
              "The values have grown until they overflowed. Lower the learning rate, clip the "
              "gradients, or scale the inputs and targets down."};
    case Hazard::kData:
      return {"assert numpy.isfinite(batch).all()", "assert torch.isfinite(batch).all()",
              "Find the bad samples where the job loads its data. Leave them out, or fill in their "
              "missing values."};
    case Hazard::kWeights:
      return {"assert all(numpy.isfinite(w).all() for w in model.get_weights())",
              "assert all(w.isfinite().all() for w in model.state_dict().values())",
              "Test the weights where the job makes or loads them. If they are from a checkpoint, "
              "take an earlier one."};
    case Hazard::kOptimiser:
      return {"epsilon = 1e-4", "eps = 1e-4",
              "Give the optimiser a larger epsilon, so that it cannot divide by 0. In fp16, 1e-8 "
              "is 0, so keep the weights in fp32."};
    case Hazard::kHalfRange:
      return {"x = tf.cast(x, tf.float32)", "x = x.float()",
              "Compute this op in fp32, or use bfloat16, which has the range of fp32."};
    case Hazard::kOther:
      break;
  }
  return {"tf.print(tf.reduce_min(x), tf.reduce_max(x))", "print(x.min(), x.max())",
          "Look at each input x of this op. They are finite, but outside the range that it can "
          "compute."};
}

}  // namespace

Fix command_for(const Facts& /*facts*/, AvoidHazard action) {
  const Cure cure = cure_for(action.hazard);
  return {std::string(action.is_for_pytorch ? cure.pytorch : cure.tensorflow),
          std::string(cure.note)};
}

Fix command_for(const Facts& facts, const ScanOps& action) {
  const bool is_whole = action.first_step <= 1;
  Fix fix{"",
          "This runs the job again with every op scanned, to find the one that makes the value."};
  fix.env["TFGUARD_OPS"] = is_whole ? "all" : std::to_string(action.first_step);
  if (action.compiler == Compiler::kTorchCompile) fix.env["TORCHDYNAMO_DISABLE"] = "1";
  if (action.compiler == Compiler::kXla)
    fix.note +=
        " XLA hides its ops, so first give jit_compile=False to the job's model.compile or "
        "tf.function.";
  for (const auto& [name, value] : fix.env) fix.text += fmt::format("{}={} ", name, *value);
  // A launcher starts a rank, and a notebook its kernel.
  const std::string command = command_line(facts.process);
  const std::string preload = facts.variable("LD_PRELOAD");
  if (facts.process.rank || preload.empty() || facts.process.is_command_cut ||
      has_any(command, {"ipykernel", "multiprocessing"})) {
    fix.text = "export " + trimmed(fix.text);
    fix.note.replace(0, fix.note.find(" the job"), "Then run");
  } else if (!facts.process.run.empty()) {
    fix.text += "tfguard run " + command;
  } else {
    fix.text += fmt::format("LD_PRELOAD={} {}", shell_quoted(preload), command);
  }
  return fix;
}

}  // namespace tfguard
