#include "forensics/present/closing_line.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "forensics/knowledge/functions.h"

namespace tfguard {
namespace {

bool has_convolutions(const Activity& activity) {
  return std::any_of(
      activity.functions.begin(), activity.functions.end(),
      [](const FunctionTotals& function) { return function.output == OutputKind::kConvolution; });
}

std::string cost_phrase(const Coverage& coverage) {
  const auto cost = static_cast<double>(coverage.cost_ns());
  return fmt::format("the checks cost {:.{}f} ms, {:.2f}% of the run ({})", cost / 1e6,
                     cost < 1e7 ? 2 : 0, 100 * cost / static_cast<double>(coverage.elapsed_ns),
                     coverage.gpu_ns == 0 ? "estimated" : "kernels timed, launches estimated");
}

bool is_graph_launch(const FunctionTotals& function) {
  return is_for(Purpose::kGraphLaunch, function.name);
}

bool checks_every_captured_call(const Coverage& coverage) {
  return coverage.captured_checks != 0 && !coverage.unchecked.contains(Skip::kStreamCapture) &&
         !coverage.unchecked.contains(Skip::kTooManyCaptured) &&
         !coverage.unchecked.contains(Skip::kGraphEdited);
}

// The calls that tfguard can count but not check.
std::string out_of_scope_phrases(const Activity& activity) {
  uint64_t others = 0;
  uint64_t graph_launches = 0;
  for (const FunctionTotals& function : calls_out_of_scope(activity))
    (is_graph_launch(function) ? graph_launches : others) += function.calls;
  std::string phrases;
  if (others != 0)
    phrases += fmt::format("; {} that tfguard cannot check", counted(others, "other call"));
  if (graph_launches != 0) {
    phrases += fmt::format("; {} not checked{}", counted(graph_launches, "CUDA graph run"),
                           activity.coverage.captured_checks != 0 ? " in full" : "");
  }
  return phrases;
}

// Notes have no line of their own in the log, so a healthy job's last line names them.
std::string names_of_notes(const Findings& findings) {
  if (findings.empty() || std::ranges::any_of(findings, &Finding::is_complaint)) return "";
  std::set<Id> seen;
  std::vector<std::string> names;
  for (const Finding& note : findings) {
    const bool has_op = note.site && !note.site->op.empty();
    if (seen.insert(note.id).second)
      names.push_back(
          fmt::format("{}{}", name_of(note.id), has_op ? " in " + printable(note.site->op) : ""));
  }
  return fmt::format(" ({})", fmt::join(names, ", "));
}

}  // namespace

std::string skipped_phrase(Skip why, uint64_t count) {
  // Indexed by Skip.
  constexpr auto kPhrases = words(
      "not finished on the GPU", "switched off by TFGUARD_CHECK", "skipped by sampling",
      "failed and gave no output", "with an empty output", "of a type that tfguard cannot check",
      "captured into a CUDA graph", "in a process forked after CUDA had started",
      "with no usable libcuda loaded", "on a thread with no CUDA context",
      "on a stream that the library did not name", "where the driver refused to set up the check",
      "where the driver refused to launch the check",
      "skipped because too many checks were waiting",
      "with a memory layout that tfguard cannot read",
      "captured into CUDA graphs after tfguard's room for them was full",
      "from a cuDNN plan that tfguard did not see being made",
      "from a cuDNN operation that tfguard does not know",
      "from attention on padded or ragged sequences",
      "with statistics or scratch values of cuDNN's attention",
      "in CUDA graphs that the job then edited");
  static_assert(kPhrases.size() == names(Skip{}).size());
  return fmt::format("{} {}", count, kPhrases.at(static_cast<size_t>(why)));
}

std::string tally_of(const Findings& findings) {
  std::vector<std::string> tallies;
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kNote}) {
    const auto count = std::ranges::count(findings, severity, &Finding::severity);
    if (count != 0) tallies.push_back(counted(static_cast<uint64_t>(count), name_of(severity)));
  }
  return tallies.empty() ? "no findings" : fmt::format("{}", fmt::join(tallies, ", "));
}

std::string closing_line(const Findings& findings, const Facts& facts) {
  const Activity& activity = facts.activity;
  const Coverage& coverage = activity.coverage;
  std::string line = fmt::format(
      "{}; {} of {} GEMMs{} checked",
      findings.empty() && !end_of(facts).is_known() ? "nothing found up to the end of the trace"
                                                    : tally_of(findings) + names_of_notes(findings),
      coverage.checked, coverage.seen, has_convolutions(activity) ? " and convolutions" : "");
  std::vector<std::string> reasons;
  for (const auto& [why, count] : coverage.unchecked) reasons.push_back(skipped_phrase(why, count));
  if (!reasons.empty()) line += fmt::format(" ({})", fmt::join(reasons, ", "));

  if (coverage.recomputed < coverage.checked)
    line +=
        fmt::format("; {} checked only for NaN and Inf", coverage.checked - coverage.recomputed);
  if (coverage.inconclusive != 0) {
    line += fmt::format("; {} inconclusive, because another thread used the same stream",
                        counted(coverage.inconclusive, "check"));
  }
  if (activity.dropped_facts != 0)
    line +=
        fmt::format("; {} dropped from the full trace", counted(activity.dropped_facts, "record"));
  if (may_hide_cublas(facts) &&
      std::ranges::count(findings, Severity::kError, &Finding::severity) == 0)
    line += "; no cuBLAS was loaded, and tfguard cannot see one that is linked statically";
  line += out_of_scope_phrases(activity);
  if (facts.own_product)
    line += fmt::format("; tfguard cannot see into the framework's own GEMM kernels, such as {}",
                        printable(facts.own_product->kernel));
  if (coverage.scanned_ops != 0)
    line += fmt::format("; {} scanned", counted(coverage.scanned_ops, "op"));
  if (coverage.checked != 0 && coverage.elapsed_ns != 0) line += "; " + cost_phrase(coverage);
  return line;
}

bool may_hide_cublas(const Facts& facts) {
  return !facts.prediction && !facts.driver.devices.empty() && !facts.loaded(Family::kCublas) &&
         !facts.loaded(Family::kCublasLt);
}

std::vector<FunctionTotals> calls_out_of_scope(const Activity& activity) {
  std::vector<FunctionTotals> functions;
  std::copy_if(
      activity.functions.begin(), activity.functions.end(), std::back_inserter(functions),
      [&](const FunctionTotals& function) {
        return function.output == OutputKind::kOutOfScope &&
               !(is_graph_launch(function) && checks_every_captured_call(activity.coverage));
      });
  return functions;
}

}  // namespace tfguard
