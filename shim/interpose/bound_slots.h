// The places in a loaded object where the loader has stored the address of a symbol: its GOT, and
// tables such as vtables.
#pragma once

#include <functional>

#include "shim/interpose/loaded_objects.h"

namespace tfguard {

// Calls `replacement(address, name)` for each slot whose address is in `range`, and stores the
// result there. The caller must hold the loader's lock.
void rebind_slots(const LoadedObject& user, const AddressRange& range,
                  const std::function<void*(void*, const char*)>& replacement);

struct Wrapped {
  // `from` may be null.
  template <class Function>
  Wrapped(Function* from, Function* to)
      : real(reinterpret_cast<void*>(from)), wrapper(reinterpret_cast<void*>(to)) {}

  void* real;
  void* wrapper;
};

// Code may compare a vtable's entry with the GOT's, to run an inlined copy if they are equal.
enum class Slots { kAll, kInTables };

// Sends `user`'s calls to the wrappers. Returns a bit for each function that it has a slot for.
uint32_t wrap_functions(const LoadedObject& user, std::span<const Wrapped> functions,
                        Slots slots = Slots::kAll);

}  // namespace tfguard
