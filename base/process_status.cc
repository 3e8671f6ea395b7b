#include "base/process_status.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <charconv>

#include "base/files.h"

namespace tfguard {
namespace {

std::optional<ProcessStatus> read_status(const char* path) {
  const FileDescriptor file(open(path, O_RDONLY | O_CLOEXEC));
  std::array<char, 768> buffer;
  const ssize_t bytes = file ? read(file.get(), buffer.data(), buffer.size()) : -1;
  if (bytes <= 0) return std::nullopt;
  // The second field is the name, which can hold any character.
  std::string_view rest(buffer.data(), bytes);
  rest.remove_prefix(std::min(rest.rfind(')') + 2, rest.size()));
  if (rest.empty()) return std::nullopt;
  ProcessStatus status{rest.front()};
  for (int field = 4; rest.find(' ') != std::string_view::npos; ++field) {
    rest.remove_prefix(rest.find(' ') + 1);
    const auto take = [&](auto& number) { std::from_chars(rest.begin(), rest.end(), number); };
    if (field == 4) take(status.parent);
    if (uint64_t ticks = 0; field >= 14 && field <= 17) {
      take(ticks);
      status.cpu_ticks += ticks;
    }
    if (field == 20) take(status.threads);
    if (field == 22) take(status.start_ticks);
    if (field == 33) take(status.ignored);
    if (field == 34) take(status.caught);
  }
  return status;
}

}  // namespace

std::array<char, 32> proc_path(pid_t pid, const char* name) {
  std::array<char, 32> path{};
  fmt::format_to_n(path.data(), path.size() - 1, "/proc/{}/{}", pid, name);
  return path;
}

std::array<pid_t, 64> children_of(pid_t pid) {
  std::array<char, 512> buffer{};
  fmt::format_to(buffer.data(), "/proc/{0}/task/{0}/children", pid);
  const FileDescriptor file(open(buffer.data(), O_RDONLY | O_CLOEXEC));
  const char* at = buffer.data();
  const char* const end = at + std::max<ssize_t>(read(file.get(), buffer.data(), buffer.size()), 0);
  std::array<pid_t, 64> children{};
  for (pid_t& child : children) {
    if (at < end) at = std::from_chars(at, end, child).ptr + 1;
  }
  return children;
}

std::optional<ProcessStatus> ProcessStatus::of(pid_t pid) {
  return read_status(proc_path(pid, "stat").data());
}

std::optional<ProcessStatus> ProcessStatus::of_this_process() {
  return read_status("/proc/self/stat");
}

}  // namespace tfguard
