#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "forensics/facts/facts.h"
#include "forensics/trace/stored_image.h"

namespace tfguard {

struct Trace {
  std::string path;
  Facts facts;
  bool is_closed = false;
  bool has_findings = false;
  // Holds one sentence for each missing part of the trace, with the reason.
  std::vector<std::string> gaps;
  // How long the process has run. Set only if it is still running on this node.
  std::optional<uint64_t> running_for_ns = {};
  uint64_t locked_inode = 0;  // As in the header.
};

// Returns the readable parts of a damaged or truncated file. Throws only if nothing is readable.
Trace read_trace(const std::string& path);
// Like read_trace, but prefers the trace's local copy if that copy is on this node.
Trace read_latest_of_trace(const std::string& path);
Trace interpret(const std::string& path, const StoredImage& stored);

// The data that pruning needs. It is read without the rest of the trace.
struct TraceHead {
  Process process;
  bool has_said_how_it_ended = false;
  bool is_gone = false;
  bool has_findings = false;
  bool may_have_errors = false;
  bool is_packed = false;
  uint64_t locked_inode = 0;

  bool has_ended() const { return has_said_how_it_ended || is_gone; }
};
std::optional<TraceHead> read_trace_head(const std::string& path);

Activity read_activity(const TraceImage& image);
// Returns nullopt for an empty record. `context` may be null.
std::optional<Call> read_call(const CallRecord& record, const CallContext* context,
                              size_t functions);

}  // namespace tfguard
