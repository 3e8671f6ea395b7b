// What the shim sees of the dynamic loader. The on_ functions are defined by its user. They can run
// before any constructor, and errno is restored after them.
#pragma once

namespace tfguard {

// Before the real dlopen, whose return is never seen.
void on_dlopen(const char* name, int flags, const void* caller) noexcept;

// With the text, or null, that the job is about to get from dlerror.
void on_dlerror(const char* message) noexcept;

// After a group of objects is relocated and before their constructors run, under the loader's lock.
// It may come many times for one group.
void on_load() noexcept;

// Consumes this thread's dlerror. Harmless only within on_dlopen, as dlopen discards it anyway.
const char* take_unread_dlerror();

// False in a program built with -pg, which has its own use for the hook behind on_load.
bool receives_loads();

}  // namespace tfguard
