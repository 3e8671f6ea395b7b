#include "forensics/plan/resolve.h"

#include <cuda.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "forensics/knowledge/drivers.h"

namespace tfguard {
namespace {

// A file that was found in an unknown way gives way only to a preload.
int rank_of(SearchSource rule) {
  constexpr std::array kLate = {SearchSource::kLdLibraryPath, SearchSource::kRunpath,
                                SearchSource::kCache, SearchSource::kDefault};
  const auto* const late = std::ranges::find(kLate, rule);
  if (late != kLate.end()) return 2 + static_cast<int>(late - kLate.begin());
  return rule == SearchSource::kPreload ? 0 : 1;
}

// Returns the library for which the loader now takes a file under this name, or null.
Library* holder_of(Facts& facts, const std::string& name) {
  const auto answers = [&](const Library& library) {
    return (library.name == name || library.soname == name) &&
           (library.is_first_load() || !library.damaged_file.empty());
  };
  if (const auto found = std::ranges::find_if(facts.libraries, answers);
      found != facts.libraries.end())
    return &*found;
  for (UnmetDependencies& unmet : facts.unmet_dependencies) {
    if (unmet.provider && answers(*unmet.provider)) return &*unmet.provider;
  }
  return nullptr;
}

std::set<std::string> requested_names(const Facts& facts) {
  std::set<std::string> names;
  for (const Library& library : facts.libraries) {
    names.insert(std::string(file_name(library.name)));
    if (!library.soname.empty()) names.insert(library.soname);
  }
  for (const UnmetDependencies& unmet : facts.unmet_dependencies) {
    for (const MissingLibrary& missing : unmet.libraries) names.insert(missing.name);
    for (const MissingVersions& missing : unmet.versions) names.insert(missing.name);
    if (unmet.provider) names.insert(unmet.provider->name);
  }
  return names;
}

// A driver's library works only with the kernel module of its own version.
void start_driver(Facts& facts, const OfferedLibrary& offer, uint32_t id, const Version& working) {
  const Version& version = offer.copy.version.number;
  assume_driver(facts, cuda_of_driver(version));
  if (offer.is_stub) {
    facts.add(StartFailure::of_stub(id));
  } else if (working.has_minor() && version.has_minor() && version != working) {
    facts.add(StartFailure{"cuInit", id, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, {}, false, false, {}});
  }
}

uint32_t load(Facts& facts, const OfferedLibrary& offer, SearchSource rule) {
  Library library;
  for (const Library& other : facts.libraries) library.id = std::max(library.id, other.id + 1);
  library.state = LoadState::kLoaded;
  library.name = library.soname = offer.name();
  library.path = offer.copy.path;
  library.version = offer.copy.version;
  library.version_on_disk = library.version.number;
  library.built_for_cuda = offer.copy.built_for_cuda;
  library.found_by = rule;
  facts.libraries.push_back(library);
  if (!offer.code.empty()) facts.gpu_code.emplace_back(offer.code).path = library.path;
  return library.id;
}

}  // namespace

bool loses_to_ld_library_path(SearchSource rule) {
  return rank_of(rule) >= rank_of(SearchSource::kLdLibraryPath);
}

Offers known_offers(Facts facts) {
  Offers offers;
  const auto add = [&](const OfferedLibrary& offer) {
    if (std::ranges::none_of(offers, [&](const OfferedLibrary& other) {
          return other.copy.found_at.path == offer.copy.found_at.path;
        }))
      offers.push_back(offer);
  };
  for (const LibraryFolder& folder : facts.folders) std::ranges::for_each(folder.libraries, add);
  const auto add_copy = [&](Copy& copy) { add({copy}); };
  facts.for_each_container([&](auto& container) { visit_parts(container, add_copy); });
  return offers;
}

bool has_parts(Family family) {
  return parent_family(family) == Family::kCublas || parent_family(family) == Family::kCudnn;
}

std::vector<std::string> parts_beside(const Facts& facts, const std::string& file) {
  const Family family = parent_family(family_of(file));
  if (!has_parts(family)) return {};
  std::set<std::string> parts;
  for (const OfferedLibrary& offer : known_offers(facts)) {
    const std::string& path = offer.copy.path;
    if (path != file && folder_of(path) == folder_of(file) &&
        parent_family(family_of(path)) == family &&
        version_in_name(file_name(path)).major_part() ==
            version_in_name(file_name(file)).major_part())
      parts.insert(path);
  }
  return {parts.begin(), parts.end()};
}

Offers offers_of(const Facts& facts, const LibrarySet& set,
                 const std::function<std::string(const std::string& name)>& folder_for) {
  std::set<std::string> names = requested_names(facts);
  std::erase_if(names, [&](const std::string& name) { return !set.holds(name); });
  for (const LibraryBuild& build : set.libraries) {
    if (std::ranges::none_of(names,
                             [&](const auto& one) { return family_of(one) == build.family; }))
      names.insert(std::string(stem_of(build.family)) + ".so." + build.version.truncated(1).text());
  }
  Offers offers;
  for (const std::string& name : names) {
    const std::string path = folder_for(name) + "/" + name;
    const LibraryBuild* build = set.find(parent_family(family_of(name)));
    offers.push_back({{path, {build ? build->version : Version(), VersionSource::kTable}, {path}}});
    if (build && build->family == family_of(name)) offers.back().code = build->code;
    if (family_of(name) == Family::kCublas) offers.back().copy.built_for_cuda = set.cuda;
  }
  return offers;
}

void resolve(Facts& facts, const Offers& offers, SearchSource rule, const std::string& home) {
  std::set<std::string> wanted = requested_names(facts);
  wanted.insert("libcuda.so.1");
  if (facts.framework) wanted.insert(facts.framework->needs.begin(), facts.framework->needs.end());
  const Library* driver = facts.driver.devices.empty() ? nullptr : facts.loaded(Family::kDriver);
  const Version& module = facts.process.kernel_module;
  const Version working = driver && !module.known() ? driver->version.number : module;

  std::map<std::string, const OfferedLibrary*> winners;
  std::vector<std::pair<Family, std::string>> losers;
  for (const OfferedLibrary& offer : offers) {
    const bool is_new = offer.copy.version.source == VersionSource::kTable;
    if (winners.contains(offer.name()) || (!is_new && !wanted.contains(offer.name()))) continue;
    if (Library* holder = holder_of(facts, offer.name())) {
      const bool is_damaged = !holder->damaged_file.empty();
      const std::string& path = is_damaged ? holder->damaged_file : holder->path;
      if (path == offer.copy.path && !is_new) continue;
      if ((home.empty() || !path.starts_with(home + "/")) &&
          rank_of(is_damaged ? holder->damaged_file_rule : holder->found_by) < rank_of(rule)) {
        holder->other_copies.insert(holder->other_copies.begin(), offer.copy)->found_at.rule = rule;
        continue;
      }
      losers.emplace_back(parent_family(holder->family()), path);
    }
    winners[offer.name()] = &offer;
  }
  // cuBLAS and cuDNN look for their parts beside themselves.
  forget_libraries(facts, [&](const std::string& name, const std::string& path) {
    return winners.contains(name) || std::ranges::any_of(losers, [&](const auto& loser) {
             return path == loser.second ||
                    (loser.first != Family::kNone &&
                     parent_family(family_of(name)) == loser.first && !path.empty() &&
                     folder_of(path) == folder_of(loser.second));
           });
  });
  for (const auto& [name, offer] : winners) {
    const uint32_t id = load(facts, *offer, rule);
    if (family_of(name) == Family::kDriver) start_driver(facts, *offer, id, working);
  }
}

void forget_libraries(Facts& facts,
                      const std::function<bool(const std::string&, const std::string&)>& is_gone) {
  std::erase_if(facts.libraries, [&](const Library& library) {
    if (!is_gone(library.name, library.path.empty() ? library.damaged_file : library.path))
      return false;
    const auto is_its = [&](const auto& failure) { return failure.library == library.id; };
    std::erase_if(facts.start_failures, is_its);
    std::erase_if(facts.failed_calls, is_its);
    std::erase_if(facts.bad_calls, is_its);
    std::erase_if(facts.gpu_code, [&](const GpuCode& code) { return code.path == library.path; });
    return true;
  });
  const auto is_file_gone = [&](const std::string& path) {
    return is_gone(std::string(file_name(path)), path);
  };
  for (UnmetDependencies& unmet : facts.unmet_dependencies) {
    std::erase_if(unmet.libraries, [&](const MissingLibrary& missing) {
      return is_gone(missing.name, "") || is_file_gone(missing.requested_by);
    });
    std::erase_if(unmet.versions, [&](const MissingVersions& missing) {
      return is_gone(missing.name, missing.path) || is_file_gone(missing.needed_by);
    });
    std::erase_if(unmet.symbols, [&](const MissingSymbol& missing) {
      return (unmet.provider && is_gone(unmet.provider->name, unmet.provider->path)) ||
             is_file_gone(missing.needed_by);
    });
  }
  std::erase_if(facts.unmet_dependencies, std::mem_fn(&UnmetDependencies::empty));
}

void assume_driver(Facts& facts, const Version& cuda) {
  facts.driver.cuda = cuda;
  facts.start_failures.clear();
  facts.failed_calls.clear();
  std::erase_if(facts.unmet_dependencies, [](const UnmetDependencies& unmet) {
    return unmet.provider && unmet.provider->family() == Family::kDriver;
  });
}

}  // namespace tfguard
