#include "cli/doctor/wishes.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "base/files.h"
#include "base/text.h"
#include "cli/doctor/package_lists.h"
#include "forensics/knowledge/pins.h"

namespace tfguard {
namespace {

bool is_alias(std::string_view name) {
  return std::ranges::any_of(
      kFrameworks, [&](const FrameworkRow& row) { return matches_any(row.aliases, name); });
}

// The plan chooses these itself.
bool is_planned(std::string_view name) {
  return name == "python" || name == "pip" || name == "cudatoolkit" || name == "cudnn" ||
         name == "cuda" || name == "pytorch-cuda" || name == "cuda-version" || is_alias(name);
}

// These releases have no compiled code, and are still used with every PyTorch.
bool is_pure_torchtext(const Requirement& wanted) {
  return wanted.name == "torchtext" &&
         !version_accepted_by({wanted}).value_or("").release().at_least(0, 7);
}

// Joins the list's requirements on one package. Without a version of Python, several markers can
// hold at once, and the first is taken.
std::optional<Requirement> joined(const PackageList& list, std::string_view name,
                                  const Version& python) {
  std::optional<Requirement> all;
  bool has_marker = false;
  for (const Requirement& one : list.requirements) {
    if (one.name != name || !one.applies(python)) continue;
    if (!one.marker.empty() && std::exchange(has_marker, true) && !python.known()) continue;
    if (!all) all = Requirement{one.name, {}, ""};
    all->bounds.insert(all->bounds.end(), one.bounds.begin(), one.bounds.end());
  }
  return all;
}

// Skipping such an entry would silently give a plan for other versions than the user wants.
void refuse_unread_entries(const PackageList& list) {
  for (const auto& [text, place] : list.unread) {
    const std::string entry = normalized_package_name(text);
    const size_t start = std::min(entry.find_first_of("abcdefghijklmnopqrstuvwxyz"), entry.size());
    const std::string name =
        entry.substr(start, entry.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", start) - start);
    const bool names_a_framework =
        is_alias(name) || (name.ends_with('-') && is_alias(name.substr(0, name.size() - 1)));
    if (names_a_framework || name == "python" || name == "numpy")
      throw std::runtime_error(fmt::format(
          "cannot understand '{}' in {}. Write a requirement as pip does, such as tensorflow==1.14",
          text, place));
  }
}

}  // namespace

Wishes read_wishes(const std::string& source) {
  PackageList list = read_package_list(source);
  for (Requirement& one : list.requirements) {
    if (one.name == "keras-gpu") one.name = "keras";
  }
  refuse_unread_entries(list);
  Requirement python = joined(list, "python", {}).value_or(Requirement{"python", {}, ""});
  // The tables know only the minor version of Python.
  Version exact_python;
  for (Requirement::Bound& bound : python.bounds) {
    const Version minor = bound.version.release().truncated(2);
    if (minor.has_minor()) bound.version = minor.text();
    if (minor.has_minor() && bound.comparison == Comparison::kEqual) exact_python = minor;
  }

  Wishes wishes;
  for (const FrameworkRow& row : kFrameworks) {
    std::optional<Requirement> chosen;
    for (const std::string& alias : split(row.aliases, " ")) {
      const std::optional<Requirement> version = joined(list, alias, exact_python);
      if (version && (!chosen || chosen->bounds.empty())) chosen = version;
    }
    if (chosen) wishes.frameworks.push_back({row.name, *chosen, python});
  }
  // A list often leaves it to a package such as torchvision to bring its framework.
  for (const Requirement& one : list.requirements) {
    for (const FrameworkRow& row : kFrameworks) {
      const bool implies_it = is_companion(one.name, row.name) ||
                              (one.name == "keras" && row.name == FrameworkName::kTensorFlow);
      if (wishes.frameworks.empty() && implies_it)
        wishes.frameworks.push_back({row.name, {}, python});
    }
  }
  if (wishes.frameworks.empty())
    throw std::runtime_error(
        fmt::format("'{}' names none of TensorFlow, PyTorch and JAX. Give --want a requirement "
                    "such as tensorflow==1.14, or a file that has one",
                    source));

  std::vector<std::string> seen;
  for (const Requirement& one : list.requirements) {
    const std::optional<Requirement> wanted = joined(list, one.name, exact_python);
    if (!wanted || is_planned(one.name) || std::ranges::count(seen, one.name) != 0) continue;
    seen.push_back(one.name);
    bool is_known = false;
    for (Wish& wish : wishes.frameworks) {
      if (!must_fit(one.name, wish.framework) || is_pure_torchtext(*wanted)) continue;
      wish.packages.push_back(*wanted);
      is_known = true;
    }
    if (!is_known) wishes.ignored.push_back(one.name);
  }
  return wishes;
}

}  // namespace tfguard
