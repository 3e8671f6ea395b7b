#include "shim/loads/library_log.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "forensics/present/phrases.h"
#include "forensics/survey/machine.h"
#include "forensics/trace/secrets.h"
#include "loader/elf_file.h"
#include "loader/frameworks/tensorflow.h"
#include "shim/loads/frameworks.h"
#include "shim/session/job_environment.h"

namespace tfguard {
namespace {

// The loader reuses a loaded object if its soname matches, or if the search finds the same file.
bool would_be_reused(const Library& wanted, const SharedObject& loaded) {
  return wanted.name == loaded.soname ||
         (wanted.damaged_file.empty() && !wanted.other_copies.empty() &&
          is_same_file(wanted.other_copies.front().path, loaded.path));
}

// cuDNN 9 asks for a part by its full version first, and then by its soname. That is one request.
bool is_early_try(const Library& wanted) {
  return wanted.family() == Family::kCudnnPart && version_in_name(wanted.name).has_minor() &&
         family_of(wanted.requested_by) != Family::kNone && wanted.other_copies.empty() &&
         wanted.damaged_file.empty();
}

bool has_the_name(const Library& wanted, const SharedObject& loaded) {
  return wanted.name == loaded.soname || wanted.name == file_name(loaded.path);
}

bool is_plainly_absent(const DlopenRequest& request, const std::string& message) {
  return message.starts_with(request.name + ": cannot open");
}

// A search path can be so long that a few failed loads would fill the trace.
void shorten_searched_places(Library& library) {
  constexpr size_t kMaxSearchedBytes = size_t{16} * 1024;
  constexpr size_t kBytesBesideEachPath = 56;
  size_t bytes = 0;
  library.unlisted_places += std::erase_if(library.searched, [&](const Place& place) {
    return (bytes += place.path.size() + kBytesBesideEachPath) > kMaxSearchedBytes;
  });
}

}  // namespace

LibraryLog::LibraryLog(Session& session, const ObjectList& objects)
    : session_(session),
      objects_(objects),
      dependency_log_(session, objects),
      system_(SystemLoader::of_this_machine()) {}

void LibraryLog::forget_folders() {
  folders_ = std::make_shared<FolderCache>();
  folders_expire_ = std::chrono::steady_clock::now() + std::chrono::minutes(1);
}

Survey LibraryLog::survey() {
  if (!folders_ || std::chrono::steady_clock::now() > folders_expire_) forget_folders();
  // Opening the first trace records the process and its variables, which are needed below. A forked
  // child inherits these facts.
  if (session_.facts().process.pid == 0) session_.trace();
  const Facts& facts = session_.facts();
  return {facts,
          {system_, objects_.entries().front().object, facts.variable("LD_LIBRARY_PATH"), folders_},
          job_environment()};
}

Requesters LibraryLog::requesters_of(const DlopenRequest& request) const {
  return objects_.requesters(objects_.containing(request.caller));
}

bool LibraryLog::note_if_loaded(const Library& wanted,
                                bool (*matches)(const Library&, const SharedObject&)) {
  for (const ObjectList::Entry& entry : objects_.entries()) {
    if (entry.family() == Family::kNone || !matches(wanted, entry.object)) continue;
    const std::string path = real_path(entry.object.path);
    for (Library library : session_.facts().libraries) {
      if (library.path != path) continue;
      // There is nothing new to record if a search would have found the same file.
      if (library.name == wanted.name && !wanted.other_copies.empty() &&
          wanted.other_copies.front().path == path)
        break;
      library.name = wanted.name;
      library.requested_by = wanted.requested_by;
      library.found_by = SearchSource::kAlreadyLoaded;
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

  Survey files = survey();
  const Requesters requesters = requesters_of(request);
  const Library wanted = files.unloaded(request.name, requesters);
  const bool is_loaded = note_if_loaded(wanted, would_be_reused);
  if (!is_loaded && !was_asked && !is_early_try(wanted)) {
    // Record the request before the load, because a truncated library kills the loader with SIGBUS.
    const uint32_t id = publish(wanted);
    if (wanted.damaged_file.empty() && wanted.other_copies.empty()) {
      if (const auto unmet = dependency_log_.if_not_found(files, wanted, requesters))
        session_.record(ExpectedFailure{id, *unmet});
    }
    if (wanted.damaged_file.empty() && !wanted.other_copies.empty()) {
      note_damaged_dependencies(wanted.other_copies.front().found_at.path);
      if (wanted.family() == Family::kDriver)
        note_if_stub(request, wanted.other_copies.front().found_at.path);
    }
  }
  session_.review();
  return is_loaded;
}

void LibraryLog::note_damaged_dependencies(const std::string& root) {
  const Survey files = survey();
  for (const Dependency& dependency : files.search().dependencies(root, objects_.sonames())) {
    if (dependency.is_loaded || family_of(dependency.name) == Family::kNone ||
        ElfFile(dependency.path).state() == ElfFile::State::kUsable)
      continue;
    const Library library = files.unloaded(dependency.name, dependency.requesters);
    if (!library.damaged_file.empty()) publish(library);
  }
}

// The toolkit's stub driver has no start-up code, so the shim would not see its load or its cuInit.
void LibraryLog::note_if_stub(const DlopenRequest& request, const std::string& file) {
  if (!is_stub_driver(file)) return;
  const Library stub =
      survey().loaded(request.name, ElfFile(file).describe(), requesters_of(request));
  session_.record(StartFailure::of_stub(publish(stub)));
}

bool LibraryLog::is_preloaded(const ObjectList::Entry& entry) const {
  const std::vector<std::string> preloads = split(session_.facts().variable("LD_PRELOAD"), ": ");
  return std::any_of(preloads.begin(), preloads.end(), [&](const std::string& name) {
    return name == entry.loader_name || name == file_name(entry.loader_name);
  });
}

uint32_t LibraryLog::note_load(const ObjectList::Entry& entry, const DlopenRequest* request) {
  Survey files = survey();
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

  Library library = files.loaded(name, entry.object, requesters);
  if (library.found_by == SearchSource::kUnknown && !requesters.empty()) {
    forget_folders();
    library = survey().loaded(name, entry.object, requesters);
  }
  if (preloaded) library.found_by = SearchSource::kPreload;
  return publish(std::move(library));
}

void LibraryLog::note_nothing_loaded(const DlopenRequest& request, const std::string& message) {
  if (!message.empty() && !is_plainly_absent(request, message)) forget_folders();
  Survey files = survey();
  const Requesters requesters = requesters_of(request);
  Library library = files.unloaded(request.name, requesters);
  if (is_early_try(library)) return;
  // The library may have loaded although the search model did not predict that. The message is then
  // from a later dlsym.
  if (!message.starts_with(request.name + ": cannot") && note_if_loaded(library, has_the_name))
    return;
  library.state = LoadState::kFailed;
  library.loader_message = message;
  publish(library);
  if (library.other_copies.empty() && library.damaged_file.empty()) {
    if (const auto unmet = dependency_log_.if_not_found(files, library, requesters))
      session_.record(*unmet);
  } else {
    note_failure(request, message);
  }
  session_.review();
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

void LibraryLog::note_failure(const DlopenRequest& request, const std::string& message) {
  if (!failures_seen_.emplace(request.name, message).second) return;
  if (!is_plainly_absent(request, message)) forget_folders();
  Survey files = survey();
  const std::vector<Place> roots = files.search().find(request.name, requesters_of(request)).files;
  const std::string root = roots.empty() ? "" : absolute_path(roots.front().path);
  // A failed dlsym also sets dlerror, so ignore the message if the library is loaded.
  const std::vector<ObjectList::Entry>& loaded = objects_.entries();
  if (std::any_of(loaded.begin(), loaded.end(), [&](const auto& entry) {
        return entry.object.soname == request.name || is_same_file(entry.object.path, root);
      }))
    return;

  const std::vector<Dependency> dependencies =
      files.search().dependencies(root, objects_.sonames());
  std::string core = is_framework_library(root) ? root : "";
  for (const Dependency& dependency : dependencies) {
    if (is_framework_library(dependency.path)) core = dependency.path;
  }
  if (!core.empty()) note_framework(session_, core);

  const std::string name(file_name(cuda_library_in(message)));
  if (!name.empty() && name != file_name(request.name)) {
    const auto named = std::find_if(dependencies.begin(), dependencies.end(),
                                    [&](const Dependency& one) { return one.name == name; });
    Library library =
        files.unloaded(name, named == dependencies.end() ? Requesters() : named->requesters);
    library.state = LoadState::kFailed;
    library.loader_message = message;
    if (named == dependencies.end() || !named->is_loaded) publish(std::move(library));
  }
  if (!root.empty()) dependency_log_.note_failed_load(files, root, dependencies, message);
}

// Repeats are not recorded, so the trace does not grow when a job loads or probes in a loop.
uint32_t LibraryLog::publish(Library library) {
  const std::vector<Library>& known = session_.facts().libraries;
  library.id = next_id_;
  for (const Library& earlier : known) {
    if (earlier.name != library.name || earlier.requested_by != library.requested_by) continue;
    if (earlier.state == library.state && earlier.path == library.path) return earlier.id;
    if (earlier.state == LoadState::kRequested) library.id = earlier.id;
  }
  if (library.id == next_id_) ++next_id_;
  shorten_searched_places(library);
  library.time_ns = session_.trace().recorder().now_ns();
  session_.record(library);
  // A damaged file is reported by a finding, so it needs no log line here.
  if (library.state != LoadState::kRequested && library.damaged_file.empty()) {
    Fact shown = library;
    mask_secrets(shown);
    session_.log().write(LogLevel::kInfo, library_lines(std::get<Library>(shown)));
  }
  return library.id;
}

void note_version_answer(Session& session, uint32_t library, const Version& answer) {
  const Library* const answering = session.facts().library(library);
  if (!answering) return;
  const Library before = *answering;
  // cuBLAS 10.0.130 reports itself as 10.0.0. So keep the version from the file if the major and
  // minor agree, except for cuDNN.
  const bool confirms = before.version.number.truncated(2) == answer.truncated(2);
  if (confirms && before.family() != Family::kCudnn) return;
  if (!confirms && before.version.number.has_minor()) {
    session.log().write(LogLevel::kInfo,
                        {fmt::format("{} reports version {} to the job, although its file says {}",
                                     before.path, answer.text(), before.version.number.text())});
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
