// Each subcommand adds itself to the parser, and leaves its exit status in `status`.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "forensics/present/lines.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's.
class App;
}

namespace tfguard {

// Removes the job's command from a `run` command line and returns it, so that the parser never
// interprets the job's arguments.
std::vector<std::string> take_job(int& argc, char** argv);

void add_run_command(CLI::App& app, std::vector<std::string> job, int& status);
void add_report_command(CLI::App& app, int& status);
void add_doctor_command(CLI::App& app, int& status);
void add_fix_command(CLI::App& app, int& status);
void add_replay_command(CLI::App& app, int& status);
void add_diff_command(CLI::App& app, int& status);
void add_list_command(CLI::App& app);
void add_prune_command(CLI::App& app, int& status);
void add_export_command(CLI::App& app);
void add_explain_command(CLI::App& app);
void add_gpu_check_command(CLI::App& app);
void add_path_command(CLI::App& app);

// Thrown when a command cannot do its work. The message names the cause.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A Refusal whose causes have already been printed on stderr.
struct ExplainedRefusal : Refusal {
  ExplainedRefusal() : Refusal("see above") {}
};

// Returns a hint such as " Did you mean 'report'?", or an empty string if no choice is close.
std::string did_you_mean(std::string_view typed, const std::vector<std::string>& choices);

void complain(const std::string& message);
// Throws a Refusal if the text cannot be written completely to stdout.
void print(const std::string& text);
// Like print, but wraps and colours the text if stdout is a terminal.
void show(const Lines& lines);

constexpr const char* kRedactHelp =
    "Replace user names, host names, private folders and arguments with aliases";
constexpr const char* kJsonHelp = "Print one JSON object instead of text";

std::string shim_path();

}  // namespace tfguard
