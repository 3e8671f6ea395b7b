// The events that the shim receives from libc. The code that uses this header defines the on_
// functions. Each can run in a signal handler, after vfork, and in a process that never uses CUDA.
#pragma once

#include <sys/types.h>

namespace tfguard {

// These are called before the real function.
void on_abort(const void* caller) noexcept;
// For _exit, _Exit and quick_exit. Returns the status to end with.
int on_immediate_exit(int status, const void* caller) noexcept;
// For SIGTERM and SIGKILL. As for kill, a negative target is a group.
// NOLINTNEXTLINE(bugprone-exception-escape): see the definition.
void on_order_to_end(pid_t target, int signal) noexcept;

// Called before exec and daemon, which let another program or process go on, and again if they
// return.
void on_handover(bool is_under_way) noexcept;

// Called after dup2, dup3 or freopen has replaced descriptor 2.
void on_new_stderr() noexcept;

}  // namespace tfguard
