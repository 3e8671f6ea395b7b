#include "forensics/plan/repair.h"

#include <algorithm>
#include <array>
#include <utility>

#include "forensics/knowledge/drivers.h"

namespace tfguard {
namespace {

// A setup with more faults than this gets the rest in a second plan.
constexpr size_t kMaxChanges = 8;

std::shared_ptr<const Problems> faults_in(const Facts& setup) {
  Problems problems = find_problems(setup);
  std::erase_if(problems, std::not_fn(&Problem::is_about_setup));
  return std::make_shared<const Problems>(std::move(problems));
}

bool has_key(const Problems& problems, const ProblemKey& key) {
  return std::ranges::count(problems, key, &Problem::key) != 0;
}

// The pins count as requirements of the framework.
std::vector<std::pair<Package, Requirement>> broken_limits(const Facts& facts) {
  std::vector<std::pair<Package, Requirement>> broken;
  if (!facts.packages || !facts.framework) return broken;
  for (const BrokenRequirement& one : broken_requirements(*facts.packages))
    broken.emplace_back(*one.user, one.requirement);
  const Framework& framework = *facts.framework;
  for (const Pin& pin : pins_for(framework.name, framework.version)) {
    const Package* package = facts.package(pin.limit.name);
    if (pin.breaks != Breaks::kNothing && package && !pin.limit.accepts(package->version))
      broken.emplace_back(Package{std::string(name_of(framework.name)), framework.version},
                          pin.limit);
  }
  return broken;
}

// Counts the faults that remain, and then the changes of each kind, the largest kind first.
auto cost_of(const Repair& repair) {
  std::array<size_t, names(FixKind{}).size() + 1> counts{repair.untried.size()};
  for (const Change& change : repair.changes)
    ++counts[counts.size() - 1 - static_cast<size_t>(change.remedy.kind())];
  return counts;
}

class Search {
 public:
  explicit Search(LastResorts last_resorts) : last_resorts_(last_resorts) {}

  void extend(const Repair& repair) {
    if (result.repair && cost_of(repair) >= cost_of(*result.repair)) return;
    const Problems& faults = *repair.faults;
    const auto fault = std::ranges::find_if(faults, [&](const Problem& one) {
      return one.is_complaint() && !one.cause && !has_key(repair.untried, one.key());
    });
    if (fault == faults.end()) {
      result.repair = repair;
      return;
    }
    const Remedies remedies = remedies_for(*repair.setup, *fault);
    if (repair.changes.size() >= kMaxChanges || !try_each(repair, *fault, remedies))
      leave(repair, *fault, remedies);
  }

  RepairResult result;

 private:
  // Returns whether any remedy removed the fault.
  bool try_each(const Repair& repair, const Problem& fault, const Remedies& remedies) {
    bool has_worked = false;
    for (const Remedy& remedy : remedies) {
      if (remedy.is_guess || (remedy.is_last_resort && last_resorts_ == LastResorts::kAvoided))
        continue;
      Repair next = repair;
      if (const std::unique_ptr<Rejection> rejection = next.apply(remedy)) {
        result.rejections.push_back(*rejection);
      } else if (!has_key(*next.faults, fault.key()) && !undoes_a_cure(next)) {
        has_worked = true;
        extend(next);
      }
    }
    return has_worked;
  }

  // Two folders can each hide a library that the other has right.
  static bool undoes_a_cure(const Repair& repair) {
    return std::ranges::any_of(*repair.faults, [&](const Problem& fault) {
      return fault.is_complaint() && !has_key(repair.untried, fault.key()) &&
             repair.cure_for(fault);
    });
  }

  void leave(Repair repair, const Problem& fault, const Remedies& remedies) {
    if (fault.may_need_another_build && fault.severity == Severity::kError) {
      if (!result.blocker) result.blocker = std::make_shared<Blocker>(Blocker{fault, repair.setup});
      return;
    }
    const auto guess = std::ranges::find_if(remedies, &Remedy::is_guess);
    if (guess != remedies.end()) repair.changes.push_back({*guess, {fault.key()}});
    repair.untried.push_back(fault);
    extend(repair);
  }

  const LastResorts last_resorts_;
};

}  // namespace

Facts setup_of(const Facts& facts) {
  Facts setup;
  setup.process = facts.process;
  setup.framework = facts.framework;
  setup.libraries = facts.libraries;
  for (Library& library : setup.libraries) library.searched.clear();
  setup.folders = facts.folders;
  setup.unmet_dependencies = facts.unmet_dependencies;
  setup.packages = facts.packages;
  setup.xla_tools = facts.xla_tools;
  setup.driver = {driver_cuda_of(facts), facts.driver.devices, facts.driver.is_from_doctor};
  setup.gpu_code = facts.gpu_code;
  setup.start_failures = facts.start_failures;
  setup.prediction = facts.prediction;
  // Some faults of a setup show only in how the job failed.
  setup.failed_calls = facts.failed_calls;
  std::ranges::copy_if(facts.bad_calls, std::back_inserter(setup.bad_calls),
                       [](const BadCall& bad) { return bad.as<Failed>() != nullptr; });
  setup.exception = facts.exception;
  setup.activity.termination = facts.activity.termination;
  setup.exit = facts.exit;
  setup.excused.emplace();
  for (const Problem& problem : find_problems(facts)) {
    if (problem.is_excused) setup.excused->emplace(name_of(problem.id), problem.subject);
  }
  return setup;
}

Repair::Repair(const Facts& start)
    : setup(std::make_shared<const Facts>(start)), faults(faults_in(start)) {}

std::unique_ptr<Rejection> Repair::apply(const Remedy& remedy) {
  const auto after = std::make_shared<Facts>(*setup);
  for (const Action& action : remedy.actions) tfguard::apply(action, *after);
  const auto broken_before = broken_limits(*setup);
  for (const auto& limit : broken_limits(*after)) {
    const auto is_same = [&](const auto& other) {
      return other.first.name == limit.first.name && other.second.name == limit.second.name;
    };
    if (std::ranges::none_of(broken_before, is_same))
      return std::make_unique<Rejection>(Rejection{remedy, limit.first, limit.second});
  }
  Change& change = changes.emplace_back(Change{remedy, {}});
  const std::shared_ptr<const Problems> earlier = std::exchange(faults, faults_in(*after));
  for (const Problem& fault : *earlier) {
    if (!has_key(*faults, fault.key())) change.cures.push_back(fault.key());
  }
  setup = after;
  return nullptr;
}

const Change* Repair::cure_for(const Problem& problem) const {
  const auto found = std::ranges::find_if(changes, [key = problem.key()](const Change& change) {
    return std::ranges::count(change.cures, key) != 0;
  });
  return found == changes.end() ? nullptr : &*found;
}

RepairResult complete(const Repair& start, LastResorts last_resorts) {
  Search search(last_resorts);
  search.extend(start);
  return std::move(search.result);
}

}  // namespace tfguard
