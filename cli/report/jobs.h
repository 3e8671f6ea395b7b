// Gathers processes into jobs.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>

#include "cli/report/sighting.h"

namespace tfguard {

enum class JobState { kStalled, kFailed, kRunning, kUnknown, kStopped, kOk };
constexpr auto names(JobState /*tag*/) {
  return words("stalled", "failed", "running", "unknown", "stopped", "ok");
}

struct Job {
  // The error to fix first.
  struct Cause {
    Headline finding;
    std::string host;
    size_t process = 0;
    int64_t death_unix_ns = 0;
  };

  struct Rank {
    int64_t number = 0;
    std::string host;
    uint64_t collectives = 0;
    bool is_waiting = false;
    uint64_t launches = 0;
    int64_t end_unix_ns = INT64_MAX;  // Set only if it ended by itself.
  };

  std::string id;  // Empty if no launcher gave one.
  std::string task;
  std::string command;  // In short.
  std::vector<std::string> hosts;
  std::string death;  // Of the process that died first.
  int64_t death_unix_ns = INT64_MAX;
  std::string user;
  uint32_t user_id = 0;
  int64_t pid = 0;  // Of its first process.
  int64_t start_unix_ns = 0;
  int64_t end_unix_ns = 0;  // The latest time at which any of its processes is known to have run.
  size_t processes = 0;
  size_t example = 0;  // The index of the process that is most worth reading about.
  std::vector<Rank> ranks;
  std::unique_ptr<Cause> error;
  std::unique_ptr<Cause> stall;
  std::set<std::pair<std::string, int64_t>> ended;  // Pids, each with its pid_space().
  int64_t last_work_unix_ns = 0;
  int64_t stalled_unix_ns = 0;
  int64_t stalled_start_unix_ns = INT64_MAX;  // When the first of the stalled processes began.
  bool is_running = false;
  bool has_lost_process = false;
  bool is_interrupted = false;
  bool is_chosen = false;
  std::string recorded;       // Slurm's state, if that says more of a bad end than the traces do.
  bool has_open_end = false;  // A process has not said how it ended.

  std::string name() const;
  // Takes the state that Slurm has recorded, such as "TIMEOUT".
  void settle(const std::string& state, int64_t recorded_end_unix_ns);
  JobState state() const;
  // Returns null unless the job has an error, or is stalled.
  const Cause* cause() const;
  bool has_trouble() const { return cause() != nullptr; }
  size_t rank_count() const;
  // For a job that has stalled, returns the ranks that the others wait for.
  std::vector<Rank> ranks_behind() const;
  // Returns a sentence about those ranks, or an empty string.
  std::string who_is_behind() const;
};

class Jobs {
 public:
  // Returns the index of the job. Processes are numbered in the order in which they are added.
  size_t add(const Sighting& sighting);

  const std::deque<Job>& all() const { return jobs_; }
  std::deque<Job>& all() { return jobs_; }
  // Returns at most `limit` jobs: those in trouble first, and the newest first among equals.
  std::vector<const Job*> most_urgent(size_t limit) const;
  // Returns text such as "25 jobs of 4 users: 6 failed, 19 ok".
  std::string headline() const;

 private:
  struct Parent {
    size_t job;
    int64_t end_unix_ns;
  };

  size_t job_of(const Sighting& sighting, const std::string& user);

  std::deque<Job> jobs_;
  size_t processes_ = 0;
  std::map<std::string, size_t> by_id_;
  std::map<std::pair<std::string, int64_t>, Parent> by_pid_;  // Only for jobs without an id.
};

// Returns text such as "2026-03-01 09:30".
std::string local_time(int64_t unix_ns);

// The user's name, or else the number.
std::string user_of(const Process& process);

// Returns text such as "job 8812 of ann, started 2026-03-01 09:30".
std::string origin_line(const Process& process);

// Returns whether a user who types this id means that job.
bool is_job_meant(const std::string& typed, const std::string& id, const std::string& task);

}  // namespace tfguard
