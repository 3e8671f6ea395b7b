#include "cli/report/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace tfguard {
namespace {

constexpr size_t kGap = 2;

// fmt pads to a terminal's cells, of which a Chinese letter takes two.
size_t width_of(const std::string& text) {
  const size_t most = text.size();
  return most - (fmt::formatted_size("{:<{}}", text, most) - most);
}

std::string cut(std::string text, size_t width) {
  if (text.size() <= width || width_of(text) <= width) return text;
  for (size_t letters = width; letters-- > 0 && width_of(text) >= width;)
    text = fmt::format("{:.{}}", text, letters);
  return text + "~";
}

}  // namespace

void Columns::make_room_for(const Row& row) {
  widths_.resize(std::max(widths_.size(), row.size()));
  for (size_t i = 0; i < row.size(); ++i) {
    if (row[i].size() > widths_[i]) widths_[i] = std::max(widths_[i], width_of(row[i]));
  }
}

void Columns::narrow(size_t column, size_t least, size_t width) {
  const size_t whole = std::reduce(widths_.begin(), widths_.end(), kGap * (widths_.size() - 1));
  size_t& own = widths_[column];
  if (whole > width && own > least) own -= std::min(own - least, whole - width);
}

std::string Columns::line(const Row& row) const {
  std::string text;
  for (size_t i = 0; i < row.size(); ++i)
    text +=
        fmt::format("{:<{}}", cut(row[i], widths_[i]), i + 1 == row.size() ? 0 : widths_[i] + kGap);
  return text;
}

Lines aligned(const std::vector<Row>& rows) {
  Columns columns;
  for (const Row& row : rows) columns.make_room_for(row);
  Lines lines;
  for (const Row& row : rows) lines.emplace_back(columns.line(row));
  return lines;
}

}  // namespace tfguard
