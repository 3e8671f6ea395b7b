#include "forensics/trace/folder.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>

#include "base/durations.h"
#include "base/files.h"
#include "base/variables.h"
#include "forensics/trace/format.h"

namespace tfguard {
namespace {

// Returns the owner of `path`, or of its nearest parent folder that exists.
uid_t owner_of(std::string path) {
  struct stat status {};
  while (stat(path.c_str(), &status) != 0 && path != folder_of(path)) path = folder_of(path);
  return status.st_uid;
}

std::string default_folder(Variables environment) {
  constexpr const char* kBelowHome = "/.local/state/tfguard";
  const std::string state = value_in(environment, "XDG_STATE_HOME").value_or("");
  const std::string home = value_in(environment, "HOME").value_or("");
  if (!state.starts_with('/') && home.empty()) return "";
  const std::string folder = state.starts_with('/') ? state + "/tfguard" : home + kBelowHome;
  // sudo can keep another user's HOME. If root created ~/.local there, that user's pip would break.
  const bool belongs_to_another_user =
      geteuid() == 0 && (owner_of(folder) != 0 || (!state.starts_with('/') && owner_of(home) != 0));
  return belongs_to_another_user ? std::string("/root") + kBelowHome : folder;
}

std::string user_folder_in(const std::string& folder) {
  return fmt::format("{}/user-{}", folder, geteuid());
}

// Another user could have made the folder first, or put a symlink in its place.
bool is_own_folder(const std::string& folder) {
  struct stat status {};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid();
}

// The umask must not keep the support group out. A later chmod would clear the set-group-id bit,
// and the job's threads share the umask. So a child makes the folder, unseen by the job's handlers.
void make_whatever_the_umask(const std::string& folder, mode_t mode) {
  const long child = syscall(SYS_clone, 0, nullptr, nullptr, nullptr, 0);
  if (child == 0) {
    umask(0);
    syscall(SYS_exit_group, mkdir(folder.c_str(), mode));
  }
  while (child > 0 && waitpid(static_cast<pid_t>(child), nullptr, __WCLONE) < 0 && errno == EINTR) {
  }
}

mode_t mode_for_folder_in(const std::string& parent) {
  return is_group_folder(parent) ? S_IRWXU | S_IRWXG : S_IRWXU;
}

}  // namespace

TraceFolder TraceFolder::chosen_by(Variables environment) {
  const std::string named = value_in(environment, "TFGUARD_DIR").value_or("");
  if (!named.empty()) return {typed_path(named, environment), false};
  return {absolute_path(default_folder(environment)), true};
}

std::string host_in_file_name(std::string host) {
  std::replace_if(
      host.begin(), host.end(), [](unsigned char c) { return !std::isalnum(c) && c != '.'; }, '-');
  return host;
}

std::string trace_name(const Process& process) {
  // The name holds seconds, not a date, because gmtime would initialise the time zone before the
  // job has set it.
  return fmt::format("{}.{:09}-{}-{}{}", process.start_unix_ns / kNsPerSecond,
                     process.start_unix_ns % kNsPerSecond, host_in_file_name(process.host),
                     process.pid, kTraceSuffix);
}

int make_trace_folder(const std::string& folder) {
  if (folder.empty()) return ENOENT;
  if (is_folder(folder)) return 0;
  const std::string parent = folder_of(folder);
  if (const int error = parent == folder ? 0 : make_trace_folder(parent)) return error;
  if (mkdir(folder.c_str(), mode_for_folder_in(parent)) == 0) return 0;
  if (errno != EEXIST) return errno;
  return is_folder(folder) ? 0 : ENOTDIR;
}

std::string own_part_of(const std::string& folder) {
  const std::string own = user_folder_in(folder);
  return !is_readable(folder) && is_own_folder(own) ? own : folder;
}

std::string make_own_part_of(const std::string& folder) {
  if (is_folder(folder) && !is_readable(folder) && !is_present(user_folder_in(folder)))
    make_whatever_the_umask(user_folder_in(folder), mode_for_folder_in(folder));
  return own_part_of(folder);
}

bool is_group_folder(const std::string& folder) {
  struct stat status {};
  return stat(folder.c_str(), &status) == 0 && (status.st_mode & S_ISGID) != 0;
}

std::vector<std::string> traces_in(const std::string& folder) {
  const std::string prefix = folder + "/";
  std::vector<std::string> paths;
  for (const std::string& name : list_folder(folder)) {
    if (name.ends_with(kTraceSuffix)) paths.push_back(prefix + name);
  }
  return paths;
}

}  // namespace tfguard
