#include "forensics/plan/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <tuple>

#include "base/text.h"
#include "forensics/knowledge/companions.h"
#include "forensics/knowledge/drivers.h"
#include "forensics/plan/agreement.h"
#include "forensics/plan/solution.h"

namespace tfguard {
namespace {

bool is_complaint(const Finding& finding) { return finding.severity != Severity::kNote; }

template <class T>
void add_once(std::vector<T>& list, const T& value) {
  if (std::ranges::count(list, value) == 0) list.push_back(value);
}

void add_steps(const Fix& fix, Plan& plan) {
  for (const Fix& step : fix.as_steps()) {
    if (std::ranges::count(plan.steps, step.text, &Fix::text) == 0) plan.steps.push_back(step);
  }
  if (!fix.unverified.empty()) plan.remarks.push_back({"not verified", fix.unverified});
}

void add_repair(const Repair& repair, Plan& plan) {
  for (const Change& change : repair.changes) add_steps(change.fix, plan);
  // A reboot would undo the steps that set variables.
  std::stable_partition(plan.steps.begin(), plan.steps.end(),
                        [](const Fix& step) { return step.needs_root; });
  plan.is_verified = !plan.steps.empty() &&
                     std::ranges::count(repair.untried, Severity::kError, &Finding::severity) == 0;
  for (const Finding& fault : *repair.faults) {
    if (fault.id == Id::kKnownDefect && fault.severity == Severity::kNote)
      plan.remarks.push_back({"caution", fault.summary});
  }
  for (const Finding& fault : repair.untried) {
    const bool has_fix = std::ranges::any_of(fault.fixes, [](const Fix& fix) {
      return !fix.effect && fix.kind != FixKind::kExperiment;
    });
    plan.remarks.push_back(
        has_fix
            ? Detail{"not verified", fmt::format("whether this cures {}. Only a run can show that",
                                                 name_of(fault.id))}
            : Detail{"remains",
                     fmt::format("{}, for which tfguard knows no cure", name_of(fault.id))});
  }
}

bool installs_cuda(const Repair& repair) {
  return std::ranges::any_of(repair.changes, [](const Change& change) {
    return change.fix.kind == FixKind::kInstall &&
           std::ranges::count(change.cures, Id::kLibraryMissing, &FindingKey::first) != 0;
  });
}

void add_doubts_about_machine(const Facts& setup, Plan& plan) {
  if (setup.driver.devices.empty())
    plan.remarks.push_back({"not verified",
                            "whether the result fits your GPU, which tfguard has not seen. tfguard "
                            "doctor --gpu NAME checks that"});
  if (!setup.driver.cuda.known())
    plan.remarks.push_back(
        {"not verified",
         "whether the driver is new enough. tfguard doctor --driver VERSION checks that"});
}

void add_build_remarks(const Solution& solution, const std::string& near, const Version& python,
                       Plan& plan) {
  for (const std::string& rejection : solution.rejections)
    plan.remarks.push_back({"ruled out", rejection});
  std::ranges::move(ruled_out_lines(solution.ruled_out), std::back_inserter(plan.remarks));
  if (!solution.build) return;
  const Build& build = *solution.build;
  if (Version::parse(near).known() &&
      Version::parse(build.release->version).major_part() != Version::parse(near).major_part())
    plan.remarks.push_back(
        {"caution", "this is another major version, so the job's code may need changes"});
  const std::string& name = build.release->framework;
  if (Version::parse(near).at_least(2, 0) && !brings_keras_3(name, Version::parse(near)) &&
      brings_keras_3(name, Version::parse(build.release->version)))
    plan.remarks.push_back(
        {"caution", "this release brings Keras 3, so the job's code may need changes"});
  for (const Requirement& package : build.packages) {
    if (is_companion(package.name, name) && !companion_for(package.name, build.release->version))
      plan.remarks.push_back(
          {"caution", package.name + " has no release for this build, so the plan leaves it out"});
  }
  if (python.known() && python != build.python)
    plan.remarks.push_back(
        {"caution", fmt::format("this build does not run on Python {}, so the Python changes",
                                python.text())});
}

Plan plan_from(const Solution& solution, const Facts& setup, const std::string& near,
               const Version& python) {
  Plan plan;
  plan.alternatives = solution.alternatives;
  if (solution.repair) {
    add_repair(*solution.repair, plan);
    if (solution.build || installs_cuda(*solution.repair))
      add_doubts_about_machine(*solution.repair->setup, plan);
  } else {
    plan.remarks.push_back(
        {"nothing fits",
         setup.framework || !near.empty()
             ? "tfguard knows no build that fits this GPU, its drivers and this glibc together"
             : "tfguard knows no build of this program. Get one for this GPU, driver and glibc"});
  }
  add_build_remarks(solution, near, python, plan);
  return plan;
}

// A fault in what the job did cannot be tried on paper. Later ones often follow from the first.
void add_first_fault_of_run(const Findings& findings, Plan& plan) {
  for (const Finding& finding : findings) {
    if (!is_complaint(finding) || is_about_setup(finding) || finding.fixes.empty()) continue;
    const auto cure = std::ranges::find_if(
        finding.fixes, [](const Fix& fix) { return fix.kind != FixKind::kExperiment; });
    if (cure == finding.fixes.end()) {
      if (plan.steps.empty()) add_steps(finding.fixes.front(), plan);
      return;
    }
    add_steps(*cure, plan);
    add_once(plan.cures, finding.id);
    plan.remarks.push_back(
        {"not verified",
         fmt::format("whether this cures {}. Only a run can show that", name_of(finding.id))});
    plan.is_verified = false;
    return;
  }
}

void list_cures(const Solution& solution, const Findings& findings, Plan& plan) {
  for (const Finding& finding : findings) {
    const Change* change = change_that_cures(solution, finding);
    if (is_complaint(finding) && change && change->fix.kind != FixKind::kExperiment)
      add_once(plan.cures, finding.id);
  }
}

void list_consequences(const Findings& findings, Plan& plan) {
  for (const Finding& finding : findings) {
    if (finding.cause && std::ranges::count(plan.cures, *finding.cause) != 0)
      add_once(plan.cures, finding.id);
  }
}

// Returns the newest release that the wish accepts, and that fits its other packages. Code that
// asks for tensorflow>=1.4 was written for that major version, so it comes first.
std::string release_meant_by(const Wish& wish) {
  Version lowest;
  std::string label;
  for (const Requirement::Bound& bound : wish.version.bounds) {
    if (bound.comparison.starts_with('>')) lowest = std::max(lowest, Version::parse(bound.version));
    if (has_any(bound.version, {"+"})) label = bound.version.substr(bound.version.find('+'));
  }
  std::tuple<int, bool, Version> best{INT_MIN, false, {}};
  for (const Release& release : releases_of(wish.framework)) {
    const Version version = Version::parse(release.version);
    if (wish.version.accepts(release.version))
      best =
          std::max(best, {-count_conflicts(release, wish.packages),
                          lowest.known() && version.major_part() == lowest.major_part(), version});
  }
  const Version& meant = std::get<Version>(best);
  return meant.known() ? meant.text() + label : "";
}

void add_remarks_on_wish(const Wish& wish, const Build& build, Plan& plan) {
  std::vector<std::string> unmet;
  std::vector<std::string> kept;
  if (!wish.version.accepts(build.release->version)) unmet.push_back(wish.version.text());
  if (!wish.python.accepts(build.python.text())) unmet.push_back(wish.python.text());
  const std::vector<Requirement> limits = limits_for(build);
  for (const Requirement& wanted : wish.packages) {
    const auto limit = std::ranges::find(limits, wanted.name, &Requirement::name);
    const bool is_met =
        limit != limits.end() && wanted.accepts(version_accepted_by({*limit}).value_or(""));
    if (!wanted.bounds.empty()) (is_met ? kept : unmet).push_back(wanted.text());
  }
  if (!unmet.empty())
    plan.remarks.push_back(
        {"caution",
         fmt::format(
             "the plan does not keep to {}, which cannot work with this machine or this build",
             fmt::join(unmet, ", "))});
  if (!kept.empty())
    plan.remarks.push_back(
        {"not verified",
         fmt::format(
             "whether pip can meet your own limits with this build: {}. If not, leave them out",
             fmt::join(kept, ", "))});
}

std::string no_such_release(const Wish& wish) {
  if (!version_accepted_by({wish.version}))
    return fmt::format("the limits in {} contradict each other", wish.version.text());
  std::vector<Version> known;
  for (const Release& release : releases_of(wish.framework))
    known.push_back(Version::parse(release.version));
  return fmt::format(
      "no GPU build of {} that tfguard knows matches {}. It knows the releases from {} to {}",
      framework_title(wish.framework), wish.version.text(), std::ranges::min(known).text(),
      std::ranges::max(known).text());
}

}  // namespace

bool Plan::changes_only_variables() const {
  return !steps.empty() && std::ranges::all_of(steps, [](const Fix& step) {
    return step.kind == FixKind::kEnvironment && !step.env.empty();
  });
}

std::optional<Plan> make_plan(const Facts& facts, Findings& findings) {
  if (std::ranges::none_of(findings, is_complaint)) return std::nullopt;
  Plan plan;
  if (std::ranges::any_of(
          findings, [](const Finding& one) { return is_complaint(one) && is_about_setup(one); })) {
    const Facts setup = setup_of(facts);
    const Solution solution =
        solve(setup, std::nullopt, setup.framework ? setup.framework->version : "");
    plan = setup.framework ? plan_from(solution, setup, setup.framework->version,
                                       setup.framework->environment.python)
                           : plan_from(solution, setup, "", {});
    list_cures(solution, findings, plan);
    agree_with(solution, findings);
  }
  add_first_fault_of_run(findings, plan);
  list_consequences(findings, plan);
  if (plan.steps.empty() && plan.remarks.empty())
    plan.remarks.push_back(
        {"no steps", "tfguard knows no command that cures this. See the findings"});
  return plan;
}

Plan plan_environment(const Facts& machine, const Wish& wish) {
  const std::string near = release_meant_by(wish);
  if (near.empty()) return {{}, {}, {}, false, {{"nothing fits", no_such_release(wish)}}};
  const Facts setup = setup_of(machine);
  const Solution solution = solve(setup, wish, near);
  Plan plan = plan_from(solution, setup, near, {});
  if (solution.build) add_remarks_on_wish(wish, *solution.build, plan);
  return plan;
}

}  // namespace tfguard
