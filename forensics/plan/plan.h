// Rules say what is wrong, and offer fixes. The planner tries those fixes on paper, and chooses.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "forensics/findings/rules.h"

namespace tfguard {

struct Plan {
  std::vector<Id> cures;
  std::vector<Fix> steps;         // Each is one command. There are none if nothing fits.
  std::vector<Fix> alternatives;  // Larger changes that would do instead.
  bool is_verified = false;       // The rules find no error in the setup that the steps lead to.
  std::vector<Detail> remarks;    // What was ruled out, what remains, and what is not verified.

  bool changes_only_variables() const;
};

// Returns nullopt if no finding is an error or a warning. `findings` must be those of `facts`.
// Their fixes are changed to agree with the plan.
std::optional<Plan> make_plan(const Facts& facts, Findings& findings);

// What the user wants from a new environment.
struct Wish {
  std::string framework;  // As in Framework::name.
  Requirement version = {};
  Requirement python = {};
  std::vector<Requirement> packages = {};
};

// Plans an environment for a machine, whose facts have no framework.
Plan plan_environment(const Facts& machine, const Wish& wish);

}  // namespace tfguard
