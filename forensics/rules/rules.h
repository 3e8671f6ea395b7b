// The rules, and what they share.
#pragma once

#include <algorithm>
#include <functional>

#include "forensics/rules/problem.h"

namespace tfguard {

// Rules run in three stages. The first sees only the facts.
#define TFGUARD_FIRST_STAGE_RULES(X) \
  X(find_unsupported_processor)      \
  X(find_package_conflicts)          \
  X(find_damaged_libraries)          \
  X(find_missing_libraries)          \
  X(find_unbound_symbols)            \
  X(find_mixtures)                   \
  X(find_old_driver)                 \
  X(find_driver_faults)              \
  X(find_busy_gpu)                   \
  X(find_gpu_misfits)                \
  X(find_cudnn_faults)               \
  X(find_missing_xla_tools)          \
  X(find_defective_calls)            \
  X(find_gpu_defects)                \
  X(find_defective_convolutions)     \
  X(find_reduced_precision)          \
  X(find_unchecked)

// The second finds consequences. It also sees the problems of the first, as `causes`.
#define TFGUARD_SECOND_STAGE_RULES(X) \
  X(find_cpu_fallback)                \
  X(find_gpu_fault)                   \
  X(find_exhausted_pool)              \
  X(find_failed_calls)                \
  X(find_failed_products)             \
  X(find_bad_outputs)                 \
  X(find_bad_values)                  \
  X(find_stall)

#define TFGUARD_DECLARE(rule) void rule(const Facts& facts, Problems& found);
TFGUARD_FIRST_STAGE_RULES(TFGUARD_DECLARE)
#undef TFGUARD_DECLARE
#define TFGUARD_DECLARE(rule) \
  void rule(const Facts& facts, const Problems& causes, Problems& found);
TFGUARD_SECOND_STAGE_RULES(TFGUARD_DECLARE)
// The last stage sees the problems of both.
TFGUARD_DECLARE(find_job_failure)
#undef TFGUARD_DECLARE

// Goes back from the symptom of each failure that no rule has explained.
void find_suspects(const Facts& facts, Problems& found);
// Makes a note of what the job has survived, or never used.
void excuse_by_outcome(const Facts& facts, Problems& found);

inline Problem& add(Problems& found, Id id, decltype(Problem::what) what, std::string subject = {},
                    Severity severity = Severity::kError,
                    Confidence confidence = Confidence::kProven) {
  return found.emplace_back(Problem{id, std::move(what), std::move(subject), severity, confidence});
}

// Returns the id of the first error in `causes` that explains `problem`.
std::optional<Id> cause_among(const Problems& causes, const Problem& problem);

// Returns whether CUDA_VISIBLE_DEVICES was empty or -1 when tfguard last read it.
bool is_on_the_cpu_on_purpose(const Facts& facts);

// Returns whether jobs usually continue when this file fails to load.
bool is_optional(const Facts& facts, const UnmetDependencies& unmet);
// Returns whether the file belongs to an add-on that was built for another release of the framework
// or another CUDA. That is a package-conflict, and no library can cure it.
bool is_add_ons_own_fault(const Facts& facts, const UnmetDependencies& unmet);

std::optional<Shadowed> shadowed_copy(const Facts& facts, const Library& loaded,
                                      const std::function<bool(const Copy&)>& fits);

bool is_driver_older_than_framework(const Facts& facts);

Problem& add_about_call(Problems& found, Id id, RunProblem what, const ObservedCall& call);
// The problem stands for all bad calls of this kind.
Problem& add_about_bad_call(Problems& found, const Facts& facts, Id id, RunProblem what,
                            const BadCall& bad);

}  // namespace tfguard
