#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <filesystem>
#include <iostream>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/fix/outputs.h"
#include "cli/fix/proof.h"
#include "cli/machine_options.h"
#include "cli/report/json.h"
#include "cli/traces.h"

namespace tfguard {
namespace {

struct FixOptions {
  std::string target;
  std::string into;
  std::string as_of;
  std::string wheels;
  FixRoute route = FixRoute::kAuto;
  TargetMachine machine;
  bool is_dry_run = false;
  bool says_yes = false;
  bool json = false;
};

// What came of one route.
struct Attempt {
  const Recipe* recipe;
  std::vector<Installer::Move> moves = {};
  std::vector<Check> checks = {};
  std::string failure = {};  // Set if the environment could not be built.

  bool has_passed() const {
    return failure.empty() &&
           std::ranges::count(checks, Check::Result::kFailed, &Check::result) == 0;
  }
  bool is_usable() const {
    return failure.empty() && std::ranges::none_of(checks, &Check::blames_framework);
  }
};

std::string typed_date(const std::string& text) {
  int year = 0;
  unsigned month = 0;
  unsigned day = 0;
  char rest = 0;
  // NOLINTNEXTLINE(cert-err34-c): the calendar checks the numbers.
  if (std::sscanf(text.c_str(), "%4d-%2u-%2u%c", &year, &month, &day, &rest) != 3 || year < 2010 ||
      !(std::chrono::year(year) / std::chrono::month(month) / std::chrono::day(day)).ok())
    throw Refusal("--as-of takes a day such as 2019-06-26, not '" + text + "'");
  return fmt::format("{}-{:02}-{:02}", year, month, day);
}

// Without a path, it is the latest job.
Facts job_in_trace(const std::string& path) {
  std::optional<Facts> chosen;
  bool has_error = false;
  TraceSet({path.empty() ? std::vector<std::string>() : std::vector{path}, ""})
      .for_each([&](const ProcessReport& process) {
        if (!process.trace.facts.framework || (chosen && (has_error || !process.has_error())))
          return;
        chosen = process.trace.facts;
        has_error = process.has_error();
      });
  if (!chosen)
    throw Refusal("the job has imported no framework. Give tfguard fix the job's repository");
  return *chosen;
}

std::string folder_for(const FixOptions& options, const FixTarget& target) {
  const std::string name = letters_and_digits(target.name);
  const std::string typed =
      options.into.empty()
          ? fmt::format("~/envs/{}-fixed", name.empty() ? row_of(target.wish.framework).id : name)
          : options.into;
  std::string folder = std::filesystem::weakly_canonical(typed_path(typed, current_environment()));
  if (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  for (const std::string& other : target.untouchable) {
    if (!other.empty() && (folder + "/").starts_with(real_path(other) + "/"))
      throw Refusal(fmt::format(
          "{} is inside {}, which tfguard fix never changes. Give another folder with --into",
          folder, other));
  }
  check_folder(folder);
  return folder;
}

Lines plan_text(const FixOptions& options, const FixTarget& target, const Routes& routes,
                const std::string& folder) {
  Lines below;
  const auto add = [&](const char* label, const std::string& text) {
    if (!text.empty()) below.push_back(detail_line({label, text}));
  };
  add("read", fmt::format("{}", fmt::join(target.sources, ", ")));
  for (const auto& [route, reason] : routes.closed)
    add("closed", fmt::format("the route {}: {}", name_of(route), reason));
  Lines lines = {heading(routes.open.empty() ? "No route is open" : routes.open.front().title)};
  if (!routes.open.empty()) {
    const Recipe& first = routes.open.front();
    if (first.route == FixRoute::kCpu && options.route == FixRoute::kAuto)
      add("GPU", "no route to this GPU exists, so the job will run on the CPU");
    add("route",
        fmt::format("{}, with Python {}", name_of(first.route), first.build.python.text()));
    add("with", fmt::format("{}", fmt::join(first.packages, " ")));
    add("conda", fmt::format("{}", fmt::join(target.conda, " ")));
    if (!target.constraints.empty())
      add("limits",
          counted(target.constraints.size(), "constraint") + " on the packages that these bring");
    add("as of", first.build.as_of);
    add("without", fmt::format("{}", fmt::join(target.left_out, ", ")));
    if (target.code.is_for_python_2 && first.build.python.at_least(3, 0))
      add("caution", "the code is for Python 2, but this environment has Python 3");
    if (!target.is_version_stated)
      add("caution",
          "no list gives the framework's version, so the code's date and names have chosen it");
    for (const std::string& remark : first.remarks) add("caution", remark);
    for (const Detail& warning : first.printed.warnings) {
      if (warning.label != "caution") below.push_back(detail_line(warning));
    }
    for (const Recipe& later : std::span(routes.open).subspan(1))
      add("else", fmt::format("{} (the route {})", later.title, name_of(later.route)));
    add("folder", folder);
  }
  lines.insert(lines.end(), below.begin(), below.end());
  return lines;
}

Lines steps_to_paste(const Recipe& recipe) {
  Lines lines;
  for (const Fix& step : recipe.printed.steps) lines.emplace_back(step.text, Line::Style::kCommand);
  if (recipe.route == FixRoute::kCompat)
    lines.emplace_back("These steps lack the redirect, which only tfguard fix installs.");
  return lines;
}

void ask_first() {
  if (isatty(STDIN_FILENO) == 0)
    throw Refusal("there is no terminal to ask on. To build this, add --yes");
  std::fputs("Build this? It can download a few GB. [y/N] ", stderr);
  std::string answer;
  std::getline(std::cin, answer);
  if (!matches_any("y yes", lower_case(trimmed(answer)))) throw Refusal("nothing was changed");
}

Attempt attempt(Workshop& shop, const Recipe& recipe, const FixTarget& target,
                const std::string& conda) {
  Attempt result{&recipe};
  Installer installer(shop, recipe, target);
  try {
    installer.install_python(conda);
    installer.install_condas_packages(conda);
    installer.install_framework();
    installer.install_packages();
    installer.apply_constraints();
    if (recipe.route == FixRoute::kCompat) install_redirect(shop, recipe);
    const std::string activation = activation_for(recipe, shop.prefix());
    result.checks = prove({shop, recipe, target, activation, shim_path()}, installer);
    shop.remove({"activate", "activate.unproven"});
    if (!target.own_package.empty()) link_repository(shop, recipe, target.own_package);
    if (result.has_passed()) write_locks(shop, recipe, installer);
    // This comes last, since it is what makes the folder look finished.
    if (result.is_usable()) {
      shop.write("env/finished", "");  // It outlasts a later proof that fails.
      shop.write(result.has_passed() ? "activate" : "activate.unproven", activation);
    }
  } catch (const StepFailure& failure) {
    result.failure = failure.what();
  }
  result.moves = installer.moves();
  return result;
}

Lines result_text(const Attempt& one, const std::string& folder) {
  Lines lines = {heading(fmt::format("{}: {}", one.recipe->title,
                                     one.has_passed()      ? "ready"
                                     : one.failure.empty() ? "not proved"
                                                           : "not built"))};
  if (!one.failure.empty()) lines.push_back(detail_line({"why", one.failure}));
  for (const auto& [wanted, got, reason] : one.moves)
    lines.push_back(
        detail_line({got.empty() ? "without" : "moved",
                     fmt::format("{}{}{}: {}", wanted, got.empty() ? "" : " to ", got, reason)}));
  for (const Check& check : one.checks) {
    lines.push_back(detail_line({check.name, std::string(name_of(check.result))}));
    for (const std::string& detail : check.details) lines.push_back(detail_line({"", detail}));
  }
  if (one.has_passed()) {
    lines.push_back(detail_line({"next", ". " + shell_quoted(folder + "/activate"), true}));
  } else if (one.is_usable()) {
    lines.push_back(
        detail_line({"next", ". " + shell_quoted(folder + "/activate.unproven"), true}));
    lines.push_back(detail_line({"",
                                 "This is enough if your run needs none of those files. Or install "
                                 "what they lack there."}));
  } else {
    lines.push_back(detail_line({"log", folder + "/fix.log"}));
  }
  return lines;
}

OrderedJson result_json(const FixTarget& target, const Routes& routes,
                        const std::vector<Attempt>& attempts, const std::string& folder) {
  OrderedJson json = {{"schema", kSchema},
                      {"folder", folder},
                      {"read", target.sources},
                      {"left_out", target.left_out},
                      {"from_conda", target.conda},
                      {"constraints", target.constraints},
                      {"closed", OrderedJson::object()},
                      {"routes", OrderedJson::array()},
                      {"attempts", OrderedJson::array()},
                      {"passed", !attempts.empty() && attempts.back().has_passed()}};
  for (const auto& [route, reason] : routes.closed)
    json["closed"][std::string(name_of(route))] = reason;
  for (const Recipe& one : routes.open) {
    json["routes"].push_back(
        {{"route", name_of(one.route)},
         {"python", one.build.python.text()},
         {"conda", one.conda},
         {"framework", one.framework},
         {"packages", one.packages},
         {"as_of", text_or_null(one.build.as_of)},
         {"unverified",
          text_or_null(one.route == FixRoute::kCpu ? "" : one.build.release->unverified)}});
  }
  for (const Attempt& one : attempts) {
    OrderedJson entry = {{"route", name_of(one.recipe->route)},
                         {"failure", text_or_null(one.failure)},
                         {"moved", OrderedJson::array()},
                         {"proof", OrderedJson::object()}};
    for (const auto& [wanted, got, reason] : one.moves)
      entry["moved"].push_back({{"from", wanted}, {"to", text_or_null(got)}, {"reason", reason}});
    for (const Check& check : one.checks)
      entry["proof"][check.name] = {{"result", name_of(check.result)}, {"details", check.details}};
    json["attempts"].push_back(std::move(entry));
  }
  return json;
}

int fix(const FixOptions& options) {
  const FixTarget target =
      options.target.empty() || is_trace(options.target)
          ? target_of(job_in_trace(options.target), options.machine, options.as_of)
          : target_of(options.target, options.machine, options.as_of);
  const std::string folder = folder_for(options, target);
  Routes routes = routes_for(target, options.route);
  for (Recipe& recipe : routes.open) {
    if (!options.wheels.empty() && !recipe.index.empty())
      recipe.index = {"--find-links", real_path(options.wheels)};
  }
  const auto tell = [&](const Lines& lines) {
    options.json ? void(std::fputs(as_text(lines).c_str(), stderr)) : show(lines);
  };
  Lines plan = plan_text(options, target, routes, folder);
  if (options.is_dry_run && !routes.open.empty())
    add_section(plan, "The same by hand", steps_to_paste(routes.open.front()));
  tell(plan);
  std::vector<Attempt> attempts;
  if (!options.is_dry_run && !routes.open.empty()) {
    const std::string conda = find_conda();
    if (!options.says_yes) ask_first();
    Workshop shop(folder);
    for (const Recipe& recipe : routes.open) {
      tell(result_text(attempts.emplace_back(attempt(shop, recipe, target, conda)), folder));
      if (attempts.back().is_usable()) break;
    }
  }
  if (options.json) print(dumped(result_json(target, routes, attempts, folder), 2) + "\n");
  if (routes.open.empty()) throw ExplainedRefusal();
  return options.is_dry_run || attempts.back().has_passed() ? 0 : 1;
}

}  // namespace

void add_fix_command(CLI::App& app, int& status) {
  const auto options = std::make_shared<FixOptions>();
  CLI::App* command =
      app.add_subcommand("fix", "Build an environment in which a job runs, and test it");
  command->add_option(
      "target", options->target,
      "A repository, a list of packages, a Python or a trace (default: the latest job)");
  command->add_option("--into", options->into, "The new folder (default: ~/envs/NAME-fixed)");
  command->add_option_function<std::string>(
      "--as-of", [options](const std::string& text) { options->as_of = typed_date(text); },
      "Take the packages as they were on this day (default: that of the code)");
  command->add_option_function<std::string>(
      "--route",
      [options](const std::string& text) {
        const auto all = names(FixRoute());
        const auto* const found = std::ranges::find(all, lower_case(text));
        if (found == all.end())
          throw Refusal(
              fmt::format("--route takes one of {}, not '{}'", fmt::join(all, ", "), text));
        options->route = static_cast<FixRoute>(found - all.begin());
      },
      "auto, native, nvidia, compat (TensorFlow 1 code on TensorFlow 2) or cpu");
  command
      ->add_option("--wheels", options->wheels,
                   "A folder that has the build, in place of NVIDIA's or PyTorch's own index")
      ->check(CLI::ExistingDirectory);
  add_machine_options(*command, options->machine);
  command->add_flag("--dry-run", options->is_dry_run,
                    "Only show the plan, with the steps to paste");
  command->add_flag("-y,--yes", options->says_yes, "Do not ask first");
  command->add_flag("--json", options->json, kJsonHelp);
  command->footer(
      "The exit status is 0 if the tests passed, 1 if not, and 2 if the work could not "
      "start.\nExample:\n"
      "  tfguard fix ~/GAT --gpu A100 --driver 535");
  command->callback([options, &status] { status = fix(*options); });
}

}  // namespace tfguard
