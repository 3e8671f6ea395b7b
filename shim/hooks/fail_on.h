// Ends the job for TFGUARD_FAIL_ON.
#pragma once

#include "shim/session/session.h"

namespace tfguard {

// Writes out what the job has printed and written, within a deadline, and ends the process.
[[noreturn]] void end_the_job(bool is_exiting) noexcept;

// Called wherever tfguard gives control back to the job after a review, with none of its locks
// held.
inline void end_the_job_if_asked() {
  if (Session::must_stop()) [[unlikely]]
    end_the_job(false);
}

}  // namespace tfguard
