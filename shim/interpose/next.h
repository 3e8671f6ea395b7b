#pragma once

#include <atomic>

#include "shim/interpose/dynamic_view.h"

#define TFGUARD_EXPORTED __attribute__((visibility("default")))

namespace tfguard {

// The function that the job would reach without the shim.
template <class Function>
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}

  Function* get() {
    if (!function_) function_ = next_definition(name_);
    return reinterpret_cast<Function*>(function_.load());
  }

 private:
  const char* name_;
  std::atomic<void*> function_ = nullptr;
};

}  // namespace tfguard
