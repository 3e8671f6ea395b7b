#include "shim/guard/bad_calls.h"

#include <algorithm>
#include <set>

#include "forensics/rules/run/call_kind.h"
#include "shim/session/per_process.h"
#include "shim/sites/key_index.h"
#include "shim/sites/site_table.h"
#include "shim/sites/sites.h"

namespace tfguard {
namespace {

// A broken GPU gives the same fault in every layer, and the user needs only the first few.
constexpr size_t kMaxSitesPerFault = 16;

struct Kinds {
  std::map<std::string, uint32_t> tallies;
  std::map<std::string, std::set<uint32_t>> sites_by_fault;
};

// Needs the session's lock.
Kinds& kinds() { return per_process<Kinds>(); }

// Of the site, this sets only the id, which is enough to tell the call's kind.
BadCall placed(const Session& locked, const OutputCall& call, const Outcome& outcome) {
  BadCall bad{call.observed(), outcome};
  // A note or a defect of the library is the same wherever it happens.
  bad.site.site_id = is_excused(bad) || bad.as<KnownDefect>()
                         ? 0
                         : site_id_for(locked, fault_of(bad), call.site,
                                       bad.as<NonFinite>() ? std::max(call.site.step.call, 1U) : 0);
  return bad;
}

void add_whole_site(const Session& locked, const OutputCall& call, BadCall& bad) {
  const uint32_t id = bad.site.site_id;
  bad.site = describe_site(locked, call.site);
  bad.site.site_id = id;
}

}  // namespace

uint32_t site_id_for(const Session& locked, const std::string& fault, const SiteRun& run,
                     uint32_t distinction) {
  const CallSite site = describe_briefly(locked, run.site, run.step);
  const uint64_t place = mixed(site.is_named() ? site.site_id : run.caller, distinction);
  const uint32_t id = static_cast<uint32_t>(scrambled(place)) | (kOtherSites + 1);
  std::set<uint32_t>& known = kinds().sites_by_fault[fault];
  if (known.size() < kMaxSitesPerFault) known.insert(id);
  return known.contains(id) ? id : kOtherSites;
}

BadCall describe_bad_call(const Session& locked, const OutputCall& call, const Outcome& outcome) {
  BadCall bad = placed(locked, call, outcome);
  add_whole_site(locked, call, bad);
  return bad;
}

Tally record_bad_call(Session& session, const OutputCall& call, const Outcome& outcome) {
  TraceWriter& trace = session.trace();
  BadCall bad = placed(session, call, outcome);
  const auto next_tally = static_cast<uint32_t>(kinds().tallies.size());
  const auto [entry, is_first] = kinds().tallies.try_emplace(kind_of(bad), next_tally);
  bad.tally = entry->second;
  trace.recorder().raise_tally(bad.tally);
  const NonFinite* const non_finite = bad.as<NonFinite>();
  const bool is_counted_already =
      non_finite && (non_finite->has_persisted || non_finite->never_recovered);
  if (!is_counted_already && !bad.as<KnownDefect>()) trace.count_bad_output(bad.time_ns);
  if (!is_first && bad.tally >= kTallies) trace.count_dropped_facts(1);
  if (!is_first) return {bad.tally, false};

  add_whole_site(session, call, bad);
  session.record(bad);
  review_unless_capturing(session);
  return {bad.tally, true};
}

void withdraw_bad_call(Session& session, uint32_t tally) {
  // The entry stays under another name, so that its number is not given again.
  std::map<std::string, uint32_t>& tallies = kinds().tallies;
  std::erase_if(tallies, [&](const auto& entry) { return entry.second == tally; });
  tallies.emplace(std::to_string(tally), tally);

  const std::vector<Spread>& spreads = session.facts().spreads;
  const auto saved = std::ranges::find(spreads, tally, &Spread::tally);
  Spread spread = saved == spreads.end() ? Spread() : *saved;
  spread.tally = tally;
  spread.is_withdrawn = true;
  session.record(spread);
  if (!session.settings().ignore.contains("nonfinite-output"))
    session.log().write(LogLevel::kError,
                        {"withdrawn: the job has recovered from a NaN or Inf above"});
  review_unless_capturing(session);
}

void review_unless_capturing(Session& session) {
  if (!session.settings().captures) session.review();
}

}  // namespace tfguard
