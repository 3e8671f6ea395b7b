// Attaches to the job's Python, to learn its frames and its uncaught exception. It runs no Python
// code for that, so it takes no lock of Python's and no debugger or profiler sees it.
#pragma once

namespace tfguard {

// Called before each dlopen and when the session has started, without the session's lock.
void attach_to_python() noexcept;

// It needs the GIL. A hook for uncaught exceptions often calls os._exit, so that other threads or
// ranks do not hang.
void note_uncaught_exception() noexcept;

}  // namespace tfguard
