// Tells one cause in a few lines: what is wrong, why, where, and what to do.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "forensics/present/closing_line.h"
#include "forensics/present/message.h"
#include "forensics/present/presentation.h"

namespace tfguard {
namespace {

constexpr size_t kMaxWarnings = 2;
constexpr size_t kMaxOtherCauses = 2;
constexpr size_t kMaxOtherLines = 8;

const Finding* death_in(const Findings& findings) {
  const auto death = std::ranges::find(findings, Id::kJobFailed, &Finding::id);
  return death == findings.end() ? nullptr : &*death;
}

// What the job died of comes first, and else the gravest cause.
const Finding* main_finding(const Findings& findings) {
  if (const Finding* death = death_in(findings); death && death->cause)
    return &root_of(findings, *death);
  const auto gravest = std::ranges::min_element(findings, {}, &Finding::severity);
  return gravest != findings.end() && gravest->is_complaint() ? &root_of(findings, *gravest)
                                                              : nullptr;
}

// A job that exits with a bad status, or raises an ordinary exception, has said why by itself.
bool is_jobs_own_affair(const Facts& facts, const Finding& death) {
  const bool is_machines = death.cause == Id::kMachineLimit && facts.exception;
  if (death.cause && !is_machines) return false;
  if (!facts.exception) {
    const JobFailure& job = *death.as<JobFailure>();
    return job.is_interrupted || (job.failure.status && job.failure.likely_signal() == 0);
  }
  const Topic topic = facts.exception->topic;
  return topic != Topic::kGpu && topic != Topic::kGpuMemory && topic != Topic::kXlaTools &&
         topic != Topic::kBadValue;
}

// Returns text such as "MatMul failed at train.py:24 (Blas GEMM launch failed), and the job died".
std::string consequences(const Facts& facts, const Findings& findings, const Finding& main,
                         std::optional<Frame>& source) {
  std::vector<const Finding*> effects;
  const Finding* death = nullptr;
  for (const Finding& finding : findings) {
    // The headline of a bad op says what became of the loss.
    const bool is_told = main.as<BadOp>() && finding.id == Id::kNonfiniteLoss;
    if (&finding == &main || &root_of(findings, finding) != &main || is_told) continue;
    finding.id == Id::kJobFailed ? void(death = &finding) : effects.push_back(&finding);
  }
  // The earliest effect that has a line says most.
  std::ranges::stable_sort(effects, {}, [](const Finding* one) {
    return std::tuple(one->severity, !one->source, one->time_ns);
  });
  if (!source && !effects.empty()) source = effects.front()->source;
  if (!source && death) source = death->source;
  if (effects.empty()) return death ? death->summary : "";
  std::string text = effects.front()->gist;
  if (effects.size() > 1)
    text += fmt::format(", {} went wrong", counted(effects.size() - 1, "more call"));
  if (!death) return text;
  const std::string message = facts.exception ? gist_of(facts.exception->message) : "";
  return text + ", and the job died" + (message.empty() ? "" : ": " + message);
}

// Returns text such as "nonfinite-output (12 times), job-failed".
std::string effects_of(const Findings& findings, const Finding& cause) {
  std::map<Id, size_t> counts;
  for (const Finding& finding : findings) {
    if (&finding != &cause && &root_of(findings, finding) == &cause) ++counts[finding.id];
  }
  std::vector<std::string> effects;
  effects.reserve(counts.size());
  for (const auto& [id, count] : counts)
    effects.push_back(
        fmt::format("{}{}", name_of(id), count > 1 ? fmt::format(" ({} times)", count) : ""));
  return fmt::format("{}", fmt::join(effects, ", "));
}

// One command stands for all the steps that make a new environment and enter it.
std::vector<Fix> short_steps(const PrintedPlan& plan) {
  if (plan.new_build.empty()) return plan.steps;
  std::vector<Fix> steps;
  bool has_command = false;
  for (const Fix& step : plan.steps) {
    if (step.kind != FixKind::kInstall && step.kind != FixKind::kEnvironment) {
      steps.push_back(step);
    } else if (!std::exchange(has_command, true)) {
      steps.push_back(
          {"tfguard fix", "This does the conda create and pip install for " + plan.new_build +
                              " and the job's packages, in a new folder, and tests them."});
    }
  }
  return steps;
}

void add_steps(const PrintedPlan& plan, const Finding& main, std::vector<Detail>& details) {
  // The user's own steps stay together, so that they can be pasted at once.
  std::string notes;
  const std::vector<Fix> steps = short_steps(plan);
  for (const Fix& step : steps) {
    const char* const label = step.kind == FixKind::kExperiment ? "next" : "fix";
    details.push_back({&step == steps.data() ? label : "", step.text, true});
    notes = trimmed(fmt::format("{} {}", notes, note_of(step)));
    if (!notes.empty() && (step.kind == FixKind::kAdmin || &step == &steps.back()))
      details.push_back({"", std::exchange(notes, {})});
  }
  if (!main.next.empty()) details.push_back({plan.steps.empty() ? "next" : "or", main.next});
  std::vector<Detail> warnings = plan.warnings;
  warnings.resize(std::min(warnings.size(), kMaxWarnings));
  details.insert(details.end(), warnings.begin(), warnings.end());
}

}  // namespace

const Finding& root_of(const Findings& findings, const Finding& finding) {
  if (!finding.cause) return finding;
  const auto cause = std::ranges::find(findings, *finding.cause, &Finding::id);
  return cause == findings.end() ? finding : root_of(findings, *cause);
}

std::optional<JobVerdict> verdict_on(const Facts& facts, const Findings& findings,
                                     const PrintedPlan& plan) {
  const Finding* const main = main_finding(findings);
  if (!main) return std::nullopt;
  const Finding* const death = death_in(findings);
  JobVerdict verdict{main->id,
                     main->is_complaint() ? main->severity : Severity::kError,
                     hedged(main->gist, main->confidence),
                     {},
                     main->source,
                     death && is_jobs_own_affair(facts, *death)};
  if (main == death && verdict.is_beside_the_point && death->suspects.empty()) return verdict;
  std::vector<Detail>& details = verdict.details;
  const auto add = [&](const char* label, const std::string& text) {
    if (!text.empty()) details.push_back({label, text});
  };
  add(main->as<BadOp>() ? "born" : "why", main->why);
  if (main->site) add("where", site_phrase(facts, *main->site));
  if (const std::optional<CallSite>& op = facts.activity.last_op; main == death && op)
    add("where", op->is_named() ? "after " + site_phrase(facts, *op) : "");
  add("so", consequences(facts, findings, *main, verdict.source));
  std::set<Id> told = {main->id};
  for (const Finding& other : findings) {
    const bool is_cured = other.is_about_setup() && std::ranges::count(plan.cures, other.id) != 0;
    if (other.is_complaint() && !other.cause && !is_cured && told.size() <= kMaxOtherCauses &&
        told.insert(other.id).second)
      add("also", fmt::format("{}: {}", name_of(other.id), other.gist));
  }
  add_steps(plan, *main, details);
  return verdict;
}

Lines verdict_lines(const JobVerdict& verdict, bool offers_more) {
  Lines lines = {headline(verdict.severity, verdict.id, verdict.headline)};
  for (const Detail& detail : verdict.details) lines.push_back(detail_line(detail));
  if (offers_more && !verdict.details.empty())
    lines.push_back(detail_line({"more", "tfguard report --full", true}));
  return lines;
}

std::string tally_and_effects(const Findings& findings) {
  const Finding* const main = main_finding(findings);
  const std::string effects = main ? effects_of(findings, *main) : "";
  return tally_of(findings) +
         (effects.empty() ? "" : fmt::format("; {} led to {}", name_of(main->id), effects));
}

Lines other_lines(const Presentation& all) {
  const Finding* const main = all.verdict ? main_finding(all.findings) : nullptr;
  // Many findings of one kind must not crowd out another kind.
  std::map<Id, size_t> seen;
  std::vector<std::pair<size_t, const Finding*>> ranked;
  const auto is_alike = [&](const Finding& a, const Finding& b) {
    return a.id == b.id && a.source && a.source == b.source && a.severity == b.severity &&
           !a.cause && !b.cause;
  };
  for (const Finding& finding : all.findings) {
    const auto is_it = [&](const auto& one) { return is_alike(*one.second, finding); };
    if (&finding != main && &root_of(all.findings, finding) == &finding &&
        std::ranges::none_of(ranked, is_it))
      ranked.emplace_back(seen[finding.id]++, &finding);
  }
  std::ranges::sort(ranked);
  const size_t left_out = ranked.size() - std::min(ranked.size(), kMaxOtherLines);
  ranked.resize(ranked.size() - left_out);
  std::ranges::sort(ranked, {}, [](const auto& one) { return one.second; });
  Lines lines;
  for (const auto& [rank, finding] : ranked) {
    std::string text = hedged(finding->summary, finding->confidence);
    const auto more =
        std::ranges::count_if(all.findings, [&, first = finding](const Finding& other) {
          return &other != first && is_alike(*first, other);
        });
    if (main && is_alike(*main, *finding)) {
      text = fmt::format("{} more at the same line", more);
    } else if (more != 0) {
      text += fmt::format(". {} more at the same line", more);
    }
    if (const std::string effects = effects_of(all.findings, *finding); !effects.empty())
      text += ". It led to " + effects;
    lines.push_back(headline(finding->severity, finding->id, text));
  }
  if (left_out != 0) lines.emplace_back("and " + counted(left_out, "more finding"));
  return lines;
}

}  // namespace tfguard
