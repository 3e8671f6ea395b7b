#include "forensics/trace/redaction.h"

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/overloaded.h"
#include "base/text.h"
#include "forensics/trace/alias.h"
#include "forensics/trace/folder.h"
#include "forensics/trace/secrets.h"
#include "loader/frameworks/own_code.h"

namespace tfguard {
namespace {

// These can follow a path in a list or in a sentence.
constexpr std::string_view kAfterPath = ":;, '\")]\n";
// These can stand before a relative path.
constexpr std::string_view kBeforePath = ":;, '\"([=\n";

// Calls `visit` on each value in the trace that it accepts.
template <class Visit>
void for_each_value(Trace& trace, Visit visit) {
  const auto all = [&](auto&... parts) { (visit_parts(parts, visit), ...); };
  Facts& facts = trace.facts;
  all(trace.path, trace.gaps);
  facts.for_each_container(all);
  all(facts.activity.labels, facts.activity.last_op);
  if (facts.activity.termination) all(facts.activity.termination->site);
  if (facts.prediction) all(facts.prediction->skipped);
}

// Skips text without a slash. Such text names a library or function, and the rules depend on it.
template <class Visit>
void for_each_path(Trace& trace, Visit on_path) {
  for_each_value(trace, [&](std::string& text) {
    if (text.find('/') != std::string::npos) on_path(text);
  });
}

bool holds_homes(std::string_view folder) {
  return folder == "home" || folder == "Users" || folder == "users";
}

// Such a name, with any version after it, says nothing about the user. The rules look for some of
// them, so they stay even if a user, a host or a working folder has the same name.
bool is_standard_name(std::string_view name) {
  constexpr std::string_view kNames[] = {
      "bin",  "compat", "cuda",  "cudnn",         "dev",        "dist-packages",   "etc",
      "jax",  "jaxlib", "keras", "lib",           "local",      "nvidia",          "opt",
      "proc", "python", "sys",   "site-packages", "tensorflow", "tensorflow_core", "torch",
      "usr",  "var",    "wsl"};
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789.-") + 1);
  if (stem.empty()) return name.find_first_not_of('.') == std::string_view::npos;
  return holds_homes(name) || stem.ends_with(".so") || std::ranges::count(kNames, stem) != 0;
}

class Aliases {
 public:
  Aliases(const Process& process, const PrivateFolders& shared) : shared_(shared) {
    own_.add(process);
    for (const std::string& name : {process.host, process.host.substr(0, process.host.find('.')),
                                    host_in_file_name(process.host)})
      add(name, alias_of("host", process.host));
    const std::string user(process.user.empty() ? file_name(process.home) : process.user);
    add(user, alias_of("user", user));
  }

  void add_folder(std::string_view path) { own_.add_path(path); }

  void add_users_in(std::string_view text) {
    for (const std::string_view homes : {"/home/", "/Users/", "/users/"}) {
      for (size_t at = 0; (at = text.find(homes, at)) != std::string::npos;) {
        at += homes.size();
        const std::string user(text.substr(at, text.find_first_of("/:", at) - at));
        add(user, alias_of("user", user));
      }
    }
  }

  // Treats each part of a path by itself, so that a path inside another stays inside it.
  std::string in_paths(std::string_view text) const {
    const std::vector<std::string> parts = split(without_secrets(text), "/");
    const auto between_paths = [&](size_t i, std::string_view words) {
      return i + 1 < parts.size() ? before_slash(words) : in_words(words);
    };
    std::string result = parts.empty() ? "" : between_paths(0, parts.front());
    // A framework's own folders are public, so an alias there would give its name away.
    bool is_in_framework = false;
    for (size_t i = 1; i < parts.size(); ++i) {
      const std::string_view part = parts[i];
      const std::string_view name = part.substr(0, part.find_first_of(kAfterPath));
      is_in_framework |= parts[i - 1].ends_with("-packages") && is_standard_name(name);
      auto [length, alias] = private_folder_in(part);
      if (is_in_framework || (length == 0 && is_standard_name(name))) {
        length = name.size();
        alias = holds_homes(parts[i - 1]) && !name.empty() ? alias_of("user", name) : name;
      }
      result += "/" + alias + between_paths(i, part.substr(length));
      is_in_framework &= name == part;
    }
    return result;
  }

