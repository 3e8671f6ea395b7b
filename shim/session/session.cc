#include "shim/session/session.h"

#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "forensics/configuration.h"
#include "forensics/present/phrases.h"
#include "forensics/survey/machine.h"
#include "forensics/survey/survey.h"
#include "forensics/trace/pruning.h"
#include "shim/interpose/no_cancellation.h"
#include "shim/interpose/own_stack.h"
#include "shim/session/evidence.h"
#include "shim/session/job_environment.h"
#include "shim/session/nearby_calls.h"
#include "shim/session/this_process.h"

namespace tfguard {
namespace {

constinit std::mutex lock;
constinit OwnStack stack_under_lock;
constinit thread_local bool holds_lock = false;
constinit std::atomic<bool> is_disabled = false;
constinit std::atomic<bool> is_torn_by_fork = false;
constinit std::atomic<pid_t> known_pid = 0;

}  // namespace

constinit std::atomic<Session*> Session::instance = nullptr;
constinit std::atomic<Recorder*> Session::current_recorder = nullptr;
constinit std::atomic<bool> Session::is_stop_postponed = false;
constinit std::atomic<bool> Session::is_stopping = false;
constinit std::atomic<const Session::Outlook*> Session::latest_outlook = nullptr;
constinit uint32_t Session::forks = 0;

Session::Session(Settings settings, Variables environment)
    : settings_(std::move(settings)),
      folder_(TraceFolder::chosen_by(environment)),
      log_(settings_, environment),
      commentary_(settings_) {
  latest_outlook = new Outlook();
  for (const std::string& warning : settings_.warnings) log_.write(LogLevel::kWarn, {warning});
}

// The session is never destroyed, because calls still arrive while other libraries shut down.
Session* Session::start() {
  std::vector<std::string> environment = job_environment();
  const Configuration site = Configuration::named_by(environment);
  Settings settings = site.settings_with(environment);
  environment.insert(environment.end(), site.entries.begin(), site.entries.end());
  is_disabled = settings.disabled;
  if (is_disabled) return nullptr;
  auto* const session = new Session(std::move(settings), environment);
  // The same file may set TFGUARD_LOG=error, and its author must still learn of a bad line.
  for (const std::string& warning : site.warnings) session->log_.write(LogLevel::kError, {warning});
  return instance = session;
}

// The lock is not taken around fork, because that would deadlock with the job's own fork handlers.
// So a child can inherit a held lock and a half-updated session. tfguard is then disabled in the
// child.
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
  notice_fork();  // The job's fork handlers can reach this before tfguard's handler has run.
  const NoCancellation no_cancellation;
  if (is_torn_by_fork && is_torn_by_fork.exchange(false) && instance) {
    instance.load()->log_.write_without_lock(
        "[tfguard] this process is not watched: it was forked while tfguard was busy\n");
  }
  if (is_disabled || is_stopping) return;
  const int saved_errno = errno;
  holds_lock = true;
  lock.lock();
  stack_under_lock.run([&] {
    try {
      if (Session* session = is_stopping ? nullptr : instance ? instance.load() : start()) {
        action(*session, data);
        if (const uint32_t lost = current_recorder ? session->log_.take_lost_lines() : 0)
          session->trace_->count_lost_log_lines(lost);
      }
    } catch (...) {  // The likely cause is a lack of memory. The job must continue.
      if (Session* session = instance) session->log_.write_without_lock(kInternalError);
    }
  });
  lock.unlock();
  holds_lock = false;

  errno = saved_errno;
}

TraceWriter* Session::trace_of_dying_process() {
  // A child of vfork shares its parent's memory.
  return current_recorder && known_pid == getpid() ? instance.load()->trace_ : nullptr;
}

const Facts& Session::facts() const {
  static const Facts* const none = new Facts;
  return store_ ? store_->facts() : *none;
}

