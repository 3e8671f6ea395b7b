#include "forensics/present/presentation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace tfguard {
namespace {

constexpr size_t kMaxReasons = 4;
constexpr size_t kMaxVersionsListed = 4;

std::string no_code_for(const std::string& capability) {
  return "no working code for compute capability " + capability;
}

std::string blocked_by(const Blocker& blocker, const Release& release) {
  const Problem& problem = blocker.problem;
  if (const auto* unfit = problem.as<UnfitCode>())
    return no_code_for(unfit->device.compute_capability.text());
  if (const auto* old = problem.as<OldDriver>())
    return old->reason == OldDriver::For::kPtx
               ? "its PTX needs a newer driver"
               : fmt::format("CUDA {} needs a newer driver",
                             release.cuda.truncated(release.cuda.at_least(11, 0) ? 1 : 2).text());
  if (problem.id == Id::kGlibcTooOld) return "needs glibc " + release.glibc.text();
  return problem.as<LacksAvx>() ? "needs a processor with AVX"
                                : finding_for(*blocker.setup, problem).summary;
}

std::string reason_for(const RuledOut& one) {
  const Release& release = *one.release;
  switch (one.reason) {
    case RuledOut::Reason::kFlaw:
      return release.flaw;
    case RuledOut::Reason::kFailingXla:
      return "its XLA cannot compile for this GPU";
    case RuledOut::Reason::kOrphansAddOn:
      return one.subject + " has no release for it";
    case RuledOut::Reason::kNoCode:
      return no_code_for(one.subject);
    case RuledOut::Reason::kNoLibraries:
      return release.supply == Supply::kToolkit
                 ? fmt::format("conda has no cuDNN {} for CUDA {}", CudnnRange::of(release).text(),
                               release.cuda.text())
                 : "its CUDA libraries need a newer glibc";
    case RuledOut::Reason::kBlocked:
      return blocked_by(*one.blocker, release);
  }
  return "";
}

// Collects the remarks on a plan.
class Remarks {
 public:
  Remarks(const Facts& facts, const Plan& plan, PrintedPlan& printed)
      : facts_(facts), plan_(plan), printed_(printed) {}

  void add(const char* label, std::string text) {
    if (std::ranges::count(printed_.remarks, text, &Detail::text) == 0)
      printed_.remarks.push_back({label, std::move(text)});
  }

  void warn(const char* label, const std::string& text) {
    add(label, text);
    printed_.warnings.push_back({label, text});
  }

  void on_result() {
    for (const Problem& fault : plan_.repair ? *plan_.repair->faults : Problems()) {
      if (fault.id == Id::kKnownDefect && !fault.is_complaint())
        add("caution", finding_for(*plan_.repair->setup, fault).summary);
    }
    for (const Id id : plan_.remaining) {
      const std::string text = fmt::format("{}, for which tfguard knows no cure", name_of(id));
      printed_.cures.empty() ? add("remains", text) : warn("remains", text);
    }
    for (const Id id : plan_.unproven)
      add("not verified",
          fmt::format("whether this cures {}. Only a run can show that", name_of(id)));
    for (const std::string& folder : plan_.unlisted_folders)
      warn("not verified", "whether " + folder + " holds other libraries that get in the way");
    if (!plan_.installs_cuda) return;
    const Driver& driver = plan_.repair->setup->driver;
    if (driver.devices.empty())
      warn(
          "not verified",
          "whether the result fits your GPU, which tfguard has not seen. tfguard doctor --gpu NAME "
          "checks that");
    if (!driver.cuda.known())
      add("not verified",
          "whether the driver is new enough. tfguard doctor --driver VERSION checks that");
  }

  std::string why_nothing_fits() const {
    if (!plan_.wish || plan_.near.release().known())
      return facts_.framework || plan_.wish
                 ? "tfguard knows no build that fits this GPU, its drivers and this glibc together"
                 : "tfguard knows no build of this program. Get one for this GPU, driver and glibc";
    const Wish& wish = *plan_.wish;
    if (!version_accepted_by({wish.version}))
      return fmt::format("the limits in {} contradict each other", wish.version.text());
    const auto [oldest, newest] =
        std::ranges::minmax_element(releases_of(wish.framework), {}, &Release::version);
    return fmt::format(
        "no GPU build of {} that tfguard knows matches {}. It knows the releases from {} to {}",
        row_of(wish.framework).title, wish.version.text(), oldest->version.release().text(),
        newest->version.release().text());
  }

