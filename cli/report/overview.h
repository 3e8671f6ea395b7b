#pragma once

// Summarises what many processes have in common, and which of them differ. It keeps only a few
// hundred bytes per process.

#include <map>
#include <string>
#include <vector>

#include "cli/report/cards.h"
#include "cli/report/jobs.h"
#include "forensics/present/lines.h"

namespace tfguard {

class Overview {
 public:
  // Process indices, which follow the order in which the processes were added.
  using Members = std::vector<size_t>;

  struct Member {
    std::string host;
    std::string job;
    std::optional<int64_t> rank;
    int64_t pid = 0;
    size_t job_index = 0;
    uint64_t framework = 0;          // A hash.
    std::vector<uint32_t> variants;  // Indices into variants_.
  };

  struct Cause {
    Id id = Id::kNotChecked;
    Severity severity = Severity::kError;
    std::string summary;
    std::optional<Id> cause;
    Members members;
    size_t order = 0;  // The source of a NaN is found before its symptoms, and must stay first.
  };

  // A few processes whose software stack differs from that of comparable processes.
  struct Oddity {
    std::string aspect;
    std::string value;
    std::string usual;
    Members members;
  };

  // Processes without a closing record, grouped by how far they got.
  struct Stop {
    std::string state;
    bool is_inside_a_call = false;
    Members members;
  };

  void add(const Sighting& sighting);

  size_t size() const { return members_.size(); }
  bool has_error() const;
  // Returns whether Slurm's record takes the place of that finding of a process.
  bool is_settled(size_t process, Id id) const;
  // Returns a headline for the end that Slurm recorded, if there is only one job.
  std::optional<Line> recorded_end() const;
  const Jobs& jobs() const { return jobs_; }
  Jobs& jobs() { return jobs_; }
  const Cards& cards() const { return cards_; }
  // Returns a line such as "4 processes of job 8812 on 2 hosts: 1 with an error, 1 unfinished".
  std::string headline() const;
  // Names the processes, such as "rank 2 on n07". A long list is summarised.
  std::string who(const Members& members) const;

  // Returns the causes, most severe first.
  std::vector<Cause> causes() const;
  std::vector<Oddity> oddities() const;
  std::vector<Stop> stops() const;
  // Returns all processes if there are only a few. Otherwise returns one example for each of the
  // first causes, stops and oddities.
  Members worth_showing() const;
  // Returns a sentence about what could not be read, or an empty string if everything was read.
  std::string incompleteness() const;

  size_t unread_folders = 0;
  size_t unread_traces = 0;

 private:
  struct Variant {
    std::string aspect;
    std::string text;
  };

  void find_oddities(const Members& cohort, std::map<uint32_t, Oddity>& found) const;

  Jobs jobs_;
  Cards cards_;
  std::deque<Member> members_;
  std::vector<Variant> variants_;
  std::map<std::pair<std::string, std::string>, uint32_t>
      variant_numbers_;  // Keyed by aspect and identity.
  std::map<std::tuple<Severity, Id, std::string>, Cause> causes_;
  std::map<std::string, Stop> stops_;
  size_t with_errors_ = 0;
};

}  // namespace tfguard
