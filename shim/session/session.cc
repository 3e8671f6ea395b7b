#include "shim/session/session.h"

#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <mutex>

#include "forensics/findings/output_rule.h"
#include "forensics/findings/rules.h"
#include "forensics/report/lines.h"
#include "forensics/survey/machine.h"
#include "forensics/survey/survey.h"
#include "forensics/trace/reader.h"
#include "shim/session/this_process.h"

namespace tfguard {
namespace {

constexpr int kFailOnStatus = 86;
// A finding can be withdrawn and come back without end.
constexpr size_t kMostAnnouncements = 128;

constinit std::mutex lock;
constinit thread_local bool holds_lock = false;
constinit std::atomic<bool> is_disabled = false;
constinit std::atomic<bool> is_torn_by_fork = false;
constinit std::atomic<pid_t> known_pid = 0;

LogLevel level_of(Severity severity) {
  if (severity == Severity::kNote) return LogLevel::kInfo;
  return severity == Severity::kError ? LogLevel::kError : LogLevel::kWarn;
}

// Not exit(), whose handlers could wait for threads that are still inside CUDA.
[[noreturn]] void end_the_job() {
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  _exit(kFailOnStatus);
}

}  // namespace

constinit std::atomic<Session*> Session::instance = nullptr;
constinit std::atomic<Recorder*> Session::current_recorder = nullptr;
constinit uint32_t Session::forks = 0;

Session::Session(Settings settings)
    : settings_(std::move(settings)), folder_(TraceFolder::from_environment()), log_(settings_) {
  for (const std::string& warning : settings_.warnings) log_.write(LogLevel::kWarn, {warning});
}

// It is never destroyed: calls keep coming while other libraries shut down.
Session* Session::start() {
  Settings settings = Settings::parse(current_environment());
  is_disabled = settings.disabled;
  if (!is_disabled) instance = new Session(std::move(settings));
  return instance;
}

// The lock is not taken around fork, where it would deadlock with the job's own fork handlers. So
// a child can inherit it taken and the session half changed, and then it steps aside.
void Session::notice_fork() {
  const pid_t pid = getpid();
  if (known_pid == pid) return;
  const pid_t parent = known_pid.exchange(pid);
  if (parent == 0) pthread_atfork(nullptr, nullptr, notice_fork);
  if (parent == 0 || parent == pid) return;
  ++forks;
  current_recorder = nullptr;
  if (lock.try_lock()) return lock.unlock();
  is_torn_by_fork = is_disabled = true;
}

void Session::run(void (*action)(Session&, void*), void* data) noexcept {
  if (holds_lock) return;
  notice_fork();  // The job's own fork handlers can come here before ours has run.
  if (is_torn_by_fork && is_torn_by_fork.exchange(false) && instance) {
    instance.load()->log_.admit(
        "[tfguard] this process is not watched: it was forked while tfguard was busy\n");
  }
  if (is_disabled) return;
  const int saved_errno = errno;
  // Our file operations must not become cancellation points of the job's.
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

  holds_lock = true;
  lock.lock();
  try {
    if (Session* session = instance ? instance.load() : start()) action(*session, data);
  } catch (...) {  // Out of memory, most likely. The job must go on.
    if (Session* session = instance) session->log_.admit(kInternalError);
  }
  lock.unlock();
  holds_lock = false;

  pthread_setcancelstate(cancel_state, nullptr);
  errno = saved_errno;
}

TraceWriter& Session::trace() {
  if (current_recorder) return *trace_;
  const std::vector<Fact> inherited = facts_.inheritable();
  facts_ = {};
  facts_.process = describe_this_process();
  tallies_.clear();
  reported_trace_problem_ = false;
  // What a parent said of its own calls holds nothing for its child.
  std::erase_if(announced_, [](const auto& entry) { return entry.first.first >= Id::kGpuFault; });

  if (folder_.is_default) {
    prune_traces(folder_.path, settings_.keep_bytes -
                                   std::min<uint64_t>(settings_.keep_bytes, sizeof(TraceImage)));
  }
  trace_ = new TraceWriter(folder_.path, facts_.process);
  current_recorder = &trace_->recorder();
  for (const Fact& fact : inherited) {
    trace_->append(fact);
    facts_.add(fact);
  }
  report_trace_problem();
  return *trace_;
}

void Session::report_trace_problem() {
  if (trace_->problem().empty() || std::exchange(reported_trace_problem_, true)) return;
  log_.write(LogLevel::kWarn,
             {trace_->problem() +
              "; the job and this log go on, and TFGUARD_DIR can name another folder"});
}

void Session::record(const Fact& fact) {
  trace().append(fact);
  facts_.add(fact);
  has_news_ = true;
  report_trace_problem();
}

void Session::record_bad_output(BadOutput bad, uintptr_t caller) {
  Recorder& counters = trace().recorder();
  const auto [entry, is_first] =
      tallies_.try_emplace(kind_of(bad), static_cast<uint32_t>(tallies_.size()));
  counters.raise_tally(entry->second);
  if (!bad.has_persisted && !bad.meets_known_defect) trace().count_bad_output(bad.time_ns);
  if (!is_first || entry->second >= kTallies) return;
  bad.tally = entry->second;
  bad.caller = describe_caller(caller);
  record(bad);
  // The calling thread reviews once it has saved the operands, in case that ends the job.
  if (!settings_.captures) review();
}

void Session::record_obstacle(const std::string& what) {
  const auto is_same = [&](const Obstacle& known) { return known.what == what; };
  if (std::any_of(facts_.obstacles.begin(), facts_.obstacles.end(), is_same)) return;
  record(Obstacle{what});
  review();
}

void Session::record_gpu_code() {
  for (const GpuCode& code : unlisted_gpu_code(facts_)) {
    record(code);
    log_.write(LogLevel::kInfo, compile_lines(facts_, code));
  }
}

void Session::review() {
  auto outdated = announced_;
  std::string fatal;
  const std::vector<Finding> findings = find_all(facts_);
  for (const Finding& finding : findings) {
    outdated.erase({finding.id, finding.subject});
    const auto [earlier, is_new] = announced_.try_emplace({finding.id, finding.subject},
                                                          Said{finding.severity, finding.summary});
    if (!is_new && earlier->second.severity <= finding.severity) continue;
    earlier->second = {finding.severity, finding.summary};
    if (is_new && facts_.announcements.size() < kMostAnnouncements)
      record(Announcement{std::string(name_of(finding.id)), finding.subject,
                          trace().recorder().now_ns()});
    trace().mark_findings();
    if (is_ignored(finding.id)) continue;
    log_.write(level_of(finding.severity), finding_lines(finding));
    const std::string id(name_of(finding.id));
    const bool is_fatal = settings_.fail_on.contains(id) || (finding.severity == Severity::kError &&
                                                             settings_.fail_on.contains("error"));
    if (is_fatal && fatal.empty()) fatal = id;
  }
  for (const auto& [key, said] : outdated) {
    announced_.erase(key);
    const auto replaces_it = [id = key.first](const Finding& finding) { return finding.id == id; };
    if (is_ignored(key.first) || std::any_of(findings.begin(), findings.end(), replaces_it))
      continue;
    log_.write(level_of(said.severity),
               {fmt::format("withdrawn, since it no longer holds: {}", said.summary)});
  }
  has_news_ = false;
  if (fatal.empty()) return;
  log_.write(LogLevel::kError,
             {fmt::format("ending the job with status {}, as TFGUARD_FAIL_ON asks for {}",
                          kFailOnStatus, fatal)});
  facts_.activity = read_activity(trace().image());
  close(fatal);
  end_the_job();
}

bool Session::is_ignored(Id id) const {
  return settings_.ignore.contains(std::string(name_of(id)));
}

void Session::finish() {
  facts_.activity = read_activity(trace().image());
  review();
  close("");
}

void Session::close(const std::string& stopped_on) {
  record(Ending{trace().recorder().now_ns(), stopped_on});
  trace_->mark_closed();
  report_trace_problem();

  std::vector<Finding> findings = find_all(facts_);
  std::erase_if(findings, [&](const Finding& finding) { return is_ignored(finding.id); });
  LogLevel level = LogLevel::kInfo;
  for (const Finding& finding : findings) level = std::min(level, level_of(finding.severity));
  log_.write(level, {verdict_line(findings, facts_) +
                     (trace_->path().empty() ? "; no trace" : "; trace: " + trace_->path())});
}

}  // namespace tfguard