  // An entry of a search path is a folder even if it has no slash.
  std::string in_bare_entries(std::string_view list) const {
    std::string result;
    for (const std::string& entry : split(list, ":")) {
      const std::string alias = alias_for(entry);
      result += (alias.empty() ? entry : alias) + ":";
    }
    return result.substr(0, result.size() - 1);
  }

  // Replaces all users and hosts in one pass, so that an alias is never replaced again.
  std::string in_words(std::string_view text) const {
    const auto is_in_word = [&](size_t at) {
      return at < text.size() && !letters_and_digits(text.substr(at, 1)).empty();
    };
    std::string result;
    for (size_t at = 0; at < text.size();) {
      // Searching backwards finds the longest match first. A short name must be a whole word.
      const auto match = std::find_if(aliases_.rbegin(), aliases_.rend(), [&](const auto& entry) {
        const std::string& name = entry.first;
        return text.substr(at).starts_with(name) &&
               (name.size() >= kShortName ||
                (!is_in_word(at - 1) && !is_in_word(at + name.size())));
      });
      result += match == aliases_.rend() ? text.substr(at, 1) : match->second;
      at += match == aliases_.rend() ? 1 : match->first.size();
    }
    return result;
  }

 private:
  static constexpr size_t kShortName = 5;
  static constexpr size_t kLongestFileName = 255;

  void add(const std::string& name, const std::string& alias) {
    if (!is_standard_name(name)) aliases_.try_emplace(name, alias);
  }

  std::string alias_for(std::string_view folder) const {
    const std::string alias = shared_.alias_for(folder);
    return alias.empty() ? own_.alias_for(folder) : alias;
  }

  // The text can end with the first folder of a relative path.
  std::string before_slash(std::string_view text) const {
    for (size_t at = text.size() - std::min(text.size(), kLongestFileName); at < text.size();
         ++at) {
      if (at > 0 && kBeforePath.find(text[at - 1]) == std::string_view::npos) continue;
      if (const std::string alias = alias_for(text.substr(at)); !alias.empty())
        return in_words(text.substr(0, at)) + alias;
    }
    return in_words(text);
  }

  // Returns the length and the alias of the longest private name that starts the text, if any.
  std::pair<size_t, std::string> private_folder_in(std::string_view text) const {
    for (size_t end = std::min(text.size(), kLongestFileName); end > 0; --end) {
      if (end < text.size() && kAfterPath.find(text[end]) == std::string_view::npos) continue;
      if (std::string alias = alias_for(text.substr(0, end)); !alias.empty())
        return {end, std::move(alias)};
    }
    return {};
  }

