// Holds the facts, trace and log of this process. The session starts only when the process loads
// CUDA or a framework.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "forensics/present/commentary.h"
#include "forensics/settings.h"
#include "forensics/trace/folder.h"
#include "forensics/trace/writer.h"
#include "shim/session/fact_store.h"
#include "shim/session/log.h"

namespace tfguard {

constexpr int kFailOnStatus = 86;
constexpr const char* kFailOnMessage =
    "ending the job with status {}, because TFGUARD_FAIL_ON includes this finding: {}";

class Session {
 public:
  // Runs `action(session)` under the session's lock and on its stack, and starts the session if
  // necessary. Does nothing if tfguard is disabled or this thread already holds the lock. Catches
  // all exceptions and preserves errno.
  //
  // The load callback calls this with the loader's lock held. So `action` must not call anything
  // that can load a library, which includes every CUDA function.
  template <class Action>
  static void with(Action&& action) noexcept {
    run([](Session& session, void* data) { (*static_cast<Action*>(data))(session); }, &action);
  }

  // The other static functions need no lock.
  static const Session* started() { return instance.load(std::memory_order_acquire); }
  // Returns null until this process has its own trace.
  static Recorder* recorder() { return current_recorder.load(std::memory_order_acquire); }
  // Returns 1 in the original process, and one more in each forked child.
  static uint32_t generation() { return forks + 1; }

  // Returns null unless this very process has a trace. It is safe in a signal handler.
  static TraceWriter* trace_of_dying_process();
  // Use it only while recorder() is not null.
  static void save_progress(uint64_t now_ns) { started()->trace_->save_progress(now_ns); }

  // Returns whether a finding would end the job at its next CUDA call. A retry by the job may still
  // withdraw it.
  static bool has_postponed_stop() { return is_stop_postponed.load(std::memory_order_relaxed); }
  // Returns whether TFGUARD_FAIL_ON has closed the trace. The caller must then end the job, as soon
  // as it holds no lock.
  static bool must_stop() { return is_stopping.load(std::memory_order_relaxed); }

  // What the latest review would conclude if the process ended now. Reading it needs no lock.
  struct Outlook {
    std::optional<Id> error;
    std::optional<Id> fatal;   // For TFGUARD_FAIL_ON.
    std::string verdict = {};  // Ready for the log.

    bool operator==(const Outlook&) const = default;
  };
  static const Outlook& outlook() { return *latest_outlook.load(); }

  const Settings& settings() const { return settings_; }
  // In a forked child, returns the parent's facts until the child records its first fact.
  const Facts& facts() const;
  const Log& log() const { return log_; }

  // Creates the trace on first use. A forked child gets its own trace.
  TraceWriter& trace();

  void record(const Fact& fact);

  void record_obstacle(const std::string& what);
  void note_device_in_use(int device);
  // Records the GPU code of loaded libraries that are not yet listed, once a device is known.
  void record_gpu_code();

  // Applies the rules and logs what is new. Afterwards, must_stop() may be true.
  void review() { review(Moment::kAnyTime); }
  // Reviews before a CUDA call. The job is now using CUDA, so it will not retry a failed load.
  void review_before_call() { review(Moment::kBeforeCall); }
  // Returns whether a fact has been recorded since the last review.
  bool has_news() const { return has_news_; }

  void finish();

 private:
  using Moment = Commentary::Moment;

  Session(Settings settings, Variables environment);
  static void run(void (*action)(Session&, void*), void* data) noexcept;
  static Session* start();
  static void notice_fork();

  Commentary::Review comment(Moment moment);
  void review(Moment moment);
  void report_trace_problem();
  void close(const std::string& stopped_on);

  static std::atomic<Session*> instance;
  static std::atomic<Recorder*> current_recorder;
  static std::atomic<bool> is_stop_postponed;
  static std::atomic<bool> is_stopping;
  static std::atomic<const Outlook*> latest_outlook;
  static uint32_t forks;

  const Settings settings_;
  const TraceFolder folder_;
  Log log_;
  Commentary commentary_;
  std::unique_ptr<FactStore> store_;
  TraceWriter* trace_ = nullptr;
  bool reported_trace_problem_ = false;
  bool has_news_ = false;
};

}  // namespace tfguard
