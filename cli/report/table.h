#pragma once

#include "forensics/present/lines.h"

namespace tfguard {

using Row = std::vector<std::string>;

// Pads each column but the last, so a long path should go there.
class Columns {
 public:
  void make_room_for(const Row& row);
  // Cuts the column as far as the whole `width` needs, but not below `least`.
  void narrow(size_t column, size_t least, size_t width);
  std::string line(const Row& row) const;

 private:
  std::vector<size_t> widths_;
};

Lines aligned(const std::vector<Row>& rows);

}  // namespace tfguard
