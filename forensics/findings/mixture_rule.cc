// Libraries that load without complaint, but are not the ones that belong together.

#include <fmt/format.h>

#include "forensics/findings/path_fix.h"
#include "forensics/findings/rules.h"

namespace tfguard {
namespace {

bool is_first_load(const Library& library) {
  return library.state == LoadState::kLoaded && library.found_by != Rule::kAlreadyLoaded;
}

// Names and binaries give the patch level; a soname alone proves nothing.
Version release_of(const Version& version) {
  return version.parts.size() >= 3 ? version.truncated(3) : Version();
}

// The cuBLAS or cuDNN that `part` serves, if there is just one that it can be.
const Library* whole_of(const Facts& facts, const Library& part) {
  if (part.family() != Family::kCublasLt && part.family() != Family::kCudnnPart) return nullptr;
  const Family family = part.family() == Family::kCublasLt ? Family::kCublas : Family::kCudnn;
  const Library* whole = nullptr;
  for (const Library& library : facts.libraries) {
    if (!is_first_load(library) || library.family() != family ||
        library.version_on_disk.major_part() != part.version_on_disk.major_part())
      continue;
    if (whole && whole->path != library.path) return nullptr;
    whole = &library;
  }
  return whole;
}

Finding mixed(const Facts& facts, const Library& whole, const Library& part) {
  Finding finding;
  finding.id = "library-mixed";
  finding.subject = part.path;
  finding.summary =
      fmt::format("{} is version {}, but its {} is {}", whole.name, whole.version_on_disk.text(),
                  part.name, part.version_on_disk.text());
  finding.details = {{"loaded", whole.path}, {"loaded", part.path}};
  finding.evidence["paths"] = {whole.path, part.path};
  for (const Copy& copy : part.other_copies) {
    if (release_of(copy.version.number) != release_of(whole.version_on_disk)) continue;
    finding.details.push_back(
        {"unused", fmt::format("{} fits, but {}", copy.path, why_it_lost(part, part, copy))});
    finding.fixes.push_back(make_it_win(facts, part, copy));
    return finding;
  }
  finding.fixes.push_back({"install both from one release", {}});
  return finding;
}

// libcudnn.so and libcudnn.so.7.6.5 are both honest names for libcudnn.so.7.
bool is_misnamed(const Library& library) {
  const Version asked = version_in_name(library.name);
  const Version own = version_in_name(library.soname);
  return asked.known() && own.known() &&
         asked.truncated(own.parts.size()) != own.truncated(asked.parts.size()) &&
         library.family() != Family::kDriver && library.found_by != Rule::kPath &&
         library.found_by != Rule::kPreload &&
         asked != library.version_on_disk.truncated(asked.parts.size());
}

Finding misnamed(const Library& library) {
  Finding finding;
  finding.id = "library-misnamed";
  finding.subject = library.name;
  finding.severity = Severity::kWarning;
  finding.confidence = Confidence::kPossible;
  finding.summary =
      fmt::format("{} is really {}, whose interface may differ", library.name, library.soname);
  finding.evidence = {{"name", library.name}, {"soname", library.soname}, {"path", library.path}};
  finding.fixes.push_back({"replace the link or copy with a real " + library.name, {}});
  return finding;
}

}  // namespace

void find_mixtures(const Facts& facts, std::vector<Finding>& findings) {
  for (const Library& library : facts.libraries) {
    if (!is_first_load(library)) continue;
    if (is_misnamed(library)) findings.push_back(misnamed(library));
    const Library* whole = whole_of(facts, library);
    const Version own = release_of(library.version_on_disk);
    const Version wanted = whole ? release_of(whole->version_on_disk) : Version();
    if (whole && own.known() && wanted.known() && own != wanted)
      findings.push_back(mixed(facts, *whole, library));
  }
}

}  // namespace tfguard
