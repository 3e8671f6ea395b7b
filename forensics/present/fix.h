// The commands for a remedy.
#pragma once

#include "forensics/plan/action.h"

namespace tfguard {

struct Fix {
  std::string text;  // A line to paste.
  std::string note = {};
  // The complete new value of each variable that the fix sets. An empty optional unsets it.
  std::map<std::string, std::optional<std::string>> env = {};
  bool needs_root = false;
  FixKind kind = FixKind::kEnvironment;
  std::string unverified = {};  // What tfguard assumes but could not check, as a "whether" clause.
  std::vector<Fix> steps = {};  // Set if `text` joins several commands.

  std::vector<Fix> as_steps() const { return steps.empty() ? std::vector{*this} : steps; }
};

Fix fix_for(const Facts& facts, const Remedy& remedy);

std::string title_of(const Release& release);

// Returns text such as "version 525 or later", for a driver that supports all of that CUDA.
std::string driver_wanted_for(const Version& cuda);

// These are parts of fix_for.
Fix command_for(const Facts& facts, EditCode edit);
Fix command_for(const Facts& facts, AvoidHazard action);
Fix command_for(const Facts& facts, const ScanOps& action);
Fix command_for(const Facts& facts, const Investigate& action);

}  // namespace tfguard
