#pragma once

#include <array>
#include <cstddef>

namespace tfguard {

extern "C" __attribute__((visibility("hidden"))) void tfguard_call_on_stack(void* data,
                                                                            void (*function)(void*),
                                                                            void* top);

// A thread or a signal handler of the job may have only a few KiB of stack left. Declare this as a
// global, so that only the part in use takes memory. One thread at a time may use it.
class OwnStack {
 public:
  // `action` must not throw.
  template <class Action>
  void run(Action action) {
    tfguard_call_on_stack(
        &action, [](void* data) { (*static_cast<Action*>(data))(); }, bytes_.data() + kBytes);
  }

 private:
  static constexpr size_t kBytes = size_t{1} << 20;

  alignas(16) std::array<char, kBytes> bytes_{};
};

}  // namespace tfguard
