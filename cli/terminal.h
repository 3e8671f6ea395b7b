#pragma once

// Output features that are used only on a terminal.

#include <chrono>
#include <string>

#include "forensics/present/lines.h"

namespace tfguard {

// Colours the lines of a report for a terminal, and wraps them to its width or to $COLUMNS. A fix
// is never wrapped, so that it can be pasted.
std::string styled_for(int descriptor, const Lines& lines);

// Shows a progress bar if stderr is a terminal and the work is slow.
class Progress {
 public:
  explicit Progress(size_t total, std::string_view things = "traces");
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void advance();
  // Must be called before anything else is printed.
  void clear();

 private:
  size_t total_;
  std::string_view things_;
  size_t done_ = 0;
  bool is_wanted_;
  bool is_shown_ = false;
  std::chrono::steady_clock::time_point next_;
};

}  // namespace tfguard