  const PrivateFolders& shared_;
  PrivateFolders own_;
  std::map<std::string, std::string> aliases_;
};

// An id such as 8812.head or run-1700000000-node7-41 can name another host than the process's own.
// Every process of the job must get the same alias, so it depends on the id alone.
std::string redacted_id(const std::string& id) {
  if (id.find_first_not_of("0123456789._[]") == std::string::npos) return id;
  const std::string start = id.substr(0, id.find_first_of(".-") + 1);
  const bool is_plain =
      start == "run-" || start.find_first_not_of("0123456789.[]") == std::string::npos;
  return (is_plain ? start : "") + alias_of("job", id);
}

Process this_command() {
  Process process;
  process.host = host_name();
  process.user = variable("USER");
  process.home = variable("HOME");
  process.working_folder = working_folder();
  return process;
}

}  // namespace

PrivateFolders::PrivateFolders() {
  static const Process command = this_command();
  add(command);
}

void PrivateFolders::add(const Process& process) {
  add_path(process.home);
  add_path(process.working_folder);
  if (!is_standard_name(process.user)) is_user_by_name_[process.user] = true;
}

void PrivateFolders::add_path(std::string_view path) {
  const std::vector<std::string> names = split(path, "/");
  for (size_t i = 0; i < names.size(); ++i) {
    if (!is_standard_name(names[i]))
      is_user_by_name_[names[i]] |= i > 0 && holds_homes(names[i - 1]);
  }
}

std::string PrivateFolders::alias_for(std::string_view name) const {
  const auto found = is_user_by_name_.find(name);
  if (found == is_user_by_name_.end()) return "";
  // A fix depends on whether a folder's name starts like that of NVIDIA's compat driver, and on
  // whether it holds a character that the loader's variables cannot quote.
  std::string kind = name.starts_with("compat") ? "compat" : found->second ? "user" : "folder";
  for (const char awkward : {' ', ':', ';', '$'}) {
    if (name.find(awkward) != std::string_view::npos) kind += awkward;
  }
  return alias_of(kind, name);
}

void redact(Trace& trace, const PrivateFolders& shared) {
  Process& process = trace.facts.process;
  trace.path = absolute_path(trace.path);
  // A message can quote anything, including the job's data.
  if (auto& exception = trace.facts.exception; exception && !exception->message.empty())
    exception->message = alias_of("message", exception->message);
  if (auto& around = trace.facts.surroundings; around && around->missing_name) {
    MissingName& missing = *around->missing_name;
    for (std::string* text : {&missing.package, &missing.module, &missing.name}) {
      if (!text->empty()) *text = alias_of("name", *text);
    }
  }
  if (std::string& file = trace.facts.activity.latest_load; !file.empty())
    file = alias_of("name", file);
  for (size_t i = 1; i < process.command.size(); ++i)
    process.command[i] = alias_of("arg", process.command[i]);
  process.job = redacted_id(process.job);
  process.run = redacted_id(process.run);

  Aliases aliases(process, shared);
  // Skips paths in the job's own home, so that "staff" in /home/staff/ann is not taken for a user.
  for_each_path(trace, [&](const std::string& text) {
    if (process.home.empty() || !text.starts_with(process.home + "/") || has_any(text, {":"}))
      aliases.add_users_in(text);
  });
  // The folders of the user's own code can name a project. The file's name is needed to find a
  // line.
  for_each_value(trace, [&](const Frame& frame) {
    if (code_owner_of(frame.file) == CodeOwner::kUser) aliases.add_folder(folder_of(frame.file));
  });

  // The scopes in an op's name are not folders.
  std::set<const std::string*> ops;
  for_each_value(trace, Overloaded{[&](const CallSite& site) { ops.insert(&site.op); },
                                   [&](const Label& label) { ops.insert(&label.name); }});
  for_each_path(trace, [&](std::string& text) {
    text = ops.contains(&text) ? aliases.in_words(text) : aliases.in_paths(text);
  });
  const auto hide_entries = [&](std::string& list) { list = aliases.in_bare_entries(list); };
  for_each_value(trace, [&](Place& place) { hide_entries(place.path); });
  for_each_value(trace, [&](UnmetDependencies& unmet) { hide_entries(unmet.library_path_now); });
  if (process.environment.contains("LD_LIBRARY_PATH"))
    hide_entries(process.environment["LD_LIBRARY_PATH"]);
  if (!process.command.empty() && !has_any(process.command.front(), {"/"}))
    process.command.front() = aliases.in_paths(process.command.front());
  process.host = alias_of("host", process.host);
  process.user =
      alias_of("user", process.user.empty() ? std::to_string(process.user_id) : process.user);
  process.user_id = 0;
}

std::string redacted(std::string_view text) {
  const PrivateFolders folders;
  Aliases aliases(this_command(), folders);
  aliases.add_users_in(text);
  return aliases.in_paths(text);
}

}  // namespace tfguard
