#include "cli/doctor/manifests.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "base/files.h"
#include "base/text.h"

namespace tfguard {
namespace {

using Strings = std::vector<std::string>;

// std::regex recurses once for each character.
Strings short_lines(const std::string& text) {
  constexpr size_t kLongestLine = 2000;
  Strings lines;
  bool goes_on = false;
  for (const std::string& line : split(text, "\n")) {
    if (goes_on && trimmed(line).starts_with('#')) continue;
    std::string& whole = goes_on ? lines.back() : lines.emplace_back();
    whole = trimmed(whole.append(" ").append(line).substr(0, kLongestLine));
    goes_on = whole.ends_with('\\');
    if (goes_on) whole.pop_back();
  }
  return lines;
}

Strings from_setup_script(const std::string& text) {
  static const std::regex kStart(
      R"(\b(install_requires|_?require(d\w*|ments|s))['"]?\s*[=:]\s*[\[(])", std::regex::icase);
  static const std::regex kToken(R"re('([^']*)'|"([^"]*)"|#.*|[\])])re");
  Strings found;
  bool is_inside = false;
  for (std::string line : short_lines(text)) {
    std::smatch match;
    if (!is_inside && !line.starts_with('#') && std::regex_search(line, match, kStart)) {
      is_inside = true;
      line = match.suffix();
    }
    for (; is_inside && std::regex_search(line, match, kToken); line = match.suffix().str()) {
      is_inside = match.str() != "]" && match.str() != ")";
      found.push_back(match.str(1) + match.str(2));
    }
  }
  return found;
}

Strings from_setup_config(const std::string& text) {
  Strings found;
  bool is_inside = false;
  for (const std::string& line : split(text, "\n")) {
    const bool starts = line.starts_with("install_requires");
    is_inside = starts || (is_inside && line.find_first_not_of(" \t") != 0);
    if (is_inside) found.push_back(starts ? line.substr(line.find('=') + 1) : line);
  }
  return found;
}

// In Poetry, ^1.14 allows all of 1 from there on, and ~1.14 all of 1.14.
std::string in_pips_form(const std::string& name, const std::string& limit) {
  const Version version = Version::parse(limit.substr(std::min<size_t>(1, limit.size())));
  const int major = version.major_part();
  if (limit.starts_with('^') && major != 0)
    return fmt::format("{}>={},<{}", name, version.text(), major + 1);
  if (limit.starts_with('^') || (limit.starts_with('~') && version.known()))
    return fmt::format("{}>={},<{}.{}", name, version.text(), major, version.minor_part() + 1);
  return limit == "*" ? name : name + (Version::parse(limit).known() ? "==" : "") + limit;
}

using Node = toml::node_view<const toml::node>;

// Poetry, Pipenv and uv each have their own keys for what pip writes after a semicolon.
std::string marker_of(Node entry) {
  Strings terms;
  const auto add = [&](const std::string& term) { terms.push_back("(" + term + ")"); };
  if (const auto marker = entry["markers"].value<std::string>()) add(*marker);
  if (const auto system = entry["platform"].value<std::string>())
    add("sys_platform == '" + *system + "'");
  for (const char* key :
       {"sys_platform", "os_name", "platform_system", "platform_machine", "python_version"}) {
    if (const auto test = entry[key].value<std::string>()) add(fmt::format("{} {}", key, *test));
  }
  if (const auto python =
          Requirement::parse(in_pips_form("python", entry["python"].value_or("*")))) {
    for (const Requirement::Bound& bound : python->bounds) {
      const std::string text = Requirement{"", {bound}, ""}.text();
      const size_t version = text.find_first_of("0123456789");
      add(fmt::format("python_version {} '{}'", text.substr(0, version), text.substr(version)));
    }
  }
  if (const toml::array* forks = entry["resolution-markers"].as_array()) {
    Strings each;
    for (const toml::node& fork : *forks) each.push_back(fork.value_or(std::string()));
    add(fmt::format("{}", fmt::join(each, " or ")));
  }
  return terms.empty() ? "" : fmt::format("; {}", fmt::join(terms, " and "));
}

void add_entry(const std::string& name, Node entry, Strings& found) {
  if (const toml::array* alternatives = entry.as_array()) {
    for (const toml::node& one : *alternatives) add_entry(name, Node(one), found);
  } else if (!entry["optional"].value_or(false)) {
    const Node limit = entry.is_table() ? entry["version"] : entry;
    found.push_back(in_pips_form(name, limit.value_or(std::string("@ a link"))) + marker_of(entry));
  }
}

void add_table(const toml::table* table, Strings& found) {
  if (!table) return;
  for (const auto& [name, node] : *table) add_entry(std::string(name.str()), Node(node), found);
}

Strings from_toml(const std::string& text, const std::string& path) try {
  const toml::table root = toml::parse(text);
  Strings found;
  if (const auto python = root["project"]["requires-python"].value<std::string>())
    found.push_back("python" + *python);
  for (const char* key : {"python_version", "python_full_version"}) {
    if (const auto python = root["requires"][key].value<std::string>())
      found.push_back("python==" + *python + ".*");
  }
  if (const toml::array* list = root["project"]["dependencies"].as_array()) {
    for (const toml::node& entry : *list) found.push_back(entry.value_or(std::string()));
  }
  add_table(root["tool"]["poetry"]["dependencies"].as_table(), found);
  add_table(root["packages"].as_table(), found);
  if (const toml::array* locked = root["package"].as_array()) {
    for (const toml::node& node : *locked) {
      const Node one(node);
      if (!one["source"]["editable"] && !one["source"]["virtual"] && one["category"] != "dev")
        found.push_back(fmt::format("{}=={}{}", one["name"].value_or(""),
                                    one["version"].value_or(""), marker_of(one)));
    }
  }
  return found;
} catch (const toml::parse_error& error) {
  throw std::runtime_error(fmt::format("line {} of {} is not valid TOML: {}",
                                       error.source().begin.line, path, error.description()));
}

Strings from_pipenv_lock(const std::string& text, const std::string& path) try {
  Strings found;
  const nlohmann::json lock = nlohmann::json::parse(text);
  const nlohmann::json& packages = lock.at("default");
  if (const std::string python = lock.value("/_meta/requires/python_version"_json_pointer, "");
      !python.empty())
    found.push_back("python==" + python + ".*");
  for (const auto& [name, entry] : packages.items())
    found.push_back(name + entry.value("version", " @ a link") +
                    (entry.contains("markers") ? "; " + entry.value("markers", "") : ""));
  return found;
} catch (const nlohmann::json::exception&) {
  throw std::runtime_error(path + " is not a lock file of Pipenv");
}

// The lists that such a command names have other paths there.
void add_commands(const std::string& line, Strings& found) {
  static const std::regex kInstall(R"((?:pip[\d.]*|conda|mamba) (?:-\S+ )*install ([^&;|`]*))");
  static const std::regex kList(R"((-r|--requirement|--file) *\S+)");
  for (std::sregex_iterator one(line.begin(), line.end(), kInstall), end; one != end; ++one)
    found.push_back("pip install " + std::regex_replace(one->str(1), kList, ""));
}

Strings from_dockerfile(const std::string& text) {
  constexpr size_t kMaxVariables = 64;
  static const std::regex kImage(
      R"(FROM +(?:--\S+ +)*(?:\S+/)?(tensorflow|pytorch|python):(\d\.\d+(?:\.\d+)?)\b.*)",
      std::regex::icase);
  static const std::regex kVariable(R"re((?:ARG|ENV) +(\w+)[ =]"?([\w./:-]+)"?)re");
  Strings found;
  std::vector<std::pair<std::regex, std::string>> variables;
  for (std::string line : short_lines(text)) {
    for (const auto& [use, value] : variables) line = std::regex_replace(line, use, value);
    if (std::smatch match;
        std::regex_match(line, match, kVariable) && variables.size() < kMaxVariables)
      variables.emplace_back(fmt::format(R"(\$(\{{{0}\}}|{0}\b))", match.str(1)), match.str(2));
    if (std::smatch match; std::regex_match(line, match, kImage))
      found.push_back(match.str(1) + "==" + match.str(2) + ".*");
    if (matches_any(
            "FROM*nvcr.io*-tf1-* FROM*nvcr.io*tensorflow:18.* FROM*nvcr.io*tensorflow:19.0*", line))
      found.emplace_back("tensorflow==1.15.*");
    if (!line.starts_with('#')) add_commands(line, found);
  }
  return found;
}

// Prose names many packages that the job does not need, so only those with a version count.
Strings from_readme(const std::string& text) {
  static const std::regex kPin(R"(\b[A-Za-z][\w-]*([=><]=|<)\d+\.[\d.]*\d(,<=?\d[\d.]*)?)");
  static const std::regex kProse(
      R"(\b(tensorflow|pytorch|scipy(?=\W*(?:1|0\.\d+)\.)|(?:keras|numpy)(?!\W*0\.)|python(?=\W*3\.))(?:[-_]gpu)?[\]*`]*(?:\(http[^)]*\))?[ :(|]*(?:version *)?(>=|==?)? *[vr]?([0-3]\.\d+(?:\.\d+)?)(\+|\)? (?:or|and) (?:later|higher|newer|above))?)",
      std::regex::icase);
  Strings found;
  std::set<std::string> names;
  const auto add = [&](const std::string& line) {
    const std::optional<Requirement> one = Requirement::parse(line);
    if (one && !matches_any("python*=2* python<*", lower_case(line)) &&
        names.insert(one->name).second)
      found.push_back(line);
  };
  const Strings lines = short_lines(text);
  for (const std::string& line : lines) {
    for (std::sregex_iterator one(line.begin(), line.end(), kPin), end; one != end; ++one)
      add(one->str());
  }
  for (const std::string& line : lines) {
    for (std::sregex_iterator one(line.begin(), line.end(), kProse), end; one != end; ++one) {
      const std::string before = one->prefix();
      const size_t clause = std::max(before.rfind(". ") + 1, before.find_last_of(";)") + 1);
      if (has_any(before.substr(clause), {"not ", "n't ", "original"})) continue;
      const bool is_minimum = one->str(2) == ">=" || (*one)[4].matched;
      add(one->str(1) + (is_minimum ? ">=" + one->str(3) : "==" + one->str(3) + ".*"));
    }
  }
  return found;
}

}  // namespace

PackageList framework_mentions_in(const std::string& path) {
  static const std::regex kMention(
      R"(\b(tensorflow(?:[-_]gpu)?|torch|jax)(\[\S*\])? ?(([=<>~]=|<) ?\d[\d.*]*(, ?[<>]=? ?\d[\d.]*)?))");
  Strings found;
  for (const std::string& line : short_lines(text_of_file(path))) {
    for (std::sregex_iterator one(line.begin(), line.end(), kMention), end; one != end; ++one) {
      if (!line.starts_with('#')) found.push_back(one->str(1) + one->str(3));
    }
  }
  return read_lines(found, path);
}

PackageList read_any_list(const std::string& path) {
  const std::string name = lower_case(std::string(file_name(path)));
  const auto is = [&](std::string_view patterns) { return matches_any(patterns, name); };
  if (!is("*.py setup.cfg pipfile* *.toml poetry.lock uv.lock *dockerfile* readme*"))
    return read_list_file(path);
  const std::string text = text_of_file(path);
  return read_lines(is("*.py")           ? from_setup_script(text)
                    : is("setup.cfg")    ? from_setup_config(text)
                    : is("pipfile.lock") ? from_pipenv_lock(text, path)
                    : is("*dockerfile*") ? from_dockerfile(text)
                    : is("readme*")      ? from_readme(text)
                                         : from_toml(text, path),
                    path);
}

}  // namespace tfguard
