#include "shim/guard/nan_trail.h"

#include <algorithm>
#include <list>
#include <unordered_set>

#include "forensics/present/phrases.h"
#include "forensics/rules/run/call_kind.h"
#include "shim/session/per_process.h"
#include "shim/sites/site_table.h"

namespace tfguard {
namespace {

constexpr size_t kMaxOpenTrails = 8;
constexpr size_t kMaxOpsListed = 8;
constexpr size_t kMaxSitesKept = 4096;
// Loss scaling never makes a forward op bad. It halves its scale at each bad step, but a step can
// accumulate the gradients of a hundred passes, and tfguard sees only the passes.
constexpr uint32_t kBadPassesWithForwardOps = 24;
constexpr uint32_t kBadPassesOfGradients = 4096;
constexpr uint32_t kBadPassesOfGradientsAtTheEnd = 64;

// An eager job can evaluate for long without a backward pass, so its step alone proves little.
bool is_same_step(const SiteRun& a, const SiteRun& b) {
  if (a.graph_run != 0 || b.graph_run != 0) return a.graph_run == b.graph_run;
  return a.training_step == b.training_step && (a.burst == b.burst || a.is_backward);
}

struct Trail {
  OutputCall first;
  NonFinite outcome;
  Tally tally;
  Spread spread = {};
  std::unordered_set<SiteNumber> sites = {};
  OutputCall latest = {};
  uint64_t quiet_since_ns = 0;  // When the latest bad result was read.
  uint32_t bad_passes = 1;
  bool has_forward_op = false;
  bool may_have_forward_op = false;  // Also if an op's direction is unknown.
  bool has_seen_whole_step = false;
  // A bad forward op after bad gradients. It shows bad weights if the gradients stay bad, and is a
  // NaN of its own if they recover.
  std::optional<std::pair<OutputCall, NonFinite>> doubtful_op = {};
  std::optional<BadCall> if_unrecovered = {};

  bool is_excused() const { return excuse_for(outcome) != Excuse::kNone; }

  bool is_bad_ending() const {
    return may_have_forward_op || bad_passes >= kBadPassesOfGradientsAtTheEnd;
  }

  // In the first step of training, the run of a line is also its call in that step.
  bool starts_with(const SiteRun& run) const {
    const Step step = first.site.step;
    return run.site == first.site.site &&
           (run.step.call == 0 || run.step.call == (step.call != 0 ? step.call : step.number));
  }

  // tfguard does not see the data flow, so this judges by when the ops ran. An op that ran before
  // the latest bad output, and runs again now, is in the same loop and may have got bad weights.
  bool leads_to(const SiteRun& run) const {
    return sites.contains(run.site) || run.burst == latest.site.burst ||
           is_same_step(run, latest.site) ||
           (run.previous_ns != 0 && run.previous_ns < latest.time_ns);
  }

  bool is_ended_by(const OutputCall& clean) const {
    return (starts_with(clean.site) && clean.time_ns > first.time_ns) ||
           (clean.skips_none && clean.site.previous_ns > quiet_since_ns);
  }

