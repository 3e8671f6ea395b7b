#include "shim/hooks/after_call.h"

#include "shim/guard/guard.h"
#include "shim/hooks/fail_on.h"
#include "shim/hooks/failures.h"
#include "shim/session/without_harm.h"

namespace tfguard {

void before_call(const Hook& hook, const CallFrame& frame) noexcept {
  without_harm([&] { hook.entry->role.before(hook, frame); });
  end_the_job_if_asked();
}

void stop_if_finding_stands() noexcept {
  Session::with([](Session& session) { session.review_before_call(); });
  end_the_job_if_asked();
}

void after_call(Hook& hook, const CallFrame& frame, const CallOrigin& origin,
                bool is_nested) noexcept {
  const Role& role = hook.entry->role;
  const int32_t status = hook.status_in(frame);
  without_harm([&] {
    if (status == 0) {
      if (role.after_success) role.after_success(hook, frame);
    } else if (role.starts_driver) {
      note_failed_start(hook, status);
    } else if (!is_nested && (!role.polls || status != hook.library->not_ready_status)) {
      note_failed_call(hook, status, origin, frame);
    }
    collect_oldest_checks();
  });
  end_the_job_if_asked();
}

}  // namespace tfguard
