#include "shim/session/library_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "forensics/report/lines.h"
#include "loader/elf_file.h"
#include "loader/files.h"
#include "shim/session/survey.h"

namespace tfguard {
namespace {

Library asked_for(const std::string& name, const Requesters& requesters) {
  Library library;
  library.name = name;
  if (!requesters.empty()) library.requested_by = real_path(requesters.front().path);
  return library;
}

void add_other_copies(Library& library, const std::vector<Place>& files) {
  std::vector<std::string> listed = {library.path, library.damaged_file};
  for (const Copy& copy : library.other_copies) listed.push_back(copy.path);
  for (const Place& file : files) {
    const std::string path = real_path(file.path);
    if (std::find(listed.begin(), listed.end(), path) != listed.end()) continue;
    listed.push_back(path);
    // A damaged copy has no version, whatever its name says: it must never be advised.
    const bool is_usable = ElfFile(path).state() == ElfFile::State::kUsable;
    library.other_copies.push_back({path,
                                    is_usable ? library_version(path) : SourcedVersion(),
                                    {absolute_path(file.path), file.rule}});
  }
}

// RPATHs are full of "..", and often name one folder in several ways.
std::vector<Place> resolved(const std::vector<Place>& places) {
  std::vector<Place> distinct;
  for (Place place : places) {
    const std::string path = real_path(place.path);
    place.exists = !path.empty();
    if (place.exists) place.path = path;
    const auto is_same = [&](const Place& other) { return other.path == place.path; };
    if (std::none_of(distinct.begin(), distinct.end(), is_same)) distinct.push_back(place);
  }
  return distinct;
}

// By soname or by file, as the loader decides it.
bool would_be_reused(const Library& wanted, const SharedObject& loaded) {
  return wanted.name == loaded.soname ||
         (wanted.damaged_file.empty() && !wanted.other_copies.empty() &&
          is_same_file(wanted.other_copies.front().path, loaded.path));
}

bool has_the_name(const Library& wanted, const SharedObject& loaded) {
  return wanted.name == loaded.soname || wanted.name == file_name(loaded.path);
}

}  // namespace

LibraryLog::LibraryLog(Session& session, const ObjectList& objects)
    : session_(session), objects_(objects), system_(SystemLoader::of_this_machine()) {}

LibrarySearch LibraryLog::search() const {
  session_.trace();  // Which learns the process's variables.
  return {system_, objects_.entries().front().object, session_.facts().variable("LD_LIBRARY_PATH")};
}

Requesters LibraryLog::requesters_of(const DlopenRequest& request) const {
  return objects_.requesters(objects_.containing(request.caller));
}

// What the loader will find, or has found, for a name that is not loaded.
Library LibraryLog::unloaded(const std::string& name, const Requesters& requesters) const {
  Library library = asked_for(name, requesters);
  const SearchResult result = search().find(name, requesters);
  library.searched = resolved(result.places);
  if (!result.files.empty()) {
    const ElfFile first(result.files.front().path);
    if (first.state() == ElfFile::State::kDamaged) {
      library.damaged_file = real_path(result.files.front().path);
      library.damage = first.problem();
    }
  }
  add_other_copies(library, result.files);
  return library;
}

bool LibraryLog::note_if_loaded(const Library& wanted,
                                bool (*is_it)(const Library&, const SharedObject&)) {
  for (const ObjectList::Entry& entry : objects_.entries()) {
    if (entry.family() == Family::kNone || !is_it(wanted, entry.object)) continue;
    const std::string path = real_path(entry.object.path);
    for (Library library : session_.facts().libraries) {
      if (library.path != path) continue;
      // It is no news that a search would have ended at the same file.
      if (library.name == wanted.name && !wanted.other_copies.empty() &&
          wanted.other_copies.front().path == path)
        break;
      library.name = wanted.name;
      library.requested_by = wanted.requested_by;
      library.found_by = Rule::kAlreadyLoaded;
      library.other_copies = wanted.other_copies;
      std::erase_if(library.other_copies, [&](const Copy& copy) { return copy.path == path; });
      publish(std::move(library));
      break;
    }
    return true;
  }
  return false;
}

bool LibraryLog::note_request(const DlopenRequest& request) {
  const bool was_asked =
      !requests_seen_.emplace(request.name, objects_.containing(request.caller).object.path).second;
  // Some jobs open the same library for every call, and that must stay cheap.
  const std::vector<ObjectList::Entry>& loaded = objects_.entries();
  if (was_asked && std::any_of(loaded.begin(), loaded.end(), [&](const auto& entry) {
        return request.name == entry.object.soname || request.name == entry.loader_name;
      })) {
    return true;
  }

  const Library wanted = unloaded(request.name, requesters_of(request));
  const bool is_loaded = note_if_loaded(wanted, would_be_reused);
  if (!is_loaded && !was_asked) {
    // Now, because the loader dies of SIGBUS on a library that is cut off.
    publish(wanted);
    if (wanted.damaged_file.empty() && !wanted.other_copies.empty())
      note_damaged_dependencies(wanted.other_copies.front().found_at.path);
  }
  session_.review();
  return is_loaded;
}

void LibraryLog::note_damaged_dependencies(const std::string& root) {
  for (const Dependency& dependency : search().dependencies(root, objects_.sonames())) {
    if (family_of(dependency.name) != Family::kNone &&
        ElfFile(dependency.path).state() == ElfFile::State::kDamaged) {
      publish(unloaded(dependency.name, dependency.requesters));
    }
  }
}

bool LibraryLog::is_preloaded(const ObjectList::Entry& entry) const {
  const std::vector<std::string> preloads = split(session_.facts().variable("LD_PRELOAD"), ": ");
  return std::any_of(preloads.begin(), preloads.end(), [&](const std::string& name) {
    return name == entry.loader_name || name == file_name(entry.loader_name);
  });
}

uint32_t LibraryLog::note_load(const ObjectList::Entry& entry, const DlopenRequest* request) {
  const LibrarySearch model = search();
  const bool preloaded = is_preloaded(entry);
  std::string name(file_name(entry.loader_name));
  Requesters requesters;
  if (const auto [user, needed_name] = objects_.needed_by(entry); user && !preloaded) {
    name = needed_name;
    requesters = objects_.requesters(*user);
  } else if (request && !preloaded) {
    name = request->name;
    requesters = requesters_of(*request);
  }

  Library library = asked_for(name, requesters);
  library.state = LoadState::kLoaded;
  library.soname = entry.object.soname;
  library.path = real_path(entry.object.path);
  if (library.path.empty()) library.path = entry.object.path;  // Deleted since.
  library.version = library_version(library.path);
  library.version_on_disk = library.version.number;

  // Where the model and the loader disagree, the loader is right and the reason is unknown.
  const std::vector<Place> files = model.find(name, requesters).files;
  if (preloaded) {
    library.found_by = Rule::kPreload;
  } else if (!requesters.empty() && !files.empty() &&
             is_same_file(files.front().path, library.path)) {
    library.found_by = files.front().rule;
  }
  add_other_copies(library, files);
  // A file that was named by its path also stands in for those that its soname would have found.
  if (!library.soname.empty() && library.soname != name) {
    add_other_copies(library, model.find(library.soname, requesters).files);
  }
  // Only for cuDNN does a rule have a use for copies that were not searched.
  if (library.family() == Family::kCudnn && !library.soname.empty()) {
    std::vector<Place> unsearched;
    for (const Copy& copy : copies_in_usual_places(session_.facts(), library.soname))
      unsearched.push_back(copy.found_at);
    add_other_copies(library, unsearched);
  }
  return publish(std::move(library));
}

void LibraryLog::note_framework(const std::string& library_path) {
  const Framework framework = read_framework(library_path);
  session_.record(framework);
  session_.log().write(LogLevel::kInfo, {framework_line(framework)});
}

void LibraryLog::note_no_load(const DlopenRequest& request, const std::string& message) {
  Library library = unloaded(request.name, requesters_of(request));
  // The message may be that of a later dlsym on a library that the model missed.
  if (!message.starts_with(request.name + ": cannot") && note_if_loaded(library, has_the_name))
    return;
  library.state = LoadState::kFailed;
  library.loader_message = message;
  publish(std::move(library));
  if (file_name(cuda_library_in(message)) != file_name(request.name)) {
    note_failed_dependency(request, message);
  }
  note_missing_needs(request);
  session_.review();
}

void LibraryLog::note_shortage(const std::string& failed_import,
                               const std::vector<Library>& missing) {
  Shortage shortage{failed_import, {}, {}};
  for (const Library& library : missing)
    shortage.libraries.push_back(survey_missing(session_.facts(), library));
  const char* now = std::getenv("LD_LIBRARY_PATH");
  if (now && now != session_.facts().variable("LD_LIBRARY_PATH")) shortage.library_path_now = now;
  if (!missing.empty()) session_.record(shortage);
}

// The framework asks for one library after another, so the model says which others it will miss.
void LibraryLog::note_missing_needs(const DlopenRequest& request) {
  const Facts& facts = session_.facts();
  if (!facts.framework || facts.shortage) return;
  const std::vector<std::string>& needs = facts.framework->needs;
  const Requesters requesters = requesters_of(request);
  if (std::count(needs.begin(), needs.end(), request.name) == 0 ||
      !real_path(requesters.front().path).starts_with(facts.framework->folder + "/")) {
    return;
  }
  const LoadedNames loaded = objects_.sonames();
  std::vector<Library> missing;
  for (const std::string& name : needs) {
    const Library library = unloaded(name, requesters);
    if (!loaded.contains(name) && library.other_copies.empty() && library.damaged_file.empty())
      missing.push_back(library);
  }
  note_shortage("", missing);
}

// The loader stops at the first name that it misses.
void LibraryLog::note_failed_import(const std::string& module,
                                    const std::vector<Dependency>& dependencies) {
  if (session_.facts().shortage) return;
  std::string core = module;
  std::vector<Library> missing;
  for (const Dependency& dependency : dependencies) {
    if (dependency.path.empty())
      missing.push_back(unloaded(dependency.name, dependency.requesters));
    if (is_framework_library(dependency.path)) core = dependency.path;
  }
  if (!session_.facts().framework) note_framework(core);
  note_shortage(module, missing);
}

std::string_view LibraryLog::cuda_library_in(std::string_view message) {
  constexpr std::string_view kRequiredBy = "(required by ";
  std::string_view subject = message.substr(0, message.find(": "));
  if (const size_t at = message.rfind(kRequiredBy); family_of(subject) == Family::kNone &&
                                                    at != std::string_view::npos &&
                                                    message.ends_with(')')) {
    subject = message.substr(at + kRequiredBy.size(), message.size() - at - kRequiredBy.size() - 1);
  }
  return family_of(subject) == Family::kNone ? std::string_view() : subject;
}

void LibraryLog::note_failed_dependency(const DlopenRequest& request, const std::string& message) {
  const std::string name(file_name(cuda_library_in(message)));
  // A failed dlsym names a library too, but one that is loaded.
  const std::vector<ObjectList::Entry>& loaded = objects_.entries();
  if (name.empty() || (message.find("undefined symbol") != std::string::npos &&
                       std::any_of(loaded.begin(), loaded.end(), [&](const auto& entry) {
                         return file_name(entry.loader_name) == name;
                       }))) {
    return;
  }
  const LibrarySearch model = search();
  const std::vector<Place> roots = model.find(request.name, requesters_of(request)).files;
  Library library = asked_for(name, {});
  const std::string root = roots.empty() ? "" : roots.front().path;
  const std::vector<Dependency> dependencies = model.dependencies(root, objects_.sonames());
  if (is_framework_library(root)) note_failed_import(root, dependencies);
  for (const Dependency& dependency : dependencies) {
    if (dependency.name == name) library = unloaded(name, dependency.requesters);
  }
  library.state = LoadState::kFailed;
  library.loader_message = message;
  publish(std::move(library));
}

// A repeat adds nothing, so that a job that loads or probes in a loop leaves the trace flat.
uint32_t LibraryLog::publish(Library library) {
  const std::vector<Library>& known = session_.facts().libraries;
  library.id = static_cast<uint32_t>(known.size());
  for (const Library& earlier : known) {
    if (earlier.name != library.name || earlier.requested_by != library.requested_by) continue;
    if (earlier.state == library.state && earlier.path == library.path) return earlier.id;
    if (earlier.state == LoadState::kRequested) library.id = earlier.id;
  }
  session_.record(library);
  // A damaged file gets its finding instead.
  if (library.state != LoadState::kRequested && library.damaged_file.empty()) {
    session_.log().write(LogLevel::kInfo, library_lines(library));
  }
  return library.id;
}

void note_version_answer(Session& session, uint32_t library, const Version& answer) {
  const Library* const answering = session.facts().library(library);
  if (!answering) return;
  const Library before = *answering;
  // cuBLAS 10.0.130 answers 10.0.0, so there the file's name says more.
  const bool confirms = before.version.number.truncated(2) == answer.truncated(2);
  if (confirms && before.family() != Family::kCudnn) return;
  if (!confirms && before.version.number.has_minor()) {
    session.log().write(LogLevel::kInfo,
                        {fmt::format("{} tells the job that it is {}, not {}", before.path,
                                     answer.text(), before.version.number.text())});
  }
  for (Library same_file : std::vector(session.facts().libraries)) {
    if (same_file.path != before.path ||
        (same_file.version.source == VersionSource::kAnswer && same_file.version.number == answer))
      continue;
    same_file.version = {answer, VersionSource::kAnswer};
    session.record(same_file);
  }
  session.review();
}

}  // namespace tfguard
