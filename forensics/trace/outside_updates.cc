#include "forensics/trace/outside_updates.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <utility>

#include "base/files.h"
#include "base/variables.h"
#include "forensics/trace/codec.h"
#include "forensics/trace/folder.h"
#include "forensics/trace/packing.h"
#include "forensics/trace/presence.h"
#include "forensics/trace/reader.h"

namespace tfguard {
namespace {

bool write_at(const FileDescriptor& file, const void* bytes, size_t size, size_t offset) {
  return pwrite(file.get(), bytes, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

// A mapped trace is read-only. Its process may pack it at any moment, but does that by replacing
// the file, so an open image is never the packed trace.
FileDescriptor open_image(const char* path) {
  const FileDescriptor reader(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (fstat(reader.get(), &status) != 0) return FileDescriptor(-1);
  const bool is_read_only = (status.st_mode & S_IWUSR) == 0;
  if (is_read_only) fchmod(reader.get(), status.st_mode | S_IWUSR);
  int file = open(path, O_RDWR | O_CLOEXEC);
  if (is_read_only) fchmod(reader.get(), status.st_mode);
  PackedHeader start{};
  if (file >= 0 && (pread(file, &start, sizeof start, 0) != sizeof start ||
                    start.magic != kTraceMagic || start.format != kImageFormat))
    close(std::exchange(file, -1));
  return FileDescriptor(file);
}

void copy_to_trace(const LocalCopy& copy) {
  std::string image = read_file(copy.path).value_or("");
  if (image.size() != sizeof(TraceImage) || exceeds_file_limit(image.size())) return;
  image[offsetof(TraceHeader, is_mapped)] = 1;
  write_at(open_image(copy.destination.c_str()), image.data(), image.size(), 0);
}

// Several processes may do this at once. The trace keeps its age, which retention goes by.
bool replace_finished(const std::string& path, const TraceImage& image, std::string_view summary) {
  const std::string temporary =
      fmt::format("{}.{}{}{}", path, getpid(), kTraceSuffix, kTemporarySuffix);
  struct stat original {};
  if (stat(path.c_str(), &original) != 0 ||
      !replace_with_packed(path.c_str(), temporary.c_str(), image, summary))
    return false;
  const std::array times = {original.st_atim, original.st_mtim};
  utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  return true;
}

void merge_if_finished(const std::string& path) {
  const StoredImage stored = load_image(path);
  const Trace trace = interpret(path, stored);
  const std::optional<LocalCopy>& copy = trace.facts.local_copy;
  if (!copy || stored.is_cut() || presence_of(trace) != Presence::kGone) return;
  stored.image->header.is_mapped = stored.image->header.is_gone = 1;
  const bool is_deleted = !is_present(copy->destination) && errno == ENOENT;
  if (is_deleted || replace_finished(copy->destination, *stored.image, {})) unlink(path.c_str());
}

// The other ranks on this node must not be read one by one. Their names end with their pids.
bool is_of_a_live_process(std::string_view path) {
  const Version pid = Version::parse(path.substr(path.rfind('-') + 1));
  return pid.major_part() > 0 && kill(pid.major_part(), 0) == 0;
}

}  // namespace

std::vector<std::string> local_folders(Variables environment) {
  const std::string name = "/tfguard-" + std::to_string(geteuid());
  std::vector<std::string> folders = {"/tmp" + name, "/dev/shm" + name};
  if (const std::string chosen = value_in(environment, "TMPDIR").value_or("");
      chosen.starts_with('/'))
    folders.insert(folders.begin(), chosen + name);
  return folders;
}

bool is_private_folder(const std::string& folder) {
  struct stat status {};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void merge_local_copies(Variables environment, size_t limit) {
  for (const std::string& folder : local_folders(environment)) {
    for (const std::string& path :
         is_private_folder(folder) ? traces_in(folder) : std::vector<std::string>()) {
      if (is_of_a_live_process(path)) continue;
      if (limit-- == 0) return;
      try {
        merge_if_finished(path);
      } catch (const UnreadableTrace&) {
        continue;  // The process has not written its first record.
      }
    }
  }
}

void publish_stall(const Trace& trace, bool has_changed) {
  const uint64_t seen_ns = trace.facts.activity.stall_seen_ns;
  const std::optional<LocalCopy>& copy = trace.facts.local_copy;
  const auto mark = [&](const std::string& path) {
    write_at(open_image(path.c_str()), &seen_ns, sizeof seen_ns,
             offsetof(TraceHeader, stall_seen_ns));
  };
  if (copy) mark(copy->path);
  if (copy && has_changed) copy_to_trace(*copy);
  mark(trace.path);
}

void mark_dismissal(const char* path, Dismissal dismissal) {
  constexpr off_t kAt = offsetof(TraceHeader, dismissal);
  if (exceeds_file_limit(sizeof(TraceHeader))) return;
  const FileDescriptor file = open_image(path);
  // A second request must not undo the end that the first one has brought.
  if (Dismissal old{}; dismissal == Dismissal::kAsked &&
                       (pread(file.get(), &old, sizeof old, kAt) <= 0 || old != Dismissal::kNone))
    return;
  write_at(file, &dismissal, sizeof dismissal, kAt);
}

void pack_abandoned(const std::string& path, Presence presence) try {
  const StoredImage stored = load_image(path);
  if (presence == Presence::kGone) stored.image->header.is_gone = 1;
  if (!stored.is_cut() && !stored.is_damaged) replace_finished(path, *stored.image, {});
} catch (const UnreadableTrace&) {
  return;  // The trace has been deleted.
}

void append_to_trace(const std::string& path, const Fact& fact,
                     Assessment (*assess)(const Trace&)) try {
  const StoredImage stored = load_image(path);
  TraceImage& image = *stored.image;
  const std::string line = encode_fact(fact) + "\n";
  if (stored.is_cut() || stored.is_damaged ||
      image.header.fact_bytes + line.size() > image.facts.size())
    return;
  image.header.fact_bytes += line.copy(&image.facts[image.header.fact_bytes], line.size());
  image.header.is_gone = 1;
  const Assessment assessment = assess(interpret(path, stored));
  image.header.has_findings = assessment.has_findings;
  image.header.is_free_of_errors = !assessment.has_errors;
  replace_finished(path, image, assessment.summary);
} catch (const UnreadableTrace&) {
  return;  // The trace has been deleted.
}

}  // namespace tfguard
