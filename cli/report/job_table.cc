#include "cli/report/job_table.h"

#include <fmt/format.h>

#include "base/durations.h"
#include "base/files.h"
#include "base/text.h"
#include "forensics/present/phrases.h"

namespace tfguard {
namespace {

Row titles() { return {"JOB", "USER", "START", "TIME", "STATE", "HOST", "COMMAND", "CAUSE"}; }

// Returns text such as "n07+3". The host with the fault matters most.
std::string hosts_of(const Job& job) {
  const std::string& host = job.cause() ? job.cause()->host : job.hosts.front();
  const std::string name = host.substr(0, host.find('.'));
  return job.hosts.size() == 1 ? name : fmt::format("{}+{}", name, job.hosts.size() - 1);
}

// Returns text such as "gpu-memory: OutOfMemoryError at train.py:12".
std::string cause_of(const Job& job) {
  if (!job.cause()) return "-";
  const Headline& finding = job.cause()->finding;
  std::string text(name_of(finding.id));
  if (!job.death.empty()) text += ": " + job.death.substr(job.death.rfind('.') + 1);
  return finding.line.empty() ? text : fmt::format("{} at {}", text, file_name(finding.line));
}

}  // namespace

Row job_row(const Job& job) {
  const int64_t end = job.is_running ? unix_now_ns() : job.end_unix_ns;
  const size_t ranks = job.rank_count();
  return {printable(job.name()),
          printable(job.user),
          local_time(job.start_unix_ns).substr(std::size("2026")),
          duration_text(std::chrono::nanoseconds(end - job.start_unix_ns)),
          std::string(name_of(job.state())),
          printable(hosts_of(job)),
          printable(ranks > 1 ? fmt::format("{}x {}", ranks, job.command) : job.command),
          printable(cause_of(job))};
}

// An id is never cut, since other commands take it.
JobTable::JobTable(const std::vector<const Job*>& jobs, size_t width) {
  columns_.make_room_for(titles());
  for (const Job* job : jobs) columns_.make_room_for(job_row(*job));
  constexpr size_t kUser = 1;
  constexpr size_t kHost = 5;
  constexpr size_t kCommand = 6;
  constexpr size_t kCause = 7;
  constexpr std::pair<size_t, size_t> kCuts[] = {
      {kCommand, 24}, {kUser, 13}, {kHost, 14}, {kCause, 44},   {kCommand, 16},
      {kCause, 32},   {kUser, 9},  {kHost, 8},  {kCommand, 10}, {kCause, 20}};
  for (const auto& [column, least] : kCuts) columns_.narrow(column, least, width);
}

std::string JobTable::heading() const { return columns_.line(titles()); }

}  // namespace tfguard
