#include "cli/report/cards.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "forensics/present/phrases.h"

namespace tfguard {
namespace {

// Libraries that are loaded on demand are left out, since they differ between healthy jobs.
std::string software_of(const Sighting& sighting) {
  std::string identity;
  for (const char* name : {"framework", "libcublas", "GPU", "driver"}) {
    if (const auto aspect = sighting.stack.find(name); aspect != sighting.stack.end())
      identity += aspect->second.identity + "\n";
  }
  return identity;
}

std::string key_of(const Device& device, const std::string& host) {
  return device.uuid.empty() ? host + " " + device.pci : device.uuid;
}

CleanPeers larger_of(CleanPeers a, CleanPeers b) {
  return {std::max(a.cards, b.cards), std::max(a.jobs, b.jobs)};
}

}  // namespace

std::string SuspectCard::sentence() const {
  std::string text =
      fmt::format("the {} {} on {} gave {} in {} of {}", card.name, card_phrase(card), host,
                  hardware_error_jobs == 0             ? "wrong results"
                  : hardware_error_jobs == faulty_jobs ? "hardware errors"
                                                       : "wrong results or hardware errors",
                  faulty_jobs, counted(jobs, "job"));
  if (clean_cards != 0)
    text += fmt::format(". With the same software, {} gave none in {}",
                        counted(clean_cards, "other card"), counted(clean_jobs, "job"));
  if (other_faulty_cards != 0)
    text += fmt::format(". Elsewhere, {} failed too", counted(other_faulty_cards, "other card"));
  if (fellow_cards != 0)
    return text + fmt::format(
                      ". In the same jobs, {} failed too, so the fault may be in the node or in a "
                      "link between its cards. Drain the node, and run its vendor's diagnostics",
                      counted(fellow_cards, "other card"));
  return text + ". Drain this card, and run its vendor's diagnostics";
}

void Cards::add(const Sighting& sighting, size_t job) {
  const std::string& host = sighting.process.host;
  const std::string software = software_of(sighting);
  const auto card_for = [&](const Device& device) -> Card& {
    Card& card = cards_[key_of(device, host)];
    card.device = device;
    card.host = host;
    card.by_software[software].jobs.insert(job);
    return card;
  };
  // A job in which nothing was checked does not clear its card.
  if (sighting.checked_outputs != 0) std::ranges::for_each(sighting.used_cards, card_for);
  for (const Headline& finding : sighting.findings) {
    if (!finding.blames_card || !finding.card) continue;
    Card& card = card_for(*finding.card);
    Record& record = card.by_software[software];
    record.faulty_jobs.insert(job);
    record.remembered = larger_of(record.remembered, sighting.clean_peers);
    if (finding.id == Id::kGpuHardware) card.hardware_error_jobs.insert(job);
  }
}

CleanPeers Cards::clean_peers_of(const Card& card, const std::string& software) const {
  CleanPeers present;
  for (const auto& [key, other] : cards_) {
    const auto record = other.by_software.find(software);
    if (record == other.by_software.end() || !record->second.faulty_jobs.empty()) continue;
    ++present.cards;
    present.jobs += record->second.jobs.size();
  }
  return larger_of(present, card.by_software.at(software).remembered);
}

CleanPeers Cards::clean_peers_for(const Sighting& sighting) const {
  for (const Headline& finding : sighting.findings) {
    if (finding.blames_card && finding.card)
      return clean_peers_of(cards_.at(key_of(*finding.card, sighting.process.host)),
                            software_of(sighting));
  }
  return {};
}

std::optional<SuspectCard> Cards::judge(const Card& card) const {
  constexpr size_t kRepeated = 2;
  constexpr double kChanceLimit = 0.15;
  SuspectCard suspect{card.device, card.host};
  suspect.hardware_error_jobs = card.hardware_error_jobs.size();
  std::set<const Card*> faulty;
  std::set<const Card*> fellows;
  for (const auto& [software, own] : card.by_software) {
    if (own.faulty_jobs.empty()) continue;
    suspect.jobs += own.jobs.size();
    suspect.faulty_jobs += own.faulty_jobs.size();
    const CleanPeers clean = clean_peers_of(card, software);
    suspect.clean_cards = std::max<size_t>(suspect.clean_cards, clean.cards);
    suspect.clean_jobs += clean.jobs;
    for (const auto& [key, other] : cards_) {
      const auto record = other.by_software.find(software);
      if (&other == &card || record == other.by_software.end() ||
          record->second.faulty_jobs.empty())
        continue;
      faulty.insert(&other);
      if (other.host == card.host &&
          std::ranges::any_of(record->second.faulty_jobs,
                              [&mine = own](size_t job) { return mine.faulty_jobs.contains(job); }))
        fellows.insert(&other);
    }
  }
  suspect.fellow_cards = fellows.size();
  suspect.other_faulty_cards = faulty.size() - fellows.size();
  // If the software were at fault, the other cards would fail as often as this one.
  const double rate =
      static_cast<double>(suspect.faulty_jobs) / static_cast<double>(suspect.jobs + 1);
  const bool stands_out = suspect.clean_cards >= faulty.size() &&
                          std::pow(1 - rate, suspect.clean_jobs) <= kChanceLimit;
  return suspect.hardware_error_jobs >= kRepeated ||
                 (suspect.faulty_jobs >= kRepeated && stands_out)
             ? std::optional(suspect)
             : std::nullopt;
}

std::vector<SuspectCard> Cards::suspects() const {
  std::vector<SuspectCard> found;
  for (const auto& [key, card] : cards_) {
    if (std::optional<SuspectCard> suspect = judge(card)) found.push_back(std::move(*suspect));
  }
  std::ranges::stable_sort(found, std::greater(), &SuspectCard::faulty_jobs);
  return found;
}

}  // namespace tfguard
