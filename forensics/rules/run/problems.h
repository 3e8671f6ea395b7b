// What can go wrong while a job runs. Only another run can show whether a cure for these works.
#pragma once

#include <memory>
#include <variant>

#include "forensics/facts/process_end.h"
#include "forensics/knowledge/causes.h"
#include "forensics/knowledge/defects.h"
#include "forensics/knowledge/functions.h"
#include "forensics/rules/run/call_kind.h"

namespace tfguard {

// A cause that a symptom points to, and that its probe has not ruled out.
struct Suspect {
  const Cause* cause;
  bool is_confirmed = false;
  std::optional<Package> package = {};  // The one that the probe looked at.
};

struct HardwareFault {};
struct KernelFault {};

struct LackOfMemory {
  enum class Holder { kUnknown, kJob, kOthers };
  std::string function;  // Empty if the framework's own pool has run out.
  GpuState gpu;
  Holder holder;
  std::optional<FrameworkName> starved = {};  // Set if the pool is another framework's.
  uint32_t steps_survived = 0;  // Set if they are so many that the usual batch must fit.
};

struct CallFailure {
  FailedCall call;
  Meaning meaning;
  std::optional<BadCall> product = {};  // Set if the call has an output.

  bool has_refused_code() const {
    return is_for(Purpose::kLoadingCode, call.function) && meaning != Meaning::kFault;
  }
  bool is_failed_library_start() const {
    return meaning == Meaning::kOther && is_for(Purpose::kHandle, call.function);
  }
  // The framework's own code would have given gpu-unsupported, so this is probably an extension's.
  bool is_about_kernel() const {
    return has_refused_code() || meaning == Meaning::kLaunchTooLarge || meaning == Meaning::kNoCode;
  }
};
struct RefusedTrial {
  BadCall call;
};
struct DefectiveCall {
  BadCall call;
  Defect defect;
};
struct DefectiveConvolution {
  Library cudnn;
  Device device;
};
struct WrongResult {
  BadCall call;
};
struct NonFiniteOutput {
  BadCall call;
  std::optional<Spread> spread;
  Excuse excuse = Excuse::kNone;  // Set only if it holds.
  bool has_outlasted_excuse = false;
  bool follows_peer_copy = false;  // Its bad input may have come from another GPU.
};
// The planner has many problems on its stack, so these two keep their large parts elsewhere.
struct NonFiniteLoss {
  std::shared_ptr<const BadScalar> scalar;
  bool has_diverged = false;
};
// An op of the framework has made the value that reached the loss or the weights.
struct BadOp {
  std::shared_ptr<const Lineage> lineage;
  Hazard hazard;
  std::optional<NonFiniteLoss> loss;  // Empty if the value has reached only the weights.
};
struct RoundedToTf32 {};

struct Stall {
  uint64_t duration_ns = 0;
  bool may_be_compiling = false;
};
struct JobFailure {
  Failure failure;
  bool is_interrupted = false;

  bool was_told_to_stop() const {
    const int signal = failure.likely_signal();
    return signal == SIGTERM || signal == SIGHUP || signal == SIGXCPU;
  }
};

struct ChecksStopped {
  Obstacle obstacle;
};
struct ChecksInconclusive {};
struct NothingChecked {};

using RunProblem = std::variant<Suspect, HardwareFault, KernelFault, LackOfMemory, CallFailure,
                                RefusedTrial, DefectiveCall, DefectiveConvolution, WrongResult,
                                NonFiniteOutput, NonFiniteLoss, BadOp, RoundedToTf32, Stall,
                                JobFailure, ChecksStopped, ChecksInconclusive, NothingChecked>;

}  // namespace tfguard
