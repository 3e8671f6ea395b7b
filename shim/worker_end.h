// A pool ends its workers with a signal, even in a healthy job, and a worker cannot record why it
// died. So the parent says so in the worker's trace. The parent may never have used CUDA, and may
// be in a signal handler, so nothing here allocates or takes a lock.
#pragma once

#include "shim/session/deadline.h"

namespace tfguard {

bool has_ended_a_worker();

// A parent that fails has not ended its workers in the ordinary way. If it has no trace, only
// theirs can show that the job failed.
void note_parents_end(Fate fate) noexcept;

}  // namespace tfguard
