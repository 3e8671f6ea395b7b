// Records how the process ends: by exit, by _exit, by abort or by a crash.
#pragma once

namespace tfguard {

// Installs the handlers for TFGUARD_SIGNALS.
void catch_crashes();

// Called by the shim's destructor.
void note_libraries_closing();

}  // namespace tfguard
