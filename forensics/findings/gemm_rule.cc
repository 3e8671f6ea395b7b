// Batched GEMMs that failed, or whose output holds NaN or Inf.

#include "forensics/findings/gemm_rule.h"

#include <cublas_v2.h>
#include <fmt/format.h>

#include "forensics/facts/status.h"
#include "forensics/facts/text.h"
#include "forensics/findings/rules.h"
#include "kernels/scan_plan.h"

namespace tfguard {
namespace {

// TensorFlow is row-major, so it hands cuBLAS its operands swapped.
std::string as_tensorflow_prints(const Gemm& gemm) {
  const auto shape = [&](const Operand& operand, int64_t rows, int64_t columns) {
    if (operand.transpose != Transpose::kNone) std::swap(rows, columns);
    const bool is_broadcast = !gemm.pointer_arrays && operand.stride == 0;
    return fmt::format("[{},{},{}]", is_broadcast ? 1 : gemm.batch, rows, columns);
  };
  return fmt::format("a.shape={}, b.shape={}, m={}, n={}, k={}, batch_size={}",
                     shape(gemm.b, gemm.n, gemm.k), shape(gemm.a, gemm.k, gemm.m), gemm.n, gemm.m,
                     gemm.k, gemm.batch);
}

Finding about_call(const Facts& facts, const BadGemm& bad) {
  const Gemm& gemm = bad.gemm;
  Finding finding;
  finding.subject = kind_of(bad);
  finding.count = facts.occurrences(bad);
  finding.details = {{"shapes", as_tensorflow_prints(gemm) + " in TensorFlow's terms"},
                     {"cuBLAS", fmt::format("{} {}{} m={} n={} k={} batch={} lda={} ldb={} ldc={}",
                                            name_of(gemm.c.type), name_of(gemm.a.transpose),
                                            name_of(gemm.b.transpose), gemm.m, gemm.n, gemm.k,
                                            gemm.batch, gemm.a.leading_dimension,
                                            gemm.b.leading_dimension, gemm.c.leading_dimension)},
                     {"when", fmt::format("{:.3f} s into the trace, on thread {}",
                                          static_cast<double>(bad.time_ns) / 1e9, bad.thread)}};
  const Library* library = facts.library(bad.library);
  finding.evidence = {{"function", bad.function},
                      {"library", text_or_null(library ? library->path : "")},
                      {"type", name_of(gemm.c.type)},
                      {"m", gemm.m},
                      {"n", gemm.n},
                      {"k", gemm.k},
                      {"batch", gemm.batch},
                      {"thread", bad.thread},
                      {"time_ns", bad.time_ns}};
  return finding;
}

std::string next_step_after(int32_t status) {
  switch (status) {
    case CUBLAS_STATUS_ALLOC_FAILED:
    case CUBLAS_STATUS_NOT_INITIALIZED:
      return "leave cuBLAS some GPU memory: see what holds it with nvidia-smi, or let "
             "TensorFlow's pool grow on demand";
    case CUBLAS_STATUS_INVALID_VALUE:
      return "check the sizes and leading dimensions above";
    case CUBLAS_STATUS_ARCH_MISMATCH:
    case CUBLAS_STATUS_NOT_SUPPORTED:
      return "use a type that this GPU and this cuBLAS support, such as fp32";
    default:
      return "run once with CUDA_LAUNCH_BLOCKING=1: if an earlier op then fails, that op is the "
             "cause; if not, check that this cuBLAS supports the GPU and that memory is free";
  }
}

bool is_refused_trial(const BadGemm& bad) {
  return bad.gemm.chosen_algorithm &&
         (bad.status == CUBLAS_STATUS_NOT_SUPPORTED || bad.status == CUBLAS_STATUS_ARCH_MISMATCH ||
          bad.status == CUBLAS_STATUS_INVALID_VALUE);
}

Finding launch_failed(const Facts& facts, const BadGemm& bad) {
  Finding finding = about_call(facts, bad);
  const std::string status = status_name(facts.library(bad.library), bad.status);
  finding.id = "launch-failed";
  finding.summary = fmt::format("{} returned {}", bad.function, status);
  finding.evidence["status"] = status;
  finding.evidence["status_code"] = bad.status;
  if (is_refused_trial(bad)) {
    finding.severity = Severity::kNote;
    finding.summary += " for an algorithm that the caller chose, as happens in autotuning";
  } else {
    finding.fixes.push_back({next_step_after(bad.status), {}});
  }
  return finding;
}

// Healthy jobs mask with -Inf, and overflow fp16 on purpose while they scale the loss.
Severity severity_of(const NonFiniteCounts& counts, ElementType type) {
  if (counts.negative_infinity() == counts.total) return Severity::kNote;
  return counts.nan != 0 && type != ElementType::kF16 ? Severity::kError : Severity::kWarning;
}

Finding nonfinite_output(const Facts& facts, const BadGemm& bad) {
  const NonFiniteCounts& counts = bad.non_finite;
  const Gemm& gemm = bad.gemm;
  const Position first = position_of(counts.first, gemm);
  const uint64_t infinities = counts.total - counts.nan;
  const uint64_t elements = static_cast<uint64_t>(gemm.m) * static_cast<uint64_t>(gemm.n) *
                            static_cast<uint64_t>(gemm.batch);

  Finding finding = about_call(facts, bad);
  finding.id = "nonfinite-output";
  finding.severity = severity_of(counts, gemm.c.type);
  finding.summary = fmt::format("the output of {} holds {} NaN and {} Inf among {}", bad.function,
                                counts.nan, infinities, counted(elements, "element"));
  finding.details.insert(
      finding.details.begin(),
      {"first",
       fmt::format("batch {0}, row {1}, column {2}, which TensorFlow indexes [{0},{2},{1}]",
                   first.batch, first.row, first.column)});
  finding.evidence["first_bad"] = {
      {"batch", first.batch}, {"row", first.row}, {"column", first.column}};
  finding.evidence["nan"] = counts.nan;
  finding.evidence["inf"] = infinities;
  finding.evidence["elements"] = elements;
  finding.evidence["origin"] = "unknown";
  if (finding.severity == Severity::kNote) {
    finding.summary += "; all are -Inf, as in a mask";
  } else {
    finding.fixes.push_back(
        {"put tf.debugging.check_numerics on this product's inputs: if they pass, it overflowed "
         "or cuBLAS is at fault",
         {}});
  }
  return finding;
}

}  // namespace

std::string kind_of(const BadGemm& bad) {
  if (bad.status != 0) {
    return fmt::format("{} status {} {}", bad.function, bad.status, is_refused_trial(bad));
  }
  return fmt::format("{} {}", bad.function, name_of(severity_of(bad.non_finite, bad.gemm.c.type)));
}

void find_bad_gemms(const Facts& facts, std::vector<Finding>& findings) {
  for (const BadGemm& bad : facts.bad_gemms) {
    if (bad.status != 0) {
      findings.push_back(launch_failed(facts, bad));
    } else if (bad.gemm.has_output()) {
      findings.push_back(nonfinite_output(facts, bad));
    }
  }
}

}  // namespace tfguard
