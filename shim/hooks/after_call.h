#pragma once

#include "shim/hooks/hooked_library.h"
#include "shim/interpose/thunks.h"

namespace tfguard {

// Before the call, since another thread can be given the same address before it returns.
void before_contexts_end(const Hook& hook, const CallFrame& frame) noexcept;

// Does what the entry point's role asks for, once the real function has returned.
void after_call(const Hook& hook, const CallFrame& frame, int32_t thread) noexcept;

}  // namespace tfguard
