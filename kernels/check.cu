// Checks one output in one launch. Most blocks scan the output for NaN and Inf, and each other
// block recomputes one sampled element. The blocks add their counts in device memory, and only the
// last block to finish writes to the host.

#include "kernels/peak.cuh"
#include "kernels/recompute.cuh"
#include "kernels/scan.cuh"

namespace tfguard {

// The running totals of a block or a launch. Indices are stored with their bits inverted, so that a
// tally of all zeros means that nothing was found.
struct Tally {
  uint64_t progress;
  uint64_t total;
  uint64_t nan;
  uint64_t positive_infinity;
  uint64_t first_inverted;
  uint64_t first_wrong_inverted;
  uint64_t wrong_samples;
  uint64_t finished_runs;  // Counted only for a check in a graph.
};

// The lowest bit of each field in Tally::progress. With them all in one word, a block that finds
// nothing needs one atomic addition and no fence.
constexpr uint32_t kFinishedBlocks = 0;
constexpr uint32_t kBadBlocks = 16;
constexpr uint32_t kComparedSamples = 32;
constexpr uint32_t kStartTicks = 40;

struct ContextState {
  // Each result slot has its own tally, because checks on different streams run concurrently.
  Tally launch_tallies[kCheckSlots + kGraphSlots];
  uint64_t bad_outputs;
};

DEVICE ContextState state;
SHARED Tally block_tally;

// The indices of the first non-finite element and the first wrong element, which the last block
// explains. An index is kNowhere if there is no such element.
SHARED uint64_t indices_to_explain[2];
SHARED uint32_t is_input_bad;
SHARED uint32_t is_switched_off;

INLINE void keep_lowest(uint64_t* inverted, uint64_t index) {
  uint64_t expected = 0;
  while (expected < ~index) {
    const uint64_t seen = compare_and_swap(inverted, expected, ~index);
    expected = seen == expected ? ~index : seen;
  }
}

INLINE void add_to(Tally& tally, const NonFiniteCounts& found) {
  if (found.total == 0) return;
  atomic_add(&tally.total, found.total);
  atomic_add(&tally.nan, found.nan);
  atomic_add(&tally.positive_infinity, found.positive_infinity);
  keep_lowest(&tally.first_inverted, found.first);
}

// Returns the non-finite counts, and resets them for the next use of the tally.
INLINE NonFiniteCounts take_from(Tally& tally) {
  NonFiniteCounts found;
  found.total = atomic_take(&tally.total);
  if (found.total == 0) return found;
  found.nan = atomic_take(&tally.nan);
  found.positive_infinity = atomic_take(&tally.positive_infinity);
  found.first = ~atomic_take(&tally.first_inverted);
  return found;
}

// These two add what a block found to the launch's tally, and return its share of the progress.
INLINE uint64_t add_sample(Tally& tally, const Element& sample) {
  if (sample.verdict == Verdict::kRight) return uint64_t{1} << kComparedSamples;
  if (sample.verdict != Verdict::kWrong) return 0;
  atomic_add(&tally.wrong_samples, 1);
  keep_lowest(&tally.first_wrong_inverted, sample.index);
  __nvvm_membar_gl();
  return uint64_t{1} << kComparedSamples | 1 << kBadBlocks;
}

INLINE uint64_t add_block(Tally& tally) {
  if (block_tally.total == 0) return 0;
  add_to(tally, take_from(block_tally));
  __nvvm_membar_gl();
  return 1 << kBadBlocks;
}

// Empties the tally. Returns false if the host has not yet read the values of an earlier run.
INLINE bool write_counts(Tally& tally, uint32_t compared_samples, volatile ResultSlot& slot) {
  __nvvm_membar_gl();
  const NonFiniteCounts found = take_from(tally);
  const uint32_t wrong_samples = atomic_take(&tally.wrong_samples);
  const uint64_t first_wrong = ~atomic_take(&tally.first_wrong_inverted);
  if (slot.bad_run != 0) return false;
  slot.bad.order = atomic_add(&state.bad_outputs, 1) + 1;
  slot.bad.counts.total = found.total;
  slot.bad.counts.nan = found.nan;
  slot.bad.counts.positive_infinity = found.positive_infinity;
  slot.bad.counts.first = found.first;
  slot.bad.compared_samples = compared_samples;
  slot.bad.wrong_samples = wrong_samples;
  if (found.total != 0) indices_to_explain[0] = found.first;
  indices_to_explain[1] = first_wrong;
  return true;
}

INLINE void write(volatile Element& to, const Element& element) {
  to.index = element.index;
  to.found.real = element.found.real;
  to.found.imaginary = element.found.imaginary;
  to.expected.real = element.expected.real;
  to.expected.imaginary = element.expected.imaginary;
  to.tolerance = element.tolerance;
  to.verdict = element.verdict;
}

// Reads the inputs now, because the job may overwrite them after this launch. In every block but
// the last of a bad output, there is nothing to explain.
INLINE void explain_bad_values(const CheckParameters& p, volatile BadValues& bad) {
  const bool is_first_thread = thread_index() == 0;
#pragma nounroll
  for (int i = 0; i < 2; ++i) {
    const uint64_t index = indices_to_explain[i];
    if (index == kNowhere) continue;
    const Element element = recompute(p.recompute, p.scan.output_is_pointer_array != 0, index);
    if (is_first_thread) write(i == 0 ? bad.first_non_finite : bad.first_wrong, element);
  }
  if (indices_to_explain[0] == kNowhere) return;
#pragma nounroll
  for (int i = 0; i < 2; ++i) {
    const PackedInput first = p.inputs[0];
    const PackedInput second = p.inputs[1];
    const PackedInput input = i == 0 ? first : second;
    const uint32_t peak = peak_of(input);
    if (is_first_thread) {
      bad.input_peaks[i] = peak;
      is_input_bad = peak >= top_bits_of_infinity(input.type);
    }
    __syncthreads();
    if (is_input_bad) return;
    __syncthreads();
  }
}

}  // namespace tfguard

