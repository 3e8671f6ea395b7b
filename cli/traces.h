#pragma once

// Selects and reads the traces for a command.

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cli/report/overview.h"
#include "cli/trace_files.h"
#include "forensics/trace/redaction.h"

namespace tfguard {

constexpr std::chrono::minutes kUsualStallLimit(10);

struct Selection {
  std::vector<std::string> paths;  // Traces or their folders. Empty selects the latest job.
  std::string job;
  bool redacts = false;
  std::optional<int64_t> pid = {};
  std::string user = {};
  std::string host = {};  // Other processes are visited too, since they may be of the same job.
  std::optional<int64_t> since_unix_ns = {};
  bool wants_every_job = false;  // Without paths, and even if there is none.
  bool is_latest_job = false;    // TraceSet sets this, and so does `run` for its own job.
  std::chrono::nanoseconds stall_limit = kUsualStallLimit;
  // Set only for redaction. Selections that are shown together share it.
  std::shared_ptr<PrivateFolders> hidden = {};

  bool names_an_owner() const { return !job.empty() || pid || !user.empty(); }
};

// Reads a few traces at a time, and applies the rules to them.
class TraceSet {
 public:
  using Visit = std::function<void(const ProcessReport&)>;
  using Render = std::function<std::string(const ProcessReport&)>;
  using Glance = std::function<void(const Sighting&)>;

  explicit TraceSet(Selection selection);

  // Returns the number of trace files. The number of selected processes may be smaller.
  size_t size() const { return paths_.size(); }

  // Call one of the next four functions, once. Each reports unreadable and incomplete traces on
  // stderr, and throws a Refusal if there is no process to visit.
  void for_each(const Visit& visit);
  // `render` may run on any thread. `take` receives the texts in the order of the traces.
  void render_each(const Render& render, const std::function<void(const std::string&)>& take);
  // These two read only the summaries, where traces have them. `skim` builds no overview.
  void build_overview();
  void skim(const Glance& glance);

  const Selection& selection() const { return selection_; }
  bool is_redacted() const { return selection_.redacts; }
  // Returns false if no folder of traces could be listed, so that nothing can be counted.
  bool has_source() const { return has_source_; }
  const Overview& overview() const { return overview_; }
  // Reads these processes again, whole. The indices count the visited processes.
  ShownProcesses read_again(const std::vector<size_t>& indices) const;

 private:
  struct Reading;

  void find_private_folders();
  bool is_selected(const Process& process) const;
  bool is_on_host(const Process& process) const;
  bool is_recent(const Sighting& sighting) const;
  Trace load(const std::string& path) const;
  Reading read_one(const std::string& path, bool is_whole, const Render& render) const;
  void read_all(bool is_whole, const Render& render,
                const std::function<void(const Reading&)>& take);

  Selection selection_;
  std::vector<std::string> paths_;

  std::map<std::string, std::string> piped_;  // Saved by path: a pipe can be read only once.
  std::vector<size_t> visited_;               // Indices into paths_.
  Overview overview_;
  bool has_source_ = false;
};

// Reads as little of the trace as it can. Returns nullopt if it is unreadable.
std::optional<Sighting> sighting_at(const std::string& path);

// Adds a fact to the trace of a process that has ended, and judges the trace again.
void add_to_trace(const std::string& path, const Fact& fact);

// Notes whether the process is running or gone, and whether it has waited for longer than the
// limit.
void look_at_process(Trace& trace, std::chrono::nanoseconds stall_limit);

// Returns one report for each prediction, that is, for each framework in the environment.
// The reports are redacted unless `hidden` is null.
std::vector<ProcessReport> diagnose(std::vector<Facts> predictions, const PrivateFolders* hidden);

}  // namespace tfguard
