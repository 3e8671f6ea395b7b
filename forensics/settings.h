// The TFGUARD_ variables, which docs/settings.md describes.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace tfguard {

enum class LogLevel { kOff, kError, kWarn, kInfo, kDebug };

// The kinds of call that TFGUARD_CHECK can switch on and off.
enum class Route { kBatched, kGemm, kConvolution };

// Which calls are checked. By default, that is every batched GEMM and what the budget allows.
struct Sampling {
  uint64_t every = 0;  // If it is not 0, one call in this many, and no budget applies.
  bool budgets_batched = false;
};

// What is watched of the framework's own ops. By default, that is the scalars that the job reads.
struct OpWatch {
  bool is_on = true;
  uint32_t first_scanned_step = 0;  // 0 if ops are not scanned.
};

using RouteSet = std::bitset<3>;  // Indexed by Route.
using FindingIds = std::set<std::string>;

// Each row has the type, the member of Settings and its default, the variable's name after
// TFGUARD_, and the function in settings.cc that reads it. A setting with a help text is also an
// option of `tfguard run`.
// clang-format off
#define TFGUARD_SETTINGS(X) \
  X(std::string, trace_folder, "", "DIR", read_text, \
    "Write the traces to this folder") \
  X(uint64_t, keep_bytes, uint64_t{100} << 20, "KEEP", read_size, "") \
  X(bool, disabled, false, "DISABLE", read_switch, "") \
  X(LogLevel, log_level, LogLevel::kInfo, "LOG", read_log_level, \
    "How much to log: off, error, warn, info or debug") \
  X(std::string, log_file, "", "LOG_FILE", read_text, \
    "Append the log to this file instead of stderr. The name syslog means the system's log") \
  X(RouteSet, checks, RouteSet().set(), "CHECK", read_routes, \
    "Which outputs to check: all, off, or a list of batched, gemm and conv") \
  X(Sampling, sampling, {}, "EVERY", read_sampling, \
    "Which calls to check: auto, budget, or one call in this many. 1 checks every call") \
  X(double, budget, 0.02, "BUDGET", read_percentage, \
    "The share of the job's time that sampled checks may cost, such as 0.3%") \
  X(OpWatch, ops, {}, "OPS", read_ops, \
    "Where to look for NaN: loss, all ops, all ops from this step on, or off") \
  X(bool, checks_graphs, true, "GRAPHS", read_switch, \
    "Check the calls that are captured into CUDA graphs, at each launch of the graph") \
  X(bool, syncs, false, "SYNC", read_switch, \
    "Wait for the GPU at each GEMM and convolution, to find the call that faults") \
  X(bool, captures, false, "CAPTURE", read_switch, \
    "Save the operands of the first bad GEMM, for tfguard replay") \
  X(bool, finds_sites, true, "SITES", read_switch, "") \
  X(bool, catches_signals, false, "SIGNALS", read_switch, \
    "Install handlers for SIGSEGV and other crashes, to record the line at which they happen") \
  X(FindingIds, fail_on, {}, "FAIL_ON", read_ids_or_error, \
    "End the job with status 86 at these finding ids, or at any error with 'error'") \
  X(FindingIds, ignore, {}, "IGNORE", read_ids, \
    "Keep these finding ids out of the log, and never end the job for them") \
  X(std::string, configuration, "", "CONFIG", read_text, "") \
  X(std::string, run, "", "RUN", read_text, "")
// clang-format on

struct Settings {
#define TFGUARD_MEMBER(Type, member, initial, ...) \
  Type member = initial;  // NOLINT(bugprone-macro-parentheses,readability-redundant-string-init)
  TFGUARD_SETTINGS(TFGUARD_MEMBER)
#undef TFGUARD_MEMBER

  // Holds one warning for each unknown or invalid variable, which is ignored.
  std::vector<std::string> warnings;

  bool waits() const { return syncs || captures; }
  bool checks_any() const { return checks.any(); }
  bool checks_route(Route route) const { return checks[static_cast<size_t>(route)]; }

  // Returns the valid choices for the variable, or nullopt if `value` is valid.
  static std::optional<std::string> choices_if_invalid(std::string_view name,
                                                       std::string_view value);

  // Takes NAME=value entries.
  static Settings parse(std::span<const std::string> environment);
};

}  // namespace tfguard
