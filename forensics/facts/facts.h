// Everything that is known about one process. Rules see nothing else, so they give the same
// findings in the running job and from its trace on another machine.
#pragma once

#include <set>
#include <variant>

#include "forensics/facts/activity.h"
#include "forensics/facts/bad_value.h"
#include "forensics/facts/observations.h"
#include "forensics/facts/surroundings.h"

namespace tfguard {

// When a trace is full, facts are dropped in this order.
enum class Importance {
  kProbe,    // No finding needs the fact, such as a failed load of an optional file.
  kNote,     // The fact gives a note or a warning at most.
  kRepeat,   // The fact is one of many similar errors.
  kContext,  // The fact describes what is loaded.
  kError,
  kEssential,
};

enum class AfterFork { kForgotten, kInherited };

template <class T>
using One = T;

// Each row has the type, its key in stored traces, its container and member in Facts, whether a
// forked child keeps it, and its usual importance. A vector holds one fact for each key(), if the
// type has that function. The other containers hold the latest fact.
// clang-format off
#define TFGUARD_FACT_KINDS(X) \
  X(Process,           "process",       One,           process,            kForgotten, kEssential) \
  X(Framework,         "framework",     std::optional, framework,          kInherited, kEssential) \
  X(OtherFramework,    "other",         std::vector,   other_frameworks,   kInherited, kContext)   \
  X(Library,           "library",       std::vector,   libraries,          kInherited, kContext)   \
  X(LibraryFolder,     "folder",        std::vector,   folders,            kInherited, kContext)   \
  X(UnmetDependencies, "shortage",      std::vector,   unmet_dependencies, kInherited, kError)     \
  X(ExpectedFailure,   "expected_miss", std::vector,   expected_failures,  kForgotten, kProbe)     \
  X(Packages,          "packages",      std::optional, packages,           kInherited, kContext)   \
  X(XlaTools,          "xla_tools",     std::optional, xla_tools,          kInherited, kContext)   \
  X(Driver,            "driver",        One,           driver,             kInherited, kEssential) \
  X(UsedDevice,        "used_device",   std::vector,   used_devices,       kForgotten, kContext)   \
  X(GpuUse,            "gpu_use",       std::optional, gpu_use,            kForgotten, kEssential) \
  X(GpuCode,           "gpu_code",      std::vector,   gpu_code,           kInherited, kContext)   \
  X(StartFailure,      "start_failure", std::vector,   start_failures,     kForgotten, kError)     \
  X(FailedCall,        "failed_call",   std::vector,   failed_calls,       kForgotten, kError)     \
  X(Fault,             "fault",         std::optional, fault,              kForgotten, kEssential) \
  X(BadCall,           "bad_gemm",      std::vector,   bad_calls,          kForgotten, kError)     \
  X(ReducedPrecision,  "tf32",          std::optional, reduced_precision,  kForgotten, kNote)      \
  X(Spread,            "spread",        std::vector,   spreads,            kForgotten, kContext)   \
  X(OpenNans,          "open_nans",     std::optional, open_nans,          kForgotten, kError)     \
  X(BadScalar,         "bad_scalar",    std::vector,   bad_scalars,        kForgotten, kError)     \
  X(BadWeights,        "bad_weights",   std::optional, bad_weights,        kForgotten, kError)     \
  X(OwnProduct,        "own_product",   std::optional, own_product,        kForgotten, kNote)      \
  X(NearbyCalls,       "nearby_calls",  std::vector,   nearby_calls,       kForgotten, kProbe)     \
  X(UncaughtException, "exception",     std::optional, exception,          kForgotten, kEssential) \
  X(Surroundings,      "surroundings",  std::optional, surroundings,       kForgotten, kEssential) \
  X(SavedCall,         "saved_call",    std::vector,   saved_calls,        kForgotten, kEssential) \
  X(Obstacle,          "obstacle",      std::vector,   obstacles,          kForgotten, kError)     \
  X(Announcement,      "announcement",  std::vector,   announcements,      kForgotten, kNote)      \
  X(Ending,            "ending",        std::optional, ending,             kForgotten, kEssential) \
  X(Exit,              "exit",          std::optional, exit,               kForgotten, kEssential) \
  X(CleanPeers,        "clean_peers",   std::optional, clean_peers,        kForgotten, kEssential) \
  X(LocalCopy,         "local_copy",    std::optional, local_copy,         kForgotten, kEssential)
// clang-format on

// The unused first argument absorbs the comma before the first row.
template <class Unused, class... Types>
using VariantOfRows = std::variant<Types...>;
#define TFGUARD_TYPE(Type, ...) , Type
using Fact = VariantOfRows<void TFGUARD_FACT_KINDS(TFGUARD_TYPE)>;
#undef TFGUARD_TYPE

struct FactKind {
  const char* stored_key;
  AfterFork after_fork;
  Importance importance;
};

// Indexed by Fact::index().
#define TFGUARD_KIND(Type, key, Container, member, after_fork, importance) \
  FactKind{key, AfterFork::after_fork, Importance::importance},
inline constexpr std::array kFactKinds = {TFGUARD_FACT_KINDS(TFGUARD_KIND)};
#undef TFGUARD_KIND

// Returns whether `later` replaces `earlier`. For example, a load's result replaces its request.
bool replaces(const Fact& later, const Fact& earlier);

// Marks facts that come from files on disk rather than from a job. They are never stored.
struct Prediction {
  std::vector<std::string> skipped;  // The checks that could not be made, and why.
  bool is_gpu_named = false;         // The user named the GPU, so the driver may not know it.
  std::string wanted = {};  // For an environment that does not exist yet, the request for it.
};

struct Facts {
#define TFGUARD_MEMBER(Type, key, Container, member, ...) \
  Container<Type> member;  // NOLINT(bugprone-macro-parentheses)
  TFGUARD_FACT_KINDS(TFGUARD_MEMBER)
#undef TFGUARD_MEMBER
  Activity activity;
  std::optional<Prediction> prediction;
  // Set while a plan is tried. There is no outcome then, so this has the ids and subjects of the
  // problems that the real one excused.
  std::optional<std::set<std::pair<std::string, std::string>>> excused;

  void add(Fact fact);
  // Returns whether an end of the process would decide something: an open NaN or an open request.
  bool has_open_questions() const;
  // Decides those. Called once the process has ended, in whatever way.
  void settle();

  void for_each_container(auto visit) {
#define TFGUARD_VISIT(Type, key, Container, member, ...) visit(member);
    TFGUARD_FACT_KINDS(TFGUARD_VISIT)
#undef TFGUARD_VISIT
  }

  // Returns null if the package is not installed, or if the packages have not been read.
  const Package* package(std::string_view name) const;
  const Library* library(uint32_t id) const;
  // Returns the first loaded library of the family, or null.
  const Library* loaded(Family family) const;
  bool has_loaded(const std::string& name) const;
  const UnmetDependencies* unmet_dependencies_of(const std::string& failed_file) const;
  // Returns null unless the framework is TensorFlow.
  const Framework* tensorflow() const;
  bool has_used_gpu() const;
  // Returns the framework's name, such as "TensorFlow", or else "the job".
  std::string_view who() const;
  // Returns an empty string if the variable was not set.
  std::string variable(const std::string& name) const;
  // Returns the GPU with this index, or without an index the only one that the process has used.
  const Device* card(std::optional<int> index) const;
  // Returns null unless TFGUARD_CAPTURE has saved the call.
  const SavedCall* saved(const ObservedCall& call) const;
  // Returns how many calls of the same kind `bad` represents.
  uint64_t occurrences(const BadCall& bad) const;
};

}  // namespace tfguard
