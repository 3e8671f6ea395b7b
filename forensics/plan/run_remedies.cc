// The remedies for each fault in what the job did. None of them can be tried on paper.

#include <algorithm>
#include <csignal>

#include "forensics/knowledge/hazards.h"
#include "forensics/plan/advisers.h"

namespace tfguard {
namespace {

class RunAdviser {
 public:
  RunAdviser(const Facts& facts, const Problem& problem) : facts_(facts), problem_(problem) {}

  Remedies operator()(const Suspect& one) const { return cures_for(facts_, *one.cause); }

  Remedies operator()(HardwareFault /*one*/) const {
    const Device* card = facts_.card(problem_.device);
    return {guess(Administer{Task::kResetGpu, card ? card->pci : ""})};
  }

  Remedies operator()(KernelFault /*one*/) const {
    return {investigate(facts_.fault->culprit   ? Probe::kBadAddress
                        : facts_.fault->cleared ? Probe::kFaultingOp
                                                : Probe::kFaultingCall)};
  }

  Remedies operator()(const LackOfMemory& one) const {
    const Remedy look = investigate(Probe::kGpuProcesses);
    if (!problem_.is_complaint()) return {};
    if (one.holder == LackOfMemory::Holder::kOthers) return {look};
    if (one.function.empty() && !one.starved)
      return {guess(one.steps_survived != 0 ? EditCode::kKeepNoTensors : EditCode::kHalveBatch)};
    const Remedy shrink = guess(allow_memory_growth());
    return one.holder == LackOfMemory::Holder::kJob || one.starved ? Remedies{shrink}
                                                                   : Remedies{look, shrink};
  }

  Remedies operator()(const CallFailure& one) const {
    const Family family = problem_.family;
    const bool can_log =
        family == Family::kCublas || family == Family::kCudnn || family == Family::kCusolver;
    return {investigate(family == Family::kNccl ? Probe::kNcclLog
                        : one.is_about_kernel() ? Probe::kOpOfKernel
                        : can_log               ? Probe::kLibraryLog
                                                : Probe::kFailingOp)};
  }

  Remedies operator()(const DefectiveCall& one) const {
    return {guess(one.defect == Defect::kLargeBatch ? EditCode::kSplitBatch
                                                    : EditCode::kAvoidLargeSizeDefect)};
  }
  Remedies operator()(const DefectiveConvolution& /*one*/) const {
    return {guess(EditCode::kAvoidFp16)};
  }
  Remedies operator()(const WrongResult& one) const { return {replay(one.call)}; }

  Remedies operator()(const NonFiniteOutput& one) const {
    const BadCall& bad = one.call;
    const Origin origin = origin_of(bad);
    if (!problem_.is_complaint()) return {};
    if (origin == Origin::kLibrary)
      return {bad.operation.gemm() ? replay(bad) : investigate(Probe::kOtherCudnn)};
    if (one.follows_peer_copy) return {investigate(Probe::kOneGpu)};
    const Remedies sampled = bad.as<NonFinite>()->unchecked_before.sampled == 0
                                 ? Remedies()
                                 : Remedies{investigate(Probe::kEveryCall)};
    if (origin == Origin::kOverflow) {
      const bool is_half = bad.operation.output_type() == ElementType::kF16;
      // What overflows in a later step has grown, and would outgrow fp64 too.
      const bool has_grown = bad.site.step.number > 1 || bad.ordinal > 1 || bad.replay > 1;
      return sampled + Remedies{is_half     ? guess(EditCode::kMultiplyInFp32)
                                : has_grown ? guess(AvoidHazard{Hazard::kOverflow})
                                            : guess(EditCode::kMultiplyInFp64)};
    }
    if (can_scan_ops())
      return {scan_before(std::max(bad.site.step.number, bad.replay), compiler())};
    return sampled +
           Remedies{investigate(origin == Origin::kInput ? Probe::kEarlierOps : Probe::kInputs)};
  }

