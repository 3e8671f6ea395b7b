#include "shim/session/open_line.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>

#include "shim/interpose/bound_slots.h"

namespace tfguard {
namespace {

// Each is the number of the latest write to stdout or stderr, negative if that ended its line.
constinit std::array<std::atomic<int64_t>, STDERR_FILENO + 1> latest_writes{};
constinit std::atomic<int64_t> writes = 0;

ssize_t followed_write(int file, const void* text, size_t size) {
  const ssize_t written = write(file, text, size);
  if (written > 0 && (file == STDOUT_FILENO || file == STDERR_FILENO))
    latest_writes[file] =
        static_cast<const char*>(text)[written - 1] == '\n' ? -++writes : ++writes;
  return written;
}

bool ends_inside_a_line(int file, off_t size) {
  std::array<char, 32> path{};
  std::snprintf(path.data(), path.size(), "/proc/self/fd/%d", file);
  const int reader = open(path.data(), O_RDONLY | O_CLOEXEC);
  char last = '\n';
  const bool is_read = pread(reader, &last, 1, size - 1) == 1;
  if (reader >= 0) close(reader);
  return is_read && last != '\n';
}

}  // namespace

void follow_writes_of(const LoadedObject& object) {
  rebind_slots(object, {1, UINTPTR_MAX}, [](void* address, const char* name) {
    return std::strcmp(name, "write") == 0 ? reinterpret_cast<void*>(&followed_write) : address;
  });
}

bool take_open_line(int file) {
  struct stat own {};
  if (fstat(file, &own) != 0) return false;
  if (S_ISREG(own.st_mode)) return own.st_size > 0 && ends_inside_a_line(file, own.st_size);
  // What goes into a pipe often reaches the same terminal, through a program such as tee.
  const bool is_terminal = isatty(file) != 0;
  int64_t latest = 0;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat other {};
    if (latest_writes[stream] == 0 || fstat(stream, &other) != 0) continue;
    const bool is_same = other.st_dev == own.st_dev && other.st_ino == own.st_ino;
    if (!is_same && !(is_terminal && S_ISFIFO(other.st_mode))) continue;
    const int64_t number = latest_writes[stream].exchange(0);
    if (std::abs(number) > std::abs(latest)) latest = number;
  }
  return latest > 0;
}

}  // namespace tfguard
