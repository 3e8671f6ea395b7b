#include "cli/report/table.h"

#include <fmt/format.h>

#include <algorithm>

namespace tfguard {

void Columns::make_room_for(const Row& row) {
  widths_.resize(std::max(widths_.size(), row.size()));
  for (size_t i = 0; i < row.size(); ++i) widths_[i] = std::max(widths_[i], row[i].size());
}

std::string Columns::line(const Row& row) const {
  std::string text;
  for (size_t i = 0; i < row.size(); ++i)
    text += i + 1 == row.size() ? row[i] : fmt::format("{:<{}}  ", row[i], widths_[i]);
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
