#include "shim/ops/loss_watch.h"

#include <bit>
#include <cmath>
#include <mutex>
#include <unordered_map>

#include "base/hash.h"
#include "shim/guard/guard.h"
#include "shim/guard/results.h"
#include "shim/guard/sampler.h"
#include "shim/ops/flow.h"
#include "shim/ops/training.h"
#include "shim/session/per_process.h"
#include "shim/sites/key_index.h"
#include "shim/sites/python_api.h"
#include "shim/sites/python_frames.h"
#include "shim/sites/site_sources.h"

namespace tfguard {
namespace {

constexpr size_t kMaxPlaces = 256;
constexpr size_t kMaxSeriesInPlace = 8;
constexpr size_t kReadingsKept = 32;
constexpr uint32_t kMaxBadSeries = 24;
// A metric can be NaN at every other step, and each record takes milliseconds.
constexpr uint32_t kBriefSpellsRecorded = 4;

struct Series {
  const Reading& from_end(size_t i) const {
    return readings[(finite_reads - 1 - i) % kReadingsKept];
  }

  // Python 3.11 moves a call to another instruction once it is warm, which starts a new series.
  bool is_continued_by(const Series& other) const {
    return finite_reads > 1 && other.first_step == 2 * from_end(0).step - from_end(1).step &&
           other.last_finite_step > other.first_step;
  }

  std::array<Reading, kReadingsKept> readings{};  // The finite ones.
  uint64_t finite_reads = 0;
  uint32_t first_step = 0;
  uint32_t last_finite_step = 0;
  bool has_gradient = false;
  uint32_t bad_reads = 0;         // In a row.
  uint32_t bad_gradients = 0;     // Of the job, at the last read.
  uint8_t had_bad_gradients = 0;  // A bit for each of the last reads.
  uint32_t spells = 0;
  uint32_t longest_spell = 0;
  uint64_t checks_before = 0;  // Of GEMMs, when this spell began.
  std::optional<BadScalar> fact;
  bool is_recorded = false;  // The trace has this spell.
};

// A loop over metrics reads several scalars at one place, in the same order at each step.
struct Reader {
  uint32_t step = 0;
  size_t reads_in_step = 0;
  std::vector<Series> series;
};

struct Watch {
  std::mutex mutex;  // Taken before the session's.
  std::unordered_map<uint64_t, Reader> places;
  uint32_t bad_series = 0;
  std::atomic<uint32_t> open_spells = 0;

