#pragma once

// The report formats. A report may cover more processes than fit in memory, so it consists of an
// overview and a separate part for each process.

#include <string>
#include <vector>

#include "forensics/present/presentation.h"
#include "forensics/trace/reader.h"

namespace tfguard {

struct ProcessReport : Presentation {
  Trace trace;
};

class Overview;

// The verdict and a line for each other finding, or else all the evidence.
enum class Depth { kBrief, kFull };

Lines process_lines(const ProcessReport& process, Depth depth);
Lines overview_lines(const Overview& overview, Depth depth);

// Formats a prediction: a table of the libraries that are needed and found, then the findings.
Lines diagnosis_lines(const ProcessReport& process);

// Produces one JSON object in pieces, which the caller prints in order.
class JsonReport {
 public:
  // With many processes, the JSON is compact and lists only the last calls of each process.
  explicit JsonReport(size_t processes);

  std::string render(const ProcessReport& process) const;
  std::string add(const std::string& rendered);
  std::string finish(const Overview& overview) const;

 private:
  bool is_brief_;
  bool is_empty_ = true;
};

// Each process comes with its index in the overview.
using ShownProcesses = std::vector<std::pair<size_t, ProcessReport>>;

// Returns the process whose verdict stands for the whole report, or null if there are several jobs.
const ProcessReport* process_with_verdict(const Overview& overview, const ShownProcesses& shown);

// The table of a page on many jobs has at most this many rows.
constexpr size_t kMaxJobsOnPage = 100;

// Returns a self-contained page without scripts.
std::string report_html(const Overview& overview, const ShownProcesses& shown, bool is_redacted);

// Returns one line of JSON for each event.
std::string event_lines(const ProcessReport& process);

// Produces Chrome's trace event format, which Perfetto opens. The caller prints the pieces in
// order.
class Timeline {
 public:
  std::string add(const ProcessReport& process);
  static std::string finish();

 private:
  size_t processes_ = 0;
  int64_t origin_unix_ns_ = 0;
};

}  // namespace tfguard
