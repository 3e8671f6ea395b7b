#include "shim/hooks/fail_on.h"

#include <unistd.h>

#include <cstdio>

#include "shim/interpose/no_cancellation.h"
#include "shim/session/deadline.h"
#include "shim/session/start_up.h"
#include "shim/sites/python_flush.h"

namespace tfguard {

// Avoids exit(), whose handlers could wait for threads that are still inside CUDA.
void end_the_job(bool is_exiting) noexcept {
  constexpr std::chrono::seconds kForPython(3);
  constexpr std::chrono::seconds kForAll(5);
  const NoCancellation no_cancellation;
  const NoSignals no_signals;
  const Deadline deadline(kForAll, {kFailOnStatus});
  if (Session::trace_of_dying_process()) {
    flush_python_files(kForPython);
    // A forked child must not write its parent's files again, unless it was exiting anyway.
    const bool is_forked = getpid() != start_up_pid() && !is_exiting;
    is_forked ? std::fflush(stdout) : fcloseall();
  }
  _exit(kFailOnStatus);
}

}  // namespace tfguard
