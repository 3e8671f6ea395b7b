// Lines of text that know what they are, so that a terminal can colour and wrap them.
#pragma once

#include <string>
#include <vector>

#include "forensics/knowledge/finding_ids.h"

namespace tfguard {

struct Line {
  // A command is never wrapped, so that it can be pasted.
  enum class Style { kError, kWarning, kNote, kPlain, kHeading, kCommand };

  Line(std::string words = {}, Style look = Style::kPlain, std::string start = {})
      : lead(std::move(start)), text(std::move(words)), style(look) {}
  Line(const char* words) : text(words) {}

  std::string lead;  // The indentation and any label.
  std::string text;
  Style style = Style::kPlain;
};

using Lines = std::vector<Line>;

// A labelled line below a headline.
struct Detail {
  std::string label;
  std::string text;
  bool is_command = false;
};

Line detail_line(const Detail& detail);
// Returns a line such as "error gpu-hidden: ...".
Line headline(Severity severity, Id id, std::string_view text);
Line heading(std::string text);

void append(Lines& lines, const Lines& more);
Lines indented(Lines lines);
// Adds an empty line, the title and the indented body, unless the body is empty.
void add_section(Lines& lines, const std::string& title, const Lines& body);
// Makes each line printable, and ends it with a newline.
std::string as_text(const Lines& lines);

}  // namespace tfguard
