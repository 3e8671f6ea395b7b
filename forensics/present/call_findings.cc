// Findings about failed calls, and about the faults and the lack of memory behind them.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/files.h"
#include "base/text.h"
#include "forensics/present/descriptions.h"

namespace tfguard {
namespace {

std::string stream_name(uint64_t stream) {
  return stream == 0 ? "the default stream" : fmt::format("stream {:#x}", stream);
}

std::string past_call_text(const Facts& facts, const PastCall& call) {
  std::string text = call.kernel.empty()
                         ? call.function
                         : fmt::format("kernel {} ({})", call.kernel, call.function);
  if (!call.library.empty()) text += fmt::format(" from {}", file_name(call.library));
  if (call.stream) text += " on " + stream_name(*call.stream);
  if (call.site.is_named()) text += ", for " + site_phrase(facts, call.site);
  return text + ", " + when(call.time_ns, call.thread);
}

OrderedJson past_call_json(const PastCall& call) {
  return {{"function", call.function},
          {"kernel", text_or_null(call.kernel)},
          {"library", text_or_null(call.library)},
          {"stream", value_or_null(call.stream)},
          {"time_ns", call.time_ns},
          {"site", site_json(call.site)}};
}

void add_suspects(const Facts& facts, const Fault& fault, Finding& finding) {
  const auto phrase = [&](const PastCall& call) { return past_call_text(facts, call); };
  finding.details.push_back(
      {"last good call", fault.last_good ? phrase(*fault.last_good)
                                         : "none of the recent calls is known to have finished"});
  if (fault.has_forgotten_calls)
    finding.details.push_back(
        {"suspect",
         "older calls may be suspects too. tfguard keeps only the latest calls of each thread"});
  if (fault.suspect_count > fault.suspects.size()) {
    finding.details.push_back(
        {"suspect",
         counted(fault.suspect_count - fault.suspects.size(), "earlier call") + ", not listed"});
  }
  finding.evidence = {{"status", fault.status},
                      {"last_good", text_or_null(fault.last_good ? fault.last_good->function : "")},
                      {"calls_since", OrderedJson::array()},
                      {"suspects", OrderedJson::array()}};
  for (const PastCall& call : fault.suspects) {
    finding.details.push_back({"suspect", phrase(call)});
    finding.evidence["calls_since"].push_back(call.function);
    finding.evidence["suspects"].push_back(past_call_json(call));
  }
  if (fault.cleared) {
    finding.details.push_back(
        {"ruled out", fmt::format("the fault happened before {}", phrase(*fault.cleared))});
    finding.evidence["cleared"] = fault.cleared->function;
  }
  if (!fault.suspects.empty()) finding.why = "the last suspect is " + phrase(fault.suspects.back());
}

std::string memory_line(const GpuState& gpu) {
  if (!gpu.free_bytes || !gpu.total_bytes) return "the driver did not say how much is free";
  return fmt::format("{} of {} free; {}", in_binary_units(*gpu.free_bytes),
                     in_binary_units(*gpu.total_bytes),
                     gpu.own_bytes ? "this process holds " + in_binary_units(*gpu.own_bytes)
                                   : "tfguard does not know how much this process holds");
}

void add_memory_evidence(const GpuState& gpu, Finding& finding) {
  finding.details.push_back({"memory", memory_line(gpu)});
  finding.evidence["free_bytes"] = value_or_null(gpu.free_bytes);
  finding.evidence["total_bytes"] = value_or_null(gpu.total_bytes);
  finding.evidence["own_bytes"] = value_or_null(gpu.own_bytes);
}

// The totals do not say which shapes passed, but they rule out the function and the library.
void compare_with_good_calls(const Facts& facts, const BadCall& bad, Finding& finding) {
  for (const FunctionTotals& totals : facts.activity.functions) {
    if (totals.name != bad.function || totals.library != bad.library ||
        totals.calls <= totals.failures || bad.ordinal > 1)
      continue;
    finding.details.push_back(
        {"passed", fmt::format("{} of this function, but none with this shape before",
                               counted(totals.calls - totals.failures, "other call"))});
    finding.evidence["calls_passed"] = totals.calls - totals.failures;
  }
  const Gemm* gemm = bad.operation.gemm();
  constexpr uint64_t kLargestIndex = INT32_MAX;
  if (gemm && (gemm->batch > 65535 || bad.operation.output_elements() > kLargestIndex))
    finding.details.push_back({"size",
                               "some kernels of cuBLAS take at most 65535 batch entries, or 2^31 "
                               "elements. Try a smaller batch"});
}

Detail possible_causes(const CallFailure& one, Family family) {
  if (family == Family::kNccl)
    return {"possible causes",
            "another rank has failed, the network or /dev/shm is not usable, or two ranks share "
            "one GPU"};
  if (one.is_about_kernel())
    return {"possible cause",
            one.has_refused_code()
                ? "the driver cannot use this GPU code. It was built for another GPU, or for a "
                  "newer driver"
            : one.meaning == Meaning::kLaunchTooLarge
                ? "the kernel needs more registers or threads in a block than this GPU has"
                : "a kernel, perhaps of a custom op, was not compiled for this GPU"};
  return {"possible causes",
          one.meaning == Meaning::kBadArgument
              ? "the caller passed an argument that the library refuses"
          : one.meaning == Meaning::kNotSupported
              ? "this library or GPU does not support that type or shape"
              : "arguments that the library handles wrongly, a broken installation, or an earlier "
                "kernel whose fault has not shown yet"};
}

}  // namespace

void describe(const Facts& facts, const HardwareFault& /*one*/, Finding& finding) {
  const Fault& fault = *facts.fault;
  const Device card = facts.card(fault.device) ? *facts.card(fault.device) : Device{"GPU", {}};
  finding.summary = fmt::format("the {} reported a hardware error, {}", card.name, fault.status);
  finding.next = "run the job on another GPU, and tell an administrator about this one";
  finding.details.push_back({"next", finding.next});
  finding.evidence = {
      {"status", fault.status}, {"uuid", text_or_null(card.uuid)}, {"pci", text_or_null(card.pci)}};
}

void describe(const Facts& facts, const KernelFault& /*one*/, Finding& finding) {
  const Fault& fault = *facts.fault;
  finding.summary = "a GPU kernel faulted with " + fault.status;
  if (!fault.culprit) {
    finding.summary += ", so every later call in its CUDA context fails";
    return add_suspects(facts, fault, finding);
  }
  describe_call(facts, *fault.culprit, finding);
  finding.summary += " during " + fault.culprit->function;
  finding.evidence.update({{"status", fault.status}, {"culprit", fault.culprit->function}});
}

void describe(const Facts& facts, const LackOfMemory& one, Finding& finding) {
  using enum LackOfMemory::Holder;
  const bool is_pool = one.function.empty();
  const std::string user = is_pool ? std::string(facts.who()) : one.function;
  finding.summary =
      one.starved ? fmt::format("{} has taken the GPU's memory, and leaves too little for {}", user,
                                row_of(*one.starved).title)
      : one.holder == kOthers ? "other processes leave too little GPU memory for " + user
      : is_pool               ? user + " has used up its pool of GPU memory"
      : one.holder == kJob    ? "the job's own memory pool leaves too little GPU memory for " + user
                              : "there is too little GPU memory for " + user;
  if (!finding.is_complaint())
    finding.summary += ". This is harmless if the job asks again for less";
  finding.evidence["holder"] = text_or_null(one.holder == kJob      ? "job"
                                            : one.holder == kOthers ? "other"
                                                                    : "");
  if (!is_pool || one.gpu.free_bytes) {
    add_memory_evidence(one.gpu, finding);
  } else if (const std::optional<uint64_t> total = facts.driver.devices.front().total_bytes) {
    finding.details.push_back(
        {"memory", fmt::format("the GPU has {}. The pool is smaller if another process uses the "
                               "GPU, which nvidia-smi shows",
                               in_binary_units(*total))});
    finding.evidence["total_bytes"] = *total;
  }
  if (!finding.details.empty()) finding.why = finding.details.back().text;
  if (one.steps_survived != 0 && one.holder != kOthers && !one.starved) {
    finding.why = fmt::format(
        "{} steps had enough, so the job keeps more memory at every step, or this batch is larger",
        one.steps_survived);
    finding.details.push_back({"steps", finding.why});
  }
  const std::vector<int64_t> pids = facts.surroundings.value_or(Surroundings()).gpu_processes;
  if (one.holder != kOthers || pids.empty()) return;
  constexpr size_t kMaxShown = 8;
  const std::string holders =
      fmt::format("these processes also use a GPU: {}{}",
                  fmt::join(std::span(pids).first(std::min(pids.size(), kMaxShown)), ", "),
                  pids.size() > kMaxShown ? ", and more" : "");
  finding.details.push_back({"others", holders});
  finding.why += "; " + holders;
  finding.evidence["other_processes"] = pids;
}

void describe(const Facts& facts, const CallFailure& one, Finding& finding) {
  const FailedCall& call = one.call;
  const Library* library = facts.library(call.library);
  if (one.product) {
    describe_call(facts, *one.product, finding);
    compare_with_good_calls(facts, *one.product, finding);
  } else {
    finding.details = {{"when", when(call.time_ns, call.thread)}};
    finding.evidence = {{"function", call.function},
                        {"library", text_or_null(library ? library->path : "")},
                        {"kernel", text_or_null(call.kernel)},
                        {"thread", call.thread},
                        {"time_ns", call.time_ns}};
  }
  const std::string status = status_name(library, call.status);
  const Fit fit = library ? fit_of(facts, library->path) : Fit::kUnknown;
  finding.summary = fmt::format("{} returned {}{}", call.function, status,
                                call.kernel.empty() ? "" : " for kernel " + call.kernel);
  finding.evidence.update({{"status", status},
                           {"status_code", call.status},
                           {"context_faulted", call.gpu.is_faulted},
                           {"gpu_fit", name_or_null(fit)}});
  if (call.gpu.free_bytes) add_memory_evidence(call.gpu, finding);
  if (call.gpu.free_bytes && !call.gpu.is_faulted)
    finding.details.push_back(
        {"checked",
         fmt::format("the GPU has reported no fault so far{}",
                     fit == Fit::kNative ? ", and the library has code for this GPU" : "")});
  finding.gist = deed(facts, call.function, finding.site.value_or(CallSite()), "failed");
  if (finding.cause) return;
  const Detail& causes = finding.details.emplace_back(possible_causes(one, finding.family));
  finding.why = fmt::format("{}; {}: {}", finding.summary, causes.label, causes.text);
}

void describe(const Facts& facts, const RefusedTrial& one, Finding& finding) {
  const int32_t status = one.call.as<Failed>()->status;
  const std::string name = status_name(facts.library(one.call.library), status);
  describe_call(facts, one.call, finding);
  finding.summary = fmt::format(
      "{} returned {} for an algorithm that the caller chose, which is normal in autotuning",
      one.call.function, name);
  finding.evidence.update({{"status", name}, {"status_code", status}});
}

}  // namespace tfguard
