#include "cli/doctor/package_lists.h"

#include <fmt/format.h>
#include <iconv.h>
#include <yaml-cpp/yaml.h>

#include <fstream>
#include <regex>
#include <set>
#include <stdexcept>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/modules.h"
#include "loader/frameworks/installed.h"

namespace tfguard {
namespace {

// std::regex recurses once for each character.
constexpr size_t kLongestEntry = 500;

// PowerShell writes `pip freeze > requirements.txt` in UTF-16.
std::string from_utf16(std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return text;
}

// Rewrites the other ways to name a version into pip's.
std::string in_pips_form(const std::string& entry) {
  static const std::regex kWheel(R"((?:^|[/ ])(\w+)-(\d[\w.+]*)-[^/]*\.whl)");
  static const std::regex kCondaFile(R"(/([\w-]+)-(\d[\w.]*)-[\w.]+\.(?:conda|tar\.bz2))");
  // In "conda-forge::numpy=1.16=py36_0", the version stands for all that start with it.
  static const std::regex kConda(
      R"((?:\S+::)?([\w.\[\]-]+)(?:\s*=\s*|\s+)v?(\d+(?:\.\d+)*)(?:\.?[*x]|[\w.+]*)(?:[=\s].*)?)");
  static const std::regex kBuild(R"((?:\S+::)?([^;]*?\d)=\w[\w.*]*|\S+::(.*))");
  static const std::regex kBrackets(
      R"((?:\S+::)?([\w.-]+)\[.*version=['"]?([^'"\]]+?)['"]?(?:, ?\w+=.*)?\])");
  const std::string text = percent_decoded(entry);
  std::smatch match;
  if (std::regex_match(text, match, kBrackets))
    return in_pips_form(match.str(1) + " " + match.str(2));
  if (std::regex_search(text, match, kWheel) || std::regex_search(text, match, kCondaFile))
    return match.str(1) + "==" + match.str(2);
  if (std::regex_match(text, match, kConda)) return match.str(1) + "==" + match.str(2) + ".*";
  return std::regex_match(text, match, kBuild) ? match.str(1) + match.str(2) : text;
}

class ListReader {
 public:
  void add_file(const std::string& path) {
    // Two files can include each other.
    if (is_present(path) && !files_.insert(real_path(path)).second) return;
    const std::string text = text_of_file(path);
    const bool is_yaml = lower_case(path).ends_with(".yml") ||
                         lower_case(path).ends_with(".yaml") ||
                         has_any("\n" + text, {"\ndependencies:"});
    is_yaml ? add_environment(path, text) : add_lines(path, text);
  }

  // A space or a comma before a letter starts the next requirement.
  void add_typed(const std::string& text) {
    static const std::regex kSeparator(R"([\s,]+(?=[A-Za-z][^\]]*(?:\[|$)))");
    const std::string head = text.substr(0, kLongestEntry);
    const std::string lines =
        has_any(head, {";"}) ? head : std::regex_replace(head, kSeparator, "\n");
    for (const std::string& line : split(lines, "\n")) add_line(line, working_folder(), "--want");
  }

  void add_line(const std::string& line, const std::string& folder, const std::string& place) {
    static const std::regex kComment(R"(#(?!egg=).*| --hash.*)");
    static const std::regex kInclude(R"((-[rc]|--requirement|--constraint)[ =]*(?:file:)?(.+))");
    static const std::regex kCommand(
        R"([!%$]? ?(?:\S+ -m )?(?:pip[\d.]*|conda|mamba) install (.*))");
    const std::string entry =
        trimmed(std::regex_replace(line.substr(0, kLongestEntry), kComment, ""));
    std::smatch match;
    if (std::regex_match(entry, match, kCommand)) return add_arguments(match.str(1), folder, place);
    if (std::regex_match(entry, match, kInclude) && !has_any(entry, {"://"})) {
      const Listed::Kind outer = kind_;
      kind_ = has_any(match.str(1), {"-c"}) ? Listed::Kind::kConstraint : Listed::Kind::kPip;
      add_file(match.str(2).starts_with('/') ? match.str(2) : folder + "/" + match.str(2));
      kind_ = outer;
      return;
    }
    if (entry.empty() || (entry.starts_with("--") &&
                          !matches_any("--req* --con* --edit* --*index-url* --find*", entry)))
      return;
    // conda's switches, such as _tflow_select, are no packages.
    if (entry.starts_with('_')) return;
    const std::string form = in_pips_form(entry);
    const std::optional<Requirement> requirement = Requirement::parse(form);
    // On PyPI, the name of a private wheel can be anybody's.
    if (requirement && has_any(entry, {".whl"}) && !is_framework_package(requirement->name) &&
        pypi_name_of(requirement->name).empty()) {
      const bool is_whole = entry.starts_with('/') || has_any(entry, {"://"});
      return list.unread.push_back({is_whole ? entry : folder + "/" + entry, place});
    }
    // A link says where a package is, and nothing about its version.
    if (requirement && !has_any(form, {"@", "version="})) {
      const bool is_condas = form != entry && has_any(entry, {"=", "::", ".conda", ".tar.bz2"}) &&
                             !has_any(entry, {".whl"});
      list.requirements.push_back({*requirement, form, is_condas ? Listed::Kind::kConda : kind_});
    } else {
      list.unread.push_back({entry, place});
    }
  }

  PackageList list;

 private:
  void add_lines(const std::string& path, const std::string& text) {
    size_t number = 0;
    std::string joined;
    for (const std::string& line : split(text + "\n", "\n")) {
      ++number;
      joined += trimmed(line);
      if (joined.ends_with('\\') && !joined.starts_with('#')) {
        joined.back() = ' ';
      } else {
        add_line(std::exchange(joined, ""), folder_of(path),
                 fmt::format("line {} of {}", number, path));
      }
    }
  }

  void add_arguments(const std::string& text, const std::string& folder, const std::string& place) {
    std::string option;
    for (const std::string& word : split(text, " \t'\"")) {
      if (word.empty()) continue;
      const std::string before = std::exchange(option, word);
      if (before == "-r" || before == "--requirement") {
        add_line("-r " + word, folder, place);
      } else if (!word.starts_with('-') &&
                 !matches_any("-c -f -i -n --*-url --find-links --name --channel", before)) {
        add_line(word, folder, place);
      }
    }
  }

  void add_entries(const YAML::Node& entries, const std::string& path) {
    if (entries.IsScalar()) {
      add_line(entries.Scalar(), folder_of(path),
               fmt::format("line {} of {}", entries.Mark().line + 1, path));
    }
    for (const auto& entry : entries) {
      if (entries.IsSequence()) {
        add_entries(entry, path);
      } else if (entry.first.Scalar() == "pip") {
        const Listed::Kind outer = std::exchange(kind_, Listed::Kind::kPip);
        add_entries(entry.second, path);
        kind_ = outer;
      } else if (const std::string& key = entry.first.Scalar(); key.starts_with("sel(")) {
        if (key == "sel(linux)" || key == "sel(unix)") add_entries(entry.second, path);
      } else {
        add_line(entry.first.Scalar() + " " + entry.second.Scalar(), folder_of(path), path);
      }
    }
  }

  void add_environment(const std::string& path, const std::string& text) {
    try {
      const YAML::Node root = YAML::Load(text);
      if (!root.IsMap() || !root["dependencies"])
        throw std::runtime_error(path + " has no list called dependencies");
      const Listed::Kind outer = std::exchange(kind_, Listed::Kind::kConda);
      add_entries(root["dependencies"], path);
      kind_ = outer;
    } catch (const YAML::Exception& error) {
      throw std::runtime_error(
          fmt::format("line {} of {} is not valid YAML: {}", error.mark.line + 1, path, error.msg));
    }
  }

  std::set<std::string> files_;
  Listed::Kind kind_ = Listed::Kind::kPip;
};

}  // namespace

// Unlike read_file, this waits for the writer of a pipe, as in --want <(pip freeze).
std::string text_of_file(const std::string& path) {
  if (!is_readable(path)) throw std::runtime_error(path + " " + why_unreadable(path));
  constexpr size_t kLargestList = 4 << 20;
  std::string text(kLargestList + 1, '\0');
  text.resize(std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text)).gcount());
  if (text.size() > kLargestList)
    throw std::runtime_error(path + " is larger than 4 MiB, so it is no list of packages");
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(text);
  if (text.find('\0') != std::string::npos)
    throw std::runtime_error(path + " is not text in UTF-8. Save it again in that encoding");
  // These are a byte order mark and a no-break space.
  text = std::regex_replace(text, std::regex("\xef\xbb\xbf"), "");
  text = std::regex_replace(text, std::regex("\xc2\xa0"), " ");
  return std::regex_replace(text, std::regex("\r\n?"), "\n");
}

PackageList read_list_file(const std::string& path) {
  ListReader reader;
  reader.add_file(path);
  return std::move(reader.list);
}

PackageList read_typed_list(const std::string& text) {
  ListReader reader;
  reader.add_typed(text);
  return std::move(reader.list);
}

PackageList read_lines(const std::vector<std::string>& lines, const std::string& path) {
  ListReader reader;
  for (const std::string& line : lines) reader.add_line(line, folder_of(path), path);
  return std::move(reader.list);
}

}  // namespace tfguard
