#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstring>
#include <memory>
#include <set>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "base/variables.h"
#include "cli/arguments.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/doctor/post_mortem.h"
#include "cli/fixer.h"
#include "cli/stall_watch.h"
#include "cli/terminal.h"
#include "cli/trace_report.h"
#include "forensics/configuration.h"
#include "forensics/launcher.h"
#include "forensics/present/phrases.h"
#include "forensics/settings.h"
#include "forensics/trace/folder.h"
#include "forensics/trace/outside_updates.h"
#include "forensics/trace/presence.h"

namespace tfguard {
namespace {

struct SettingOption {
  std::string variable;
  bool is_switch = false;
  std::string help;

  std::string flag() const {
    std::string text = "--" + lower_case(variable.substr(variable.find('_') + 1));
    std::replace(text.begin(), text.end(), '_', '-');
    return text;
  }
};

std::vector<SettingOption> setting_options() {
#define TFGUARD_OPTION(Type, member, initial, name, read, help) \
  {"TFGUARD_" name, std::is_same_v<Type, bool>, help},
  std::vector<SettingOption> options = {TFGUARD_SETTINGS(TFGUARD_OPTION)};
#undef TFGUARD_OPTION
  std::erase_if(options, [](const SettingOption& option) { return option.help.empty(); });
  return options;
}

void add_setting_option(CLI::App& command, const SettingOption& option) {
  const auto set = [option](const std::string& value) {
    if (const auto choices = Settings::choices_if_invalid(option.variable, value)) {
      throw Refusal(fmt::format("{} does not take '{}', so the job was not started. Use {}",
                                option.flag(), value, *choices));
    }
    setenv(option.variable.c_str(), value.c_str(), 1);
  };
  const std::string help = fmt::format("{} (sets {})", option.help, option.variable);
  if (option.is_switch) {
    command.add_flag_callback(
        option.flag(), [set] { set("1"); }, help);
  } else {
    command.add_option_function<std::string>(option.flag(), set, help);
  }
}

struct RunOptions {
  std::vector<std::string> command;
  bool no_report = false;
  bool fixes = false;
  std::optional<std::chrono::nanoseconds> stall_limit;
};

void prepend_to(const char* name, const std::string& entry) {
  const std::string old = variable(name);
  setenv(name, (old.empty() ? entry : entry + ":" + old).c_str(), 1);
}

// A program on musl dies if it loads a library for glibc. Only glibc's loader replaces $LIB, with a
// folder such as lib64, so only it can follow this path. The root folder is its own parent.
std::string only_for_glibc(const std::string& path) {
  return is_folder("/lib") ? "/$LIB/../../.." + path : path;
}

// The shim goes last in LD_PRELOAD, because ASan's runtime must be first.
void add_shim_to_preloads() {
  std::string shim = only_for_glibc(shim_path());
  if (shim.find_first_of(": ") != std::string::npos) {
    // LD_PRELOAD splits at spaces, but LD_LIBRARY_PATH does not.
    if (shim.find(':') != std::string::npos)
      throw Refusal("cannot preload " + shim_path() + ": move it to a path without a colon");
    prepend_to("LD_LIBRARY_PATH", folder_of(shim));
    shim = std::string(file_name(shim));
  }
  std::string list;
  for (const std::string& entry : split(variable("LD_PRELOAD"), ": ")) {
    if (!entry.empty() && file_name(entry) != file_name(shim)) list += entry + ":";
  }
  setenv("LD_PRELOAD", (list + shim).c_str(), 1);
}

// Finds the traces of one run, and reads the start of any other trace at most once.
class OwnTraces {
 public:
  OwnTraces(std::string folder, std::string run)
      : folder_(std::move(folder)), run_(std::move(run)) {
    for (std::string& path : traces_in(folder_)) seen_.insert(std::move(path));
  }

  const std::vector<std::string>& find() {
    for (const std::string& path : traces_in(folder_)) {
      if (seen_.contains(path)) continue;
      const std::optional<TraceHead> head = read_trace_head(path);
      if (head || !is_readable(path)) seen_.insert(path);
      if (head && head->process.run == run_) own_.push_back(path);
    }
    std::ranges::sort(own_);
    return own_;
  }

