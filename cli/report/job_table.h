#pragma once

#include "cli/report/jobs.h"
#include "cli/report/table.h"

namespace tfguard {

// The cells are whole and printable.
Row job_row(const Job& job);

// Fits the rows into a terminal, by cutting what is least needed.
class JobTable {
 public:
  JobTable(const std::vector<const Job*>& jobs, size_t width);

  std::string heading() const;
  std::string line(const Job& job) const { return columns_.line(job_row(job)); }

 private:
  Columns columns_;
};

constexpr size_t kJobTableWidth = 120;

}  // namespace tfguard
