// Records which native code made a call. Each caller is stored once, and a call holds its number.
#pragma once

#include <cstdint>
#include <vector>

#include "shim/interpose/loaded_objects.h"
#include "shim/session/session.h"
#include "shim/sites/site_run.h"

namespace tfguard {

// Returns the caller that this address returns to. Use it during the call, while the caller's
// library is still loaded. For a known address, it takes no lock and allocates nothing.
CallerNumber caller_at(uintptr_t return_address);

// Returns an address inside each call on this thread's stack, innermost first.
std::vector<uintptr_t> native_frames(size_t limit);

// This reads the symbols of the caller's file, which is slow, so it is only for findings.
Caller describe_caller(const Session& locked, CallerNumber number);
std::string file_of_caller(const Session& locked, CallerNumber number);

// Called for each file that is loaded. It may take the addresses of one that has been unloaded.
void note_code_file(const Session& locked, AddressRange extent, uintptr_t load_address,
                    const std::string& path);

}  // namespace tfguard
