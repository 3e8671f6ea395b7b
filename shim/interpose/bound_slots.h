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

// Code may compare a vtable's entry with the GOT's, to run an inlined copy if they are equal.
enum class Slots { kAll, kInTables };

struct Wrapped {
  // `from` may be null.
  template <class Function>
  Wrapped(Function* from, Function* to, Slots where = Slots::kAll)
      : real(reinterpret_cast<void*>(from)), wrapper(reinterpret_cast<void*>(to)), slots(where) {}

  void* real;
  void* wrapper;
  Slots slots;
};

// Sends `user`'s calls to the wrappers. Returns a bit for each function that it has a slot for.
// TensorFlow has hundreds of thousands of slots, so wrap as many functions as possible in one call.
uint32_t wrap_functions(const LoadedObject& user, std::span<const Wrapped> functions);

}  // namespace tfguard