  void add(const OutputCall& call) {
    if (sites.size() < kMaxSitesKept) sites.insert(call.site.site);
    latest = call;
    quiet_since_ns = Session::recorder()->now_ns();
    has_forward_op |= call.site.is_forward;
    may_have_forward_op |= !call.site.is_backward;
  }
};

constinit std::array<std::atomic<SiteNumber>, kMaxOpenTrails> first_sites{};

// The latest comes first. Needs the session's lock.
std::list<Trail>& open_trails() { return per_process<std::list<Trail>>(); }

void publish_first_sites() {
  auto trail = open_trails().begin();
  for (std::atomic<SiteNumber>& site : first_sites)
    site = trail == open_trails().end() ? 0 : trail++->first.site.site;
}

// Some trails are errors unless they close before the job ends.
void save_open_nans(Session& session) {
  OpenNans open;
  for (Trail& trail : open_trails()) {
    if (!trail.is_excused() || !trail.is_bad_ending()) continue;
    if (!trail.if_unrecovered) {
      NonFinite outcome = trail.outcome;
      outcome.never_recovered = true;
      trail.if_unrecovered = describe_bad_call(session, trail.first, outcome);
    }
    OpenNan& nan = open.all.emplace_back(OpenNan{*trail.if_unrecovered, trail.spread});
    // No counted call has such a tally.
    nan.call.tally = nan.spread.tally = UINT32_MAX - open.all.size();
  }
  const std::optional<OpenNans>& saved = session.facts().open_nans;
  const auto extent = [](const OpenNan& nan) {
    return std::tuple(nan.call.time_ns, nan.spread.ops.size(), nan.spread.has_nan);
  };
  if (saved ? std::ranges::equal(open.all, saved->all, {}, extent, extent) : open.all.empty())
    return;
  session.record(open);
  review_unless_capturing(session);
}

// Only a finding's first trail is kept, since that is the one which the finding describes.
void save_spread(Session& session, Trail& trail) {
  if (!trail.tally.is_new) return;
  trail.spread.tally = trail.tally.number;
  session.record(trail.spread);
}

void log_for(Session& session, const Trail& trail, const std::string& line) {
  if (trail.tally.is_new && !trail.is_excused() &&
      !session.settings().ignore.contains("nonfinite-output"))
    session.log().write(LogLevel::kError, {line});
}

void log_spread(Session& session, const Trail& trail, const CallSite& op) {
  log_for(session, trail, "the NaN or Inf has spread to " + site_phrase(session.facts(), op));
}

void declare_unrecovered(Session& session, Trail& trail) {
  trail.outcome.never_recovered = true;
  trail.tally = record_bad_call(session, trail.first, trail.outcome);
  save_spread(session, trail);
  for (const CallSite& op : trail.spread.ops) log_spread(session, trail, op);
}

// Sampling may have skipped the true source. A later step without gaps shows the first bad op.
bool note_earlier_op(Session& session, Trail& trail, const OutputCall& call) {
  const bool starts_whole_step =
      !is_same_step(call.site, trail.latest.site) && call.skips_none && trail.latest.skips_none;
  if (trail.first.skips_none || trail.is_excused() || !starts_whole_step ||
      std::exchange(trail.has_seen_whole_step, true) || trail.starts_with(call.site))
    return false;
  const CallSite& op = trail.spread.first_when_all_checked.emplace(
      describe_briefly(session, call.site.site, call.site.step));
  std::erase_if(trail.spread.ops, [&](const CallSite& later) {
    return later.op == op.op && later.sources == op.sources && later.step.call == op.step.call;
  });
  log_for(session, trail, earlier_op_phrase(session.facts(), op));
  return true;
}

void extend(Session& session, Trail& trail, const OutputCall& call, const NonFinite& outcome) {
  const SiteRun& run = call.site;
  // Eager layers of one class share a site.
  const bool is_later_layer = run.graph_run == 0 && is_same_step(run, trail.first.site);
  const bool is_earlier_op = note_earlier_op(session, trail, call);
  const bool is_new_op = !is_earlier_op && (!trail.sites.contains(run.site) || is_later_layer);
  if (trail.is_excused() && !trail.has_forward_op && run.is_forward)
    trail.doubtful_op = {call, outcome};
  Spread& spread = trail.spread;
  bool has_changed = is_earlier_op || (!spread.has_nan && outcome.non_finite.nan != 0);
  spread.has_nan |= outcome.non_finite.nan != 0;
  if (is_new_op && spread.ops.size() < kMaxOpsListed) {
    log_spread(session, trail,
               spread.ops.emplace_back(describe_briefly(session, run.site, run.step)));
    has_changed = true;
  } else if (is_new_op) {
    has_changed |= !std::exchange(spread.has_more_ops, true);
  }
  trail.add(call);
  session.trace().count_bad_output(call.time_ns);
  if (has_changed) {
    save_spread(session, trail);
    review_unless_capturing(session);
  }

  if (!trail.starts_with(run)) return;
  session.trace().recorder().raise_tally(trail.tally.number);
  const uint32_t limit = trail.doubtful_op      ? 0
                         : trail.has_forward_op ? kBadPassesWithForwardOps
                                                : kBadPassesOfGradients;
  if (++trail.bad_passes >= limit && trail.is_excused()) declare_unrecovered(session, trail);
}

}  // namespace

Tally follow_bad_output(Session& session, const OutputCall& call, const NonFinite& outcome) {
  std::list<Trail>& trails = open_trails();
  // With finite inputs, the call is a source even if there is a NaN elsewhere.
  const Origin origin = origin_of(outcome.element.verdict);
  const bool is_source = origin == Origin::kLibrary ||
                         (origin == Origin::kOverflow && excuse_for(outcome) == Excuse::kNone);
  auto trail = std::ranges::find_if(trails, [&](const Trail& open) {
    return open.starts_with(call.site) && !(is_source && open.is_excused());
  });
  if (trail == trails.end() && !is_source)
    trail =
        std::ranges::find_if(trails, [&](const Trail& open) { return open.leads_to(call.site); });
  Tally tally;
  if (trail != trails.end()) {
    extend(session, *trail, call, outcome);
    tally.number = trail->tally.number;
  } else {
    if (trails.size() == kMaxOpenTrails) trails.pop_back();
    tally = record_bad_call(session, call, outcome);
    trails.push_front({call, outcome, tally});
    trails.front().add(call);
    publish_first_sites();
  }
  save_open_nans(session);
  return tally;
}

void end_trail(const Session& /*locked*/, uint32_t tally) {
  open_trails().remove_if([&](const Trail& trail) { return trail.tally.number == tally; });
  publish_first_sites();
}

bool starts_open_trail(SiteNumber site) {
  for (const std::atomic<SiteNumber>& first : first_sites) {
    const SiteNumber open = first.load(std::memory_order_relaxed);
    if (open == 0 || open == site) return open != 0;
  }
  return false;
}

void follow_clean_output(const OutputCall& call) {
  if (first_sites.front().load(std::memory_order_relaxed) == 0 ||
      !(call.skips_none || starts_open_trail(call.site.site)))
    return;
  Session::with([&](Session& session) {
    std::vector<std::pair<OutputCall, NonFinite>> unrelated;
    const size_t closed = open_trails().remove_if([&](const Trail& trail) {
      if (!trail.is_ended_by(call)) return false;
      if (trail.outcome.never_recovered && trail.tally.is_new)
        withdraw_bad_call(session, trail.tally.number);
      if (trail.doubtful_op) unrelated.push_back(*trail.doubtful_op);
      return true;
    });
    for (const auto& bad : unrelated) follow_bad_output(session, bad.first, bad.second);
    publish_first_sites();
    if (closed != 0) save_open_nans(session);
  });
}

}  // namespace tfguard
