#pragma once

#include <pthread.h>

namespace tfguard {

// Returns this thread's T. A thread_local with a destructor would need glibc 2.18, and would be
// gone while the job's own destructors still run ops.
template <class T>
T& per_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t created = 0;
    pthread_key_create(&created, [](void* value) { delete static_cast<T*>(value); });
    return created;
  }();
  void* value = pthread_getspecific(key);
  if (!value) pthread_setspecific(key, value = new T);
  return *static_cast<T*>(value);
}

}  // namespace tfguard
