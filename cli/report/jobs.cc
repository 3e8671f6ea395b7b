#include "cli/report/jobs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pwd.h>

#include <algorithm>
#include <ctime>
#include <mutex>
#include <set>

#include "base/durations.h"
#include "base/text.h"
#include "cli/report/short_command.h"
#include "forensics/launcher.h"
#include "forensics/present/phrases.h"

namespace tfguard {
namespace {

// Any other error says more than the mere failure, and a consequence less than its cause.
auto rank_as_cause(const Headline& finding) {
  return std::pair(finding.cause || finding.id == Id::kJobFailed, finding.id);
}

// The first death says most. A launcher dies after the rank whose death it reports.
int64_t time_of_death(const Sighting& sighting) {
  return sighting.is_commands_death ? INT64_MAX - 1 : sighting.last_seen_unix_ns();
}

void note_error(const Sighting& sighting, const Headline& finding, size_t process,
                std::unique_ptr<Job::Cause>& cause) {
  const int64_t death = finding.id == Id::kJobFailed ? time_of_death(sighting) : 0;
  if (cause && std::pair(rank_as_cause(cause->finding), cause->death_unix_ns) <=
                   std::pair(rank_as_cause(finding), death))
    return;
  cause = std::make_unique<Job::Cause>(Job::Cause{finding, sighting.process.host, process, death});
  // A fault of the setup has no line or card of its own, but what it led to may have.
  Headline& kept = cause->finding;
  for (const Headline& other : sighting.findings) {
    if (other.cause != kept.id) continue;
    if (kept.line.empty()) kept.line = other.line;
    if (!kept.card) kept.card = other.card;
  }
  if (!kept.card && sighting.used_cards.size() == 1) kept.card = sighting.used_cards.front();
  kept.subject = {};
}

// A helper that never computed is often killed when its parent has finished.
bool is_lost(const Sighting& sighting, const Job& job) {
  const Process& process = sighting.process;
  const auto has_ended = [&](int64_t pid) {
    return job.ended.contains({process.pid_space(), pid});
  };
  return sighting.liveness == Liveness::kUnknown ||
         (sighting.liveness == Liveness::kVanished &&
          std::ranges::none_of(process.parent_and_ancestors(), has_ended));
}

auto progress_of(const Job::Rank& rank) {
  return std::tuple(rank.collectives, rank.is_waiting, rank.launches);
}

// A rank's helper processes have its number too, and do less than it does.
std::vector<Job::Rank> distinct(std::vector<Job::Rank> ranks) {
  std::ranges::sort(ranks, [](const Job::Rank& a, const Job::Rank& b) {
    return std::pair(a.number, progress_of(b)) < std::pair(b.number, progress_of(a));
  });
  ranks.erase(std::unique(ranks.begin(), ranks.end(),
                          [](const auto& a, const auto& b) { return a.number == b.number; }),
              ranks.end());
  return ranks;
}

// The ranks of an earlier step of the job have no part in a stall.
std::vector<Job::Rank> ranks_in_stall(const Job& job) {
  std::vector<Job::Rank> ranks = job.ranks;
  std::erase_if(
      ranks, [&](const Job::Rank& rank) { return rank.end_unix_ns < job.stalled_start_unix_ns; });
  return distinct(std::move(ranks));
}

}  // namespace

std::string local_time(int64_t unix_ns) {
  const time_t seconds = unix_ns / kNsPerSecond;
  tm local{};
  std::array<char, 32> text{};
  localtime_r(&seconds, &local);
  strftime(text.data(), text.size(), "%F %R", &local);
  return text.data();
}

std::string Job::name() const {
  return !task.empty() ? task : id.empty() ? fmt::format("pid {}", pid) : id;
}

void Job::settle(const std::string& state, int64_t recorded_end_unix_ns) {
  const bool is_stopped = matches_any("CANCELLED PREEMPTED REQUEUED", state);
  const bool goes_on = matches_any("RUNNING COMPLETING SUSPENDED", state);
  if (!is_stopped && !goes_on &&
      !matches_any("COMPLETED FAILED *_FAIL TIMEOUT DEADLINE OUT_OF_MEMORY", state))
    return;
  has_lost_process = false;
  is_running = goes_on;
  if (goes_on) return;
  end_unix_ns = std::max(end_unix_ns, recorded_end_unix_ns);
  if (state == "COMPLETED") return;
  // Slurm ends a job with these signals.
  const bool is_slurms_doing = death.empty() || matches_any("SIGTERM SIGKILL", death);
  if (is_slurms_doing) recorded = state;
  if (is_stopped) {
    is_interrupted = true;
    if (error && error->finding.id == Id::kJobFailed && is_slurms_doing) error.reset();
    return;
  }
  if (is_slurms_doing) death = state;
  if (has_trouble()) return;
  error = std::make_unique<Cause>(Cause{{}, hosts.front(), example});
  error->finding.id = Id::kJobFailed;
  error->finding.summary = "Slurm recorded the job's end as " + state;
}

const Job::Cause* Job::cause() const {
  return error ? error.get() : last_work_unix_ns <= stalled_unix_ns ? stall.get() : nullptr;
}

JobState Job::state() const {
  if (is_running)
    return stall && last_work_unix_ns <= stalled_unix_ns ? JobState::kStalled : JobState::kRunning;
  if (has_trouble()) return JobState::kFailed;
  return is_interrupted     ? JobState::kStopped
         : has_lost_process ? JobState::kUnknown
                            : JobState::kOk;
}

size_t Job::rank_count() const { return distinct(ranks).size(); }

std::vector<Job::Rank> Job::ranks_behind() const {
  const std::vector<Rank> all = stall ? ranks_in_stall(*this) : std::vector<Rank>();
  if (all.empty()) return {};
  const auto least = progress_of(std::ranges::min(all, {}, progress_of));
  std::vector<Rank> behind;
  std::ranges::copy_if(all, std::back_inserter(behind), [&](const Rank& rank) {
    return rank.collectives == std::get<0>(least) && rank.is_waiting == std::get<1>(least);
  });
  if (behind.size() < all.size()) return behind;
  // One rank often does extra work, so fewer launches mean something only in a minority.
  std::erase_if(behind, [&](const Rank& rank) { return progress_of(rank) != least; });
  return 2 * behind.size() <= all.size() ? behind : std::vector<Rank>();
}

std::string Job::who_is_behind() const {
  constexpr size_t kMaxNamed = 4;
  const std::vector<Rank> behind = ranks_behind();
  if (behind.empty()) return "";
  std::vector<std::string> named;
  for (size_t i = 0; i < std::min(behind.size(), kMaxNamed); ++i)
    named.push_back(fmt::format("rank {} on {}", behind[i].number, behind[i].host));
  if (behind.size() > kMaxNamed)
    named.push_back(fmt::format("and {} more", behind.size() - kMaxNamed));
  const Rank& slow = behind.front();
  const Rank fast = std::ranges::max(ranks_in_stall(*this), {}, progress_of);
  const std::string sign =
      slow.collectives != fast.collectives
          ? fmt::format("{}, where others have made {}",
                        counted(slow.collectives, "collective call"), fast.collectives)
      : slow.is_waiting != fast.is_waiting
          ? "outside CUDA, while other ranks wait in it"
          : fmt::format("{}, where others have made {}", counted(slow.launches, "GPU call"),
                        fast.launches);
  return fmt::format("{} fell behind: {}", fmt::join(named, ", "), sign);
}

// Without an id, a job is a process with its descendants, or the ranks that one launcher started.
size_t Jobs::job_of(const Sighting& sighting, const std::string& user) {
  const Process& process = sighting.process;
  if (!process.job.empty())
    return by_id_.try_emplace(process.job_name() + " " + user, jobs_.size()).first->second;
  const std::string space = process.pid_space();
  size_t job = jobs_.size();
  for (const int64_t pid : process.parent_and_ancestors()) {
    // Process ids are reused, so an ancestor must not have ended before this process began.
    const auto parent = by_pid_.find({space, pid});
    if (parent != by_pid_.end() && parent->second.end_unix_ns >= process.start_unix_ns &&
        jobs_[parent->second.job].user == user)
      job = parent->second.job;
  }
  if (process.rank && job == jobs_.size()) {
    // A negative pid stands for the launcher, which has no trace.
    size_t& siblings =
        by_pid_.try_emplace({space, -process.parent_pid}, Parent{job, 0}).first->second.job;
    if (siblings < job &&
        std::ranges::count(jobs_[siblings].ranks, *process.rank, &Job::Rank::number) == 0)
      job = siblings;
    siblings = job;
  }
  // A process that was killed has no known end, but its id is rarely reused within a day.
  constexpr int64_t kDayNs = 86'400'000'000'000;
  const int64_t latest_end =
      sighting.liveness == Liveness::kRunning
          ? INT64_MAX
          : std::min(sighting.last_seen_unix_ns(), INT64_MAX - kDayNs) + kDayNs;
  by_pid_[{space, process.pid}] = {job, sighting.end_unix_ns.value_or(latest_end)};
  return job;
}

size_t Jobs::add(const Sighting& sighting) {
  const Process& process = sighting.process;
  const std::string user = user_of(process);
  const size_t index = job_of(sighting, user);
  const size_t number = processes_++;
  Job& job = index < jobs_.size() ? jobs_[index] : jobs_.emplace_back();
  if (job.processes++ == 0 || process.start_unix_ns < job.start_unix_ns) {
    job.id = process.job;
    job.task = process.task;
    job.command = command_in_short(process.command);
    job.user = user;
    job.user_id = process.user_id;
    job.pid = process.pid;
    job.start_unix_ns = process.start_unix_ns;
  }
  job.end_unix_ns = std::max(job.end_unix_ns, sighting.last_seen_unix_ns());
  job.last_work_unix_ns = std::max(job.last_work_unix_ns, sighting.last_work_unix_ns);
  job.stalled_unix_ns = std::max(job.stalled_unix_ns, sighting.stalled_unix_ns.value_or(0));
  if (sighting.stalled_unix_ns)
    job.stalled_start_unix_ns = std::min(job.stalled_start_unix_ns, process.start_unix_ns);
  if (std::ranges::count(job.hosts, process.host) == 0) job.hosts.push_back(process.host);
  if (!sighting.death.empty() && time_of_death(sighting) < job.death_unix_ns) {
    job.death = sighting.death;
    job.death_unix_ns = time_of_death(sighting);
  }
  job.has_open_end |=
      !sighting.has_ended_by_itself() || matches_any("SIGTERM SIGKILL", sighting.death);
  job.is_chosen |= sighting.is_chosen;
  job.is_running |= sighting.liveness == Liveness::kRunning;
  job.has_lost_process |= is_lost(sighting, job);
  if (sighting.has_ended_by_itself()) job.ended.emplace(process.pid_space(), process.pid);
  if (process.rank)
    job.ranks.push_back(
        {*process.rank, process.host, sighting.collectives, sighting.stalled_unix_ns.has_value(),
         sighting.launches,
         sighting.has_ended_by_itself() ? sighting.last_seen_unix_ns() : INT64_MAX});
  for (const Headline& finding : sighting.findings) {
    job.is_interrupted |= finding.id == Id::kJobFailed && finding.subject == "interrupted";
    // Only its parent's trace can show how the job went.
    job.has_lost_process |=
        finding.id == Id::kJobFailed && finding.subject == "helper" && job.processes == 1;
    if (finding.severity != Severity::kError) continue;
    // A stalled job that is then killed has not failed for another reason.
    const bool is_stall =
        finding.id == Id::kJobStalled || (finding.id == Id::kJobFailed && sighting.stalled_unix_ns);
    note_error(sighting, finding, number, is_stall ? job.stall : job.error);
  }
  if (job.processes == 1 || sighting.liveness == Liveness::kVanished) job.example = number;
  if (const Job::Cause* cause = job.cause()) job.example = cause->process;
  return index;
}

std::vector<const Job*> Jobs::most_urgent(size_t limit) const {
  std::vector<const Job*> chosen;
  chosen.reserve(jobs_.size());
  for (const Job& job : jobs_) chosen.push_back(&job);
  std::ranges::stable_sort(chosen, std::greater(), [](const Job* job) {
    return std::pair(job->has_trouble(), job->start_unix_ns);
  });
  chosen.resize(std::min(limit, chosen.size()));
  return chosen;
}

std::string Jobs::headline() const {
  std::set<std::string_view> users;
  std::map<JobState, size_t> counts;
  for (const Job& job : jobs_) {
    users.insert(job.user);
    ++counts[job.state()];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [state, count] : counts)
    parts.push_back(fmt::format("{} {}", count, name_of(state)));
  return fmt::format("{} of {}: {}", counted(jobs_.size(), "job"), counted(users.size(), "user"),
                     fmt::join(parts, ", "));
}

std::string user_of(const Process& process) {
  if (!process.user.empty()) return process.user;
  // A look-up can be a request to a directory server.
  static std::mutex mutex;
  static std::map<uint32_t, std::string> known;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace(process.user_id, std::to_string(process.user_id));
  if (const passwd* account = is_new ? getpwuid(process.user_id) : nullptr)
    entry->second = account->pw_name;
  return entry->second;
}

std::string origin_line(const Process& process) {
  return fmt::format("{} of {}, started {}",
                     process.job.empty() ? "a job" : "job " + process.job_name(), user_of(process),
                     local_time(process.start_unix_ns));
}

bool is_job_meant(const std::string& typed, const std::string& id, const std::string& task) {
  const std::string& name = task.empty() ? id : task;
  // A job's first run has no number, since it did not know of the next.
  return typed == id || typed == name + "#1" || is_task_meant(typed, name);
}

}  // namespace tfguard
