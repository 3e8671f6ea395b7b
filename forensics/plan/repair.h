// Searches for the fewest and smallest remedies after which the rules find no fault in a setup.
#pragma once

#include <memory>

#include "forensics/plan/remedies.h"

namespace tfguard {

// Returns the facts without what the job did, so that they are cheap to copy and to judge.
Facts setup_of(const Facts& facts);

struct Change {
  Remedy remedy;
  std::vector<ProblemKey> cures;
};

// A remedy that would break what another package needs.
struct Rejection {
  Remedy remedy;
  Package user;
  Requirement requirement;
};

// Copies share the large parts, because the search recurses on the stack of a job's thread.
struct Repair {
  explicit Repair(const Facts& start);

  std::shared_ptr<const Facts> setup;      // After the changes.
  std::shared_ptr<const Problems> faults;  // Those of `setup`.
  std::vector<Change> changes = {};
  // The faults that remain on paper, because their remedy is a guess or they have none.
  Problems untried = {};

  // Changes nothing if it returns a rejection.
  std::unique_ptr<Rejection> apply(const Remedy& remedy);
  // Returns the change that cures the problem, or null.
  const Change* cure_for(const Problem& problem) const;
};

// An error that no remedy cures, with the setup that has it.
struct Blocker {
  Problem problem;
  std::shared_ptr<const Facts> setup;
};

struct RepairResult {
  std::optional<Repair> repair;
  // Without a repair, these say what stood in the way.
  std::shared_ptr<const Blocker> blocker = {};
  std::vector<Rejection> rejections = {};
};

enum class LastResorts { kAvoided, kAllowed };

// Fails only at an error that no remedy cures, but another build of the framework may.
RepairResult complete(const Repair& start, LastResorts last_resorts);

}  // namespace tfguard
