#pragma once

// A saved GEMM: a folder with call.json, a.npy, b.npy, c.npy and bias.npy, which
// docs/reference/checks.md describes.

#include <string>

#include "forensics/facts/facts.h"
#include "forensics/trace/npy.h"

namespace tfguard {

constexpr int kCaptureFormat = 1;
// The limit for the three operands together, measured in their device layout.
constexpr int64_t kMaxSavedBytes = int64_t{256} << 20;

struct SavedOperands {
  BadCall call;  // Always a GEMM, with alpha and beta as values, and the batch as it was saved.
  int64_t first_entry = 0;  // The index of the first saved entry in the original batch.
  std::string library;
  Matrices a;                  // op(A)
  Matrices b;                  // op(B)
  Matrices c;                  // Empty if the call failed.
  bool shares_stream = false;  // Another thread may have changed the inputs before they were saved.
  Matrices bias = {};          // Empty unless the call adds one.

  const Gemm& gemm() const { return *call.operation.gemm(); }
};

// The memory layout of one operand of a GEMM.
struct Placement {
  Operand operand;
  int64_t rows = 0;  // `rows` and `columns` describe op(X).
  int64_t columns = 0;
  int64_t batch = 0;  // 1 if all entries share one matrix.

  // A vector can run backwards, so its first element may not have the lowest address.
  int64_t bytes_before_first() const;
  int64_t matrix_elements() const;  // Includes any padding.
  int64_t matrix_bytes() const { return matrix_elements() * element_bytes(operand.type); }
  Matrices without_bytes() const { return {operand.type, batch, rows, columns}; }

  // `memory` holds matrix_bytes() for that entry.
  void gather(const char* memory, int64_t entry, Matrices& to) const;
  void scatter(const Matrices& from, int64_t entry, char* memory) const;
};

// Returns the placements of A, B and C.
std::array<Placement, 3> placements_of(const Gemm& gemm);
Placement placement_of_bias(const Gemm& gemm);
bool can_be_saved(const Gemm& gemm);

// Returns 0 or an errno value.
int write_operands(const std::string& folder, const SavedOperands& operands);

// `path` is the folder or a file in it. Throws a std::runtime_error that names the cause.
SavedOperands load_operands(const std::string& path);

}  // namespace tfguard
