// Reads just enough of a Python file to know its imports, and which Python it is for.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tfguard {

constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";

// Returns the lines without comments and strings. A statement in brackets becomes one line.
std::vector<std::string> statements_in(std::string_view code);

std::vector<std::string> words_in(std::string_view text);

// Returns one statement for each thing that the line imports.
std::vector<std::string> imports_in(const std::string& line);
std::string top_module_of(const std::string& statement);

bool has_python_3_syntax(const std::string& line);
// `own` has the modules of the file's repository.
bool needs_python_2(const std::vector<std::string>& lines, const std::set<std::string>& own);

}  // namespace tfguard
