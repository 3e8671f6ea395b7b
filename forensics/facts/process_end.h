// How a process ended, from its own records, from its parent's, and from looking for it.
#pragma once

#include "forensics/facts/facts.h"

namespace tfguard {

struct Failure {
  std::optional<int> status = {};
  std::optional<int> signal = {};
  bool is_commands = false;  // These are of the command under `tfguard run`, an ancestor.

  // Shells and launchers report a signal as 128 plus its number. Returns 0 for none.
  int likely_signal() const;
};

struct ProcessEnd {
  enum class Kind {
    kNotYet,    // It may still be running.
    kKnown,     // It, or the parent that waited for it, said that it ended.
    kStopped,   // By TFGUARD_FAIL_ON.
    kLetGo,     // Its parent ended it, or it called exec or daemon.
    kVanished,  // It is gone, and nobody said how.
  };

  Kind kind = Kind::kNotYet;
  std::optional<int> status = {};
  std::optional<int> signal = {};
  bool is_silent = false;  // It could not record its own end, and did not wish it.
  bool is_sudden = false;  // That happened after it gave the GPU work, so it crashed or was killed.
  std::optional<Failure> failure = {};

  bool has_ended() const { return kind != Kind::kNotYet; }
  bool is_known() const { return kind == Kind::kKnown || kind == Kind::kStopped; }
};

ProcessEnd end_of(const Facts& facts);

}  // namespace tfguard
