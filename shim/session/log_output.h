// Writes the log without keeping a descriptor, raising a signal, or touching the job's files.
#pragma once

#include <string>
#include <string_view>

namespace tfguard {

// An error must be seen even if the job has closed or silenced its stderr.
enum class Urgency { kOrdinary, kMustBeSeen };

// These functions return 0 or an errno value, and allocate nothing.
int write_to_stderr(std::string_view text, Urgency urgency = Urgency::kOrdinary);
int append_to_file(const std::string& path, std::string_view text);
// Sends each line, without its tag, as one message. `severity` is a number from <syslog.h>.
int send_to_syslog(int severity, std::string_view text);

}  // namespace tfguard
