// Stores each site once, in a bounded amount of memory. Finding a known site takes no lock.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "forensics/trace/format.h"
#include "shim/session/session.h"
#include "shim/sites/site_run.h"
#include "shim/sites/stack.h"

namespace tfguard {

struct SiteText {
  std::string op = {};
  std::string op_type = {};
  bool is_backward = false;
  std::vector<SharedStack> stacks = {};  // Several if graphs share the op's name.
  const char* why_unknown = "";          // Why the op or the source is missing.
  // A graph can be traced again from another caller. Its nodes stay the same ops.
  bool is_same_for_any_caller = false;
};

// What tells sites apart by more than their key, and how their steps are counted.
struct SiteTraits {
  bool is_graph_node = false;  // Its runs are counted by TensorFlow's step id.
  bool may_be_eager = false;   // A TensorFlow op that is named like its type.
  bool runs_xla = false;
  bool is_warm_up = false;
  uint64_t cell = 0;  // Stands for the notebook cell that is running, and is 0 in a script.
};

// Threads may race on the counters. At worst, a step is miscounted.
struct alignas(64) Site {
  std::atomic<SiteNumber> number = 0;
  std::atomic<bool> was_used = false;
  bool has_lost_count = false;        // The site may have run before, and been evicted.
  std::atomic<uint32_t> kernels = 0;  // TensorFlow makes a kernel for each variant of a graph.
  std::atomic<uint32_t> runs = 0;
  std::atomic<uint32_t> calls_in_step = 0;
  std::atomic<uint64_t> step_token = 0;
  std::atomic<uint64_t> burst = 0;
  std::atomic<uint64_t> latest_ns = 0;
  std::atomic<uint64_t> previous_ns = 0;
  // The addresses of a scanned op's latest inputs and output. Its gradient reads one of them.
  std::atomic<uint64_t> operand = 0;
  std::atomic<uint64_t> last_operand = 0;
  std::atomic<uint64_t> result = 0;
  SiteTraits traits;
  LabelRecord label{};
};

// Returns null if there is no such site, or if it has been evicted.
Site* site_numbered(SiteNumber number);

// Returns the site with this text, which is added if necessary. That may evict an unused site.
Site& site_with(const Session& locked, SiteText text, const SiteTraits& traits);
// Returns null if the site has been evicted.
const SiteText* text_of_site(const Session& locked, SiteNumber number);

// Returns the forward ops of this type that have been scanned.
std::vector<const Site*> scanned_sites_of(const Session& locked, std::string_view op_type);

// Neither of these fills in the native caller. The brief form has no stack.
CallSite describe_briefly(const Session& locked, SiteNumber number, Step step);
CallSite describe_in_full(const Session& locked, SiteNumber number, Step step);

}  // namespace tfguard
