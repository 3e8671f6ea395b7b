// Knows whether the job has left a line unfinished, as a progress bar does. Nothing here allocates.
#pragma once

#include "shim/interpose/loaded_objects.h"

namespace tfguard {

// A pipe or a terminal cannot be asked, so this follows what the Python in `object` writes. The
// caller must hold the loader's lock.
void follow_writes_of(const LoadedObject& object);

// Returns whether the next text on `file` would continue a line, and assumes that the caller then
// ends that line.
bool take_open_line(int file);

}  // namespace tfguard
