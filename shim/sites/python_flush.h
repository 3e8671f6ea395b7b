#pragma once

#include <chrono>

namespace tfguard {

// Flushes every file that the job's Python has open for writing, and ends its workers, just before
// the process is ended. It waits for the GIL for at most `limit`.
void flush_python_files(std::chrono::seconds limit);

}  // namespace tfguard
