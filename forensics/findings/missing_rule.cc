// Libraries that TensorFlow needs and the loader does not find, and what that leads to.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "forensics/facts/text.h"
#include "forensics/findings/path_fix.h"
#include "forensics/findings/rules.h"
#include "loader/files.h"

namespace tfguard {
namespace {

using MissingList = std::vector<const MissingLibrary*>;

Finding about_missing(const char* id, const MissingList& list, std::string_view predicate) {
  std::vector<std::string> listed;
  for (const MissingLibrary* library : list) listed.push_back(library->name);
  Finding finding;
  finding.id = id;
  finding.subject = fmt::format("{}", fmt::join(listed, ", "));
  finding.summary = fmt::format("TensorFlow needs {}: {}", finding.subject, predicate);
  finding.evidence["names"] = listed;
  return finding;
}

Finding off_path(const Facts& facts, const Shortage& shortage, const MissingList& list) {
  Finding finding =
      about_missing("library-off-path", list, "installed, but not where the loader looks");
  const std::vector<std::string> set_too_late = split(shortage.library_path_now, ":");
  std::vector<std::string> folders;
  for (const MissingLibrary* library : list) {
    const std::string folder = folder_of(library->elsewhere.front().found_at.path);
    finding.evidence["paths"].push_back(library->elsewhere.front().path);
    if (std::count(folders.begin(), folders.end(), folder) != 0) continue;
    folders.push_back(folder);
    const bool is_late = std::count(set_too_late.begin(), set_too_late.end(), folder) != 0;
    finding.details.push_back(
        {"found",
         folder + (is_late
                       ? ", which was put in LD_LIBRARY_PATH after the process started: too late"
                       : "")});
  }
  finding.fixes.push_back(search_first(facts, folders));
  return finding;
}

Finding not_installed(const Facts& facts, const MissingList& list) {
  Finding finding =
      about_missing("library-missing", list, "neither on the search path nor in the usual places");
  bool lacks_cuda = false;
  bool lacks_cudnn = false;
  for (const MissingLibrary* library : list) {
    lacks_cudnn |= family_of(library->name) == Family::kCudnn;
    lacks_cuda |=
        family_of(library->name) != Family::kCudnn && family_of(library->name) != Family::kNone;
    if (library->other_versions.empty()) continue;
    finding.details.push_back(
        {"instead", library->other_versions.front().path + " is there, but is another version"});
    for (const Copy& copy : library->other_versions)
      finding.evidence["other_versions"].push_back(copy.path);
  }

  const Version cuda = facts.framework ? facts.framework->cuda : Version();
  if (!cuda.has_minor() || !(lacks_cuda || lacks_cudnn)) {
    finding.fixes.push_back({"install the packages that hold these files", {}});
  } else if (cuda.at_least(12, 0)) {
    finding.fixes.push_back(
        {"pip install " + shell_quoted("tensorflow[and-cuda]==" + facts.framework->version), {}});
  } else {
    // CUDA is pinned even if only cuDNN is missing, or conda may swap it for another.
    const std::string cudnn =
        lacks_cudnn ? " cudnn=" + facts.framework->cudnn.number.truncated(1).text() : "";
    finding.fixes.push_back({"conda install cudatoolkit=" + cuda.text() + cudnn,
                             {},
                             "this leaves the system's CUDA alone"});
  }
  return finding;
}

Finding cpu_fallback(const Facts& facts, const std::string& cause) {
  Finding finding;
  finding.id = "cpu-fallback";
  finding.summary = fmt::format("TensorFlow gives up on the {} and will run on the CPU",
                                facts.driver.devices.front().name);
  finding.cause = cause;
  return finding;
}

bool came_after_all(const Facts& facts, const std::string& name) {
  return std::any_of(facts.libraries.begin(), facts.libraries.end(), [&](const Library& library) {
    return library.state == LoadState::kLoaded && (library.name == name || library.soname == name);
  });
}

}  // namespace

void find_missing_libraries(const Facts& facts, std::vector<Finding>& findings) {
  if (!facts.shortage) return;
  const Shortage& shortage = *facts.shortage;
  // Without a GPU, a TensorFlow that can be imported has no use for them.
  if (shortage.failed_import.empty() && facts.driver.devices.empty()) return;

  MissingList absent;
  MissingList elsewhere;
  MissingList driver;
  for (const MissingLibrary& library : shortage.libraries) {
    if (came_after_all(facts, library.name)) continue;
    (!library.elsewhere.empty()                   ? elsewhere
     : family_of(library.name) == Family::kDriver ? driver
                                                  : absent)
        .push_back(&library);
  }
  const size_t first = findings.size();
  if (!absent.empty()) findings.push_back(not_installed(facts, absent));
  if (!elsewhere.empty()) findings.push_back(off_path(facts, shortage, elsewhere));
  if (!driver.empty())
    findings.push_back(no_driver("TensorFlow cannot be imported without " + driver.front()->name +
                                 ", part of NVIDIA's driver"));
  if (findings.size() > first && shortage.failed_import.empty())
    findings.push_back(cpu_fallback(facts, findings[first].id));
}

}  // namespace tfguard
