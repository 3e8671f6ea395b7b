// The new folder, and the tools that work in it.
#pragma once

#include <stdexcept>

#include "base/files.h"
#include "cli/doctor/tool.h"

namespace tfguard {

// A step has failed. Another route may still work.
struct StepFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Returns the path of micromamba, mamba or conda. Throws a std::runtime_error that says how to get
// one.
std::string find_conda();
// Throws a std::runtime_error unless the folder is new, empty, or one that `fix` has begun.
void check_folder(const std::string& folder);

class Workshop {
 public:
  // Takes the folder for this process.
  explicit Workshop(const std::string& folder);

  const std::string& folder() const { return folder_; }
  std::string prefix() const { return folder_ + "/env"; }
  std::string python() const { return prefix() + "/bin/python"; }
  std::string log() const { return folder_ + "/fix.log"; }

  // Names the step on stderr. On a terminal, its time then counts up.
  void begin(const std::string& step);
  // The command and its output go to the log.
  ToolEnd run(const std::vector<std::string>& command) const;
  // As `run`, but throws a StepFailure with the tool's reason.
  std::string must_run(const std::vector<std::string>& command) const;
  void write(const std::string& name, const std::string& text) const;
  void remove(std::initializer_list<const char*> names) const;

 private:
  std::string folder_;
  FileDescriptor lock_;
  time_t step_start_ = 0;
};

// Returns the line of a tool's output that says why it failed.
std::string reason_in(const std::string& output);

}  // namespace tfguard
