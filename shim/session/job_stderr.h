// Finds the job's stderr, wherever the job has moved it. Nothing here allocates.
#pragma once

#include "base/files.h"

namespace tfguard {

// Returns the descriptor for the log, or -1 if none is safe.
int find_stderr();

// Returns whether that descriptor is one that nobody can read, such as /dev/null.
bool is_nowhere(int descriptor);

// Opens the stderr that the process started with again, if it can still be reached.
FileDescriptor reopen_original_stderr();

}  // namespace tfguard
