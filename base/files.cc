#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <clocale>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace tfguard {
namespace {

std::string take_malloced_string(char* allocated) {
  const std::unique_ptr<char, void (*)(void*)> owner(allocated, std::free);
  return allocated ? allocated : "";
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  const int saved = errno;
  if (number_ >= 0) close(number_);
  errno = saved;
}

FileDescriptor FileDescriptor::open_for_reading(const std::string& path) {
  return FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

std::optional<std::string> read_file(const std::string& path, size_t limit) {
  const auto file = FileDescriptor::open_for_reading(path);
  if (!file) return std::nullopt;
  std::string content;
  while (content.size() < limit) {
    const size_t filled = content.size();
    content.resize(std::min(limit, std::max<size_t>(4096, 2 * filled)));
    const ssize_t got = read(file.get(), content.data() + filled, content.size() - filled);
    if (got < 0 && errno != EINTR) return std::nullopt;
    content.resize(filled + static_cast<size_t>(std::max<ssize_t>(got, 0)));
    if (got == 0) break;
  }
  return content;
}

std::vector<std::string> list_folder(const std::string& folder, int* error) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  if (error) *error = stream ? 0 : errno;
  while (const dirent* entry = stream ? readdir(stream.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::string real_path(const std::string& path) {
  return take_malloced_string(realpath(path.c_str(), nullptr));
}

std::string absolute_path(const std::string& path) {
  return path.empty() || path.starts_with('/') ? path : working_folder() + "/" + path;
}

std::string working_folder() { return take_malloced_string(getcwd(nullptr, 0)); }

std::string this_executable() { return real_path("/proc/self/exe"); }

bool is_folder(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_pipe(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode);
}

bool is_readable(const std::string& path) { return access(path.c_str(), R_OK) == 0; }

bool exceeds_file_limit(uint64_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes;
}

int write_file(const std::string& path, std::string_view content, unsigned mode) {
  if (exceeds_file_limit(content.size())) return EFBIG;
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode));
  if (!file) return errno;
  while (!content.empty()) {
    const ssize_t written = write(file.get(), content.data(), content.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) content.remove_prefix(static_cast<size_t>(written));
  }
  return 0;
}

int write_unless_stuck(int file, std::string_view text) {
  constexpr int kMaxWaitMs = 1000;
  static constinit bool is_reader_stuck = false;
  // A pipe that has any room takes this much without blocking.
  const size_t most_bytes = lseek(file, 0, SEEK_CUR) < 0 ? PIPE_BUF : text.size();
  while (!text.empty()) {
    pollfd writable{file, POLLOUT, 0};
    const int ready = poll(&writable, 1, is_reader_stuck ? 0 : kMaxWaitMs);
    if (ready < 0 && errno == EINTR) continue;
    is_reader_stuck = ready == 0;
    if (is_reader_stuck) return EAGAIN;
    // Other processes may write between two pieces, so each piece ends with a line.
    std::string_view piece = text.substr(0, most_bytes);
    if (const size_t end = piece.rfind('\n'); end != std::string_view::npos)
      piece = piece.substr(0, end + 1);
    const ssize_t written = write(file, piece.data(), piece.size());
    if (written < 0 && errno != EINTR && errno != EAGAIN) return errno;
    text.remove_prefix(static_cast<size_t>(std::max<ssize_t>(written, 0)));
  }
  return 0;
}

uint64_t file_size(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? static_cast<uint64_t>(status.st_size) : 0;
}

bool is_present(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0;
}

std::string why_unreadable(const std::string& path) {
  const int error = is_readable(path) ? EIO : errno;
  if (error == ELOOP) return "leads into a loop of symlinks";
  if (error != ENOENT) return "cannot be read: " + errno_text(error);
  std::string target(PATH_MAX, '\0');
  const ssize_t length = readlink(path.c_str(), target.data(), target.size());
  if (length <= 0) return "does not exist";
  return "is a dangling symlink to " + target.substr(0, static_cast<size_t>(length));
}

bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first {};
  struct stat second {};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> fields;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    fields.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return fields;
}

std::string trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kSpaces) + 1));
}

std::string lower_case(std::string text) {
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return text;
}

// Uses the C locale. In any other locale, glibc would read the job's environment to choose a
// translation.
std::string errno_text(int error) {
  static const locale_t english = newlocale(LC_ALL_MASK, "C", nullptr);
  return strerror_l(error, english);
}

std::string host_name() {
  utsname system{};
  return uname(&system) == 0 ? system.nodename : "";
}

}  // namespace tfguard
