// Reads the values of options. Each function throws a Refusal that names the option.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "cli/commands.h"

namespace tfguard {

std::chrono::nanoseconds duration_for(const std::string& option, const std::string& typed);
// Takes a local date and time, or an age such as 2h. Returns nanoseconds since 1970.
int64_t moment_for(const std::string& option, const std::string& typed);
uint64_t size_for(const std::string& option, const std::string& typed);

// `unix_ns` must live as long as the command.
void add_since_option(CLI::App& command, std::optional<int64_t>& unix_ns, const std::string& help);

}  // namespace tfguard
