#include "cli/trace_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace tfguard {
namespace {

// Without arguments, the commands that a verdict offers are about the latest job.
std::string command_for_more(const Selection& selection) {
  const bool is_latest = selection.is_latest_job && !selection.redacts;
  return is_latest ? "tfguard report --full" : "the same command, with --full";
}

Lines verdict_on(const ProcessReport& process, const Selection& selection, Depth depth) {
  Lines lines = verdict_lines(*process.verdict, depth == Depth::kBrief);
  for (Line& line : lines) {
    if (line.text == "tfguard report --full") line.text = command_for_more(selection);
    if (line.text == "tfguard fix" && !selection.is_latest_job)
      line.text += " " + shell_quoted(process.trace.path);
  }
  return lines;
}

}  // namespace

Lines report_lines(const TraceSet& traces, Depth depth) {
  const Overview& overview = traces.overview();
  const size_t all = overview.size();
  const ShownProcesses shown = traces.read_again(overview.worth_showing());
  const ProcessReport* const main = process_with_verdict(overview, shown);
  Lines lines;
  const auto add_paragraph = [&](const Lines& more) {
    if (!lines.empty()) lines.emplace_back();
    append(lines, more);
  };
  std::set<std::string> told;
  const auto add_verdict = [&](size_t index, const ProcessReport& process) {
    const bool is_new = process.verdict && !overview.is_settled(index, process.verdict->id) &&
                        told.insert(process.verdict->headline).second;
    if (is_new) add_paragraph(verdict_on(process, traces.selection(), depth));
    return is_new;
  };
  for (const auto& [index, process] : shown) {
    if (&process == main) add_verdict(index, process);
  }
  if (const std::optional<Line> end = overview.recorded_end()) add_paragraph({*end});
  if (all > 1) add_paragraph(overview_lines(overview, depth));
  size_t count = 0;
  for (const auto& [index, process] : shown) {
    const bool is_new = add_verdict(index, process);
    if (depth == Depth::kBrief && !is_new && all > 1 && &process != main) continue;
    add_paragraph(process_lines(process, depth));
    ++count;
  }
  if (count < all && (depth == Depth::kFull || count != 0))
    add_paragraph({fmt::format(
        "{} of {} processes are shown. To see another, give its trace file or use --job or --pid",
        count, all)});
  if (depth == Depth::kBrief && (!main || main->verdict->details.empty()))
    add_paragraph(
        {"For the libraries and all the evidence, run: " + command_for_more(traces.selection())});
  if (const std::string warning = overview.incompleteness(); !warning.empty())
    add_paragraph({warning});
  return lines;
}

std::string report_page(const TraceSet& traces) {
  const Overview& overview = traces.overview();
  std::vector<size_t> indices;
  if (overview.jobs().all().size() > 1) {
    for (const Job* job : overview.jobs().most_urgent(kMaxJobsOnPage))
      indices.push_back(job->example);
  }
  for (const size_t index : overview.worth_showing()) {
    if (std::ranges::count(indices, index) == 0) indices.push_back(index);
  }
  return report_html(overview, traces.read_again(indices), traces.is_redacted());
}

}  // namespace tfguard
