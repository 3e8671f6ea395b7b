#include "cli/fix/workshop.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "base/variables.h"

namespace tfguard {
namespace {

constexpr const char* kMark = "/.tfguard-fix";

int mark(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  const int file = open((folder + kMark).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0)
    throw std::runtime_error(
        fmt::format("cannot write in {}: {}", folder, error ? error.message() : errno_text(errno)));
  return file;
}

}  // namespace

std::string find_conda() {
  for (const char* name : {"micromamba", "mamba", "conda"}) {
    if (std::string path = find_program(current_environment(), name); !path.empty())
      return absolute_path(path);
  }
  // After `conda init`, the command is a function of the shell.
  for (const char* name : {"MAMBA_EXE", "CONDA_EXE"}) {
    if (is_readable(variable(name))) return variable(name);
  }
  throw std::runtime_error(
      "this needs micromamba, mamba or conda, and none is on PATH. micromamba is one file and "
      "needs no root: see "
      "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html");
}

void check_folder(const std::string& folder) {
  if (is_present(folder) && !is_present(folder + kMark) &&
      (!is_folder(folder) || !list_folder(folder).empty()))
    throw std::runtime_error(folder + " is already in use. Give a new folder with --into");
  if (has_any(folder, {" ", ":", "\n", "\t", "$", "'", "\""}))
    throw std::runtime_error(
        "an environment does not work in a folder with a space, a colon, a quote or a $ in its "
        "path. "
        "Give another than " +
        shell_quoted(folder) + " with --into");
}

Workshop::Workshop(const std::string& folder) : folder_(folder), lock_(mark(folder)) {
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw std::runtime_error("another tfguard fix is working in " + folder);
  // Neither the old environment nor a project's settings for uv may reach the new one.
  std::filesystem::current_path(folder);
  for (const char* name : {"PYTHONPATH", "PYTHONHOME", "LD_PRELOAD", "VIRTUAL_ENV", "PIP_USER",
                           "PIP_TARGET", "PIP_PREFIX"})
    unsetenv(name);
  setenv("PYTHONNOUSERSITE", "1", 1);
}

void Workshop::remove(std::initializer_list<const char*> names) const {
  for (const char* name : names) std::filesystem::remove_all(folder_ + "/" + name);
}

void Workshop::begin(const std::string& step) {
  step_start_ = time(nullptr);
  std::fputs(("tfguard: " + printable(step) + "\n").c_str(), stderr);
}

ToolEnd Workshop::run(const std::vector<std::string>& command) const {
  const bool shows_time = isatty(STDERR_FILENO) != 0;
  std::ofstream file(log(), std::ios::app);
  file << "\n$";
  for (const std::string& word : command) file << ' ' << shell_quoted(word);
  file << '\n' << std::flush;
  ToolEnd end = run_tool(command, [&] {
    const time_t seconds = time(nullptr) - step_start_;
    if (shows_time)
      std::fputs(fmt::format("\r  {}:{:02}\r", seconds / 60, seconds % 60).c_str(), stderr);
  });
  if (shows_time) std::fputs("\033[K", stderr);
  file << end.output;
  return end;
}

std::string Workshop::must_run(const std::vector<std::string>& command) const {
  ToolEnd end = run(command);
  if (!end.is_success)
    throw StepFailure(
        fmt::format("{} failed: {}", file_name(command.front()), reason_in(end.output)));
  return std::move(end.output);
}

void Workshop::write(const std::string& name, const std::string& text) const {
  const std::string path = folder_ + "/" + name;
  std::filesystem::create_directories(folder_of(path));
  if (const int error = write_file(path, text, 0666); error != 0)
    throw std::runtime_error("cannot write " + path + ": " + errno_text(error));
}

std::string reason_in(const std::string& output) {
  constexpr size_t kLongest = 240;
  std::string reason;
  for (const std::string& raw : split(output, "\n")) {
    const std::string line = trimmed(raw);
    // uv gives its chain of reasons from the root on.
    if (const size_t at = line.find("Because "); at != std::string::npos) {
      const size_t end = std::min({line.find(" and you require"), line.find(" and only the"),
                                   line.find(", we can conclude"), at + kLongest});
      return line.substr(at + 8, end - at - 8);
    }
    if (has_any(lower_case(line), {"error", "critical", "cause:"}) ||
        (reason.empty() && !line.empty()))
      reason = line;
  }
  return reason.substr(0, kLongest);
}

}  // namespace tfguard
