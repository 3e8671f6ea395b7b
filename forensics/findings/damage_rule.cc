// The loader stops at the first file of the right name, even one that it cannot load.

#include <fmt/format.h>

#include <algorithm>

#include "forensics/facts/text.h"
#include "forensics/findings/rules.h"

namespace tfguard {
namespace {

Finding damaged(const Library& library) {
  Finding finding;
  finding.id = "library-damaged";
  finding.subject = library.damaged_file;
  finding.summary =
      fmt::format("{} cannot be loaded: {} {}", library.name, library.damaged_file, library.damage);
  finding.evidence = {{"name", library.name},
                      {"path", library.damaged_file},
                      {"problem", library.damage},
                      {"loader_message", text_or_null(library.loader_message)}};
  finding.fixes.push_back({"copy or install " + shell_quoted(library.damaged_file) + " again", {}});
  if (!library.other_copies.empty()) {
    finding.details.push_back(
        {"unused", library.other_copies.front().path + " comes later in the search"});
  }
  return finding;
}

}  // namespace

void find_damaged_libraries(const Facts& facts, std::vector<Finding>& findings) {
  for (const Library& library : facts.libraries) {
    if (library.damaged_file.empty()) continue;
    const auto replaces_it = [&](const Library& other) {
      const bool is_loaded = other.state == LoadState::kLoaded;
      return (is_loaded && other.id > library.id && other.family() == library.family()) ||
             (other.id < library.id && other.damaged_file == library.damaged_file);
    };
    if (std::none_of(facts.libraries.begin(), facts.libraries.end(), replaces_it)) {
      findings.push_back(damaged(library));
    }
  }
}

}  // namespace tfguard
