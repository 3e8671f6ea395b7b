#include "forensics/plan/plan.h"

#include <algorithm>
#include <climits>
#include <span>
#include <tuple>

#include "base/files.h"
#include "forensics/plan/resolve.h"

namespace tfguard {
namespace {

template <class T>
void add_once(std::vector<T>& list, const T& value) {
  if (std::ranges::count(list, value) == 0) list.push_back(value);
}

void add_unlisted_folders(const Facts& facts, const Remedy& remedy,
                          std::vector<std::string>& list) {
  for (const Action& action : remedy.actions) {
    const auto* search = std::get_if<SearchFirst>(&action);
    // Another action of the same remedy fills the folder.
    if (!search || !search->links.empty() || remedy.actions.size() > 1) continue;
    for (const std::string& folder : search->folders) {
      if (std::ranges::count(facts.folders, folder, &LibraryFolder::path) == 0)
        add_once(list, folder);
    }
  }
}

void add_alternatives(const Repair& start, Plan& plan) {
  const Release& release = *plan.build->release;
  if (release.is_nvidias() &&
      !std::holds_alternative<EnterContainer>(plan.repair->changes.front().remedy.actions.front()))
    plan.alternatives.push_back({{EnterContainer{release}}});
  // The user may prefer to keep the framework as it is.
  const std::optional<Repair> keeping =
      start.setup->framework ? complete(start, LastResorts::kAllowed).repair : std::nullopt;
  if (!keeping) return;
  for (const Change& change : keeping->changes) {
    if (change.remedy.is_last_resort) plan.alternatives.push_back(change.remedy);
  }
}

// With a wish, the plan always installs a build.
void search(const Facts& setup, Plan& plan) {
  const Repair start(setup);
  for (const LastResorts last_resorts : {LastResorts::kAvoided, LastResorts::kAllowed}) {
    if (!plan.wish) {
      RepairResult kept = complete(start, last_resorts);
      plan.rejections = std::move(kept.rejections);
      plan.repair = std::move(kept.repair);
      if (plan.repair) return;
      if (!setup.framework) continue;
    }
    // Installing the same release again helps only if other packages are in its way.
    BuildChoice choice =
        choose_build(start, {.near = plan.near,
                             .wish = plan.wish,
                             .may_keep_release = plan.wish || !plan.rejections.empty(),
                             .last_resorts = last_resorts});
    plan.ruled_out = std::move(choice.ruled_out);
    if (!choice.repair) continue;
    plan.repair = std::move(choice.repair);
    plan.build = std::move(choice.build);
    if (last_resorts == LastResorts::kAvoided) add_alternatives(start, plan);
    return;
  }
}

void solve(const Facts& setup, Plan& plan) {
  search(setup, plan);
  plan.nothing_fits = !plan.repair;
  if (!plan.repair) return;
  const Repair& repair = *plan.repair;
  for (const auto& [remedy, cures] : repair.changes) {
    plan.remedies.push_back(remedy);
    plan.installs_cuda |=
        plan.build || (remedy.kind() == FixKind::kInstall &&
                       std::ranges::count(cures, Id::kLibraryMissing, &ProblemKey::first) != 0);
    add_unlisted_folders(*repair.setup, remedy, plan.unlisted_folders);
  }
  // A reboot would undo the steps that set variables.
  std::stable_partition(plan.remedies.begin(), plan.remedies.end(),
                        [](const Remedy& one) { return one.kind() == FixKind::kAdmin; });
  plan.is_verified = !plan.remedies.empty() &&
                     std::ranges::count(repair.untried, Severity::kError, &Problem::severity) == 0;
  for (const Problem& fault : repair.untried) {
    if (fault.as<CpuFallback>() && fault.cause) continue;
    const Change* change = repair.cure_for(fault);
    (change && change->remedy.kind() != FixKind::kExperiment ? plan.unproven : plan.remaining)
        .push_back(fault.id);
  }
}

// Returns the first remedy that cures the problem on paper and brings no new one, or else the
// guesses.
Remedies safe_remedies(const Repair& start, const Problem& problem) {
  const auto complaints = [](const Repair& repair) {
    return std::ranges::count_if(*repair.faults, &Problem::is_complaint);
  };
  const auto fault = std::ranges::find(*start.faults, problem.key(), &Problem::key);
  Remedies remedies = remedies_for(*start.setup, fault == start.faults->end() ? problem : *fault);
  for (const Remedy& remedy : remedies) {
    Repair next = start;
    if (!remedy.is_guess && !next.apply(remedy) && next.cure_for(problem) &&
        complaints(next) + problem.is_complaint() <= complaints(start))
      return {remedy};
  }
  std::erase_if(remedies, std::not_fn(&Remedy::is_guess));
  return remedies;
}

// What follows a new build is meant for that build, so it cannot be pasted alone.
Remedy with_earlier_steps(const Repair& repair, const Change& last) {
  const auto is_apart = [](const Change& one) {
    return one.remedy.is_guess || one.remedy.kind() == FixKind::kAdmin;
  };
  if (is_apart(last)) return last.remedy;
  Remedy whole;
  for (const Change& change : std::span(repair.changes.data(), &last + 1)) {
    if (!is_apart(change))
      std::ranges::copy(change.remedy.actions, std::back_inserter(whole.actions));
  }
  return whole;
}

// No two printed fixes may contradict each other, so each follows the plan.
void advise_on_setup(const Facts& setup, std::optional<Plan>& plan, std::vector<Advice>& all) {
  const Repair after = plan && plan->repair ? *plan->repair : Repair(setup);
  Remedies alternatives = plan ? plan->alternatives : Remedies();
  for (auto& [problem, remedies, needs_another_build] : all) {
    if (!problem.is_about_setup()) continue;
    const Change* change = after.cure_for(problem);
    const bool is_error = problem.severity == Severity::kError;
    if (change && problem.is_complaint() && change->remedy.kind() != FixKind::kExperiment)
      add_once(plan->cures, problem.id);
    if (problem.cause) continue;
    if (plan && plan->nothing_fits && problem.may_need_another_build) {
      needs_another_build = true;
    } else if (!change) {
      remedies = safe_remedies(after, problem);
    } else if (is_error || (problem.is_complaint() && !remedies_for(setup, problem).empty())) {
      remedies = {plan->build ? with_earlier_steps(after, *change) : change->remedy};
      needs_another_build = is_error && plan->build && change == after.changes.data();
      if (needs_another_build)
        std::ranges::move(std::exchange(alternatives, {}), std::back_inserter(remedies));
    }
  }
}

// A fault in what the job did cannot be tried on paper. Later ones often follow from the first.
void add_first_fault_of_run(std::vector<Advice> all, Plan& plan) {
  std::stable_partition(all.begin(), all.end(), [](const Advice& one) {
    return one.problem.confidence != Confidence::kPossible;
  });
  for (const auto& [problem, remedies, needs_another_build] : all) {
    if (!problem.is_complaint() || problem.is_about_setup() || remedies.empty()) continue;
    const auto cure = std::ranges::find_if(
        remedies, [](const Remedy& one) { return one.kind() != FixKind::kExperiment; });
    if (cure != remedies.end()) {
      plan.remedies.push_back(*cure);
      add_once(plan.cures, problem.id);
      plan.unproven.push_back(problem.id);
      plan.is_verified = false;
    } else if (plan.remedies.empty()) {
      plan.remedies = {remedies.front()};
    }
    return;
  }
}

// Code for another release of its framework is planned for as if the user had wished for that one.
std::optional<Wish> wish_of_code(const std::vector<Advice>& all) {
  for (const Advice& advice : all) {
    const auto* suspect = advice.problem.as<Suspect>();
    if (!suspect || !needs_another_framework(*suspect->cause)) continue;
    const std::vector<Requirement> needs = requirements_in(suspect->cause->line);
    for (const FrameworkRow& row : kFrameworks) {
      if (is_part_of(row.name, needs.front().name))
        return Wish{row.name, needs.front(), {}, {needs.begin() + 1, needs.end()}};
    }
  }
  return std::nullopt;
}

void solve_for_code(const Facts& setup, const Wish& wish, Plan& plan) {
  plan = {.near = release_meant_by(wish), .wish = wish};
  solve(setup, plan);
  if (!plan.build || !wish.accepts(*plan.build->release)) {
    plan = {.nothing_fits = true, .near = plan.near, .wish = wish};
    return;
  }
  plan.cures = plan.unproven = {Id::kCodeOutdated};
  plan.is_verified = false;
}

}  // namespace

PackageVersion release_meant_by(const Wish& wish) {
  Version lowest;
  std::string label;
  for (const Requirement::Bound& bound : wish.version.bounds) {
    if (bound.comparison == Comparison::kAtLeast || bound.comparison == Comparison::kAbove)
      lowest = std::max(lowest, bound.version.release());
    if (!bound.version.label().empty()) label = bound.version.label();
  }
  std::tuple<int, bool, Version> best{INT_MIN, false, {}};
  for (const Release& release : releases_of(wish.framework)) {
    const Version& version = release.version.release();
    if (wish.accepts(release))
      best =
          std::max(best, {-count_conflicts(release, wish.packages),
                          lowest.known() && version.major_part() == lowest.major_part(), version});
  }
  const Version& meant = std::get<Version>(best);
  return meant.known() ? meant.text() + label : "";
}

Diagnosis without_plan(Problems problems) {
  Diagnosis diagnosis;
  for (Problem& problem : problems) diagnosis.problems.push_back({std::move(problem)});
  return diagnosis;
}

Diagnosis diagnose(const Facts& facts) {
  Diagnosis diagnosis = without_plan(find_problems(facts));
  auto& [all, plan] = diagnosis;
  std::optional<Facts> setup;
  bool is_setup_faulty = false;
  for (Advice& advice : all) {
    const Problem& problem = advice.problem;
    if (problem.is_complaint() && !plan) plan.emplace();
    if (problem.is_about_setup() && !setup) setup = setup_of(facts);
    if (!problem.is_about_setup()) advice.remedies = remedies_for(facts, problem);
    is_setup_faulty |= problem.is_about_setup() && problem.is_complaint();
  }
  if (const std::optional<Wish> wish = wish_of_code(all)) {
    if (!setup) setup = setup_of(facts);
    solve_for_code(*setup, *wish, *plan);
  } else if (is_setup_faulty) {
    if (facts.framework) plan->near = facts.framework->version;
    solve(*setup, *plan);
  }
  if (setup) advise_on_setup(*setup, plan, all);
  if (!plan) return diagnosis;
  add_first_fault_of_run(all, *plan);
  for (const Advice& advice : all) {
    if (advice.problem.cause && std::ranges::count(plan->cures, *advice.problem.cause) != 0)
      add_once(plan->cures, advice.problem.id);
  }
  return diagnosis;
}

Plan plan_environment(const Facts& machine, const Wish& wish) {
  Plan plan{.nothing_fits = true, .near = release_meant_by(wish), .wish = wish};
  if (plan.near.release().known()) solve(setup_of(machine), plan);
  if (!plan.build) return plan;
  if (!wish.accepts(*plan.build->release)) plan.unmet_wishes.push_back(wish.version);
  if (!wish.python.accepts(plan.build->python.text())) plan.unmet_wishes.push_back(wish.python);
  const std::vector<Requirement> limits = limits_for(*plan.build);
  for (const Requirement& wanted : wish.packages) {
    const auto limit = std::ranges::find(limits, wanted.name, &Requirement::name);
    const bool is_met = limit != limits.end() &&
                        wanted.without_labels().accepts(version_accepted_by({*limit}).value_or(""));
    if (!wanted.bounds.empty()) (is_met ? plan.kept_wishes : plan.unmet_wishes).push_back(wanted);
  }
  return plan;
}

std::vector<std::string> folders_to_list(const Facts& facts, const Problem& problem) {
  std::vector<std::string> folders;
  if (!problem.is_about_setup()) return folders;
  for (const Remedy& remedy : remedies_for(facts, problem)) {
    add_unlisted_folders(facts, remedy, folders);
    // The listing shows which parts must be preloaded too.
    const auto* first = std::get_if<Preload>(&remedy.actions.front());
    if (first && has_parts(family_of(first->file)) &&
        std::ranges::count(facts.folders, folder_of(first->file), &LibraryFolder::path) == 0)
      add_once(folders, folder_of(first->file));
  }
  return folders;
}

}  // namespace tfguard