 private:
  std::string folder_;
  std::string run_;
  std::set<std::string> seen_;
  std::vector<std::string> own_;
};

// Records in the traces of a run how its command ended.
void finish_traces(const std::vector<std::string>& paths, const ChildEnd& child) {
  merge_local_copies(current_environment());
  Exit exit;
  if (WIFSIGNALED(child.wait_status)) exit.signal = WTERMSIG(child.wait_status);
  if (WIFEXITED(child.wait_status)) exit.status = WEXITSTATUS(child.wait_status);
  std::string ended_well;
  bool is_explained = false;
  for (const std::string& path : paths) {
    try {
      const Trace trace = read_trace(path);
      const Process& process = trace.facts.process;
      exit.is_own = has_our_pids(process) && process.pid == child.pid;
      // A process that outlives the command, perhaps on another host, is still writing.
      if (trace.is_closed || presence_of(trace) == Presence::kGone) {
        add_to_trace(path, exit);
        if (exit.status != 0 && has_our_pids(process)) {
          for (const Fact& fact : post_mortem(read_trace(path).facts)) add_to_trace(path, fact);
        }
      }
      if (trace.facts.activity.has_exited_well && !exit.is_own) {
        ended_well = path;
      } else {
        is_explained = true;
      }
    } catch (const UnreadableTrace&) {
      continue;  // The trace has been deleted.
    }
  }
  if (exit.status != 0 && !is_explained && !ended_well.empty())
    add_to_trace(ended_well, Exit{false, exit.status, exit.signal, true});
}

// Returns whether the job's own log has just ended with what a report would begin with.
bool has_log_said_it(const std::vector<std::string>& paths, const ShownProcesses& shown) {
  const std::vector<std::string> environment = current_environment();
  const Settings settings = Configuration::named_by(environment).settings_with(environment);
  if (!settings.log_file.empty() || settings.log_level == LogLevel::kOff ||
      !settings.ignore.empty())
    return false;
  return std::ranges::all_of(shown, [&](const auto& one) {
    const auto& [index, process] = one;
    const Facts& facts = process.trace.facts;
    const std::optional<Termination>& own = facts.activity.termination;
    const std::optional<Failure> failure = end_of(facts).failure;
    const bool is_logged = facts.ending && process.trace.gaps.empty() &&
                           !facts.driver.is_from_doctor &&
                           (!failure || (own && own->status == failure->status));
    // Other processes have written since, or a script has sent the log elsewhere.
    const bool is_last_word = paths.size() == 1 && facts.exit && facts.exit->is_own;
    if (!process.verdict)
      return (is_logged && settings.log_level >= LogLevel::kInfo) || paths.size() > 1;
    const bool is_shown =
        process.verdict->severity == Severity::kError || settings.log_level >= LogLevel::kWarn;
    return is_logged && is_shown && (is_last_word || process.verdict->details.empty());
  });
}

void report_on(const std::vector<std::string>& paths) {
  try {
    TraceSet traces({.paths = paths, .job = {}, .is_latest_job = true});
    traces.build_overview();
    const ShownProcesses shown = traces.read_again(traces.overview().worth_showing());
    if (has_log_said_it(paths, shown)) return;
    const ProcessReport* main = process_with_verdict(traces.overview(), shown);
    // The job's own error must stay in view.
    const Lines lines = main && main->verdict->details.empty() && main->verdict->is_beside_the_point
                            ? verdict_lines(*main->verdict)
                            : report_lines(traces, Depth::kBrief);
    std::fputs(((lines.size() > 1 ? "\n" : "") + styled_for(STDERR_FILENO, lines)).c_str(), stderr);
  } catch (const Refusal&) {
    complain("there is no report, because the job's traces were deleted");
  }
}

// Prints nothing if the folder is usable, because a job that never uses CUDA leaves no trace.
void explain_lack_of_traces(const std::string& folder) {
  std::string nearest = folder;
  while (!is_present(nearest) && nearest != folder_of(nearest)) nearest = folder_of(nearest);
  const int wanted = nearest == folder ? R_OK | W_OK | X_OK : W_OK | X_OK;
  const int error = !is_folder(nearest)                    ? ENOTDIR
                    : access(nearest.c_str(), wanted) == 0 ? 0
                                                           : errno;
  if (folder.empty()) {
    complain("there is no report, because HOME is not set. Name a folder for traces with --dir");
  } else if (error != 0) {
    complain(
        fmt::format("there is no report, because traces cannot be kept in {}: {}. Name "
                    "another folder with --dir",
                    folder, errno_text(error)));
  }
}

struct FinishedJob : ChildEnd {
  std::string folder;
  std::vector<std::string> traces;
};

FinishedJob run_job(const RunOptions& options) {
  const std::string run = new_run_id(current_environment());
  setenv("TFGUARD_RUN", run.c_str(), 1);
  const TraceFolder chosen = chosen_trace_folder(Configuration::named_by(current_environment()));
  // Passes an absolute path, because child processes may start in another working directory.
  if (!chosen.is_default) setenv("TFGUARD_DIR", chosen.path.c_str(), 1);
  const std::string folder = make_own_part_of(chosen.path);
  OwnTraces own(folder, run);

  std::optional<StallWatch> watch(options.stall_limit);
  const ChildEnd child =
      watch ? run_child(options.command, watch->period(), [&] { watch->look_at(own.find()); })
            : run_child(options.command);

  const std::vector<std::string> traces = own.find();
  finish_traces(traces, child);
  return {child, folder, traces};
}

// The job's end must not wait for tfguard's messages, if nobody reads them.
void never_block_on_stderr() {
  const auto write = [](void* /*unused*/, const char* text, size_t bytes) {
    write_unless_stuck(STDERR_FILENO, {text, bytes});
    return static_cast<ssize_t>(bytes);
  };
  FILE* const stream = fopencookie(nullptr, "w", {nullptr, write, nullptr, nullptr});
  if (stream && setvbuf(stream, nullptr, _IONBF, 0) == 0) stderr = stream;
}

int run(const RunOptions& options) {
  if (options.command.empty())
    throw Refusal("run needs a command, as in: tfguard run python train.py");
  never_block_on_stderr();
  const std::vector<std::string> applied =
      options.fixes ? apply_predicted_plan(options.command.front()) : std::vector<std::string>();
  add_shim_to_preloads();
  const FinishedJob job = run_job(options);
  if (!options.no_report) {
    job.traces.empty() ? explain_lack_of_traces(job.folder) : report_on(job.traces);
    const std::string& program = options.command.front();
    if (job.traces.empty() && job.wait_status != 0 && !job.was_signalled &&
        file_name(program).starts_with("python"))
      complain("the job failed before it used CUDA. To check its packages, run: tfguard doctor " +
               shell_quoted(program));
    if (WIFSIGNALED(job.wait_status))
      complain("the job " + ending_phrase({}, WTERMSIG(job.wait_status)));
  }
  show_how_to_keep(applied);
  return end_like_child(job.wait_status);
}

}  // namespace

std::vector<std::string> take_job(int& argc, char** argv) {
  if (argc < 2 || std::string_view(argv[1]) != "run") return {};
  const std::vector<SettingOption> options = setting_options();
  int end = 2;
  while (end < argc && argv[end][0] == '-' && std::string_view(argv[end]) != "--") {
    const auto takes_a_value = [&](const SettingOption& option) {
      return !option.is_switch && option.flag() == argv[end];
    };
    end += std::string_view(argv[end]) == "--stall" ||
                   std::any_of(options.begin(), options.end(), takes_a_value)
               ? 2
               : 1;
  }
  if (end >= argc) return {};
  char** const first = argv + end + (std::string_view(argv[end]) == "--" ? 1 : 0);
  return {first, argv + std::exchange(argc, end)};
}

void add_run_command(CLI::App& app, std::vector<std::string> job, int& status) {
  const auto options = std::make_shared<RunOptions>();
  options->command = std::move(job);
  CLI::App* command =
      app.add_subcommand("run", "Run a job with tfguard preloaded, and end with the verdict");
  for (const SettingOption& option : setting_options()) add_setting_option(*command, option);
  command->add_flag("--fix", options->fixes,
                    "Before the job starts, apply the doctor's plan if it only changes variables");
  command->add_option_function<std::string>(
      "--stall",
      [options](const std::string& typed) {
        options->stall_limit = duration_for("--stall", typed);
      },
      "Say where each thread is once the job has waited for CUDA this long, such as 10m");
  command->add_flag("--no-report", options->no_report,
                    "Print the log while the job runs, but no report at the end");
  command->footer(
      "Put the job's command after the options. tfguard exits with the job's status.\nExample:\n  "
      "tfguard run --fail-on error python train.py");
  command->callback([options, &status] { status = run(*options); });
}

}  // namespace tfguard
