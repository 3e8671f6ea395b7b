#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <regex>

#include "cli/commands.h"
#include "cli/doctor/gpu_names.h"
#include "cli/doctor/prediction.h"
#include "cli/doctor/wishes.h"
#include "cli/terminal.h"
#include "cli/traces.h"
#include "forensics/knowledge/drivers.h"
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

// Parses a version with an optional label before it. Any other text gives an unknown version.
Version typed_version(const std::string& text) {
  static const std::regex kVersion(R"(\s*(?:glibc|driver)?[ _-]*[rv]?(\d{1,4}(\.\d{1,4}){0,2})\s*)",
                                   std::regex::icase);
  std::smatch match;
  return text.size() < 100 && std::regex_match(text, match, kVersion) ? Version::parse(match.str(1))
                                                                      : Version();
}

Version cuda_of_typed_driver(const std::string& text) {
  const Version driver = typed_version(text);
  if (!driver.known()) throw Refusal("--driver takes a version such as 470.82, not '" + text + "'");
  if (driver.major_part() < 100)
    throw Refusal(text +
                  " looks like a version of CUDA. --driver takes the driver's version as "
                  "nvidia-smi shows it, such as 470.82");
  if (driver.major_part() >= 1000)
    throw Refusal("there is no driver " + text + ". Is a dot missing?");
  Version cuda = cuda_of_driver(driver);
  if (!cuda.known())
    throw Refusal("driver " + text + " is older than CUDA 8, the oldest CUDA that tfguard knows");
  return cuda;
}

Version typed_glibc(const std::string& text) {
  const Version glibc = typed_version(text);
  if (glibc.major_part() != 2 || !glibc.has_minor())
    throw Refusal("--glibc takes a version such as 2.17, not '" + text + "'");
  return glibc.truncated(2);
}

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

std::string ignored_packages(std::vector<std::string> names) {
  constexpr size_t kMaxNames = 6;
  if (names.size() > kMaxNames) {
    const size_t more = names.size() - kMaxNames;
    names.resize(kMaxNames);
    names.push_back(fmt::format("and {} more", more));
  }
  return fmt::format("the packages that tfguard does not know. Install them afterwards: {}",
                     fmt::join(names, ", "));
}

std::vector<ProcessReport> plan_wanted(const DoctorOptions& options) {
  const Wishes wishes = read_wishes(*options.wanted);
  Trace machine;
  machine.facts = describe_target(options.machine);
  machine.facts.prediction->skipped.clear();  // The plan says what it could not verify.
  if (!wishes.ignored.empty())
    machine.facts.prediction->skipped.push_back(ignored_packages(wishes.ignored));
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
          "Plan a new environment for a requirement such as tensorflow==1.14, a requirements.txt "
          "or an environment.yml")
      ->excludes(python);
  command->add_option_function<std::string>(
      "--gpu", [options](const std::string& name) { options->machine.gpu = gpu_named(name); },
      "Check for this GPU, such as A100, 'rtx 3090' or compute capability 8.6 (default: this "
      "machine's)");
  command->add_option_function<std::string>(
      "--driver",
      [options](const std::string& text) {
        options->machine.driver_cuda = cuda_of_typed_driver(text);
      },
      "Check for this version of the NVIDIA driver, such as 470.82 (default: this machine's)");
  command->add_option_function<std::string>(
      "--glibc", [options](const std::string& text) { options->machine.glibc = typed_glibc(text); },
      "Check for this version of glibc, such as 2.17 (default: this machine's)");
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
