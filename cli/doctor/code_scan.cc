#include "cli/doctor/code_scan.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/files.h"
#include "base/text.h"
#include "cli/doctor/python_source.h"
#include "cli/doctor/tool.h"
#include "forensics/knowledge/modules.h"

namespace tfguard {
namespace {

// Each name that a file has for a part of TensorFlow, such as "slim." for "contrib.slim.".
using Prefixes = std::map<std::string, std::string>;

void add_uses(const std::string& line, const Prefixes& prefixes, Code& code) {
  for (const auto& [prefix, meaning] : prefixes) {
    for (size_t at = 0; (at = line.find(prefix, at)) != std::string::npos; ++at) {
      if (at != 0 && kNameLetters.find(line[at - 1]) != std::string::npos) continue;
      const std::string rest = line.substr(at + prefix.size());
      code.tensorflow_names.insert(meaning + rest.substr(0, rest.find_first_not_of(kNameLetters)));
    }
  }
}

void add_tensorflow_names(const std::vector<std::string>& lines, Code& code) {
  Prefixes prefixes = {{"tf.", ""}};
  for (const std::string& line : lines) {
    if (has_any(line, {"compat.v1 as tf", "import v1 as tf"})) return;
    const std::vector<std::string> all = words_in(line);
    for (size_t i = 0; i + 2 < all.size(); ++i) {
      if (all[i] == "tensorflow" && all[i + 1] == "as")
        prefixes[all[i + 2].substr(0, all[i + 2].find_first_not_of(kNameLetters)) + "."] = "";
    }
    if (all.size() == 3 && all[1] == "=" && all[2].starts_with("tf.contrib"))
      prefixes[all[0] + "."] = all[2].substr(3) + ".";
    for (const std::string& statement : imports_in(line)) {
      const std::vector<std::string> words = split(statement, " ");
      const std::string name = words[0] == "from" ? words[1] + "." + words[3] : words[1];
      if (!name.starts_with("tensorflow.contrib") ||
          (name.ends_with('*') && name != "tensorflow.contrib.*"))
        continue;
      const std::string part = name.substr(name.find('.') + 1);
      code.tensorflow_names.insert(part);
      prefixes[(has_any(line, {" as "}) ? words_in(line) : words).back() + "."] = part + ".";
    }
    add_uses(line, prefixes, code);
  }
}

// A folder of examples or settings often has the name of a package.
std::set<std::string> own_modules(const std::string& folder,
                                  const std::vector<std::string>& files) {
  std::set<std::string> own = {"", "__future__", std::string(file_name(real_path(folder)))};
  for (const std::string& file : files) {
    if (!matches_any("*.py *.pyx *.so *.proto", file)) continue;
    for (const std::string& part : split(file, "/")) {
      const std::string name = part.substr(0, part.find('.'));
      if (package_with(name).empty() || file == name + ".py" || file == name + "/__init__.py")
        own.insert(name);
    }
  }
  for (const char* name : {"tensorflow", "torch", "jax"}) own.erase(name);
  return own;
}

std::string date_of_code(const std::string& folder) {
  const ToolEnd end = run_tool({"git", "-C", folder, "log", "-1", "--no-show-signature",
                                "--format=%cd", "--date=short", "--", "*.py"});
  const std::string date = trimmed(end.output);
  return end.is_success && matches_any("2*-*-*", date) && date.size() == 10 ? date : "";
}

}  // namespace

std::vector<std::string> files_below(const std::string& folder) {
  // A repository may hold its data too.
  constexpr size_t kMaxEntries = 2000;
  constexpr size_t kMaxFolders = 2000;
  const std::string root = real_path(folder) + "/";
  std::vector<std::string> files;
  std::set<std::string> seen;
  for (std::deque<std::string> queue = {""}; !queue.empty() && seen.size() < kMaxFolders;
       queue.pop_front()) {
    const std::string path = folder + "/" + queue.front();
    const bool is_environment = is_present(path + "pyvenv.cfg") || is_present(path + "conda-meta");
    const std::string real = real_path(path);
    if (is_environment || !(real + "/").starts_with(root) || !seen.insert(real).second) continue;
    const std::vector<std::string> names = list_folder(path);
    for (const std::string& name : names) {
      if (name.starts_with('.') || (names.size() > kMaxEntries && !name.ends_with(".py"))) continue;
      const std::string below = queue.front() + name;
      is_folder(path + name) ? queue.push_back(below + "/") : files.push_back(below);
    }
  }
  return files;
}

Code scan_code(const std::string& folder, const std::vector<std::string>& files) {
  const std::set<std::string> own = own_modules(folder, files);
  Code code;
  size_t scripts = 0;
  size_t python_3_files = 0;
  for (const std::string& file : files) {
    if (!file.ends_with(".py") || file_name(file) == "setup.py") continue;
    const std::string text = read_file(fmt::format("{}/{}", folder, file), 1 << 20).value_or("");
    const std::vector<std::string> lines = statements_in(text);
    const bool is_new = std::ranges::any_of(lines, has_python_3_syntax);
    const bool is_old = !is_new && needs_python_2(lines, own);
    python_3_files += static_cast<size_t>(is_new);
    scripts += static_cast<size_t>(is_old || has_any(text, {"print("}));
    if (is_old) code.python_2_files.push_back(file);
    if (std::ranges::any_of(lines,
                            [](const auto& one) { return has_any(one, {"FLAGS._parse_flags("}); }))
      code.flag_parsers.push_back(file);
    add_tensorflow_names(lines, code);
    for (const std::string& line : lines) {
      for (const std::string& statement : imports_in(line)) {
        if (own.contains(top_module_of(statement))) continue;
        ++code.modules[top_module_of(statement)];
        if (line.front() != ' ' && line.front() != '\t') code.imports.try_emplace(statement, file);
      }
    }
  }
  // One stray script does not decide.
  code.is_for_python_2 = code.python_2_files.size() > std::max(scripts / 3, python_3_files);
  code.is_for_tensorflow_1 =
      std::ranges::any_of(code.tensorflow_names, [](const std::string& name) {
        return matches_any(
            "placeholder Session InteractiveSession contrib* get_variable variable_scope "
            "app.* flags* layers.* ConfigProto train.*Optimizer",
            name);
      });
  code.date = date_of_code(folder);
  return code;
}

}  // namespace tfguard
