#include "shim/session/finding_log.h"

#include <algorithm>

#include "forensics/findings/lines.h"
#include "forensics/findings/rules.h"
#include "forensics/findings/verdict.h"

namespace tfguard {
namespace {

LogLevel level_of(Severity severity) {
  if (severity == Severity::kNote) return LogLevel::kInfo;
  return severity == Severity::kError ? LogLevel::kError : LogLevel::kWarn;
}

}  // namespace

bool FindingLog::is_changed_by(const std::vector<Finding>& findings) const {
  return findings.size() != logged_.size() ||
         std::ranges::any_of(findings, [&](const Finding& finding) {
           const auto earlier = logged_.find({finding.id, finding.subject});
           return earlier == logged_.end() || earlier->second.severity > finding.severity;
         });
}

// One long fix can cure several findings.
Lines FindingLog::lines_for(Finding finding) {
  if (finding.fixes.empty() || finding.fixes.front().steps.empty()) return finding_lines(finding);
  const auto [first, is_new] = long_fixes_.try_emplace(finding.fixes.front().text, finding.id);
  if (!is_new && first->second != finding.id) {
    finding.details.push_back(
        {"fix", "the same as for " + std::string(name_of(first->second)) + " above"});
    finding.fixes.clear();
  }
  return finding_lines(finding);
}

std::vector<const Finding*> FindingLog::update(const std::vector<Finding>& findings) {
  std::vector<const Finding*> added;
  auto gone = logged_;
  for (const Finding& finding : findings) {
    const Logged now{finding.severity, finding.summary};
    gone.erase({finding.id, finding.subject});
    const auto [earlier, is_new] = logged_.try_emplace({finding.id, finding.subject}, now);
    if (!is_new && earlier->second.severity <= finding.severity) continue;
    earlier->second = now;
    if (is_new) added.push_back(&finding);
    if (!is_ignored(finding.id)) log_.write(level_of(finding.severity), lines_for(finding));
  }
  for (const auto& [key, logged] : gone) {
    logged_.erase(key);
    const auto replaces_it = [id = key.first](const Finding& finding) { return finding.id == id; };
    if (were_facts_removed_ || is_ignored(key.first) ||
        std::any_of(findings.begin(), findings.end(), replaces_it))
      continue;
    log_.write(level_of(logged.severity),
               {"withdrawn, because this is no longer true: " + logged.summary});
  }
  were_facts_removed_ = false;
  return added;
}

const Finding* FindingLog::first_fatal(const std::vector<Finding>& findings,
                                       bool counts_provisional) const {
  for (const Finding& finding : findings) {
    if (finding.id == Id::kJobFailed) continue;  // Such a job keeps its own status.
    const bool is_listed =
        settings_.fail_on.contains(std::string(name_of(finding.id))) ||
        (finding.severity == Severity::kError && settings_.fail_on.contains("error"));
    if (is_listed && !is_ignored(finding.id) && (counts_provisional || !finding.is_provisional))
      return &finding;
  }
  return nullptr;
}

const Finding* FindingLog::first_error(const std::vector<Finding>& findings) const {
  const auto found = std::ranges::find_if(findings, [&](const Finding& finding) {
    return finding.severity == Severity::kError && !is_ignored(finding.id);
  });
  return found == findings.end() ? nullptr : &*found;
}

void FindingLog::write_closing_line(std::vector<Finding> findings, const Facts& facts,
                                    const std::string& trace_path) const {
  std::erase_if(findings, [&](const Finding& finding) { return is_ignored(finding.id); });
  LogLevel level = LogLevel::kInfo;
  for (const Finding& finding : findings) level = std::min(level, level_of(finding.severity));
  if (level != LogLevel::kInfo && !trace_path.empty())
    log_.write(level,
               {"for a report, run: tfguard report. For help, run: tfguard explain FINDING"});
  log_.write(level, {verdict_line(findings, facts) +
                     (trace_path.empty() ? "; no trace" : "; trace: " + trace_path)});
}

bool FindingLog::is_ignored(Id id) const {
  return settings_.ignore.contains(std::string(name_of(id)));
}

}  // namespace tfguard
