// TensorFlow refuses a cuDNN that does not fit the one it was compiled with.

#include <fmt/format.h>

#include "forensics/findings/path_fix.h"
#include "forensics/findings/releases.h"
#include "forensics/findings/rules.h"
#include "loader/files.h"

namespace tfguard {
namespace {

struct Requirement {
  SourcedVersion compiled;
  bool same_minor = false;

  // An unknown minor, on either side, gets the benefit of the doubt.
  bool accepts(const Version& version) const {
    const Version& wanted = compiled.number;
    if (version.major_part() != wanted.major_part()) return false;
    if (!version.has_minor() || !wanted.has_minor()) return true;
    return same_minor ? version.minor_part() == wanted.minor_part()
                      : version.minor_part() >= wanted.minor_part();
  }

  std::string text() const {
    const std::string wanted = compiled.number.truncated(2).text();
    if (same_minor || !compiled.number.has_minor()) return wanted + ".x";
    return fmt::format("{} or a later {}.x", wanted, compiled.number.major_part());
  }
};

// Other packages' cuDNNs can live in the same process and do no harm. Until TensorFlow asks, its
// own is the first that answers to the name it will ask for.
const Library* cudnn_of(const Facts& facts, const Version& compiled) {
  const std::string wanted = "libcudnn.so." + compiled.truncated(1).text();
  const Library* chosen = nullptr;
  for (const Library& library : facts.libraries) {
    if (library.state != LoadState::kLoaded || library.family() != Family::kCudnn ||
        library.found_by == Rule::kAlreadyLoaded)
      continue;
    if (library.requested_by.starts_with(facts.framework->folder + "/")) return &library;
    if (!chosen && (library.soname == wanted || library.name == wanted)) chosen = &library;
  }
  return chosen;
}

bool is_certain(VersionSource source) {
  return source == VersionSource::kAnswer || source == VersionSource::kBinary ||
         source == VersionSource::kBuildInfo;
}

std::string_view origin_of(VersionSource source) {
  switch (source) {
    case VersionSource::kAnswer:
      return "as it told the job";
    case VersionSource::kBinary:
      return "read from its binary";
    case VersionSource::kPackage:
      return "by its package's record";
    case VersionSource::kBuildInfo:
      return "by its build information";
    case VersionSource::kTable:
      return "an estimate from the official build of this release";
    default:
      return "by its name";
  }
}

Finding mismatch(const Facts& facts, const Library& library, const Requirement& needed) {
  const SourcedVersion& loaded = library.version;
  Finding finding;
  finding.id = "cudnn-mismatch";
  finding.subject = library.path + " " + loaded.number.truncated(2).text();
  const bool is_proven = is_certain(needed.compiled.source) && is_certain(loaded.source);
  finding.confidence = is_proven ? Confidence::kProven : Confidence::kLikely;
  finding.summary = fmt::format("TensorFlow needs cuDNN {}, but {} was loaded", needed.text(),
                                loaded.number.text());
  finding.details = {
      {"built", fmt::format("TensorFlow was compiled with {}, {}", needed.compiled.number.text(),
                            origin_of(needed.compiled.source))},
      {"loaded",
       fmt::format("{} is {}, {}", library.path, loaded.number.text(), origin_of(loaded.source))}};
  finding.evidence = {{"compiled", needed.compiled.number.text()},
                      {"compiled_source", name_of(needed.compiled.source)},
                      {"loaded", loaded.number.text()},
                      {"loaded_source", name_of(loaded.source)},
                      {"path", library.path},
                      {"found_by", name_or_null(library.found_by)},
                      {"fitting_copy", nullptr}};

  // A later request that was handed this file may have had other copies on its own path.
  for (const Library& request : facts.libraries) {
    for (const Copy& copy : request.other_copies) {
      const Version& version = copy.version.number;
      if (request.path != library.path || !version.has_minor() || !needed.accepts(version))
        continue;
      finding.evidence["fitting_copy"] = copy.path;
      finding.details.push_back({"unused", fmt::format("{} fits, but {}", copy.path,
                                                       why_it_lost(library, request, copy))});
      finding.fixes.push_back(make_it_win(facts, library, copy));
      return finding;
    }
  }
  const Version& cuda = facts.framework->cuda;
  finding.fixes.push_back(
      {fmt::format("install cuDNN {}{} in place of the one in {}", needed.text(),
                   cuda.known() ? ", built for CUDA " + cuda.text() + "," : "",
                   folder_of(library.path)),
       {}});
  return finding;
}

}  // namespace

void find_cudnn_mismatches(const Facts& facts, std::vector<Finding>& findings) {
  if (!facts.framework) return;
  const SourcedVersion compiled = compiled_cudnn(*facts.framework);
  if (!compiled.number.known()) return;
  const Requirement needed{compiled, needs_same_cudnn_minor(*facts.framework, compiled.number)};
  const Library* library = cudnn_of(facts, compiled.number);
  if (library && library->version.number.known() && !needed.accepts(library->version.number)) {
    findings.push_back(mismatch(facts, *library, needed));
  }
}

}  // namespace tfguard
