#include "forensics/trace/writer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <new>

#include "base/files.h"
#include "forensics/trace/codec.h"
#include "forensics/trace/folder.h"
#include "forensics/trace/outside_updates.h"
#include "forensics/trace/packing.h"

namespace tfguard {
namespace {

// On network and copy-on-write file systems, a write to mapped memory can need new disk space even
// in a preallocated file. A full disk would then kill the job with SIGBUS.
bool is_safe_to_map(int file) {
  constexpr long kXfsMagic = 0x58465342;
  constexpr long kOverlayMagic = 0x794c7630;
  struct statfs system {};
  return fstatfs(file, &system) == 0 &&
         (system.f_type == EXT4_SUPER_MAGIC || system.f_type == kXfsMagic ||
          system.f_type == TMPFS_MAGIC || system.f_type == kOverlayMagic);
}

// Returns 0 or an errno value.
int reserve_space(int file) {
  if (exceeds_file_limit(sizeof(TraceImage))) return EFBIG;
  return posix_fallocate(file, 0, sizeof(TraceImage));
}

TraceImage* map_image(int flags, int file) {
  void* memory = mmap(nullptr, sizeof(TraceImage), PROT_READ | PROT_WRITE, flags, file, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<TraceImage*>(memory);
}

// The job would die of SIGBUS if someone emptied a file that it has mapped, so it is read-only.
TraceImage* map_file(int file, mode_t readers) {
  TraceImage* const image = is_safe_to_map(file) ? map_image(MAP_SHARED, file) : nullptr;
  fchmod(file, image ? readers : readers | S_IWUSR);
  return image;
}

TraceImage* map_local_copy(const std::string& name, Variables environment, std::string& path) {
  constexpr size_t kMaxMerged = 16;
  merge_local_copies(environment, kMaxMerged);
  for (const std::string& folder : local_folders(environment)) {
    mkdir(folder.c_str(), S_IRWXU);
    if (!is_private_folder(folder)) continue;
    path = std::string(folder).append("/").append(name);
    const FileDescriptor file(
        open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!file) continue;
    if (TraceImage* image =
            reserve_space(file.get()) == 0 ? map_file(file.get(), S_IRUSR) : nullptr)
      return image;
    unlink(path.c_str());
  }
  path.clear();
  return nullptr;
}

}  // namespace

TraceWriter::TraceWriter(const std::string& folder, const Process& process, Variables environment)
    : image_(create(folder, process, environment)), recorder_(image_) {
  image_.header.magic = kTraceMagic;
  image_.header.format = kImageFormat;
  image_.header.is_mapped = is_mapped_ ? 1 : 0;
  function_number("(other functions)", ~0U, false, OutputKind::kNone);
  mapped_file_.hold(is_mapped_ ? path_ : local_path_, HeldFile::Lock::kYes);
  image_.header.locked_inode = mapped_file_.locked_inode();
  append(encode_fact(process));
  if (path_.empty()) return;
  temporary_path_ = path_;
  path_.resize(path_.size() - kTemporarySuffix.size());
  if (rename(temporary_path_.c_str(), path_.c_str()) != 0) path_ = temporary_path_;
  if (is_mapped_) return;
  unmapped_file_.hold(path_, HeldFile::Lock::kNo);
  next_progress_ns_ = 0;
}

std::optional<LocalCopy> TraceWriter::local_copy() const {
  return local_path_.empty() ? std::nullopt : std::optional(LocalCopy{local_path_, path_});
}

TraceImage& TraceWriter::create(const std::string& folder, const Process& process,
                                Variables environment) {
  const std::string path = folder + "/" + trace_name(process) + std::string(kTemporarySuffix);
  int error = make_trace_folder(folder);
  const FileDescriptor file(
      error != 0 ? -1
                 : open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (error == 0) error = file ? reserve_space(file.get()) : errno;

  TraceImage* image = nullptr;
  if (error == 0) {
    path_ = path;
    image = map_file(file.get(), is_group_folder(folder) ? S_IRUSR | S_IRGRP : S_IRUSR);
  } else {
    problem_ = fmt::format("cannot write a trace in {}: {}", folder, errno_text(error));
    if (file) unlink(path.c_str());
  }
  is_mapped_ = image != nullptr;
  if (!image && error == 0) image = map_local_copy(trace_name(process), environment, local_path_);
  if (!image) image = map_image(MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (!image) throw std::bad_alloc();
  return *image;
}

// Calls `for_each_part(write)`, where `write(start, bytes)` copies a part of the image to the file.
// Returns 0 or an errno value.
template <class Parts>
int TraceWriter::write_through(Parts for_each_part) {
  if (is_mapped_ || is_packed_ || path_.empty()) return 0;
  // The job can lower its file size limit at any time.
  const bool is_allowed = !exceeds_file_limit(sizeof image_);
  const int file = is_allowed ? open(path_.c_str(), O_WRONLY | O_CLOEXEC) : -1;
  int error = !is_allowed ? EFBIG : file < 0 ? errno : 0;
  const auto write = [&](const void* start, size_t bytes) {
    const auto offset = static_cast<const char*>(start) - reinterpret_cast<const char*>(&image_);
    const ssize_t written = error == 0 ? pwrite(file, start, bytes, offset) : 0;
    // A short write means ENOSPC but does not set errno.
    if (error == 0 && written != static_cast<ssize_t>(bytes)) error = written < 0 ? errno : ENOSPC;
  };
  // Someone else may have emptied or packed the file.
  if (is_behind_.exchange(false) || lseek(file, 0, SEEK_END) != sizeof image_) {
    write(&image_, sizeof image_);
  } else {
    for_each_part(write);
  }
  // A network file system may report a full disk only now.
  if (file >= 0 && close(file) != 0 && error == 0) error = errno;
  if (error != 0) is_behind_ = true;
  return error;
}

int TraceWriter::try_to_save() {
  if (is_packed_) pack({});
  return write_through([&](auto write) { write(&image_, sizeof image_); });
}

void TraceWriter::save_header() {
  if (is_packed_) pack({});
  note_error(write_through([&](auto write) { write(&image_.header, sizeof image_.header); }));
}

void TraceWriter::note_error(int error) {
  if (error == 0) return;
  problem_ = fmt::format("cannot write to {}: {}", path_, errno_text(error));
  if (!local_path_.empty() && error != ENOENT)
    problem_ += ". The whole trace is on this node, in " + local_path_;
}

// It leaves out the calls, because one that has begun would look stuck until the next save.
void TraceWriter::save_progress_now(uint64_t now_ns) noexcept {
  // Saving may take a thousandth of the time, and unused time is kept for a while.
  constexpr uint64_t kTimeShare = 1000;
  constexpr uint64_t kLongestCreditNs = 5'000'000'000;
  const uint64_t due_ns = next_progress_ns_.exchange(kNever);
  if (due_ns == kNever) return;
  const int saved_errno = errno;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  write_through([&](auto write) {
    const TraceHeader& header = image_.header;
    const size_t functions = std::min(header.functions, kFunctions);
    write(image_.functions.data(), functions * sizeof(FunctionRecord));
    for (uint32_t shard = 0; shard < std::min(header.threads, kCountShards); ++shard)
      write(image_.call_counts[shard].data(), functions * sizeof(uint64_t));
    write(&header, sizeof header);
    for (const RingHead& head : header.ring_heads) {
      if (head.last_op != 0)
        write(&image_.site_labels[head.last_op % kSiteLabels], sizeof(LabelRecord));
    }
  });
  pthread_setcancelstate(cancel_state, nullptr);
  errno = saved_errno;
  progress_debt_ns_ =
      std::max(progress_debt_ns_, now_ns) + kTimeShare * (recorder_.now_ns() - now_ns);
  next_progress_ns_ = progress_debt_ns_ - std::min(progress_debt_ns_, kLongestCreditNs);
}

size_t TraceWriter::put_line(size_t offset, std::string_view line) {
  if (offset + line.size() >= image_.facts.size()) {
    ++image_.header.dropped_facts;
    return offset;
  }
  offset += line.copy(&image_.facts[offset], line.size());
  image_.facts[offset] = '\n';
  return offset + 1;
}

void TraceWriter::publish_lines(size_t start, size_t end) {
  std::atomic_ref(image_.header.fact_bytes).store(static_cast<uint32_t>(end));
  if (is_packed_) pack({});
  note_error(write_through([&](auto write) {
    write(image_.facts.data() + start, end - start);
    write(&image_.header, sizeof image_.header);
  }));
}

void TraceWriter::append(std::string_view line) {
  publish_lines(fact_bytes(), put_line(fact_bytes(), line));
}

// Lines move one at a time, and only towards the start. If the process is killed meanwhile, some
// facts appear twice and at most one is damaged.
void TraceWriter::replace_facts(const std::vector<std::string_view>& lines) {
  size_t end = 0;
  for (const std::string_view line : lines) end = put_line(end, line);
  publish_lines(0, end);
}

void TraceWriter::count_lost_log_lines(uint32_t lines) {
  if (lines == 0) return;
  image_.header.lost_log_lines += lines;
  save_header();
}

uint32_t TraceWriter::function_number(const std::string& name, uint32_t library,
                                      bool returns_status, OutputKind output) {
  const uint32_t next = image_.header.functions;
  const auto [entry, is_new] =
      function_numbers_.try_emplace({name, library}, next < kFunctions ? next : 0);
  if (is_new && next < kFunctions) {
    FunctionRecord& record = image_.functions[next];
    name.copy(record.name.data(), record.name.size() - 1);
    record.library = library;
    record.returns_status = returns_status ? 1 : 0;
    record.output = output;
    std::atomic_ref(image_.header.functions).store(next + 1);
  }
  return entry->second;
}

void TraceWriter::count_bad_output(uint64_t time_ns) {
  TraceHeader& header = image_.header;
  auto& counts = header.bad_outputs;
  if (header.bad_span_ns == 0) header.bad_span_ns = 1'000'000;
  for (; time_ns / header.bad_span_ns >= kBadSpans; header.bad_span_ns *= 2) {
    for (size_t i = 0; i < kBadSpans; ++i)
      counts[i] = i < kBadSpans / 2 ? counts[2 * i] + counts[2 * i + 1] : 0;
  }
  ++counts[time_ns / header.bad_span_ns];
}

void TraceWriter::mark_findings(bool has_findings, bool has_errors) {
  TraceHeader& header = image_.header;
  if (header.has_findings == has_findings && header.is_free_of_errors != has_errors) return;
  if (header.ending_code != 0) return;
  header.has_findings = has_findings;
  header.is_free_of_errors = !has_errors;
  save_header();
}

void TraceWriter::mark_exit(int status) { mark_ending(EndedBy::kExit, status & 0xff); }

void TraceWriter::mark_signal(int signal, const LabelRecord& place, Step step) {
  image_.header.ending_place = place;
  image_.header.ending_step = step;
  mark_ending(EndedBy::kSignal, signal);
}

void TraceWriter::mark_load(std::string_view file) {
  TraceHeader& header = image_.header;
  header.latest_load = {};
  file.copy(header.latest_load.data(), header.latest_load.size());
  header.latest_load_ns = recorder().now_ns();
}

void TraceWriter::mark_stopped_on(std::string_view finding) {
  finding.copy(image_.header.stopped_on.data(), image_.header.stopped_on.size());
}

void TraceWriter::mark_ending(EndedBy how, int code) {
  TraceHeader& header = image_.header;
  header.ending_code = code;
  std::atomic_ref(header.ended_by).store(how);
  if (code == 0 || (how == EndedBy::kExit && is_answer_to(header.dismissal, code))) return;
  header.has_findings = 1;
  header.is_free_of_errors = 0;
}

bool TraceWriter::pack(std::string_view summary) {
  // NFS would keep a replaced file under another name for as long as it is held.
  unmapped_file_.release();
  if (path_.empty() ||
      !replace_with_packed(path_.c_str(), temporary_path_.c_str(), image_, summary))
    return false;
  is_packed_ = true;
  return true;
}

// The local copy stays until the trace has all that it holds, or has been deleted.
int TraceWriter::pack_at_exit(std::string_view summary) {
  const int error = pack(summary) ? 0 : try_to_save();
  if (!local_path_.empty() && (error == 0 || error == ENOENT)) unlink(local_path_.c_str());
  return error;
}

void TraceWriter::mark_closed(std::string_view summary) {
  recorder_.note_elapsed(recorder_.now_ns());
  image_.header.is_closed = 1;
  note_error(pack_at_exit(summary));
}

}  // namespace tfguard
