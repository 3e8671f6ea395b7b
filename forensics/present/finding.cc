#include "forensics/present/finding.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "forensics/present/descriptions.h"
#include "loader/frameworks/own_code.h"

namespace tfguard {
namespace {

constexpr size_t kCallersShown = 3;

std::vector<Detail> site_details(const Facts& facts, const CallSite& site) {
  std::vector<Detail> details;
  const auto add = [&](const char* label, const Frame& frame) {
    details.push_back(
        {label, line_of(facts, frame) + (frame.function.empty() ? "" : " in " + frame.function)});
  };
  for (const Frame& source : site.sources) add(details.empty() ? "source" : "or", source);
  if (site.sources.size() > 1) {
    details.push_back(
        {"", "Several graphs have an op with this name, and tfguard cannot tell which one ran."});
  } else if (!site.sources.empty()) {
    bool is_outside_source = false;
    for (const Frame& frame : site.stack) {
      if (is_outside_source && code_owner_of(frame.file) == CodeOwner::kUser &&
          details.size() <= kCallersShown)
        add("from", frame);
      is_outside_source |= frame == site.sources.front();
    }
  }
  if (!site.why_unknown.empty()) {
    details.push_back({!site.is_named()  ? "op and source"
                       : site.op.empty() ? "op"
                                         : "source",
                       "unknown, because " + site.why_unknown});
  }
  return details;
}

void lead_with_site(const Facts& facts, const CallSite& site, Finding& finding) {
  CallSite place = site;
  if (finding.summary.ends_with(step_phrase(site.step))) place.step = {};
  if (site.is_named()) finding.summary = site_phrase(facts, place) + ": " + finding.summary;
  const std::vector<Detail> details = site_details(facts, site);
  // If nothing is known, the reason is the least useful detail.
  finding.details.insert(site.is_named() ? finding.details.begin() : finding.details.end(),
                         details.begin(), details.end());
  if (site.site_id == kOtherSites)
    finding.details.push_back({"also", "this finding counts all further ops with the same fault"});
  finding.evidence["site"] = site_json(site);
  if (site.sources.size() == 1) finding.source = site.sources.front();
}

void name_failed_start(const Facts& facts, const StartFailure& failure, Finding& finding) {
  const std::string status = status_name(facts.library(failure.library), failure.status);
  const std::string call = failure.function + " returned " + status;
  if (finding.summary.empty()) {
    finding.summary = call;
  } else {
    finding.details.insert(finding.details.begin(), {"failed", call});
  }
  if (finding.why.empty()) finding.why = call;
  finding.evidence.update({{"function", failure.function}, {"status", status}});
}

void name_card(const Facts& facts, const Device& card, Finding& finding) {
  const ptrdiff_t index = &card - facts.driver.devices.data();
  finding.details.push_back(
      {"card", fmt::format("{} (the job's GPU {})", card_phrase(card), index)});
  finding.evidence["gpu"] = {{"index", index},
                             {"name", card.name},
                             {"uuid", text_or_null(card.uuid)},
                             {"pci", text_or_null(card.pci)}};
}

}  // namespace

Finding finding_for(const Facts& facts, const Problem& problem) {
  Finding finding{problem};
  problem.visit([&](const auto& one) { describe(facts, one, finding); });
  if (!problem.suspects.empty()) list_suspects(facts, finding);
  if (problem.is_excused)
    finding.details.push_back(
        {"outcome", "the job has not needed this, or has gone on without it"});
  if (problem.failed_start) name_failed_start(facts, *problem.failed_start, finding);
  if (finding.gist.empty()) finding.gist = finding.summary;
  if (problem.site) lead_with_site(facts, *problem.site, finding);
  if (const Device* card = card_of(facts, problem); card && !card_phrase(*card).empty())
    name_card(facts, *card, finding);
  for (const Problem& later : problem.later)
    finding.details.push_back({"later", finding_for(facts, later).summary});
  return finding;
}

std::string dependent_name(const Facts& facts, const std::string& path) {
  return std::string(is_frameworks_file(facts, path) ? facts.who() : file_name(path));
}

std::string who_exactly(const Facts& facts) {
  return trimmed(
      fmt::format("{} {}", facts.who(), facts.framework ? facts.framework->version.text() : ""));
}

std::string deed(const Facts& facts, const std::string& function, const CallSite& site,
                 std::string_view what) {
  const std::string& op = site.op_type.empty() ? site.op : site.op_type;
  std::string text = fmt::format("{} {}", op.empty() ? function : op, what);
  if (site.sources.size() == 1) text += " at " + line_of(facts, site.sources.front());
  return site.step.call == 0 ? text : fmt::format("{} in step {}", text, site.step.number);
}

std::string hedged(const std::string& text, Confidence confidence) {
  return confidence == Confidence::kProven ? text
                                           : fmt::format("{} ({})", text, name_of(confidence));
}

Detail cause_detail(Id cause) {
  return {"caused by", fmt::format("{}. Fix that finding first", name_of(cause))};
}

std::vector<Detail> all_details(const Finding& finding) {
  std::vector<Detail> details = finding.details;
  if (finding.cause) details.push_back(cause_detail(*finding.cause));
  if (finding.count > 1)
    details.push_back({"count", fmt::format("this is the first of {} such calls", finding.count)});
  return details;
}

std::string note_of(const Fix& fix) {
  const bool is_temporary = fix.kind == FixKind::kExperiment && !fix.env.empty();
  return trimmed(fmt::format("{}{}{}", fix.note, fix.needs_root ? " This needs root." : "",
                             is_temporary ? " Use this for one run only." : ""));
}

Lines fix_lines(const Fix& fix) {
  Lines lines = {detail_line({fix.kind == FixKind::kExperiment ? "next" : "fix", fix.text, true})};
  if (const std::string note = note_of(fix); !note.empty())
    lines.push_back(detail_line({"", note}));
  if (!fix.unverified.empty())
    lines.push_back(detail_line({"", "Not verified: " + fix.unverified + "."}));
  return lines;
}

Lines finding_lines(const Finding& finding) {
  Lines lines = {
      headline(finding.severity, finding.id, hedged(finding.summary, finding.confidence))};
  for (const Detail& detail : all_details(finding)) lines.push_back(detail_line(detail));
  for (const Fix& fix : finding.fixes) append(lines, fix_lines(fix));
  return lines;
}

}  // namespace tfguard
