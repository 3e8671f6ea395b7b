// The events that the shim receives from libc. The code that uses this header defines the on_
// functions. Each can run in a signal handler, after vfork, and in a process that never uses CUDA.
#pragma once

#include <sys/types.h>

namespace tfguard {

// These are called before the real function.
void on_abort(const void* caller) noexcept;
// For _exit, _Exit and quick_exit. Returns the status to end with.
int on_immediate_exit(int status, const void* caller) noexcept;
void on_exec() noexcept;
void on_sigterm_for(pid_t pid) noexcept;

// These are called around dup2, dup3 and freopen, if those replace descriptor 2.
void before_replacing_stderr() noexcept;
void after_replacing_stderr() noexcept;

}  // namespace tfguard
