// Finds trace files, and opens them in whatever form a user has them.
#pragma once

#include <string>
#include <vector>

#include "forensics/configuration.h"
#include "forensics/trace/folder.h"
#include "forensics/trace/reader.h"

namespace tfguard {

// Returns the folder that jobs write to, by the variables and the cluster's configuration.
TraceFolder chosen_trace_folder(const Configuration& site);

struct FoundTraces {
  std::vector<std::string> paths;
  size_t unread_folders = 0;
  std::vector<std::string> folders;  // Those that were read, each before its subfolders.
};

// `paths` are traces and folders. Each folder that is unreadable or has no traces is named on
// stderr.
FoundTraces find_traces(const std::vector<std::string>& paths, bool redacts);

// Returns the bytes of a file or a pipe, unpacked if they are gzipped. It waits for a pipe's
// writer.
std::string gunzipped(const std::string& path);
// Both throw UnreadableTrace, which says what the file is if it is some kind of archive.
Trace open_trace(const std::string& path);
Trace trace_from_bytes(const std::string& name, std::string_view bytes);

bool starts_like_a_trace(const std::string& path);
bool is_trace(const std::string& path);
// Users can easily pass a trace's name to the output option by mistake.
void refuse_to_overwrite_a_trace(const std::string& output);

}  // namespace tfguard
