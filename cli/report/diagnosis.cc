// Formats the output of `tfguard doctor`.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "cli/report/report.h"
#include "cli/report/table.h"
#include "forensics/knowledge/gpu_fit.h"
#include "forensics/present/closing_line.h"
#include "forensics/present/presentation.h"

namespace tfguard {
namespace {

std::string verdict_on(const Library& library, const ProcessReport& report) {
  const bool is_loaded = library.state == LoadState::kLoaded;
  for (const Finding& finding : report.findings) {
    if (finding.severity == Severity::kNote) continue;
    nlohmann::ordered_json values = finding.evidence.flatten();
    // The file that needs a symbol is not at fault if another file should have defined it.
    if (values.contains("/path")) values.erase("/needed_by");
    if (std::find(values.begin(), values.end(), is_loaded ? library.path : library.name) !=
        values.end())
      return std::string(name_of(finding.id));
  }
  if (!is_loaded) return "not found";
  // "ok" is said only of a file whose GPU code is known to fit the GPU.
  const Fit fit = fit_of(report.trace.facts, library.path);
  return fit == Fit::kNative ? "ok" : fit == Fit::kCompiled ? "ok, compiled at start" : "found";
}

Lines library_table(const ProcessReport& report) {
  std::vector<Row> rows = {{"NEEDED", "VERDICT", "FOUND THROUGH", "FILE"}};
  for (const Library& library : report.trace.facts.libraries) {
    const bool is_loaded = library.state == LoadState::kLoaded;
    rows.push_back({library.name, verdict_on(library, report),
                    is_loaded ? std::string(name_of(library.found_by)) : "-",
                    is_loaded                      ? with_version(library.path, library.version)
                    : library.damaged_file.empty() ? "-"
                                                   : library.damaged_file});
  }
  if (rows.size() == 1) return {"It loads no CUDA library."};
  return aligned(rows);
}

std::string machine_line(const Facts& facts) {
  std::vector<std::string> parts;
  for (const Device& device : facts.driver.devices) {
    std::string part =
        fmt::format("{} (compute capability {})", device.name, device.compute_capability.text());
    if (parts.empty() || parts.back() != part) parts.push_back(std::move(part));
  }
  if (facts.driver.cuda.known()) parts.push_back("a driver for CUDA " + facts.driver.cuda.text());
  parts.push_back("glibc " + facts.process.glibc.text());
  return fmt::format("on {}", fmt::join(parts, ", "));
}

Lines diagnosis(const ProcessReport& report) {
  const Facts& facts = report.trace.facts;
  Lines lines = {heading(framework_line(*facts.framework))};
  append(lines, indented({"in " + facts.framework->folder, machine_line(facts)}));
  lines.emplace_back();
  append(lines, library_table(report));
  for (const Finding& finding : report.findings) {
    lines.emplace_back();
    append(lines, finding_lines(beside_plan(finding, report.plan)));
  }
  lines.emplace_back();
  for (const std::string& check : facts.prediction->skipped)
    lines.push_back("not checked: " + check);
  lines.push_back(tally_of(report.findings));
  return lines;
}

Lines new_environment(const Facts& facts) {
  Lines below = {machine_line(facts)};
  for (const std::string& check : facts.prediction->skipped)
    below.emplace_back("not checked: " + check);
  Lines lines = {heading("A new environment for " + facts.prediction->wanted)};
  append(lines, indented(below));
  return lines;
}

}  // namespace

Lines diagnosis_lines(const ProcessReport& process) {
  const Facts& facts = process.trace.facts;
  Lines lines = facts.framework ? diagnosis(process) : new_environment(facts);
  if (process.plan) add_section(lines, "Plan", plan_lines(*process.plan));
  return lines;
}

}  // namespace tfguard
