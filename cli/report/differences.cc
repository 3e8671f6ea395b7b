#include "cli/report/differences.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/files.h"
#include "forensics/present/commentary.h"

namespace tfguard {
namespace {

constexpr std::string_view kFindingPrefix = "finding ";

// Removes tfguard from LD_PRELOAD, because two runs may use different copies of it, or none.
std::string without_tfguard(const std::string& preloads) {
  std::vector<std::string> files = split(preloads, ": ");
  std::erase_if(files, [](const std::string& file) {
    return file.empty() || file_name(file).starts_with("libtfguard");
  });
  return fmt::format("{}", fmt::join(files, ":"));
}

// Sorts the framework first, then libraries, the machine, variables and findings.
int sort_rank_of(const std::string& name) {
  if (name == "framework") return 0;
  if (name.starts_with("lib")) return 1;
  return name.starts_with(kFindingPrefix) ? 4 : name.find('_') != std::string::npos ? 3 : 2;
}

}  // namespace

void Side::add(const ProcessReport& process) {
  const Facts& facts = process.trace.facts;
  is_prediction_ = facts.prediction.has_value();
  for (const auto& [name, aspect] : summarize(facts, {}).stack)
    texts_[name].try_emplace(aspect.identity, aspect.text);
  for (const auto& [name, whole] : facts.process.environment) {
    const std::string value = name == "LD_PRELOAD" ? without_tfguard(whole) : whole;
    // These two only name the environment, whose files are compared anyway.
    if (name == "CONDA_PREFIX" || name == "VIRTUAL_ENV" ||
        (value.empty() && name != "CUDA_VISIBLE_DEVICES"))
      continue;
    texts_[name].try_emplace(value, value.empty() ? "(empty)" : value);
  }
  for (const Finding& finding : process.findings) {
    const std::string severity(name_of(finding.severity));
    texts_[fmt::format("{}{}", kFindingPrefix, name_of(finding.id))].try_emplace(
        severity, severity + ": " + finding.summary);
  }
}

std::vector<Difference> differences(const Side& a, const Side& b) {
  auto left = a.texts_;
  auto right = b.texts_;
  std::set<std::pair<int, std::string>> names;
  for (const auto* side : {&left, &right}) {
    for (const auto& entry : *side) names.emplace(sort_rank_of(entry.first), entry.first);
  }
  const auto texts_of = [](const auto& by_identity) {
    std::vector<std::string> texts;
    texts.reserve(by_identity.size());
    for (const auto& entry : by_identity) texts.push_back(entry.second);
    return texts;
  };
  std::vector<Difference> found;
  for (const auto& [place, name] : names) {
    const auto& one = left[name];
    const auto& other = right[name];
    // A job loads cuDNN's sub-libraries only on demand, and only a prediction looks for XLA's
    // tools.
    const bool is_prediction_only =
        name.starts_with("libcudnn_") || name.ends_with(name_of(Id::kXlaToolsMissing));
    if (is_prediction_only && a.is_prediction_ != b.is_prediction_ &&
        (one.empty() || other.empty()))
      continue;
    if (!std::equal(one.begin(), one.end(), other.begin(), other.end(),
                    [](const auto& x, const auto& y) { return x.first == y.first; })) {
      found.push_back({name, texts_of(one), texts_of(other)});
    }
  }
  return found;
}

}  // namespace tfguard
