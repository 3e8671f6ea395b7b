#include "forensics/present/message.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace tfguard {
namespace {

// TensorFlow, Keras and PyTorch start a message with these, and give the error after them.
bool is_preamble(std::string_view line) {
  constexpr std::string_view kStarts[] = {"Graph execution error:",
                                          "Detected at node",
                                          "Node: '",
                                          "in user code:",
                                          "in converted code:",
                                          "Traceback (most recent call last)",
                                          "Original Traceback (most",
                                          "Exception encountered when calling",
                                          "-- Process ",
                                          "Caught "};
  return std::ranges::any_of(kStarts, [&](auto start) { return line.starts_with(start); }) ||
         line.ends_with(" root error(s) found.") || line == "<stack traces unavailable>" ||
         line.find_first_not_of("=-*") == std::string_view::npos;
}

// AutoGraph writes a frame as "    /path/model.py:24 call  *". A long message has lost its middle.
bool starts_frame(const std::string& line) {
  const std::string text = trimmed(line);
  const std::string word = text.substr(0, text.find(' '));
  return text.starts_with("File \"") || text.starts_with("... ") ||
         (line.starts_with("  ") && has_any(word, {".py:", ">:"}) && !word.ends_with(':'));
}

// Returns whether this is the last line of a quoted traceback, such as "ValueError: bad label".
bool names_an_exception(const std::string& line) {
  const std::string type = line.substr(0, line.find(": "));
  return !has_any(type, {" "}) && (type.ends_with("Error") || type.ends_with("Exception"));
}

// Keras 3 prints the error in bold.
std::string without_colours(std::string text) {
  for (size_t at = 0; (at = text.find("\033[", at)) != std::string::npos;)
    text.erase(at, text.find_first_not_of("0123456789;", at + 2) + 1 - at);
  return text;
}

}  // namespace

std::vector<std::string> telling_lines(const std::string& message) {
  std::vector<std::string> lines;
  bool is_in_frames = false;
  bool is_in_traceback = false;
  for (const std::string& line : split(without_colours(message), "\n")) {
    std::string text = trimmed(line);
    is_in_frames = starts_frame(line) || (is_in_frames && line.starts_with("  ") && !text.empty());
    is_in_traceback |= has_any(text, {"Traceback"}) && text.ends_with("(most recent call last):");
    if (is_in_frames || text.empty() || (lines.empty() && is_preamble(text))) continue;
    if (lines.empty() && text.starts_with("(0) ")) text.erase(0, 4);
    // NumPy puts its advice first, and a chain of exceptions ends with the one that was not caught.
    const bool leads =
        text.starts_with("Original error was: ") || (is_in_traceback && names_an_exception(line));
    lines.insert(leads ? lines.begin() : lines.end(), text);
  }
  if (const std::string all = trimmed(message); lines.empty() && !all.empty())
    lines = {all.substr(0, all.find('\n'))};
  return lines;
}

std::string gist_of(const std::string& message) {
  constexpr size_t kLongest = 200;
  const std::vector<std::string> lines = telling_lines(message);
  if (lines.empty()) return "";
  const bool goes_on = lines.size() > 1 && lines.front().ends_with(':');
  std::string line = lines.front() + (goes_on ? " " + lines[1] : "");
  if (line.size() <= kLongest) return line;
  size_t end = kLongest;
  while (end > 0 && (line[end] & 0xc0) == 0x80) --end;  // Keeps a character whole.
  return line.substr(0, end) + " ...";
}

}  // namespace tfguard
