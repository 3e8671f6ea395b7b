#include "shim/session/start_up.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/files.h"

namespace tfguard {
namespace {

constexpr size_t kMaxCommandBytes = 8192;

// Pages of this buffer use no memory until they are written.
constinit std::array<char, size_t{64} * 1024> storage{};
constinit size_t storage_used = 0;

// Each string is followed by a NUL.
constinit std::string_view environment_block;
constinit std::string_view command_block;
constinit std::optional<FileIdentity> stderr_identity;
constinit const char* stderr_path = "";
constinit pid_t first_pid = 0;

char* reserve(size_t bytes) {
  if (bytes <= storage.size() - storage_used)
    return storage.data() + std::exchange(storage_used, storage_used + bytes);
  void* const memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<char*>(memory);
}

std::string_view copy_strings(char** strings, size_t most_bytes) {
  size_t bytes = 0;
  for (char** string = strings; string && *string; ++string) bytes += std::strlen(*string) + 1;
  bytes = std::min(bytes, most_bytes);
  char* const block = reserve(bytes);
  if (!block) return {};
  for (size_t at = 0; at < bytes && *strings; ++strings)
    at += std::string_view(*strings).copy(block + at, bytes - at) + 1;
  return {block, bytes};
}

void remember_stderr_path() {
  constexpr size_t kLongestPath = 1024;
  char* const path = reserve(kLongestPath + 1);
  if (path && readlink("/proc/self/fd/2", path, kLongestPath) > 0) stderr_path = path;
}

std::vector<std::string> strings_in(std::string_view block) {
  if (block.ends_with('\0')) block.remove_suffix(1);
  return split(block, std::string_view("\0", 1));
}

}  // namespace

void remember_start_up() {
  static constinit bool is_done = false;
  if (is_done) return;
  is_done = true;
  const int saved_errno = errno;
  environment_block = copy_strings(environ, SIZE_MAX);
  stderr_identity = FileIdentity::of(STDERR_FILENO);
  if (stderr_identity && stderr_identity->has_path) remember_stderr_path();
  first_pid = getpid();
  errno = saved_errno;
}

void remember_command(char** arguments) {
  command_block = copy_strings(arguments, kMaxCommandBytes);
}

std::vector<std::string> start_up_environment() { return strings_in(environment_block); }

// A job that links CUDA starts its session before the shim's constructor receives the arguments.
Command start_up_command() {
  const std::string block = command_block.empty()
                                ? read_file("/proc/self/cmdline", kMaxCommandBytes).value_or("")
                                : std::string(command_block);
  Command command{strings_in(block), block.size() == kMaxCommandBytes};
  // Half of a secret no longer looks like one, so it would not be masked.
  if (command.is_cut) command.words.pop_back();
  return command;
}

std::optional<FileIdentity> FileIdentity::of(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) return std::nullopt;
  FileIdentity identity{status.st_dev, status.st_ino};
  // Of the devices, only a terminal is worth finding again.
  constexpr unsigned kPseudoTerminals = 136;
  identity.has_path = S_ISREG(status.st_mode) ||
                      (S_ISCHR(status.st_mode) && major(status.st_rdev) == kPseudoTerminals);
  if (S_ISREG(status.st_mode)) ioctl(descriptor, FS_IOC_GETVERSION, &identity.generation);
  return identity;
}

std::optional<FileIdentity> start_up_stderr() { return stderr_identity; }

const char* start_up_stderr_path() { return stderr_path; }

pid_t start_up_pid() { return first_pid; }

}  // namespace tfguard
