#include "forensics/present/lines.h"

#include <fmt/format.h>

#include "base/text.h"

namespace tfguard {

Line detail_line(const Detail& detail) {
  return {detail.text, detail.is_command ? Line::Style::kCommand : Line::Style::kPlain,
          fmt::format("  {:<7} ", detail.label.empty() ? "" : detail.label + ":")};
}

Line headline(Severity severity, Id id, std::string_view text) {
  constexpr std::array kStyles = {Line::Style::kError, Line::Style::kWarning, Line::Style::kNote};
  return {fmt::format("{} {}: {}", name_of(severity), name_of(id), text),
          kStyles.at(static_cast<size_t>(severity))};
}

Line heading(std::string text) { return {std::move(text), Line::Style::kHeading}; }

void append(Lines& lines, const Lines& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

Lines indented(Lines lines) {
  for (Line& line : lines) line.lead.insert(0, "  ");
  return lines;
}

void add_section(Lines& lines, const std::string& title, const Lines& body) {
  if (body.empty()) return;
  append(lines, {"", heading(title)});
  append(lines, indented(body));
}

std::string as_text(const Lines& lines) {
  std::string text;
  for (const Line& line : lines) text += printable(line.lead + line.text) + "\n";
  return text;
}

}  // namespace tfguard
