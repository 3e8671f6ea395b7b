// What a repository's Python files say about their needs. None of them is run.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace tfguard {

struct Code {
  // Each statement imports one thing from outside the repository, and maps to a file that has it.
  // Those inside a function or a `try` are left out, since the job may do without them.
  std::map<std::string, std::string> imports;
  std::map<std::string, size_t> modules;   // How often each top-level one from outside is imported.
  std::set<std::string> tensorflow_names;  // Such as contrib.layers.bias_add.
  std::vector<std::string> python_2_files;
  std::vector<std::string> flag_parsers;  // The files that call FLAGS._parse_flags.
  bool is_for_tensorflow_1 = false;
  bool is_for_python_2 = false;
  std::string date;  // Of the last commit that changed a Python file, if git knows.
};

// Returns the paths below the folder, nearest first. It leaves out environments and hidden folders.
std::vector<std::string> files_below(const std::string& folder);

Code scan_code(const std::string& folder, const std::vector<std::string>& files);

}  // namespace tfguard
