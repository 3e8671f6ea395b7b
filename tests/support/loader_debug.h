// The loader's own account of its searches, from LD_DEBUG=libs: the oracle for our model of it.
#pragma once

#include <string>

namespace tfguard::test {

struct LoaderVerdict {
  std::string path;  // With symlinks resolved; empty if nothing was loaded.
  std::string rule;  // In the report's words.
};

// For the first search for `name`, by a process that ran in `folder`.
LoaderVerdict loader_verdict(const std::string& debug_output, const std::string& name,
                             const std::string& folder);

}  // namespace tfguard::test
