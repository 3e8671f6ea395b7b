// A NaN or Inf that has reached the job's loss or its weights, and where it was born.
#pragma once

#include "forensics/facts/call_site.h"

namespace tfguard {

enum class Source {
  kOp,
  kOptimiser,
  // For these, the op has only read the value.
  kData,
  kWeights,
  kEarlier,  // It was there when the scan began.
};

// The usual ways in which a model goes wrong. Each has its own cure.
enum class Hazard {
  kOther,
  kLog,
  kRoot,
  kPower,
  kDivision,
  kExponential,
  kDomain,
  kMask,
  kEmptyMean,
  kAlignment,
  kOverflow,
  // No type of op has these by itself.
  kData,
  kWeights,
  kOptimiser,
  kHalfRange,
};

struct Birth {
  CallSite site;  // A backward op has its forward line.
  Source source = Source::kOp;
  Hazard hazard = Hazard::kOther;
  NonFiniteCounts counts;
  ElementType type = ElementType::kUnsupported;
  std::vector<int64_t> shape = {};
  std::optional<uint64_t> row = {};  // Of the first bad element, along the first dimension.
  std::string forward_op = {};       // The type whose gradient a TensorFlow op is a part of.
};
TFGUARD_FIELDS(Birth, site, source, hazard, counts, type, shape, row, forward_op)

struct Lineage {
  Birth birth;
  std::optional<Birth> infinity = {};  // The Inf from which a NaN was made.
};
TFGUARD_FIELDS(Lineage, birth, infinity)

// What runs several ops as one, so that they cannot be scanned.
enum class Compiler { kNone, kXla, kTorchCompile };

struct Reading {
  uint32_t step = 0;
  double value = 0;
};
TFGUARD_FIELDS(Reading, step, value)

enum class Gradients { kUnknown, kClean, kBad };

// How the job has gone on since a scalar went bad. Only this tells a loss from a mere metric.
struct Sequel {
  uint32_t bad_reads = 0;  // In a row. It stops at kLastingReads, and is 0 after a recovery.
  bool is_training = false;
  bool has_finite_peer = false;  // Another scalar was finite when the job last read it.
  bool has_moving_peer = false;  // And it had changed.
  bool has_other_loss = false;   // And it had a gradient, or moves as no accuracy does.
  Gradients gradients = Gradients::kUnknown;

  bool operator==(const Sequel&) const = default;
};
TFGUARD_FIELDS(Sequel, bad_reads, is_training, has_finite_peer, has_moving_peer, has_other_loss,
               gradients)

constexpr uint32_t kLastingReads = 3;

// A scalar that the job has read back as NaN or Inf.
struct BadScalar {
  uint32_t number = 0;
  uint64_t time_ns = 0;
  CallSite site = {};
  std::vector<Reading> readings = {};  // The last is the first bad one.
  bool has_gradient = false;
  Sequel sequel = {};
  Compiler compiler = Compiler::kNone;
  bool was_scanned = false;
  std::optional<Lineage> lineage = {};
  uint32_t bad_gradients_from = 0;  // A step, if they were bad when the job read it.
  bool is_final = false;            // The process has ended.

  bool was_only_tested = false;   // As with isfinite, which does not tell the value.
  uint32_t last_finite_step = 0;  // 0 if it was never finite.

  uint32_t key() const { return number; }
  bool is_of_every_step() const {
    return last_finite_step != 0 && last_finite_step + 1 == readings.back().step;
  }
};
TFGUARD_FIELDS(BadScalar, number, time_ns, site, readings, has_gradient, sequel, compiler,
               was_scanned, lineage, bad_gradients_from, is_final, was_only_tested,
               last_finite_step)

struct BadWeights {
  uint64_t time_ns = 0;
  CallSite update;
  bool has_nan = false;
  Lineage lineage;
};
TFGUARD_FIELDS(BadWeights, time_ns, update, has_nan, lineage)

}  // namespace tfguard
