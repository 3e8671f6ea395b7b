#include "forensics/rules/rules.h"

namespace tfguard {
namespace {

constexpr size_t kLaterCallsKept = 8;

bool should_merge(const Problem& a, const Problem& b) {
  const bool is_call = a.id == Id::kCallFailed || a.id == Id::kLaunchFailed;
  return a.id == b.id && (a.subject == b.subject || (is_call && a.cause && a.cause == b.cause));
}

Problems merged(Problems problems) {
  Problems distinct;
  for (Problem& problem : problems) {
    const auto first = std::ranges::find_if(
        distinct, [&](const Problem& other) { return should_merge(other, problem); });
    if (first == distinct.end()) {
      distinct.push_back(std::move(problem));
    } else if (first->subject != problem.subject) {
      first->count += problem.count;
      first->severity = std::min(first->severity, problem.severity);
      if (first->later.size() < kLaterCallsKept) first->later.push_back(std::move(problem));
    }
  }
  return distinct;
}

}  // namespace

std::optional<Id> cause_among(const Problems& causes, const Problem& problem) {
  for (const Id id : causes_of(problem.id)) {
    for (const Problem& other : causes) {
      const bool is_related = other.family == Family::kNone || problem.id == Id::kCpuFallback ||
                              other.family == problem.family;
      if (other.id == id && other.severity == Severity::kError && is_related) return id;
    }
  }
  return std::nullopt;
}

bool is_on_the_cpu_on_purpose(const Facts& facts) {
  std::optional<std::string> visible;
  if (!facts.start_failures.empty()) {
    visible = facts.start_failures.back().visible_devices;
  } else if (facts.driver.devices.empty() &&
             facts.process.environment.contains("CUDA_VISIBLE_DEVICES")) {
    visible = facts.variable("CUDA_VISIBLE_DEVICES");
  }
  return visible && (visible->empty() || visible->starts_with("-1"));
}

const Device* card_of(const Facts& facts, const Problem& problem) {
  const bool is_general = problem.is_about_setup()
                              ? problem.id != Id::kKnownDefect
                              : problem.as<RoundedToTf32>() || problem.as<JobFailure>() ||
                                    problem.id == Id::kNotChecked;
  return is_general || facts.prediction ? nullptr : facts.card(problem.device);
}

Problems find_problems(const Facts& facts) {
  Problems found;
#define TFGUARD_APPLY(rule) rule(facts, found);
  TFGUARD_FIRST_STAGE_RULES(TFGUARD_APPLY)
#undef TFGUARD_APPLY
  const Problems causes = found;
#define TFGUARD_APPLY(rule) rule(facts, causes, found);
  TFGUARD_SECOND_STAGE_RULES(TFGUARD_APPLY)
#undef TFGUARD_APPLY
  find_job_failure(facts, Problems(found), found);
  for (Problem& problem : found) {
    if (!problem.cause && !problem.is_explained && problem.is_complaint())
      problem.cause = cause_among(found, problem);
  }
  excuse_by_outcome(facts, found);
  find_suspects(facts, found);
  std::ranges::stable_sort(
      found, {}, [](const Problem& one) { return std::pair(!one.is_complaint(), one.id); });
  return merged(std::move(found));
}

}  // namespace tfguard
