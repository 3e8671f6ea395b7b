#pragma once

// Updates a trace from outside its process.

#include <string>
#include <vector>

#include "base/variables.h"
#include "forensics/trace/presence.h"

namespace tfguard {

// Returns the folders that can hold this user's local copies of traces, in order of preference.
std::vector<std::string> local_folders(Variables environment);
// Returns whether this user owns the folder and no one else can write to it. Another user could
// have created the folder first, or put a symlink in its place.
bool is_private_folder(const std::string& folder);

// Completes the trace of each process that was killed on this node, using the trace's local copy.
// It reads at most `limit` copies.
void merge_local_copies(Variables environment, size_t limit = SIZE_MAX);

// Writes Activity::stall_seen_ns into the trace of a running process. If a stall has just begun or
// ended, a local copy is copied to the trace, so that other nodes see where the process stands.
void publish_stall(const Trace& trace, bool has_changed);

// It is safe in a signal handler.
void mark_dismissal(const char* path, Dismissal dismissal);

// Packs a trace that its process has left large. If that process is running after all, it still
// saves its whole trace when it ends.
void pack_abandoned(const std::string& path, Presence presence);

// What the rules make of a trace.
struct Assessment {
  bool has_findings = false;
  bool has_errors = false;
  std::string summary;
};

// Adds a fact to the trace of a process that has ended, and packs the trace. Does nothing if the
// trace cannot be replaced.
void append_to_trace(const std::string& path, const Fact& fact, Assessment (*assess)(const Trace&));

}  // namespace tfguard
