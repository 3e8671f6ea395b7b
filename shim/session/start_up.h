// Keeps the environment, command and stderr that the process started with. A job can overwrite
// them, as setproctitle does, so they are copied before the job's own code runs. Copying calls no
// allocator and opens no file.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

namespace tfguard {

// Copies the environment, the pid and the identity of stderr. Only the first call has an effect.
void remember_start_up();
void remember_command(char** arguments);

std::vector<std::string> start_up_environment();

struct Command {
  std::vector<std::string> words;
  bool is_cut = false;
};

Command start_up_command();

struct FileIdentity {
  dev_t device = 0;
  ino_t inode = 0;
  long generation = 0;  // Distinguishes a new file from a deleted file with the same inode number.
  bool has_path = false;

  // Returns nullopt if the descriptor is closed.
  static std::optional<FileIdentity> of(int descriptor);
  bool operator==(const FileIdentity&) const = default;
};

std::optional<FileIdentity> start_up_stderr();
// Returns an empty string unless it was a file or a terminal.
const char* start_up_stderr_path();
// In a forked child, this is the pid of an ancestor.
pid_t start_up_pid();

}  // namespace tfguard