TraceWriter& Session::trace() {
  if (current_recorder) return *trace_;
  const std::vector<Fact> inherited = store_ ? store_->inherited_by_child() : std::vector<Fact>();
  const std::vector<std::string> environment = job_environment();
  const Process process = describe_this_process(environment);

  reported_trace_problem_ = false;

  if (folder_.is_default) make_room(folder_.path, settings_.keep_bytes, process);
  trace_ = new TraceWriter(make_own_part_of(folder_.path), process, environment);
  const bool is_forked_child = store_ != nullptr;
  store_ = std::make_unique<FactStore>(*trace_, process);
  current_recorder = &trace_->recorder();
  if (const std::optional<LocalCopy> copy = trace_->local_copy()) store_->add(*copy);
  for (const Fact& fact : inherited) store_->add(fact);
  if (is_forked_child) {
    // The parent's findings about its own calls stay true, but are not the child's.
    commentary_.note_fork();
    comment(Moment::kAnyTime);
  }
  report_trace_problem();
  return *trace_;
}

void Session::report_trace_problem() {
  if (trace_->problem().empty() || std::exchange(reported_trace_problem_, true)) return;
  log_.write(
      LogLevel::kWarn,
      {trace_->problem() +
       ". The job and this log continue. To keep a trace, set TFGUARD_DIR to another folder"});
}

void Session::record(const Fact& fact) {
  const bool has_dropped_before = trace().image().header.dropped_facts != 0;
  if (store_->add(fact)) {
    commentary_.note_facts_removed();
    if (!has_dropped_before) {
      log_.write(LogLevel::kInfo, {"the trace is full. To keep the errors, tfguard now drops less "
                                   "important records from it"});
    }
  }
  has_news_ = true;
  report_trace_problem();
}

void Session::record_obstacle(const std::string& what) {
  const auto is_same = [&](const Obstacle& known) { return known.what == what; };
  if (std::any_of(facts().obstacles.begin(), facts().obstacles.end(), is_same)) return;
  record(Obstacle{what});
  review();
}

void Session::note_device_in_use(int device) {
  if (std::ranges::count(facts().used_devices, device, &UsedDevice::device) == 0)
    record(UsedDevice{device});
}

void Session::record_gpu_code() {
  for (const GpuCode& code : unlisted_gpu_code(facts())) {
    record(code);
    log_.write(LogLevel::kInfo, compile_lines(facts(), code));
  }
}

Commentary::Review Session::comment(Moment moment) {
  Commentary::Review review = commentary_.review(facts(), moment);
  for (const auto& [level, lines] : review.messages) log_.write(level, lines);
  const Commentary::Outlook& ahead = review.outlook;
  trace_->mark_findings(ahead.has_findings, ahead.has_errors);
  // The earlier one is never freed, because a dying thread may be reading it.
  if (Outlook now{ahead.error, ahead.fatal, log_.prepared(ahead.verdict)}; now != outlook())
    latest_outlook = new Outlook(std::move(now));
  return review;
}

void Session::review(Moment moment) {
  // A forked child that has recorded nothing has nothing to report, and needs no trace.
  if (is_stopping || (!current_recorder && moment == Moment::kAnyTime)) return;
  trace();
  for (const Fact& fact : further_evidence(facts())) record(fact);
  const Commentary::Review review = comment(moment);
  for (const Problem& problem : review.added) {
    record(Announcement{std::string(name_of(problem.id)), problem.subject,
                        trace_->recorder().now_ns()});
    want_calls_near(problem.time_ns.value_or(trace_->recorder().latest_ns()),
                    problem.is_complaint());
  }
  if (!review.added.empty()) trace_->save();
  has_news_ = false;

  is_stop_postponed = review.may_stop;
  if (!review.stop) return;
  log_.write(LogLevel::kError, {fmt::format(kFailOnMessage, kFailOnStatus, name_of(*review.stop))});
  close(std::string(name_of(*review.stop)));
  is_stopping = true;
}

void Session::finish() {
  if (trace().image().header.is_closed != 0) return;
  store_->note_end();
  review(Moment::kAtExit);
  if (!is_stopping) close("");
}

void Session::close(const std::string& stopped_on) {
  save_nearby_calls(*this);
  record(Ending{trace_->recorder().now_ns(), stopped_on});
  store_->note_end();
  if (!stopped_on.empty()) trace_->mark_exit(kFailOnStatus);
  trace_->mark_closed(encode_summary(summarize(facts())));
  report_trace_problem();
  const auto [level, lines] = commentary_.close(facts(), trace_->path());
  log_.write(level, lines);
  trace_->count_lost_log_lines(log_.take_lost_lines());
}

}  // namespace tfguard
