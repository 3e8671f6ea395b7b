#include "cli/doctor/tool.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/files.h"

namespace tfguard {

ToolEnd run_tool(std::vector<std::string> command, const std::function<void()>& on_tick) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  std::array<int, 2> ends{};
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) return {false, "cannot start a process: " + errno_text(errno)};
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    execvp(words.front(), words.data());
    std::perror(words.front());
    _exit(127);
  }
  close(ends[1]);
  const FileDescriptor from_child(ends[0]);
  ToolEnd end;
  for (std::array<char, 4096> buffer;;) {
    if (on_tick) on_tick();
    if (pollfd wanted{from_child.get(), POLLIN, 0}; poll(&wanted, 1, 1000) <= 0) continue;
    const ssize_t bytes = read(from_child.get(), buffer.data(), buffer.size());
    if (bytes <= 0) break;
    end.output.append(buffer.data(), bytes);
  }
  int status = 0;
  end.is_success = waitpid(child, &status, 0) == child && status == 0;
  return end;
}

}  // namespace tfguard
