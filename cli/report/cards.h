// Compares GPUs across jobs, to find the card that an administrator should drain.
#pragma once

#include <map>
#include <set>

#include "cli/report/sighting.h"

namespace tfguard {

struct SuspectCard {
  Device card;
  std::string host;
  size_t jobs = 0;
  size_t faulty_jobs = 0;
  size_t hardware_error_jobs = 0;
  // Other cards that have run the same software without such a fault, and their jobs.
  size_t clean_cards = 0;
  size_t clean_jobs = 0;
  size_t fellow_cards = 0;  // Other cards of the host that had a fault in one of the same jobs.
  size_t other_faulty_cards = 0;  // The rest of those that had a fault with the same software.

  std::string sentence() const;
};

class Cards {
 public:
  void add(const Sighting& sighting, size_t job);
  // The card with the most faulty jobs comes first.
  std::vector<SuspectCard> suspects() const;
  // Returns what the card that this process blames is compared with, for the process's software.
  CleanPeers clean_peers_for(const Sighting& sighting) const;

 private:
  struct Record {
    std::set<size_t> jobs;
    std::set<size_t> faulty_jobs;
    CleanPeers remembered;  // From before their traces were pruned.
  };

  struct Card {
    Device device;
    std::string host;
    std::map<std::string, Record> by_software;
    std::set<size_t> hardware_error_jobs;
  };

  CleanPeers clean_peers_of(const Card& card, const std::string& software) const;
  std::optional<SuspectCard> judge(const Card& card) const;

  std::map<std::string, Card> cards_;
};

}  // namespace tfguard
