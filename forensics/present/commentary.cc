#include "forensics/present/commentary.h"

#include <fmt/format.h>

#include <algorithm>

#include "forensics/present/closing_line.h"
#include "forensics/present/presentation.h"

namespace tfguard {
namespace {

constexpr size_t kEffectsTold = 3;

// A healthy job has notes too, and its log stays quiet.
LogLevel level_of(Severity severity) {
  if (severity == Severity::kNote) return LogLevel::kDebug;
  return severity == Severity::kError ? LogLevel::kError : LogLevel::kWarn;
}

std::string first_fix(const Finding& finding) {
  return finding.fixes.empty() ? "" : finding.fixes.front().text;
}

}  // namespace

bool Commentary::is_ignored(Id id) const {
  return settings_.ignore.contains(std::string(name_of(id)));
}

Presentation Commentary::present_unignored(const Facts& facts, Problems problems) const {
  const auto is_told = [&](const Problem& one) {
    return !is_ignored(one.id) &&
           level_of(one.severity) <= std::max(settings_.log_level, LogLevel::kWarn);
  };
  // Planning takes milliseconds, which a healthy job must not pay.
  const bool needs_plan = std::ranges::any_of(problems, is_told);
  Presentation all =
      present(facts, needs_plan ? diagnose(facts) : without_plan(std::move(problems)));
  if (std::erase_if(all.findings, [&](const Finding& one) { return is_ignored(one.id); }) != 0 &&
      all.plan)
    all.verdict = verdict_on(facts, all.findings, *all.plan);
  return all;
}

const Problem* Commentary::first_fatal(const Problems& problems, bool counts_provisional) const {
  for (const Problem& problem : problems) {
    if (problem.id == Id::kJobFailed) continue;  // Such a job keeps its own status.
    const bool is_listed =
        settings_.fail_on.contains(std::string(name_of(problem.id))) ||
        (problem.severity == Severity::kError && settings_.fail_on.contains("error"));
    if (is_listed && !is_ignored(problem.id) && (counts_provisional || !problem.is_provisional))
      return &problem;
  }
  return nullptr;
}

Commentary::Outlook Commentary::outlook_for(const Facts& facts, const Problems& problems,
                                            const Presentation& now) const {
  if (facts.has_open_questions()) {
    Facts ended = facts;
    ended.settle();
    const Problems settled = find_problems(ended);
    return outlook_for(ended, settled, present_unignored(ended, settled));
  }
  Outlook outlook{!problems.empty(),
                  std::ranges::count(problems, Severity::kError, &Problem::severity) != 0,
                  {},
                  {},
                  {}};
  if (const Problem* fatal = first_fatal(problems, true)) outlook.fatal = fatal->id;
  if (!now.verdict || now.verdict->severity != Severity::kError) return outlook;
  outlook.error = now.verdict->id;
  if (is_original_ || has_own_complaint_) outlook.verdict = verdict_lines(*now.verdict);
  return outlook;
}

// One long fix can cure several findings.
Lines Commentary::tell_fixes(const Finding& finding) {
  Lines lines;
  if (!finding.fixes.empty() && !finding.fixes.front().steps.empty()) {
    const Id first = long_fixes_.try_emplace(first_fix(finding), finding.id).first->second;
    if (first != finding.id)
      return {detail_line({"fix", fmt::format("the same as for {} above", name_of(first))})};
  }
  for (const Fix& fix : finding.fixes) append(lines, fix_lines(fix));
  return lines;
}

Lines Commentary::tell(Finding finding, Told& told) {
  if (finding.cause) {
    const size_t number = ++effects_[{*finding.cause, finding.id}];
    if (number > kEffectsTold + 1) return {};
    const std::string text = number <= kEffectsTold ? hedged(finding.summary, finding.confidence)
                                                    : "there are more, which the report lists";
    return {headline(finding.severity, finding.id, text),
            detail_line(cause_detail(*finding.cause))};
  }
  told.fix = first_fix(finding);
  const Lines fixes = tell_fixes(finding);
  finding.fixes.clear();
  Lines lines = finding_lines(finding);
  append(lines, fixes);
  return lines;
}

Commentary::Review Commentary::review(const Facts& facts, Moment moment) {
  const Problems problems = find_problems(facts);
  const Presentation now = present_unignored(facts, problems);
  const bool is_quiet = std::exchange(were_facts_removed_, false);
  Review review;
  const auto say = [&](Severity severity, Lines lines) {
    review.messages.push_back({level_of(severity), std::move(lines)});
  };
  const auto earlier = std::exchange(told_, {});
  for (const Problem& problem : problems) {
    const auto old = earlier.find(problem.key());
    if (old == earlier.end()) review.added.push_back(problem);
    told_[problem.key()] = old == earlier.end() ? Told{Severity::kNote, ""} : old->second;
  }
  for (const Finding& finding : now.findings) {
    Told& told = told_[finding.key()];
    if (finding.is_excused && told.severity != Severity::kNote) {
      say(std::exchange(told.severity, Severity::kNote),
          {"withdrawn, because the job has done without it: " + told.summary});
      told.fix.reset();
    }
    if (!told.summary.empty() && told.severity <= finding.severity) continue;
    told = {finding.severity, finding.summary};
    has_own_complaint_ |= finding.is_complaint();
    // The closing lines follow at once, and say this.
    const bool is_in_verdict = moment == Moment::kAtExit && finding.id == Id::kJobFailed &&
                               !finding.cause && now.verdict &&
                               (now.verdict->id == finding.id || now.verdict->is_beside_the_point);
    if (!is_in_verdict) say(finding.severity, tell(finding, told));
  }
  for (const Finding& finding : now.findings) {
    Told& told = told_[finding.key()];
    if (!told.fix || *told.fix == first_fix(finding)) continue;
    const bool had_fix = !std::exchange(*told.fix, first_fix(finding)).empty();
    if (is_quiet) continue;
    Lines lines = {fmt::format("the plan has changed for {}{}", name_of(finding.id),
                               had_fix ? ". Do not use its earlier fix" : "")};
    append(lines,
           finding.cause ? Lines{detail_line(cause_detail(*finding.cause))} : tell_fixes(finding));
    say(finding.severity, lines);
  }
  for (const auto& [key, told] : earlier) {
    if (!is_quiet && !told.summary.empty() &&
        std::ranges::count(problems, key.first, &Problem::id) == 0)
      say(told.severity, {"withdrawn, because this is no longer true: " + told.summary});
  }
  review.outlook = outlook_for(facts, problems, now);
  review.may_stop = first_fatal(problems, true) != nullptr;
  if (const Problem* fatal = first_fatal(problems, moment != Moment::kAnyTime))
    review.stop = fatal->id;
  return review;
}

void Commentary::note_fork() {
  note_facts_removed();
  is_original_ = has_own_complaint_ = false;
}

Commentary::Message Commentary::close(const Facts& facts, const std::string& trace_path) const {
  const Presentation last = present_unignored(facts, find_problems(facts));
  const LogLevel level = last.verdict ? level_of(last.verdict->severity) : LogLevel::kInfo;
  Lines lines = {closing_line(last.findings, facts) +
                 (trace_path.empty() ? "; no trace" : "; trace: " + trace_path)};
  if (last.verdict && (is_original_ || has_own_complaint_)) {
    JobVerdict verdict = *last.verdict;
    if (verdict.is_beside_the_point && !std::exchange(verdict.details, {}).empty())
      verdict.headline += ". For what to do, run: tfguard report";
    append(lines, verdict_lines(verdict, !trace_path.empty()));
  }
  return {level, lines};
}

}  // namespace tfguard