  Remedies operator()(const NonFiniteLoss& one) const {
    const BadScalar& scalar = *one.scalar;
    if (!problem_.is_complaint() || (scalar.was_scanned && scalar.compiler == Compiler::kNone))
      return {};
    if (!can_scan_ops()) return {investigate(Probe::kEarlierOps)};
    const uint32_t first_bad = scalar.bad_gradients_from;
    return {scan_before(first_bad != 0 ? first_bad - 1 : scalar.last_finite_step, scalar.compiler)};
  }

  Remedies operator()(const BadOp& one) const {
    const Lineage& lineage = *one.lineage;
    const bool is_late = lineage.infinity.value_or(lineage.birth).source == Source::kEarlier;
    return {is_late ? guess(ScanOps())
                    : guess(AvoidHazard{one.hazard, is_pytorchs(lineage.birth.site)})};
  }

  Remedies operator()(RoundedToTf32 /*one*/) const {
    return {guess(set_variable("NVIDIA_TF32_OVERRIDE", "0"))};
  }
  Remedies operator()(const Stall& /*one*/) const { return {investigate(Probe::kThreadStacks)}; }

  Remedies operator()(const JobFailure& one) const {
    if (facts_.exception && facts_.exception->topic == Topic::kBadValue && !problem_.cause &&
        can_scan_ops() && facts_.activity.coverage.scanned_ops == 0)
      return {guess(ScanOps())};
    const int signal = one.failure.likely_signal();
    if (one.is_interrupted || facts_.exception || one.was_told_to_stop()) return {};
    if (signal == SIGKILL) return {investigate(Probe::kKernelLog)};
    if (end_of(facts_).is_silent && (signal != 0 || !one.failure.status))
      return {investigate(Probe::kCrashSite)};
    return one.failure.signal ? Remedies{investigate(Probe::kNativeStack)} : Remedies();
  }

  Remedies operator()(NothingChecked /*one*/) const { return {}; }
  Remedies operator()(const RefusedTrial& /*one*/) const { return {}; }
  Remedies operator()(const ChecksStopped& /*one*/) const { return {}; }
  Remedies operator()(ChecksInconclusive /*one*/) const { return {}; }

 private:
  bool can_scan_ops() const {
    if (!facts_.framework || facts_.framework->name == FrameworkName::kJax) return false;
    const Version& version = facts_.framework->version.release();
    return !version.known() ||
           (facts_.tensorflow() ? version.at_least(1, 8) : version.at_least(2, 2));
  }

  Compiler compiler() const {
    return facts_.bad_scalars.empty() ? Compiler::kNone : facts_.bad_scalars.front().compiler;
  }

  // The next run may go wrong a little sooner.
  static Remedy scan_before(uint32_t step, Compiler compiler) {
    constexpr uint32_t kMargin = 3;
    return guess(ScanOps{std::max(step - step / 10, kMargin + 1) - kMargin, compiler});
  }

  Action allow_memory_growth() const {
    // A job without a known framework may still embed TensorFlow.
    switch (facts_.framework ? facts_.framework->name : FrameworkName::kTensorFlow) {
      case FrameworkName::kTensorFlow:
        if (facts_.framework && !facts_.framework->version.release().at_least(1, 14))
          return EditCode::kAllowGrowth;
        if (facts_.variable("TF_FORCE_GPU_ALLOW_GROWTH") == "true") break;
        return set_variable("TF_FORCE_GPU_ALLOW_GROWTH", "true");
      case FrameworkName::kJax:
        return set_variable("XLA_PYTHON_CLIENT_PREALLOCATE", "false");
      case FrameworkName::kPyTorch:
        break;
    }
    return EditCode::kHalveBatch;
  }

  Remedy replay(const ObservedCall& call) const {
    const SavedCall* saved = facts_.saved(call);
    return saved ? investigate(Probe::kReplay, saved->folder) : investigate(Probe::kCapture);
  }

  const Facts& facts_;
  const Problem& problem_;
};

}  // namespace

Remedies advise(const Facts& facts, const Problem& problem, const RunProblem& what) {
  return std::visit(RunAdviser(facts, problem), what);
}

}  // namespace tfguard
