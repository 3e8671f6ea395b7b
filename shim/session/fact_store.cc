#include "shim/session/fact_store.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "forensics/rules/problem.h"
#include "forensics/trace/codec.h"
#include "forensics/trace/reader.h"
#include "forensics/trace/secrets.h"

namespace tfguard {
namespace {

// The rules run on all facts after each new fact, so the number of facts must be limited.
constexpr size_t kMaxRecords = 512;
// Leaves room for the exit status that `tfguard run` appends.
constexpr size_t kMaxBytes = sizeof TraceImage::facts - 1024;
constexpr size_t kMaxBytesOfOne = kMaxBytes / 2;
// This many errors at the start and at the end of a group do not count as repeats.
constexpr size_t kKeptAtEachEnd = 8;

std::set<Id> errors_in(const Facts& facts) {
  std::set<Id> ids;
  for (const Problem& problem : find_problems(facts)) {
    if (problem.severity == Severity::kError) ids.insert(problem.id);
  }
  return ids;
}

}  // namespace

FactStore::FactStore(TraceWriter& trace, const Process& process)
    : trace_(trace), records_({{process, encode_fact(process)}}) {
  facts_.add(process);
}

bool FactStore::add(Fact fact) {
  mask_secrets(fact);
  auto record = std::find_if(records_.begin(), records_.end(),
                             [&](const Record& earlier) { return replaces(fact, earlier.fact); });
  if (record == records_.end()) record = records_.emplace(record);
  *record = {fact, encode_fact(fact)};
  facts_.add(fact);
  if (records_.size() <= kMaxRecords && trace_.fact_bytes() + record->line.size() < kMaxBytes) {
    trace_.append(record->line);
    return false;
  }

  const size_t dropped = drop_least_important(record - records_.begin());
  facts_ = kept_facts();
  std::vector<std::string_view> lines;
  for (const Record& kept : records_) lines.push_back(kept.line);
  trace_.count_dropped_facts(dropped);
  trace_.replace_facts(lines);
  if (has_ended_) note_end();
  return dropped != 0;
}

Facts FactStore::kept_facts() const {
  Facts facts;
  for (const Record& record : records_) {
    if (!record.line.empty()) facts.add(record.fact);
  }
  return facts;
}

// Among similar facts, the middle ones are dropped first. The earliest facts show how the problem
// began, and the latest show how the job ended.
std::vector<std::pair<Importance, size_t>> FactStore::order_of_dropping() const {
  std::map<std::tuple<Importance, size_t, int>, std::vector<size_t>> groups;
  for (size_t i = 0; i < records_.size(); ++i) {
    const Standing standing = standing_of(records_[i].fact, facts_);
    if (standing.importance != Importance::kEssential)
      groups[{standing.importance, records_[i].fact.index(), standing.group}].push_back(i);
  }
  std::multimap<std::pair<Importance, ptrdiff_t>, size_t> ranking;
  for (const auto& [key, members] : groups) {
    for (size_t place = 0; place < members.size(); ++place) {
      const size_t depth = std::min(place, members.size() - 1 - place);
      const Importance own = std::get<Importance>(key);
      const Importance importance =
          depth < kKeptAtEachEnd ? own : std::min(own, Importance::kRepeat);
      ranking.emplace(std::pair(importance, -static_cast<ptrdiff_t>(depth)), members[place]);
    }
  }
  std::vector<std::pair<Importance, size_t>> order;
  order.reserve(ranking.size());
  for (const auto& [rank, index] : ranking) order.emplace_back(rank.first, index);
  return order;
}

// Frees a quarter of the space if there are enough minor facts, so that the trace is not rewritten
// for every new fact. It never drops a fact that the last error of some kind rests on.
size_t FactStore::drop_least_important(size_t newest) {
  size_t count = records_.size();
  size_t bytes = 0;
  for (const Record& record : records_) bytes += record.line.size() + 1;
  const auto fits = [&](size_t quarters) {
    return count <= kMaxRecords * quarters / 4 && bytes <= kMaxBytes * quarters / 4;
  };
  std::optional<std::set<Id>> errors;
  const auto drop = [&](size_t i, bool may_carry_an_error) {
    if (may_carry_an_error && !errors) errors = errors_in(kept_facts());
    std::string line = std::exchange(records_[i].line, "");
    if (may_carry_an_error && !std::ranges::includes(errors_in(kept_facts()), *errors))
      return records_[i].line.swap(line);
    --count;
    bytes -= line.size() + 1;
  };
  if (records_[newest].line.size() > kMaxBytesOfOne) drop(newest, false);
  for (const auto& [importance, i] : order_of_dropping()) {
    if (fits(importance <= Importance::kRepeat ? 3 : 4)) break;
    // The caller is about to use the newest fact.
    if (i != newest) drop(i, importance >= Importance::kContext);
  }
  if (!fits(4) && !records_[newest].line.empty()) drop(newest, false);
  return std::erase_if(records_, [](const Record& record) { return record.line.empty(); });
}

std::vector<Fact> FactStore::inherited_by_child() const {
  std::vector<Fact> inherited;
  for (const Record& record : records_) {
    if (kFactKinds[record.fact.index()].after_fork != AfterFork::kInherited) continue;
    // The child's times count from the start of its own trace.
    if (auto* library = std::get_if<Library>(&inherited.emplace_back(record.fact)))
      library->time_ns = 0;
  }
  return inherited;
}

void FactStore::note_end() {
  has_ended_ = true;
  facts_.activity = read_activity(trace_.image());
  facts_.settle();
}

}  // namespace tfguard
