#include "forensics/facts/facts.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace tfguard {
namespace {

template <class T>
bool has_same_key(const T& a, const T& b) {
  if constexpr (requires { a.key(); }) return a.key() == b.key();
  return false;
}

template <class T>
void store(std::vector<T>& list, T value) {
  const auto earlier = std::find_if(list.begin(), list.end(),
                                    [&](const T& other) { return has_same_key(other, value); });
  (earlier == list.end() ? list.emplace_back() : *earlier) = std::move(value);
}

template <class Container, class T>
void store(Container& single, T value) {
  single = std::move(value);
}

template <class T, class Test>
const T* first_that(const std::vector<T>& list, Test test) {
  const auto found = std::find_if(list.begin(), list.end(), test);
  return found == list.end() ? nullptr : &*found;
}

bool is_still_requested(const Library* library) {
  return library && library->state == LoadState::kRequested;
}

}  // namespace

std::string command_line(const Process& process) {
  std::string line;
  for (const std::string& word : process.command)
    line += (line.empty() ? "" : " ") + shell_quoted(word);
  return process.is_command_cut ? line + " ..." : line;
}

std::string command_to_rerun(const Process& process) {
  return process.is_command_cut ? "YOUR_COMMAND" : command_line(process);
}

bool replaces(const Fact& later, const Fact& earlier) {
  if (later.index() != earlier.index()) return false;
#define TFGUARD_REPLACES(Type, key, Container, ...)  \
  if (const auto* value = std::get_if<Type>(&later)) \
    return !kIs<Container<Type>, std::vector> || has_same_key(*value, std::get<Type>(earlier));
  TFGUARD_FACT_KINDS(TFGUARD_REPLACES)  // NOLINT(bugprone-macro-parentheses)
#undef TFGUARD_REPLACES
  return false;
}

void Facts::add(Fact fact) {
#define TFGUARD_STORE(Type, key, Container, member, ...) \
  if (auto* value = std::get_if<Type>(&fact)) return store(member, std::move(*value));
  TFGUARD_FACT_KINDS(TFGUARD_STORE)
#undef TFGUARD_STORE
}

bool Facts::has_open_questions() const {
  return (open_nans && !open_nans->all.empty()) ||
         std::ranges::count(bad_scalars, false, &BadScalar::is_final) != 0 ||
         std::ranges::any_of(expected_failures, [&](const ExpectedFailure& failure) {
           return is_still_requested(library(failure.library));
         });
}

void Facts::settle() {
  // An interactive Python has shown it, and gone on.
  if (activity.termination && activity.termination->status == 0 &&
      !(exit && exit->is_own && exit->status != 0))
    exception.reset();
  for (ExpectedFailure& failure : std::exchange(expected_failures, {})) {
    if (!is_still_requested(library(failure.library))) continue;
    Library failed = *library(failure.library);
    failed.state = LoadState::kFailed;
    add(std::move(failed));
    add(std::move(failure.unmet));
  }
  for (BadScalar& scalar : bad_scalars) scalar.is_final = true;
  for (OpenNan& nan : std::exchange(open_nans, {}).value_or(OpenNans()).all) {
    add(std::move(nan.call));
    add(std::move(nan.spread));
  }
}

const Package* Facts::package(std::string_view name) const {
  return packages ? packages->find(name) : nullptr;
}

const Library* Facts::library(uint32_t id) const {
  return first_that(libraries, [id](const Library& library) { return library.id == id; });
}

const Library* Facts::loaded(Family family) const {
  return first_that(libraries, [family](const Library& library) {
    return library.is_first_load() && library.family() == family;
  });
}

bool Facts::has_loaded(const std::string& name) const {
  return first_that(libraries, [&](const Library& library) {
           return library.state == LoadState::kLoaded &&
                  (library.name == name || library.soname == name);
         }) != nullptr;
}

const UnmetDependencies* Facts::unmet_dependencies_of(const std::string& failed_file) const {
  return first_that(unmet_dependencies, [&](const UnmetDependencies& unmet) {
    return unmet.failed_file == failed_file;
  });
}

bool Facts::has_used_gpu() const {
  return gpu_use || !used_devices.empty() || activity.has_computed();
}

const Framework* Facts::tensorflow() const {
  return framework && framework->is_tensorflow() ? &*framework : nullptr;
}

std::string_view Facts::who() const { return framework ? framework->title() : "the job"; }

std::string Facts::variable(const std::string& name) const {
  const auto found = process.environment.find(name);
  return found == process.environment.end() ? "" : found->second;
}

const SavedCall* Facts::saved(const ObservedCall& call) const {
  return first_that(saved_calls, [&](const SavedCall& saved) {
    return saved.thread == call.thread && saved.time_ns == call.time_ns;
  });
}

uint64_t Facts::occurrences(const BadCall& bad) const {
  const uint64_t tallied = bad.tally < activity.tallies.size() ? activity.tallies[bad.tally] : 0;
  return std::max<uint64_t>(tallied, 1);
}

const Device* Facts::card(std::optional<int> index) const {
  if (!index && used_devices.size() == 1) index = used_devices.front().device;
  const auto at = static_cast<size_t>(index.value_or(driver.devices.size() == 1 ? 0 : -1));
  return at < driver.devices.size() ? &driver.devices[at] : nullptr;
}

}  // namespace tfguard
