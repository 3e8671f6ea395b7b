#pragma once

#include <string>
#include <vector>

namespace tfguard {

// Leaves out the interpreter, a launcher and the folders, which rarely tell two jobs apart.
std::string command_in_short(const std::vector<std::string>& command);

}  // namespace tfguard
