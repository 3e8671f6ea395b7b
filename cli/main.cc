#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "forensics/knowledge/finding_ids.h"
#include "forensics/trace/format.h"
#include "forensics/trace/redaction.h"
#include "kernels/check_plan.h"

namespace tfguard {

void complain(const std::string& message) {
  std::fputs(("tfguard: " + printable(message) + "\n").c_str(), stderr);
}

void print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) != 0) {
    throw Refusal("cannot write the output: " + errno_text(errno));
  }
}

void show(const Lines& lines) { print(styled_for(STDOUT_FILENO, lines)); }

std::string did_you_mean(std::string_view typed, const std::vector<std::string>& choices) {
  const std::string wanted = letters_and_digits(typed);
  std::pair<size_t, std::string> nearest(1 + wanted.size() / 3, "");
  for (const std::string& choice : choices) {
    const std::string name = letters_and_digits(choice);
    const size_t distance =
        wanted.size() >= 3 && name.starts_with(wanted) ? 1 : edit_distance(wanted, name);
    if (distance < nearest.first || (distance == nearest.first && nearest.second.empty()))
      nearest = {distance, choice};
  }
  return nearest.second.empty() ? "" : fmt::format(" Did you mean '{}'?", nearest.second);
}

namespace {

constexpr int kCannotWork = 2;

constexpr const char* kExamples = R"(Examples:
  LD_PRELOAD=$(tfguard path) python train.py   Watch a job, without editing it
  tfguard report                               Explain the latest job
  tfguard doctor ~/envs/old --gpu A100         Check an environment without running it
  tfguard diff yesterday/ today/               See what changed between two runs)";

std::string_view ptx_directive(std::string_view name) {
  std::string_view text = check_ptx();
  text.remove_prefix(text.find(name) + name.size());
  return text.substr(0, text.find('\n'));
}

std::vector<std::string> command_names(CLI::App& app) {
  std::vector<std::string> listed;
  for (const CLI::App* command : app.get_subcommands({})) listed.push_back(command->get_name());
  return listed;
}

[[noreturn]] void refuse_command(CLI::App& app, const std::string& typed) {
  const std::vector<std::string> listed = command_names(app);
  if (typed.starts_with("python") || is_present(typed))
    throw Refusal(
        fmt::format("there is no command '{}'. To watch a job, put 'run' first, as in: tfguard run "
                    "python train.py",
                    typed));
  if (std::ranges::count(names(Id{}), typed) != 0)
    throw Refusal(
        fmt::format("'{0}' is a finding. To read about it, run: tfguard explain {0}", typed));
  const std::string problem = typed.empty() ? "a command is needed."
                                            : fmt::format("there is no command '{}'.{}", typed,
                                                          did_you_mean(typed, listed));
  throw Refusal(fmt::format("{} The commands are {}. To see what they do, run: tfguard help",
                            problem, fmt::join(listed, ", ")));
}

[[noreturn]] void refuse_arguments(const CLI::App& command, const CLI::ParseError& error) {
  std::vector<std::string> options;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) options.push_back("--" + name);
  }
  std::string problem = std::string(error.what()) + ".";
  if (const size_t end = problem.find(": 1 required "); end != std::string::npos)
    problem = problem.substr(0, end) + " needs a value after it.";
  for (const std::string& word : command.remaining()) {
    if (!word.starts_with('-')) continue;
    const std::string name = word.substr(0, word.find('='));
    problem = fmt::format("there is no option '{}'.{}", name, did_you_mean(name, options));
    break;
  }
  throw Refusal(
      fmt::format("{} To see the options, run: tfguard help {}", problem, command.get_name()));
}

void add_help_command(CLI::App& app) {
  const auto topic = std::make_shared<std::string>();
  CLI::App* command = app.add_subcommand("help", "Show this help, or the help for one command");
  command->add_option("command", *topic, "The command to describe");
  command->callback([&app, topic] {
    const std::vector<std::string> listed = command_names(app);
    if (!topic->empty() && std::count(listed.begin(), listed.end(), *topic) == 0)
      refuse_command(app, *topic);
    // App::help would describe the command that is running, which is this one.
    print(topic->empty()
              ? app.get_formatter()->make_help(&app, app.get_name(), CLI::AppFormatMode::Normal)
              : app.get_subcommand(*topic)->help(app.get_name()));
  });
}

int run_command_line(int argc, char** argv) {
  CLI::App app("Shows which libraries a CUDA job really loads, and why the job fails.", "tfguard");
  app.set_version_flag(
      "--version",
      fmt::format("tfguard {}, trace format {}, PTX {} for {}", TFGUARD_VERSION, kTraceFormat,
                  ptx_directive(".version "), ptx_directive(".target ")));
  app.require_subcommand(1);
  int status = 0;
  add_run_command(app, take_job(argc, argv), status);
  add_report_command(app, status);
  add_list_command(app);
  add_doctor_command(app, status);
  add_fix_command(app, status);
  add_diff_command(app, status);
  add_export_command(app);
  add_prune_command(app, status);
  add_replay_command(app, status);
  add_explain_command(app);
  add_gpu_check_command(app);
  add_path_command(app);
  add_help_command(app);
  app.footer(kExamples);  // If set earlier, every subcommand would inherit the footer.
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    if (!app.get_subcommands().empty()) refuse_arguments(*app.get_subcommands().front(), error);
    refuse_command(app, argc > 1 ? argv[1] : "");
  }
  return status;
}

}  // namespace
}  // namespace tfguard

int main(int argc, char** argv) {
  try {
    return tfguard::run_command_line(argc, argv);
  } catch (const tfguard::ExplainedRefusal&) {
    return tfguard::kCannotWork;
  } catch (const std::exception& error) {
    const bool redacts = std::count(argv, argv + argc, std::string_view("--redact")) != 0;
    tfguard::complain(redacts ? tfguard::redacted(error.what()) : error.what());
    return tfguard::kCannotWork;
  }
}
