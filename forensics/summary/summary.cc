#include "forensics/summary/summary.h"

#include <algorithm>

#include "base/text.h"
#include "forensics/findings/lines.h"
#include "forensics/findings/site_description.h"

namespace tfguard {
namespace {

std::string line_in(const Facts& facts, const Finding& finding) {
  const nlohmann::ordered_json& evidence = finding.evidence;
  // The line of an unseen death is not known, so that of the last op stands in.
  const char* const key =
      finding.id == Id::kJobFailed && facts.has_vanished() && !facts.exception ? "last_op" : "site";
  const nlohmann::ordered_json& place = evidence.contains(key) ? evidence[key] : evidence;
  if (!place.contains("line") || !place["line"].is_number() || !place["file"].is_string())
    return "";
  return line_of(facts, {place["file"].get<std::string>(), place["line"].get<uint32_t>(), ""});
}

Headline headline_of(const Facts& facts, const Finding& finding) {
  const Device* card = card_of(facts, finding);
  return {finding.id,
          finding.severity,
          hedged_summary(finding),
          finding.subject,
          finding.cause,
          line_in(facts, finding),
          card ? std::optional(*card) : std::nullopt,
          finding.blames_card && !finding.cause && finding.severity == Severity::kError};
}

std::optional<int64_t> end_of(const Facts& facts) {
  if (!facts.ending && !facts.exit && !facts.activity.termination) return std::nullopt;
  const uint64_t last_call_ns =
      facts.activity.calls.empty() ? 0 : facts.activity.calls.back().start_ns;
  return static_cast<int64_t>(facts.process.start_unix_ns +
                              (facts.ending ? facts.ending->time_ns : last_call_ns));
}

}  // namespace

bool ProcessSummary::has_error() const {
  return std::ranges::count(findings, Severity::kError, &Headline::severity) != 0;
}

ProcessSummary summarize(const Facts& facts, const Findings& findings) {
  ProcessSummary summary{facts.process,
                         end_of(facts),
                         facts.framework ? framework_line(*facts.framework) : "",
                         stack_aspects(facts),
                         {},
                         {},
                         facts.activity.coverage.seen,
                         facts.activity.coverage.checked};
  summary.process.environment.clear();
  summary.clean_peers = facts.clean_peers.value_or(CleanPeers());
  for (const UsedDevice& used : facts.used_devices) {
    if (const Device* card = facts.card(used.device)) summary.used_cards.push_back(*card);
  }
  if (const Device* only = facts.card({}); only && summary.used_cards.empty())
    summary.used_cards = {*only};
  for (const Finding& finding : findings) summary.findings.push_back(headline_of(facts, finding));
  for (const FunctionTotals& function : facts.activity.functions) {
    const std::string& name = function.name;
    if (name.starts_with("nccl") &&
        has_any(name, {"Reduce", "Gather", "Broadcast", "Bcast", "Allto", "AllTo"})) {
      summary.collectives += function.calls;
    } else if (function.output > OutputKind::kNone || has_any(name, {"Launch"})) {
      summary.launches += function.calls;
    }
  }
  return summary;
}

}  // namespace tfguard
