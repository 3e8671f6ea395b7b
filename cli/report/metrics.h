// Counts for Prometheus, in its text format.
#pragma once

#include "cli/report/cards.h"
#include "cli/report/jobs.h"

namespace tfguard {

class Metrics {
 public:
  void add(const Sighting& sighting);
  Jobs& jobs() { return jobs_; }
  std::string text(size_t unreadable) const;

 private:
  Jobs jobs_;
  Cards cards_;
  std::set<std::string> hosts_;
  std::set<std::string> gpus_;
  // Each maps a list of labels to its value.
  std::map<std::string, uint64_t> processes_;
  std::map<std::string, uint64_t> findings_;
  std::map<std::string, uint64_t> outputs_;
  std::map<std::string, uint64_t> checked_outputs_;
};

}  // namespace tfguard
