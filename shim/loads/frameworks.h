// A process can hold several frameworks. The rules judge the one that takes GPU memory first.
#pragma once

#include "shim/session/session.h"

namespace tfguard {

// Returns whether the framework that owns this library is new to the process.
bool note_framework(Session& session, const std::string& library_path);

// `files` hold the functions that have led to the first allocation, innermost first.
void note_gpu_user(Session& session, const std::vector<std::string>& files);

}  // namespace tfguard
