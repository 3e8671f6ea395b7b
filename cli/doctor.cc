#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "base/files.h"
#include "cli/commands.h"
#include "cli/doctor/prediction.h"
#include "cli/doctor/wishes.h"
#include "cli/machine_options.h"
#include "cli/terminal.h"
#include "cli/traces.h"
#include "forensics/trace/redaction.h"

namespace tfguard {
namespace {

struct DoctorOptions {
  std::string target;
  std::optional<std::string> wanted;
  TargetMachine machine;
  bool json = false;
  bool redacts = false;
};

std::vector<ProcessReport> examine(const DoctorOptions& options) {
  std::optional<Progress> progress;
  const auto show_progress = [&](size_t done, size_t total) {
    done == 0 ? void(progress.emplace(total, "files checked for missing symbols"))
              : progress->advance();
  };
  const PrivateFolders hidden;
  return diagnose(predict(options.target, options.machine, show_progress),
                  options.redacts ? &hidden : nullptr);
}

std::vector<ProcessReport> plan_wanted(const DoctorOptions& options) {
  const Wishes wishes = wishes_of(read_project(*options.wanted));
  Trace machine;
  machine.facts = describe_target(options.machine);
  machine.facts.prediction->skipped.clear();  // The plan says what it could not verify.
  std::vector<std::string> left_out = wishes.left_out;
  std::ranges::copy(wishes.conda, std::back_inserter(left_out));
  if (!left_out.empty())
    machine.facts.prediction->skipped.push_back(
        fmt::format("the entries that the plan leaves out: {}", fmt::join(left_out, ", ")));
  if (!wishes.is_version_stated && is_folder(*options.wanted))
    machine.facts.prediction->skipped.emplace_back(
        "the framework's version, which tfguard found in no list");
  if (options.redacts) redact(machine);
  std::vector<ProcessReport> reports;
  for (const Wish& wish : wishes.frameworks) {
    machine.facts.prediction->wanted = wish.version.text();
    reports.push_back(
        {{{}, present(machine.facts, plan_environment(machine.facts, wish))}, machine});
  }
  return reports;
}

int doctor(const DoctorOptions& options) {
  const std::vector<ProcessReport> reports =
      options.wanted ? plan_wanted(options) : examine(options);
  Overview overview;
  JsonReport json(reports.size());
  for (const ProcessReport& report : reports) {
    if (!options.json && overview.size() != 0) print("\n");
    options.json ? print(json.add(json.render(report))) : show(diagnosis_lines(report));
    overview.add(sighting_of(report));
  }
  if (options.json) print(json.finish(overview));
  const bool is_hopeless =
      options.wanted && std::ranges::any_of(reports, [](const ProcessReport& report) {
        return report.plan->steps.empty();
      });
  return overview.has_error() || is_hopeless ? 1 : 0;
}

}  // namespace

void add_doctor_command(CLI::App& app, int& status) {
  const auto options = std::make_shared<DoctorOptions>();
  CLI::App* command = app.add_subcommand(
      "doctor", "Check whether a Python environment will work, without running it");
  CLI::Option* python = command->add_option(
      "python", options->target,
      "A python program, or the folder of a venv or conda environment (default: python on PATH)");
  command
      ->add_option_function<std::string>(
          "--want", [options](const std::string& text) { options->wanted = text; },
          "Plan a new environment for a requirement such as tensorflow==1.14, a list of packages "
          "or a repository")
      ->excludes(python);
  add_machine_options(*command, options->machine);
  command->add_flag("--json", options->json, kJsonHelp);
  command->add_flag("--redact", options->redacts, kRedactHelp);
  command->footer(
      "The exit status is 0 if no finding is an error, 1 if one is or nothing fits, and 2 if no "
      "framework is found.\nExamples:\n"
      "  tfguard doctor ~/envs/old --gpu A100 --driver 470.82 --glibc 2.17\n"
      "  tfguard doctor --want requirements.txt --gpu 'rtx 4090'");
  command->callback([options, &status] { status = doctor(*options); });
}

}  // namespace tfguard