  void on_what_was_ruled_out() {
    for (const auto& [remedy, user, requirement] : plan_.rejections)
      add("ruled out", fmt::format("{}, because {} {} requires {}", fix_for(facts_, remedy).text,
                                   user.name, user.version.text(), requirement.text()));
    std::vector<std::string> reasons;
    std::map<std::string, std::vector<std::string>> versions_for;
    std::set<std::string> listed;  // A version can have a build for each CUDA.
    for (const RuledOut& one : plan_.ruled_out) {
      if (!listed.insert(one.release->version.text()).second) continue;
      const std::string reason = reason_for(one);
      std::vector<std::string>& versions = versions_for[reason];
      if (versions.empty() && reasons.size() < kMaxReasons) reasons.push_back(reason);
      versions.push_back(one.release->version.text());
    }
    for (const std::string& reason : reasons) {
      std::vector<std::string>& versions = versions_for[reason];
      const size_t more = versions.size() - std::min(versions.size(), kMaxVersionsListed);
      versions.resize(versions.size() - more);
      add("ruled out",
          fmt::format("{} {}{}: {}", row_of(plan_.ruled_out[0].release->framework).title,
                      fmt::join(versions, ", "), more == 0 ? "" : fmt::format(" and {} more", more),
                      reason));
    }
  }

  void on_build(const Build& build) {
    const Release& release = *build.release;
    const Version& from = plan_.near.release();
    const Version& to = release.version.release();
    if (from.known() && to.major_part() != from.major_part())
      warn("caution", "this is another major version, so the job's code may need changes");
    if (from.at_least(2, 0) && !brings_keras_3(release.framework, from) &&
        brings_keras_3(release.framework, to))
      warn("caution", "this release brings Keras 3, so the job's code may need changes");
    for (const Requirement& package : build.packages) {
      if (is_companion(package.name, release.framework) &&
          !companion_for(package.name, release.version))
        warn("caution", package.name + " has no release for this build, so the plan leaves it out");
    }
    const Version python = facts_.framework ? facts_.framework->environment.python : Version();
    if (python.known() && python != build.python)
      add("caution", fmt::format("this build does not run on Python {}, so the Python changes",
                                 python.text()));
    if (!plan_.unmet_wishes.empty())
      add("caution", "the plan does not keep to " + listed(plan_.unmet_wishes) +
                         ", which cannot work with this machine or this build");
    if (!plan_.kept_wishes.empty())
      add("not verified", "whether pip can meet your own limits with this build: " +
                              listed(plan_.kept_wishes) + ". If not, leave them out");
  }

 private:
  static std::string listed(const std::vector<Requirement>& requirements) {
    std::string text;
    for (const Requirement& one : requirements) text += (text.empty() ? "" : ", ") + one.text();
    return text;
  }

  const Facts& facts_;
  const Plan& plan_;
  PrintedPlan& printed_;
};

void add_evidence_of_build(const Plan& plan, Finding& finding) {
  if (plan.nothing_fits)
    finding.details.push_back({"advice", "tfguard knows no build that fits this machine"});
  for (const RuledOut& one : plan.ruled_out)
    finding.evidence["ruled_out"].push_back(
        object_of({{"version", one.release->version.text()}, {"reason", reason_for(one)}}));
  finding.evidence["advice"] = nullptr;
  if (!plan.build) return;
  const Release& release = *plan.build->release;
  finding.evidence["advice"] = {
      {"package", release.package},  {"version", release.version.text()},
      {"cuda", release.cuda.text()}, {"python", plan.build->python.text()},
      {"source", release.source},    {"unverified", text_or_null(release.unverified)}};
}

// Returns 0 if the plan lacks the step.
size_t number_of(const PrintedPlan& plan, const Fix& step) {
  const auto found = std::ranges::find(plan.steps, step.text, &Fix::text);
  return found == plan.steps.end() ? 0 : found - plan.steps.begin() + 1;
}

}  // namespace

