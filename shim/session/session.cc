#include "shim/session/session.h"

#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "forensics/configuration.h"
#include "forensics/findings/lines.h"
#include "forensics/findings/rules.h"
#include "forensics/plan/plan.h"
#include "forensics/summary/stored_summary.h"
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
constinit std::atomic<std::optional<Id>> Session::first_error;
constinit std::atomic<std::optional<Id>> Session::first_fatal;
constinit uint32_t Session::forks = 0;

Session::Session(Settings settings, Variables environment)
    : settings_(std::move(settings)),
      folder_(TraceFolder::chosen_by(environment)),
      log_(settings_, environment),
      finding_log_(settings_, log_) {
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
    finding_log_.note_facts_removed();
    const Findings findings = find_all(facts());
    finding_log_.update(findings);
    look_ahead(findings);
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
    finding_log_.note_facts_removed();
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

std::vector<Finding> Session::judge() {
  Findings findings = find_all(facts());
  if (const std::vector<Fact> evidence = further_evidence(facts(), findings); !evidence.empty()) {
    for (const Fact& fact : evidence) record(fact);
    findings = find_all(facts());
  }
  if (finding_log_.is_changed_by(findings)) make_plan(facts(), findings);
  return findings;
}

// A process that ends in a signal handler cannot apply the rules, so the answer must be ready.
void Session::look_ahead(const std::vector<Finding>& findings) {
  std::optional<Findings> settled;
  if (facts().has_open_questions()) {
    Facts ended = facts();
    ended.settle();
    settled = find_all(ended);
  }
  const Findings& last = settled ? *settled : findings;
  const auto id_of = [](const Finding* one) { return one ? std::optional(one->id) : std::nullopt; };
  first_error = id_of(finding_log_.first_error(last));
  first_fatal = id_of(finding_log_.first_fatal(last, true));
  trace_->mark_findings(!last.empty(),
                        std::ranges::count(last, Severity::kError, &Finding::severity) != 0);
}

void Session::review(Moment moment) {
  // A forked child that has recorded nothing has nothing to report, and needs no trace.
  if (is_stopping || (!current_recorder && moment == Moment::kAnyTime)) return;
  trace();
  const std::vector<Finding> findings = judge();
  const std::vector<const Finding*> added = finding_log_.update(findings);
  for (const Finding* finding : added) {
    record(Announcement{std::string(name_of(finding->id)), finding->subject,
                        trace_->recorder().now_ns()});
    want_calls_near(finding->evidence.value("time_ns", trace_->recorder().latest_ns()),
                    finding->severity != Severity::kNote);
  }
  look_ahead(findings);
  if (!added.empty()) trace_->save();
  has_news_ = false;

  is_stop_postponed = finding_log_.first_fatal(findings, true) != nullptr;
  const Finding* const fatal = finding_log_.first_fatal(findings, moment != Moment::kAnyTime);
  if (!fatal) return;
  log_.write(LogLevel::kError, {fmt::format(kFailOnMessage, kFailOnStatus, name_of(fatal->id))});
  close(std::string(name_of(fatal->id)));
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
  const Findings findings = find_all(facts());
  if (!stopped_on.empty()) trace_->mark_exit(kFailOnStatus);
  trace_->mark_closed(encode_summary(summarize(facts(), findings)));
  report_trace_problem();
  finding_log_.write_closing_line(findings, facts(), trace_->path());
  trace_->count_lost_log_lines(log_.take_lost_lines());
}

}  // namespace tfguard
