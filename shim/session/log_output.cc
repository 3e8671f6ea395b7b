#include "shim/session/log_output.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/files.h"
#include "shim/session/job_stderr.h"
#include "shim/session/open_line.h"

namespace tfguard {
namespace {

// A broken pipe or a file size limit must not send the job a signal.
int write_without_signals(int file, std::string_view text) {
  sigset_t blocked;
  sigset_t original;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &blocked, &original);
  sigset_t already_pending;
  sigpending(&already_pending);

  int error = take_open_line(file) ? write_unless_stuck(file, "\n") : 0;
  if (error == 0) error = write_unless_stuck(file, text);
  const int raised = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
  if (raised != 0 && sigismember(&already_pending, raised) == 0) {
    const timespec now{};
    sigemptyset(&blocked);
    sigaddset(&blocked, raised);
    sigtimedwait(&blocked, nullptr, &now);
  }
  pthread_sigmask(SIG_SETMASK, &original, nullptr);
  return error;
}

int send_lines(int socket_type, int severity, std::string_view text) {
  const FileDescriptor channel(socket(AF_UNIX, socket_type | SOCK_CLOEXEC, 0));
  if (!channel) return errno;
  const timeval patience{1, 0};
  setsockopt(channel.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  const sockaddr_un address{AF_UNIX, "/dev/log"};
  if (connect(channel.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return errno;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    std::array<char, 2048> message;
    char* end = fmt::format_to_n(message.data(), message.size() - 1, "<{}>tfguard[{}]: {}",
                                 LOG_USER | severity, getpid(), line.substr(line.find(' ') + 1))
                    .out;
    // On a stream, a zero byte ends each message.
    if (socket_type == SOCK_STREAM) *end++ = '\0';
    if (send(channel.get(), message.data(), static_cast<size_t>(end - message.data()),
             MSG_NOSIGNAL) < 0)
      return errno;
  }
  return 0;
}

}  // namespace

int write_to_stderr(std::string_view text, Urgency urgency) {
  const int descriptor = find_stderr();
  if (urgency == Urgency::kMustBeSeen && is_nowhere(descriptor)) {
    if (const FileDescriptor original = reopen_original_stderr())
      return write_without_signals(original.get(), text);
  }
  return descriptor < 0 ? EBADF : write_without_signals(descriptor, text);
}

int append_to_file(const std::string& path, std::string_view text) {
  constexpr int kFlags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  const FileDescriptor file(open(path.c_str(), kFlags, 0666));
  return file ? write_without_signals(file.get(), text) : errno;
}

// glibc's syslog() would keep its socket open, and share its settings with the job.
int send_to_syslog(int severity, std::string_view text) {
  const int error = send_lines(SOCK_DGRAM, severity, text);
  return error == EPROTOTYPE ? send_lines(SOCK_STREAM, severity, text) : error;
}

}  // namespace tfguard
