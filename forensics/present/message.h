// Finds the error itself in an exception's message, among the frames and notes around it.
#pragma once

#include <string>
#include <vector>

namespace tfguard {

// Returns the lines that say something, starting with the error itself.
std::vector<std::string> telling_lines(const std::string& message);

// Returns the first of those, shortened to fit a headline.
std::string gist_of(const std::string& message);

}  // namespace tfguard
