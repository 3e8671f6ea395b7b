#pragma once

#include <atomic>
#include <map>
#include <string>
#include <utility>

#include "base/variables.h"
#include "forensics/facts/facts.h"
#include "forensics/trace/format.h"
#include "forensics/trace/presence.h"
#include "forensics/trace/recorder.h"

namespace tfguard {

// Writes the trace of one process. Only the recorder may be used without a lock. The writer keeps
// no descriptor open, because that would change the job's descriptor numbers. It never unmaps the
// trace, because calls can arrive until the process ends.
class TraceWriter {
 public:
  // If no file can be made in `folder`, the trace stays in memory and `problem` says why.
  TraceWriter(const std::string& folder, const Process& process, Variables environment);
  TraceWriter(const TraceWriter&) = delete;
  TraceWriter& operator=(const TraceWriter&) = delete;

  const std::string& path() const { return path_; }
  const std::string& problem() const { return problem_; }
  const TraceImage& image() const { return image_; }
  Recorder& recorder() { return recorder_; }

  // Returns nullopt unless a local copy is mapped instead of the trace.
  std::optional<LocalCopy> local_copy() const;

  // Each line is one encoded fact. A line that does not fit is counted as dropped.
  void append(std::string_view line);
  void replace_facts(const std::vector<std::string_view>& lines);
  size_t fact_bytes() const { return image_.header.fact_bytes; }
  void count_dropped_facts(size_t count) { image_.header.dropped_facts += count; }
  void count_lost_log_lines(uint32_t lines);

  // Returns the number under which calls of the function are recorded.
  uint32_t function_number(const std::string& name, uint32_t library, bool returns_status,
                           OutputKind output);

  void count_bad_output(uint64_t time_ns);
  void mark_findings(bool has_findings, bool has_errors);
  // Writes the image to the file, unless the file is mapped.
  void save() { note_error(try_to_save()); }
  // Packs the trace. A later change packs it again, without the summary.
  void mark_closed(std::string_view summary);

  // The remaining functions need no lock and allocate nothing, so a dying process can call them.
  // Those that mark change only memory.
  void mark_exit(int status);
  void mark_signal(int signal, const LabelRecord& place, Step step);
  void mark_load(std::string_view file);
  void mark_stopped_on(std::string_view finding);
  void mark_obedience() { image_.header.dismissal = Dismissal::kEnded; }
  void mark_handover(bool is_under_way) { image_.header.has_handed_over = is_under_way; }
  // Both return 0 or an errno value.
  int try_to_save();
  int pack_at_exit(std::string_view summary = {});

  // Where the file is not mapped, saves the counters and the last op as often as is cheap.
  void save_progress(uint64_t now_ns) {
    if (now_ns >= next_progress_ns_.load(std::memory_order_relaxed)) [[unlikely]]
      save_progress_now(now_ns);
  }

 private:
  static constexpr uint64_t kNever = UINT64_MAX;

  TraceImage& create(const std::string& folder, const Process& process, Variables environment);
  // Returns the offset for the next line.
  size_t put_line(size_t offset, std::string_view line);
  void publish_lines(size_t start, size_t end);
  void mark_ending(EndedBy how, int code);
  bool pack(std::string_view summary);
  void save_progress_now(uint64_t now_ns) noexcept;
  template <class Parts>
  int write_through(Parts for_each_part);
  void save_header();
  void note_error(int error);

  std::string path_;
  std::string temporary_path_;
  std::string problem_;
  bool is_mapped_ = false;
  std::atomic<bool> is_packed_ = false;
  std::string local_path_;               // The path of the mapped local copy, if there is one.
  std::atomic<bool> is_behind_ = false;  // A write has failed, so the file lacks something.
  std::atomic<uint64_t> next_progress_ns_ = kNever;
  uint64_t progress_debt_ns_ = 0;  // The time by which the job will have earned all saves so far.
  HeldFile mapped_file_;
  HeldFile unmapped_file_;
  TraceImage& image_;
  Recorder recorder_;
  std::map<std::pair<std::string, uint32_t>, uint32_t> function_numbers_;
};

}  // namespace tfguard
