// The events that the shim receives from the dynamic loader. The code that uses this
// header defines the on_ functions. They can run before any constructor, and errno is restored
// after them.
#pragma once

namespace tfguard {

// Called before the real dlopen. The shim never sees that dlopen return.
void on_dlopen(const char* name, int flags, const void* caller) noexcept;

// Called with the message, or null, that dlerror is about to return to the job.
void on_dlerror(const char* message) noexcept;

// Called under the loader's lock, after a group of objects is relocated and before their
// constructors run. It may be called many times for one group.
void on_load() noexcept;

// Reads and clears this thread's dlerror. This is harmless only within on_dlopen, because dlopen
// clears the error anyway.
const char* take_unread_dlerror();

// Returns whether loads trigger on_load. They do not in a program built with -pg, which defines
// __gmon_start__ itself.
bool has_load_callback();

}  // namespace tfguard
