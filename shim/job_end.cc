#include "shim/job_end.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/files.h"
#include "forensics/trace/label.h"
#include "shim/guard/guard.h"
#include "shim/hooks/fail_on.h"
#include "shim/interpose/dynamic_view.h"
#include "shim/interpose/no_cancellation.h"
#include "shim/interpose/own_stack.h"
#include "shim/interpose/process_events.h"
#include "shim/load_watcher.h"
#include "shim/session/bounded_wait.h"
#include "shim/session/deadline.h"
#include "shim/session/without_harm.h"
#include "shim/sites/python_api.h"
#include "shim/sites/python_watch.h"
#include "shim/sites/sites.h"
#include "shim/worker_end.h"

namespace tfguard {
namespace {

// Makes no CUDA call, since the driver may be shutting down.
void close_session() {
  collect_checks_at_exit();
  Session::with([](Session& session) { LoadWatcher::of(session).end_all_requests(); });
  Session::with([](Session& session) { session.finish(); });
}

void at_exit(int status, void* /*unused*/) {
  const NoCancellation no_cancellation;
  note_parents_end({status});
  TraceWriter* const trace = Session::trace_of_dying_process();
  if (trace && !Session::must_stop()) {
    trace->mark_exit(status);
    close_session();
  }
  if (Session::must_stop()) end_the_job(true);
}

// Python calls os._exit from ordinary code, never from a signal handler. Every worker of
// multiprocessing ends so.
void close_session_for_python(int status) {
  const NoSignals no_signals;
  const Deadline deadline(kTimeToDie, {Session::outlook().fatal ? kFailOnStatus : status});
  if (status != 0) note_uncaught_exception();
  close_session();
}

// The rest of this file may run while malloc's lock is held, so it must not allocate.

// Whatever `action` waits for, the process soon ends as it was going to.
template <class Action>
void before_dying(Fate fate, Action action) {
  static constinit OwnStack stack;
  static constinit std::atomic<pid_t> user = 0;
  const NoSignals no_signals;
  const NoCancellation no_cancellation;
  // A forked child may have inherited its parent's id here.
  bool has_stack = false;
  wait_at_most(std::chrono::milliseconds(kTimeToDie).count(),
               [&] { return has_stack = user.exchange(getpid()) != getpid(); });
  if (!has_stack) return;
  stack.run([&] {
    const Deadline deadline(kTimeToDie, fate);
    without_harm(action);
  });
  user = 0;
}

template <class... Parts>
void say(LogLevel level, fmt::format_string<Parts...> what, Parts&&... parts) {
  std::array<char, 640> line;
  char* const end =
      fmt::format_to_n(line.data(), line.size(), what, std::forward<Parts>(parts)...).out;
  Session::started()->log().write_last_words(level, {line.data(), end});
}

void say_verdict() {
  const std::string& verdict = Session::outlook().verdict;
  if (!verdict.empty()) Session::started()->log().write_prepared(LogLevel::kError, verdict);
}

bool logs_failure() { return !Session::started()->settings().ignore.contains("job-failed"); }

std::string_view file_holding(const void* address) {
  for (const link_map* map = first_loaded_object(); map && address; map = map->l_next) {
    if (map->l_ld && !is_vdso(*map) &&
        LoadedObject{map}.extent().holds(reinterpret_cast<uintptr_t>(address)))
      return map == first_loaded_object() ? "the program" : file_name(map->l_name);
  }
  return "";
}

void record_signal(int signal, const void* caller) {
  TraceWriter* const trace = Session::trace_of_dying_process();
  if (!trace || trace->image().header.ended_by == EndedBy::kSignal) return;
  before_dying({0, signal}, [&] {
    // Reading the place could crash a process whose memory is damaged, so the signal is saved
    // first.
    trace->mark_signal(signal, {}, {});
    trace->try_to_save();
    Step step;
    const LabelRecord place = current_place(file_holding(caller), step);
    trace->mark_signal(signal, place, step);
    trace->try_to_save();

    const LabelText text = text_of(place);
    std::array<char, 16> number{};
    if (!text.file.empty()) fmt::format_to(number.data(), ":{}", place.line);
    if (logs_failure())
      say(LogLevel::kError,
          "error job-failed: the job {} (signal {}){}{}{}{}{}. For details, run: tfguard report",
          signal == SIGABRT ? "aborted" : "crashed", signal, text.name.empty() ? "" : " in op ",
          text.name, text.file.empty() ? "" : " at ", text.file, std::string_view(number.data()));
    say_verdict();
  });
}

// The rules cannot run here, so the closing line gives what the latest review has found.
void write_closing_words(const TraceWriter& trace, int status, const Session::Outlook& outlook) {
  const TraceHeader& header = trace.image().header;
  const bool has_failed =
      status != 0 && !is_answer_to(header.dismissal, status) && !outlook.fatal && logs_failure();
  if (outlook.fatal) say(LogLevel::kError, kFailOnMessage, kFailOnStatus, name_of(*outlook.fatal));
  if (has_failed) say(LogLevel::kError, "error job-failed: the job exited with status {}", status);
  const bool has_error = outlook.error || has_failed;
  say(has_error ? LogLevel::kError : LogLevel::kInfo,
      "{}{}; {} of {} outputs checked; for a report, run: tfguard report",
      has_error ? "the first error is " : "no errors",
      has_error ? name_of(outlook.error.value_or(Id::kJobFailed)) : "",
      all_checks_in(header).checked, all_checks_in(header).seen);
  say_verdict();
}

// The default action is back in place. A fault repeats when this returns, but a sent signal does
// not.
void on_crash(int signal, siginfo_t* info, void* /*context*/) {
  without_harm([&] {
    record_signal(signal, nullptr);
    if (info->si_code <= 0) raise(signal);
  });
}

}  // namespace

void catch_crashes() {
  // After a stack overflow, the handler needs a stack of its own. Only this thread gets one.
  static constinit std::array<char, size_t{64} << 10> spare_stack{};
  if (stack_t stack{}; sigaltstack(nullptr, &stack) == 0 && stack.ss_flags == SS_DISABLE) {
    stack = {spare_stack.data(), 0, spare_stack.size()};
    sigaltstack(&stack, nullptr);
  }
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = on_crash;
    action.sa_flags = SA_SIGINFO | SA_RESETHAND | SA_ONSTACK;
    sigaction(signal, &action, nullptr);
  }
}

