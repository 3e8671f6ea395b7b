#include "cli/fixer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor/prediction.h"
#include "forensics/present/presentation.h"

namespace tfguard {
namespace {

std::optional<PrintedPlan> predicted_plan(const std::string& program) {
  const auto give_up = [](const std::string& reason) {
    complain("--fix changes nothing, because " + reason);
    return std::nullopt;
  };
  std::vector<Facts> predictions;
  try {
    predictions = predict(program, {});
  } catch (const std::runtime_error&) {
    return give_up(shell_quoted(program) +
                   " is not a Python with a framework. Put 'tfguard run --fix' just before the "
                   "job's python");
  }
  if (predictions.size() != 1)
    return give_up("only a run can show which of this Python's frameworks the job uses");
  std::optional<PrintedPlan> plan = present(predictions[0], diagnose(predictions[0])).plan;
  const auto sets_variables = [](const Fix& step) {
    return step.kind == FixKind::kEnvironment && !step.env.empty();
  };
  if (!plan || (!plan->steps.empty() && std::ranges::all_of(plan->steps, sets_variables)))
    return plan;
  return give_up("the plan needs more than variables. To see it, run: tfguard doctor " +
                 shell_quoted(program));
}

}  // namespace

std::vector<std::string> apply_predicted_plan(const std::string& program) {
  const std::optional<PrintedPlan> plan = predicted_plan(program);
  if (!plan) return {};
  std::vector<std::string_view> ids;
  for (const Id id : plan->cures) ids.push_back(name_of(id));
  std::vector<std::string> applied;
  for (const Fix& step : plan->steps) {
    for (const auto& [name, value] : step.env)
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    applied.push_back(step.text);
    complain(fmt::format("to cure {}, --fix applies: {}", fmt::join(ids, ", "), step.text));
  }
  return applied;
}

void show_how_to_keep(const std::vector<std::string>& applied) {
  if (applied.empty()) return;
  complain(
      "to make the changes of --fix permanent, add these lines to your shell profile or batch "
      "script:");
  for (const std::string& line : applied)
    std::fputs(("  " + printable(line) + "\n").c_str(), stderr);
}

}  // namespace tfguard
