// Where traces are stored, how they are named, and which processes they belong to.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/variables.h"
#include "forensics/facts/facts.h"

namespace tfguard {

struct TraceFolder {
  std::string path;  // An absolute path, or empty if the environment names no folder and no home.
  bool is_default = false;

  static TraceFolder chosen_by(Variables environment);
};

// Returns the trace's file name. Names sort by start time, and are unique across the hosts that
// share a folder.
std::string trace_name(const Process& process);
std::string host_in_file_name(std::string host);

// Creates the folder and any missing parents. Returns 0 or an errno value.
int make_trace_folder(const std::string& folder);

// A shared folder may let users write but not list, so that they cannot see each other's traces.
// Each user then has a subfolder. Both return it, or else the folder itself.
std::string own_part_of(const std::string& folder);
std::string make_own_part_of(const std::string& folder);

// Returns whether the folder is set-group-id. Traces in such a folder are shared with the group.
bool is_group_folder(const std::string& folder);

// Returns the paths of the traces in a folder, oldest first.
std::vector<std::string> traces_in(const std::string& folder);

}  // namespace tfguard