// A later destructor can still crash. A handler that is registered now runs after all of them.
void note_libraries_closing() {
  if ((Session::recorder() || has_ended_a_worker()) && on_exit(at_exit, nullptr) != 0)
    at_exit(0, nullptr);
}

void on_abort(const void* caller) noexcept {
  note_parents_end({0, SIGABRT});
  record_signal(SIGABRT, caller);
}

int on_immediate_exit(int status, const void* caller) noexcept {
  note_parents_end({status});
  TraceWriter* const trace = Session::trace_of_dying_process();
  if (!trace) return status;
  if (Session::must_stop()) return kFailOnStatus;
  const TraceHeader& header = trace->image().header;
  const int code = status & 0xff;
  const bool was_closed = header.is_closed != 0;
  if (was_closed && header.ended_by == EndedBy::kExit && header.ending_code == code) return status;
  trace->mark_exit(code);
  if (!was_closed && is_called_by_python(caller)) {
    close_session_for_python(code);
    if (header.is_closed != 0) return Session::must_stop() ? kFailOnStatus : status;
  }

  const Session::Outlook& outlook = Session::outlook();
  if (outlook.fatal) {
    trace->mark_stopped_on(name_of(*outlook.fatal));
    trace->mark_exit(status = kFailOnStatus);
  }
  before_dying({status}, [&] {
    trace->pack_at_exit();
    if (!was_closed) write_closing_words(*trace, code, outlook);
  });
  return status;
}

void on_handover(bool is_under_way) noexcept {
  TraceWriter* const trace = Session::trace_of_dying_process();
  if (!trace) return;
  const NoCancellation no_cancellation;
  trace->mark_handover(is_under_way);
  trace->try_to_save();
}

}  // namespace tfguard
