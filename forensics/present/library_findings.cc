// Findings about Python packages and shared libraries.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/drivers.h"
#include "forensics/present/descriptions.h"

namespace tfguard {
namespace {

constexpr size_t kMaxSymbolsShown = 4;

std::string named(const Package& package) { return package.name + " " + package.version.text(); }

// The first such detail also answers the verdict's "why".
void add_reason(Finding& finding, std::string label, const std::string& text,
                const std::string& why = {}) {
  finding.details.push_back({std::move(label), text});
  if (finding.why.empty()) finding.why = why.empty() ? text : why;
}

void name_culprit(const Package& package, Finding& finding) {
  finding.evidence = {{"package", package.name}, {"installed", package.version.text()}};
  if (!finding.orphaned_add_on) return;
  add_reason(finding, "cause", package.name + " has no release for this version of the framework");
  finding.evidence["has_fitting_release"] = false;
}

const char* why_not_chosen(SearchSource winner) {
  switch (winner) {
    case SearchSource::kRpath:
      return "an RPATH leads to the other copy, and the loader searches an RPATH before "
             "LD_LIBRARY_PATH";
    case SearchSource::kPath:
      return "the other copy was requested by its full path";
    case SearchSource::kPreload:
      return "the other copy is in LD_PRELOAD";
    case SearchSource::kUnknown:
    case SearchSource::kAlreadyLoaded:
      return "the loader chose the other copy";
    default:
      return "it comes later in the search path";
  }
}

void list_folders(const MissingLibraries& list, Finding& finding) {
  const std::vector<std::string> set_too_late = split(list.library_path_now, ":");
  std::set<std::string> folders;
  for (const MissingLibrary& library : list.libraries) {
    const Copy& copy = library.elsewhere.front();
    finding.evidence["paths"].push_back(copy.path);
    std::string folder = folder_of(copy.found_at.path);
    if (!folders.insert(folder).second) continue;
    if (std::ranges::count(set_too_late, folder) != 0)
      folder +=
          ". The job added this folder to LD_LIBRARY_PATH after it had started, which is too late";
    add_reason(finding, "found", folder, "the loader does not search " + folder);
  }
}

void list_other_versions(const Facts& facts, const MissingLibraries& list, Finding& finding) {
  const std::string prefix = facts.framework ? facts.framework->environment.prefix : "";
  std::string example;
  for (const MissingLibrary& library : list.libraries) {
    const std::vector<Copy>& others = library.other_versions;
    if (others.empty()) continue;
    const auto own = std::ranges::find_if(others, [&](const Copy& copy) {
      return !prefix.empty() && copy.path.starts_with(prefix + "/");
    });
    finding.details.push_back({"found", own == others.end()
                                            ? others.front().path + ", which is another version"
                                            : "another version in the environment, " + own->path});
    if (example.empty()) example = (own == others.end() ? others.front() : *own).path;
    for (const Copy& copy : others) finding.evidence["other_versions"].push_back(copy.path);
  }
  if (!finding.why.empty()) return;
  finding.why = finding.summary + (example.empty() ? "" : ". " + example + " is another version");
}

void list_symbols(const std::vector<MissingSymbol>& symbols, Finding& finding) {
  finding.evidence["needed_by"] = symbols.front().needed_by;
  for (size_t i = 0; i < symbols.size(); ++i) {
    finding.evidence["symbols"].push_back(symbols[i].name);
    if (i < kMaxSymbolsShown)
      add_reason(finding, "missing symbol", symbols[i].name, symbols[i].name + " is missing");
  }
  if (symbols.size() > kMaxSymbolsShown)
    finding.details.push_back(
        {"missing symbol", fmt::format("and {} more", symbols.size() - kMaxSymbolsShown)});
}

std::string_view source_phrase(VersionSource source) {
  switch (source) {
    case VersionSource::kAnswer:
      return "as it reported to the job";
    case VersionSource::kBinary:
      return "read from its binary";
    case VersionSource::kPackage:
      return "according to its package";
    case VersionSource::kBuildInfo:
      return "according to its build information";
    case VersionSource::kTable:
      return "an estimate from the official build of this release";
    default:
      return "according to its file name";
  }
}

void describe_mismatch(const Facts& facts, const UnfitCudnn& one, Finding& finding) {
  const Library& library = one.library;
  const SourcedVersion& loaded = library.version;
  const SourcedVersion& compiled = one.needed.compiled;
  finding.summary = fmt::format("{} needs cuDNN {}, but {} was loaded", facts.who(),
                                one.needed.text(), loaded.number.text());
  finding.details = {{"built", fmt::format("{} was compiled with cuDNN {}, {}", facts.who(),
                                           compiled.number.text(), source_phrase(compiled.source))},
                     {"loaded", fmt::format("{} is {}, {}", library.path, loaded.number.text(),
                                            source_phrase(loaded.source))}};
  finding.evidence = {{"compiled", compiled.number.text()},
                      {"compiled_source", name_of(compiled.source)},
                      {"loaded", loaded.number.text()},
                      {"loaded_source", name_of(loaded.source)},
                      {"path", library.path},
                      {"found_by", name_or_null(library.found_by)}};
  finding.why = "the loader took " + library.path;
  const std::string& requester = library.requested_by;
  if (!requester.empty() && !facts.framework->holds(requester) &&
      std::ranges::count(facts.framework->kernel_files, requester) == 0)
    finding.details.push_back({"loaded by", requester});
}

}  // namespace

void describe_shadowed(const std::optional<Shadowed>& shadowed, Finding& finding) {
  if (!shadowed) return;
  const Library& loser = shadowed->loser;
  const std::string text =
      shadowed->copy.path + " fits, but " +
      (shadowed->copy.found_at.rule == SearchSource::kUnknown ? "it is not on the search path"
       : shadowed->was_loaded_earlier
           ? fmt::format("{} had already loaded the other copy", file_name(loser.requested_by))
           : why_not_chosen(loser.found_by));
  finding.details.push_back({"not used", text});
  finding.why += (finding.why.empty() ? "" : ". ") + text;
}

void describe(const Facts& facts, const OverwrittenFile& one, Finding& finding) {
  const SharedFile& file = one.file;
  finding.summary = fmt::format("{} has overwritten {} of {}, which {} needs", file.written_by,
                                file_name(file.path), file.overwritten, facts.who());
  add_reason(finding, "file", file.path + " belongs to both packages");
  finding.evidence = {
      {"path", file.path}, {"package", file.written_by}, {"overwritten", file.overwritten}};
}

void describe(const Facts& facts, const PackageTooNew& one, Finding& finding) {
  finding.summary = fmt::format("{} is too new for {}, which needs {}", named(one.package),
                                who_exactly(facts), one.pin.limit.text());
  name_culprit(one.package, finding);
  add_reason(finding, "symptom",
             fmt::format("{} an error that says \"{}\"",
                         one.pin.breaks == Breaks::kImport ? "the import fails with"
                                                           : "a job can fail with",
                         one.pin.symptom));
  finding.evidence["required"] = one.pin.limit.text();
}

void describe(const Facts& /*facts*/, const UnmetRequirement& one, Finding& finding) {
  finding.summary = fmt::format("{} requires {}, but {} is installed", named(one.user),
                                one.requirement.text(), named(one.installed));
  name_culprit(one.is_frameworks_own ? one.installed : one.user, finding);
  finding.evidence.update({{"required", one.requirement.text()}, {"required_by", one.user.name}});
}

void describe(const Facts& /*facts*/, const UnequalJaxPlugin& one, Finding& finding) {
  finding.summary = fmt::format("{} needs jaxlib of the same version, but {} is installed",
                                named(one.plugin), named(one.jaxlib));
  name_culprit(one.plugin, finding);
}

void describe(const Facts& facts, const UnfitAddOn& one, Finding& finding) {
  const Framework& framework = *facts.framework;
  finding.summary =
      named(one.add_on) + " was built for " +
      (one.has_other_cuda
           ? fmt::format("CUDA {}, but {} for CUDA {}", one.add_on.cuda.text(), facts.who(),
                         framework.cuda.text())
           : fmt::format("another release of {} than {}", facts.who(), framework.version.text()));
  name_culprit(one.add_on, finding);
  finding.evidence["built_for_cuda"] = text_or_null(one.add_on.cuda.text());
  for (const UnmetDependencies& unmet : facts.unmet_dependencies) {
    if (unmet.package == one.add_on.name && !unmet.loader_message.empty())
      add_reason(finding, "failed", unmet.loader_message);
  }
}

void describe(const Facts& /*facts*/, const DamagedLibrary& one, Finding& finding) {
  const Library& library = one.library;
  finding.gist = library.name + " is damaged";
  finding.why = library.path + " " + library.damage;
  finding.summary = library.name + " cannot be loaded: " + finding.why;
  finding.evidence = {{"name", library.name},
                      {"path", library.path},
                      {"problem", library.damage},
                      {"loader_message", text_or_null(library.loader_message)}};
  if (one.sound_copy)
    finding.details.push_back(
        {"not used", one.sound_copy->path + " is not damaged, but comes later in the search path"});
}

void describe(const Facts& facts, const MissingLibraries& one, Finding& finding) {
  std::vector<std::string> listed;
  std::set<std::string> passed_over;
  for (const MissingLibrary& library : one.libraries) {
    listed.push_back(library.name);
    passed_over.insert(library.passed_over.begin(), library.passed_over.end());
    if (family_of(library.requested_by) != Family::kNone)
      finding.details.push_back({"because", library.requested_by + " needs " + library.name});
  }
  for (const std::string& file : passed_over) add_reason(finding, "skipped", file);
  const std::string user = dependent_name(facts, one.needed_by);
  finding.summary = fmt::format(
      "{} needs {}, which {} {}", user, fmt::join(listed, ", "), listed.size() == 1 ? "is" : "are",
      one.are_elsewhere ? "installed, but not on the library search path"
                        : "not on the library search path or in any usual CUDA folder");
  const bool is_frameworks = is_frameworks_file(facts, one.needed_by);
  finding.gist = fmt::format(
      "{} cannot find {}", is_frameworks ? who_exactly(facts) : user,
      is_frameworks && listed.size() > 2 && facts.framework && facts.framework->cuda.known() &&
              std::ranges::all_of(listed, is_from_toolkit)
          ? fmt::format("the libraries of CUDA {}", facts.framework->cuda.text())
          : fmt::format("{}", fmt::join(listed, ", ")));
  finding.evidence["names"] = listed;
  one.are_elsewhere ? list_folders(one, finding) : list_other_versions(facts, one, finding);
}

void describe(const Facts& facts, const MissingVersion& one, Finding& finding) {
  const MissingVersions& missing = one.missing;
  const std::string& wanted = missing.versions.back();
  const Version& glibc = facts.process.glibc;
  const bool is_glibc = finding.id == Id::kGlibcTooOld;
  finding.summary =
      fmt::format("{} needs {}, but {}", dependent_name(facts, missing.needed_by), wanted,
                  is_glibc && glibc.known() && glibc < version_after(wanted, "GLIBC_")
                      ? "the machine has glibc " + glibc.text()
                  : missing.newest_defined.empty()
                      ? missing.path + " is another version"
                      : missing.path + " has only versions up to " + missing.newest_defined);
  finding.details = {{"needed by", missing.needed_by}};
  finding.evidence = {{"needed", wanted},
                      {"versions", missing.versions},
                      {"needed_by", missing.needed_by},
                      {"path", missing.path},
                      {"newest_defined", text_or_null(missing.newest_defined)},
                      {"loaded_by", text_or_null(missing.loaded_by)}};
  if (is_glibc) return;
  if (!missing.loaded_by.empty())
    add_reason(finding, "loaded", "that copy was already loaded, by " + missing.loaded_by);
  if (!missing.fitting_copies.empty()) {
    add_reason(finding, "not used", missing.fitting_copies.front().path + " has that version");
  } else if (finding.id != Id::kLibstdcxxTooOld && !is_from_toolkit(missing.name)) {
    finding.next = fmt::format("install a {} that has {}", missing.name, wanted);
    finding.details.push_back({"next", finding.next});
  }
}

void describe(const Facts& /*facts*/, const OtherAbi& one, Finding& finding) {
  const MissingSymbol& first = one.symbols.front();
  const int wanted = first.other_abi_is_cxx11 ? 1 : 0;
  finding.summary =
      fmt::format("{} was compiled with _GLIBCXX_USE_CXX11_ABI={}, but {} with the value {}",
                  first.needed_by, 1 - wanted, file_name(first.other_abi_in), wanted);
  list_symbols(one.symbols, finding);
  for (const MissingSymbol& symbol : one.other_symbols)
    finding.evidence["symbols"].push_back(symbol.name);
  finding.evidence.update({{"defined_in", first.other_abi_in}, {"wanted_abi", wanted}});
}

void describe(const Facts& facts, const UnboundSymbols& one, Finding& finding) {
  const std::string& user = one.symbols.front().needed_by;
  list_symbols(one.symbols, finding);
  if (!one.provider) {
    finding.summary =
        user +
        " needs symbols that its libraries lack, so it was built for another release of one "
        "of them";
    if (finding.may_need_another_build) return;
    finding.next = "build or install that file again, for the libraries that are installed now";
    return finding.details.push_back({"next", finding.next});
  }
  const Library& provider = *one.provider;
  finding.summary = fmt::format("{} lacks symbols that {} needs, so it is from another release",
                                provider.path, dependent_name(facts, user));
  finding.details.insert(
      finding.details.begin(),
      {"loaded",
       fmt::format("{} ({})", with_version(provider.path, provider.version),
                   provider.found_by == SearchSource::kUnknown ? "already loaded"
                                                               : name_of(provider.found_by))});
  const auto earlier = std::ranges::find(facts.libraries, provider.path, &Library::path);
  if (earlier != facts.libraries.end() && !earlier->requested_by.empty() &&
      earlier->requested_by != user) {
    finding.why = fmt::format("{} had already loaded that copy", earlier->requested_by);
    finding.details.insert(finding.details.begin() + 1, {"loaded by", earlier->requested_by});
    finding.evidence["loaded_by"] = earlier->requested_by;
  }
  finding.evidence.update({{"path", provider.path},
                           {"version", text_or_null(provider.version.number.text())},
                           {"found_by", name_or_null(provider.found_by)}});
  if (provider.other_copies.empty()) return;
  const Copy& copy = provider.other_copies.front();
  finding.details.push_back(
      {"not used", with_version(copy.path, copy.version) + " has these symbols"});
  finding.evidence["fitting_copy"] = copy.path;
}

void describe(const Facts& /*facts*/, const MixedRelease& one, Finding& finding) {
  const auto& [whole, part, shadowed] = one;
  finding.summary =
      fmt::format("{} is version {}, but {}, which belongs to it, is version {}", whole.name,
                  whole.version_on_disk.text(), part.name, part.version_on_disk.text());
  finding.details = {{"loaded", whole.path}, {"loaded", part.path}};
  finding.why = fmt::format("the loader took {} and {}", whole.path, part.path);
  finding.evidence["paths"] = {whole.path, part.path};
  describe_shadowed(shadowed, finding);
}

void describe(const Facts& /*facts*/, const MisnamedLibrary& one, Finding& finding) {
  const Library& library = one.library;
  finding.summary = fmt::format("{} is really {}, another version that may not be compatible",
                                library.name, library.soname);
  finding.why = "the loader took " + library.path;
  finding.evidence = {{"name", library.name}, {"soname", library.soname}, {"path", library.path}};
  describe_shadowed(one.shadowed, finding);
}

void describe(const Facts& /*facts*/, const BorrowedLibraries& one, Finding& finding) {
  finding.summary =
      "the job uses CUDA libraries from outside its environment, although the environment has "
      "other versions of them";
  for (const Library& library : one.libraries) {
    const std::string& own = library.environment_holds.front().path;
    finding.details.push_back({"loaded", fmt::format("{}, instead of {}", library.path, own)});
    finding.evidence["borrowed"].push_back({{"path", library.path}, {"environment_holds", own}});
  }
}

void describe(const Facts& facts, const UnfitLibrary& one, Finding& finding) {
  const Library& library = one.library;
  const std::string version = library.version.number.text();
  const std::string_view name = file_name(library.name);
  finding.summary =
      one.minimum.known()
          ? fmt::format("{} is version {}, but {} refuses the GPU with any before {}", name,
                        version, facts.who(), one.minimum.text())
          : fmt::format("{} was built for CUDA {}, but the driver supports only CUDA {}", name,
                        one.cuda.text(), facts.driver.cuda.text());
  finding.details = {{"loaded", fmt::format("{} is {}, {}", library.path, version,
                                            source_phrase(library.version.source))}};
  finding.why = "the loader took " + library.path;
  finding.evidence = {{"path", library.path},
                      {"version", text_or_null(version)},
                      {"minimum", text_or_null(one.minimum.text())},
                      {"built_for_cuda", text_or_null(one.cuda.text())}};
  describe_shadowed(one.shadowed, finding);
}

void describe(const Facts& facts, const UnfitCudnn& one, Finding& finding) {
  const Version& cuda = one.library.built_for_cuda;
  if (finding.id == Id::kCudnnMismatch) {
    describe_mismatch(facts, one, finding);
  } else {
    finding.summary = fmt::format(
        "{} was built for CUDA {}, but {}", one.library.path, cuda.text(),
        is_too_new_for_driver(facts, cuda)
            ? "the driver supports only CUDA " + facts.driver.cuda.text()
            : fmt::format("{} was built for CUDA {}", facts.who(), facts.framework->cuda.text()));
    finding.evidence = {{"path", one.library.path}, {"built_for_cuda", cuda.text()}};
  }
  describe_shadowed(one.shadowed, finding);
  finding.evidence["fitting_copy"] = text_or_null(one.shadowed ? one.shadowed->copy.path : "");
}

}  // namespace tfguard
