// Remembers which memory holds NaN or Inf, and where each was born.
#pragma once

#include <map>
#include <memory>

#include "forensics/facts/bad_value.h"
#include "shim/ops/op_tensor.h"
#include "shim/sites/site_run.h"

namespace tfguard {

// The cheap form of a Birth. Healthy jobs have some at every step.
struct Born {
  uint64_t serial = 0;
  SiteNumber site = 0;
  uint32_t step = 0;
  Source source = Source::kOp;
  OpTensor tensor = {};
  std::array<uint64_t, 3> operands{};  // Those that the forward pass has written.
  std::shared_ptr<const Born> infinity = {};
  bool is_opaque = false;
  // A later step has other addresses, so the first description is kept.
  mutable std::shared_ptr<const Lineage> lineage = {};
};

struct Marks {
  std::shared_ptr<const Born> nan;
  std::shared_ptr<const Born> infinity;

  explicit operator bool() const { return nan || infinity; }

  // The first NaN is the cause of later ones. An old Inf is usually a mask, and a new one a fault.
  void add(const Marks& more) {
    if (more.nan && (!nan || more.nan->serial < nan->serial)) nan = more.nan;
    if (more.infinity && (!infinity || more.infinity->serial > infinity->serial))
      infinity = more.infinity;
  }
};

class MarkedMemory {
 public:
  Marks in(uint64_t start, uint64_t end) const;
  // Returns whether the tensor has the very place of an earlier one, but other bad values.
  bool has_changed(const OpTensor& tensor) const;
  // Without marks, the memory is clean.
  void set(const OpTensor& tensor, const Marks& marks);
  bool empty() const { return ranges_.empty(); }

 private:
  struct Range {
    uint64_t start;
    Marks marks;
    NonFiniteCounts found;
  };

  std::map<uint64_t, Range> ranges_;  // By their ends. They do not overlap.
};

// This is slow, and needs the session's lock.
class Session;
Lineage describe_lineage(const Session& locked, const Born& born);

}  // namespace tfguard
