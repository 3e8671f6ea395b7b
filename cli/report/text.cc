#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/report/job_table.h"
#include "cli/report/overview.h"
#include "cli/report/process_state.h"
#include "cli/report/report.h"
#include "forensics/knowledge/status.h"
#include "forensics/present/closing_line.h"
#include "forensics/present/phrases.h"
#include "forensics/present/presentation.h"

namespace tfguard {
namespace {

constexpr size_t kMaxGroupsShown = 12;
constexpr size_t kLongestBriefTitle = 240;
constexpr size_t kBusiestFunctionsShown = 10;

Lines introduction(const ProcessReport& process, Depth depth) {
  const Trace& trace = process.trace;
  Lines below = {depth == Depth::kBrief && process.verdict
                     ? tally_and_effects(process.findings)
                     : closing_line(process.findings, trace.facts)};
  append(below, state_lines(trace));
  append(below, {origin_line(trace.facts.process), "trace: " + trace.path});
  const std::string title = process_title(trace.facts.process);
  const std::string start = fmt::format("{:.{}}", title, kLongestBriefTitle);
  Lines lines = {heading(depth == Depth::kBrief && start != title ? start + " ..." : title)};
  append(lines, indented(below));
  return lines;
}

Lines stack(const Facts& facts) {
  Lines lines;
  if (facts.framework) lines.push_back(framework_line(*facts.framework));
  append(lines, driver_lines(facts.driver));
  for (const Library& library : facts.libraries) append(lines, library_lines(library));
  for (const GpuCode& code : facts.gpu_code) append(lines, compile_lines(facts, code));
  return lines;
}

// Lists every function that failed, then the most frequently called functions.
Lines totals(const Facts& facts) {
  std::vector<FunctionTotals> functions = facts.activity.functions;
  std::erase_if(functions, [](const FunctionTotals& function) { return function.calls == 0; });
  std::stable_sort(functions.begin(), functions.end(), [](const auto& a, const auto& b) {
    return std::pair(a.failures != 0, a.calls) > std::pair(b.failures != 0, b.calls);
  });

  Lines lines;
  for (const FunctionTotals& function : functions) {
    if (function.failures == 0 && lines.size() >= kBusiestFunctionsShown) {
      lines.push_back(fmt::format("{:>9}  and {}", "",
                                  counted(functions.size() - lines.size(), "more function")));
      break;
    }
    lines.push_back(fmt::format("{:>9}  {}", function.calls, function.name));
    if (function.failures == 0) continue;
    lines.back().text +=
        fmt::format(" ({} failed, last with {})", function.failures,
                    status_name(facts.library(function.library), function.last_failure));
  }
  return lines;
}

// The verdict has the steps. This keeps a reader from taking a trial for a cure.
Lines trial_lines(const PrintedPlan& plan) {
  if (plan.steps.size() != 1 || !plan.steps.front().env.contains("TFGUARD_OPS")) return {};
  return {"one more run, with TFGUARD_OPS as above. Its verdict names the op and the cure"};
}

void add_evidence(const ProcessReport& process, Lines& lines) {
  const Facts& facts = process.trace.facts;
  Lines findings;
  for (const Finding& finding : process.findings)
    append(findings, finding_lines(beside_plan(finding, process.plan)));
  add_section(lines, "Findings", findings);
  if (!process.trace.is_closed) add_section(lines, "Last calls", last_calls(process.trace));
  add_section(lines, "Libraries", stack(facts));
  add_section(lines, "Number of calls", totals(facts));
  if (process.plan) add_section(lines, "Plan", plan_lines(*process.plan));
}

template <class Group, class Describe>
Lines groups(const Overview& overview, const std::vector<Group>& all, Describe describe_group) {
  Lines lines;
  for (size_t i = 0; i < std::min(all.size(), kMaxGroupsShown); ++i) {
    append(lines, describe_group(all[i]));
    lines.push_back(detail_line({"in", overview.who(all[i].members)}));
  }
  if (all.size() > kMaxGroupsShown)
    lines.push_back(
        fmt::format("and {} more. Use --json to see all", all.size() - kMaxGroupsShown));
  return lines;
}

Lines jobs_table(const Jobs& jobs) {
  constexpr size_t kMaxJobsShown = 30;
  const std::vector<const Job*> shown = jobs.most_urgent(kMaxJobsShown);
  const JobTable table(shown, kJobTableWidth - 2);
  Lines lines = {table.heading()};
  for (const Job* job : shown) lines.emplace_back(table.line(*job));
  if (jobs.all().size() > kMaxJobsShown)
    lines.push_back(fmt::format("and {} more. To see all, run: tfguard list",
                                jobs.all().size() - kMaxJobsShown));
  return lines;
}

}  // namespace

Lines process_lines(const ProcessReport& process, Depth depth) {
  Lines lines = introduction(process, depth);
  if (depth == Depth::kFull) {
    add_evidence(process, lines);
  } else {
    add_section(lines, process.verdict ? "Other findings" : "Findings", other_lines(process));
    if (process.plan) add_section(lines, "Plan", trial_lines(*process.plan));
  }
  return lines;
}

Lines overview_lines(const Overview& overview, Depth depth) {
  Lines lines = {heading(overview.headline())};
  const Jobs& jobs = overview.jobs();
  if (jobs.all().size() > 1) add_section(lines, jobs.headline(), jobs_table(jobs));
  Lines suspects;
  for (const SuspectCard& suspect : overview.cards().suspects())
    suspects.push_back(suspect.sentence());
  add_section(lines, "GPUs that stand out", suspects);
  Lines laggards;
  for (const Job* job : jobs.most_urgent(kMaxGroupsShown)) {
    if (const std::string who = job->who_is_behind(); !who.empty())
      laggards.push_back(fmt::format("in job {}, {}", job->name(), who));
  }
  add_section(lines, "Ranks that fell behind", laggards);
  std::vector<Overview::Cause> causes = overview.causes();
  if (depth == Depth::kBrief)
    std::erase_if(causes, [](const Overview::Cause& one) { return one.cause.has_value(); });
  add_section(lines, "Causes", groups(overview, causes, [](const Overview::Cause& cause) {
                Lines own = {headline(cause.severity, cause.id, cause.summary)};
                if (cause.cause) own.push_back(detail_line(cause_detail(*cause.cause)));
                return own;
              }));
  add_section(lines, "Processes that differ from the rest",
              groups(overview, overview.oddities(), [](const Overview::Oddity& oddity) {
                return Lines{oddity.aspect, detail_line({"these", oddity.value}),
                             detail_line({"others", oddity.usual})};
              }));
  add_section(lines, "Unfinished",
              groups(overview, overview.stops(),
                     [](const Overview::Stop& stop) { return Lines{stop.state}; }));
  return lines;
}

}  // namespace tfguard