extern "C" GLOBAL LAUNCH_BOUNDS(
    tfguard::kBlockThreads,
    tfguard::kBlocksPerMultiprocessor) void tfguard_check(tfguard::CheckParameters p) {
  using namespace tfguard;
  if (p.scan.blocks == 0) return;
  const bool is_first_thread = thread_index() == 0;
  const bool is_in_graph = p.slot >= kCheckSlots;
  Tally& tally = state.launch_tallies[p.slot];
  auto& slot = *reinterpret_cast<volatile ResultSlot*>(p.result);

  uint64_t progress = 1 << kFinishedBlocks;
  if (is_first_thread) {
    if (block_index() == 0) progress += uint64_t{timer_ns() >> kTickShift} << kStartTicks;
    block_tally.total = block_tally.nan = 0;
    block_tally.positive_infinity = block_tally.first_inverted = 0;
    indices_to_explain[0] = indices_to_explain[1] = kNowhere;
    is_switched_off = is_in_graph ? slot.is_switched_off : 0;
  }
  __syncthreads();
  if (is_switched_off) return;
  if (block_index() < p.recompute.samples) {
    const uint64_t turn = p.recompute.turn + (is_in_graph ? tally.finished_runs : 0);
    progress += add_sample(tally, recompute(p.recompute, p.scan.output_is_pointer_array != 0,
                                            sampled_index(p.recompute, block_index(), turn)));
  } else {
    add_to(block_tally, scan(p.scan, block_index() - p.recompute.samples));
  }
  __syncthreads();

  bool is_last = false;
  bool has_written_counts = false;
  if (is_first_thread) {
    progress += add_block(tally);
    progress += atomic_add(&tally.progress, progress);
    is_last = static_cast<uint16_t>(progress >> kFinishedBlocks) == __nvvm_read_ptx_sreg_nctaid_x();
  }
  const bool is_clean = static_cast<uint16_t>(progress >> kBadBlocks) == 0;
  const auto compared_samples = static_cast<uint8_t>(progress >> kComparedSamples);
  if (is_last && !is_clean) has_written_counts = write_counts(tally, compared_samples, slot);
  __syncthreads();
  if ((indices_to_explain[0] & indices_to_explain[1]) != kNowhere) explain_bad_values(p, slot.bad);
  if (!is_last) return;

  tally.progress = 0;
  const uint32_t run = is_in_graph ? ++tally.finished_runs : 1;
  if (has_written_counts) {
    __nvvm_membar_sys();
    slot.bad_run = run;
    __nvvm_membar_sys();
  }
  const uint32_t ticks = ((timer_ns() >> kTickShift) - (progress >> kStartTicks)) & kTickMask;
  slot.summary = Summary(run, ticks, compared_samples, is_clean).word();
}