bool Presentation::has_error() const {
  return std::ranges::count(findings, Severity::kError, &Finding::severity) != 0;
}

PrintedPlan present(const Facts& facts, const Plan& plan) {
  PrintedPlan printed{plan.cures, {}, {}, plan.is_verified, {}, {}};
  Remarks remarks(facts, plan, printed);
  for (const Remedy& remedy : plan.remedies) {
    const Fix fix = fix_for(facts, remedy);
    for (const Fix& step : fix.as_steps()) {
      if (number_of(printed, step) == 0) printed.steps.push_back(step);
    }
    if (plan.build && remedy.creates_environment())
      printed.new_build = title_of(*plan.build->release);
    if (!fix.unverified.empty()) remarks.warn("not verified", fix.unverified);
  }
  for (const Remedy& other : plan.alternatives)
    printed.alternatives.push_back(fix_for(facts, other));
  if (plan.nothing_fits) remarks.warn("nothing fits", remarks.why_nothing_fits());
  remarks.on_result();
  remarks.on_what_was_ruled_out();
  if (plan.build) remarks.on_build(*plan.build);
  if (printed.steps.empty() && printed.remarks.empty())
    remarks.add("no steps", "tfguard knows no command that cures this. See the findings");
  return printed;
}

Presentation present(const Facts& facts, const Diagnosis& diagnosis) {
  Presentation all;
  for (const auto& [problem, remedies, needs_another_build] : diagnosis.problems) {
    Finding& finding = all.findings.emplace_back(finding_for(facts, problem));
    for (const Remedy& remedy : remedies) finding.fixes.push_back(fix_for(facts, remedy));
    if (needs_another_build) add_evidence_of_build(*diagnosis.plan, finding);
  }
  if (!diagnosis.plan) return all;
  all.plan = present(facts, *diagnosis.plan);
  all.verdict = verdict_on(facts, all.findings, *all.plan);
  return all;
}

std::string plan_headline(const PrintedPlan& plan) {
  if (plan.steps.empty()) return "";
  if (std::ranges::count(plan.steps, FixKind::kExperiment, &Fix::kind) == std::ssize(plan.steps))
    return "The cause is not known yet. Next, find out more:";
  std::vector<std::string_view> ids;
  for (const Id id : plan.cures) ids.push_back(name_of(id));
  return ids.empty() ? "To create the environment:"
                     : fmt::format("To cure {}:", fmt::join(ids, ", "));
}

Lines plan_lines(const PrintedPlan& plan) {
  Lines lines;
  if (!plan.steps.empty()) lines.emplace_back(plan_headline(plan));
  for (const Fix& step : plan.steps) {
    lines.emplace_back(step.text, Line::Style::kCommand,
                       fmt::format("{}. ", number_of(plan, step)));
    if (const std::string note = note_of(step); !note.empty())
      lines.emplace_back(note, Line::Style::kPlain, "   ");
  }
  if (!plan.new_build.empty())
    lines.emplace_back("tfguard fix builds this environment for you, and tests it.");
  for (const Fix& other : plan.alternatives) {
    lines.emplace_back(other.text, Line::Style::kCommand, "or: ");
    lines.emplace_back(note_of(other), Line::Style::kPlain, "    ");
  }
  for (const Detail& remark : plan.remarks)
    lines.emplace_back(remark.text, Line::Style::kPlain, remark.label + ": ");
  return lines;
}

Finding beside_plan(Finding finding, const std::optional<PrintedPlan>& plan) {
  // A fix of one short step is clearest where its finding stands.
  if (!plan || finding.fixes.empty() || finding.fixes.front().steps.empty()) return finding;
  const std::vector<Fix>& steps = finding.fixes.front().steps;
  const size_t first = number_of(*plan, steps.front());
  if (first == 0) return finding;
  finding.details.push_back(
      {"fix", fmt::format("steps {} to {} of the plan", first, number_of(*plan, steps.back()))});
  finding.fixes.clear();
  return finding;
}

}  // namespace tfguard