  void for_each(auto visit) {
    for (auto& [key, place] : places) std::ranges::for_each(place.series, visit);
  }
};

// Such as an optimiser's step.
bool is_count(double value) {
  constexpr double kLargestCount = 1 << 23;
  return std::abs(value) < kLargestCount && value == static_cast<int32_t>(value);
}

// Such as the accuracy of a batch.
bool is_share(double value) {
  constexpr int kLargestBatch = 1024;
  for (int size = 1; size <= kLargestBatch && value >= 0 && value <= 1; ++size) {
    const double hits = value * size;
    if (std::abs(hits - static_cast<int>(hits + 0.25)) <= 1.2e-7 * hits) return true;
  }
  return false;
}

uint64_t checks_so_far() { return Session::recorder() ? Session::recorder()->checked() : 0; }

Sequel sequel_of(Watch& watch, const Series& series) {
  const Training& training = Training::get();
  const uint32_t step = series.fact->readings.back().step;
  Sequel sequel{std::min(series.bad_reads, kLastingReads),
                training.step != 0 || series.fact->has_gradient};
  bool has_large_peer = false;
  watch.for_each([&](const Series& peer) {
    if (&peer == &series || peer.bad_reads != 0 || peer.finite_reads == 0 ||
        is_count(peer.from_end(0).value) || peer.is_continued_by(series))
      return;
    sequel.has_finite_peer = true;
    const bool moves = peer.finite_reads > 1 && peer.from_end(0).value != peer.from_end(1).value;
    sequel.has_moving_peer |= moves;
    has_large_peer |= moves && peer.last_finite_step > step && peer.from_end(0).value > 1;
    // Only PyTorch tells which scalars have a gradient.
    sequel.has_other_loss |=
        peer.has_gradient ||
        (!series.has_gradient && moves &&
         !(is_share(peer.from_end(0).value) && is_share(peer.from_end(1).value)));
  });
  if (series.bad_reads == 0) return sequel;
  // What is not read at every step is often computed after the last.
  sequel.gradients = training.gradients_since(
      series.fact->is_of_every_step() || series.has_gradient ? step : step - 1);
  // Another model may train well between the steps of this one. A read can overtake its update.
  if (series.bad_reads >= kLastingReads && std::popcount(series.had_bad_gradients & 0b1111U) >= 2)
    sequel.gradients = Gradients::kBad;
  // XLA hides the gradients. But bad weights never recover, and leave only shares finite.
  if (series.fact->compiler == Compiler::kXla && sequel.gradients == Gradients::kUnknown &&
      sequel.has_other_loss && (series.spells > 1 || has_large_peer))
    sequel.gradients = Gradients::kClean;
  // On a GPU, the checked products show what the weights are like.
  if (sequel.gradients == Gradients::kUnknown && training.step > step + 1 &&
      checks_so_far() > series.checks_before && !has_seen_bad_output())
    sequel.gradients = Gradients::kClean;
  return sequel;
}

void record_changes(Watch& watch) {
  watch.for_each([&](Series& series) {
    if (!series.fact || (series.bad_reads == 0 && !series.is_recorded)) return;
    const bool is_news = series.is_recorded || series.spells <= kBriefSpellsRecorded ||
                         series.bad_reads > 2 * series.longest_spell;
    if (!is_news) return;
    Sequel sequel = sequel_of(watch, series);
    // A peer such as an accuracy moves at some steps and not at others.
    if (series.is_recorded && series.bad_reads != 0) {
      sequel.has_moving_peer |= series.fact->sequel.has_moving_peer;
      sequel.has_other_loss |= series.fact->sequel.has_other_loss;
    }
    if (series.is_recorded && sequel == series.fact->sequel) return;
    series.fact->sequel = sequel;
    series.is_recorded = series.bad_reads != 0;
    Session::with([&](Session& session) {
      session.trace();
      series.fact->time_ns =
          series.fact->time_ns != 0 ? series.fact->time_ns : Session::recorder()->now_ns();
      escalate(Session::recorder()->now_ns(), false);
      session.record(*series.fact);
      session.review();
    });
  });
}

bool uses_torch_compile() {
  const FrameLease lease;
  if (!has_pytorch() || !python() || !lease) return false;
  const PythonScope scope;
  return static_cast<bool>(PyRef::module("torch._inductor.compile_fx"));
}

// This can take the GIL and the locks of the checks, so it runs before the watch is locked.
BadScalar describe(const ScalarRead& read, uint32_t step) {
  Training& training = Training::get();
  BadScalar fact{
      .has_gradient = read.has_gradient,
      .compiler = uses_torch_compile() ? Compiler::kTorchCompile : training.compiler.load(),
      .was_scanned = training.is_scanning,
      .was_only_tested = read.is_only_tested};
  fact.bad_gradients_from = training.first_bad_step();
  collect_finished_checks();
  if (fact.was_scanned)
    fact.lineage = lineage_of_read(read.address, std::isnan(read.value), read.step);
  const Site* const site = read.node ? node_site(*read.node) : python_site("");
  Session::with([&](Session& session) {
    if (site) fact.site = describe_briefly(session, site->number, {step, read.step != 0 ? 1U : 0U});
  });
  return fact;
}

void begin_spell(Watch& watch, Series& series, BadScalar fact, Reading bad) {
  if (!series.fact && watch.bad_series == kMaxBadSeries) return;
  fact.number = series.fact ? series.fact->number : watch.bad_series++;
  for (size_t i = std::min<uint64_t>(series.finite_reads, kReadingsKept); i-- > 0;)
    fact.readings.push_back(series.from_end(i));
  fact.readings.push_back(bad);
  fact.last_finite_step = series.last_finite_step;
  series.fact = std::move(fact);
  series.checks_before = checks_so_far();
  ++series.spells;
}

}  // namespace

void note_read(const ScalarRead& read) {
  Watch& watch = per_process<Watch>();
  const uint64_t key =
      mixed(read.node ? stable_hash(*read.node) : frames_key(), read.index.value_or(0));
  std::unique_lock lock(watch.mutex);
  const bool is_finite = std::isfinite(read.value);
  if (watch.places.size() >= (is_finite ? kMaxPlaces : 2 * kMaxPlaces) &&
      !watch.places.contains(key))
    return;
  Reader& place = watch.places[key];
  if (std::exchange(place.step, read.step) != read.step || read.step == 0 || read.node ||
      read.index)
    place.reads_in_step = 0;
  const size_t index = std::min(place.reads_in_step++, kMaxSeriesInPlace - 1);
  if (index == place.series.size()) place.series.emplace_back().first_step = read.step;
  const auto series = [&]() -> Series& { return place.series[index]; };
  const Reading reading{
      read.step != 0 ? read.step : static_cast<uint32_t>(series().finite_reads + 1), read.value};

  series().has_gradient = read.has_gradient;
  const uint32_t bad_gradients = Training::get().bad_gradients;
  const bool has_new = std::exchange(series().bad_gradients, bad_gradients) != bad_gradients;
  series().had_bad_gradients = series().had_bad_gradients << 1 | (has_new ? 1 : 0);
  if (is_finite) {
    series().last_finite_step = reading.step;
    if (!read.is_only_tested) series().readings[series().finite_reads++ % kReadingsKept] = reading;
    series().longest_spell = std::max(series().longest_spell, series().bad_reads);
    if (std::exchange(series().bad_reads, 0) != 0) {
      --watch.open_spells;
      return record_changes(watch);
    }
  } else if (series().bad_reads++ == 0) {
    ++watch.open_spells;
    lock.unlock();
    BadScalar fact = describe(read, reading.step);
    lock.lock();
    begin_spell(watch, series(), std::move(fact), reading);
  }
  if (watch.open_spells != 0) record_changes(watch);
}

void look_at_gradient(const OpTensor& gradient, uint32_t step) {
  Training& training = Training::get();
  const bool is_bad = gradient.starts_badly();
  // A loss over no samples has gradients of 0, and these do not show that the job trains.
  if (!is_bad && gradient.first_value() == 0) return;
  const bool is_first_bad = is_bad && training.gradients_since(step) != Gradients::kBad;
  training.note_gradient(step, is_bad);
  Watch& watch = per_process<Watch>();
  if (!is_first_bad || watch.open_spells == 0) return;
  const std::lock_guard lock(watch.mutex);
  record_changes(watch);
}

}  // namespace tfguard
