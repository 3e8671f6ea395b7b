#include "cli/doctor/python_source.h"

#include <algorithm>
#include <span>

#include "base/files.h"
#include "base/text.h"

namespace tfguard {
namespace {

int bracket_step(char c) {
  return static_cast<int>(has_any("([{", {{&c, 1}})) - static_cast<int>(has_any(")]}", {{&c, 1}}));
}

// Returns whether the text stands in the line, and not as the end of a longer name.
bool has_name(const std::string& line, std::string_view text) {
  for (size_t at = 0; (at = line.find(text, at)) != std::string::npos; ++at) {
    if (at == 0 || kNameLetters.find(line[at - 1]) == std::string::npos) return true;
  }
  return false;
}

// Looks outside brackets only, and up to the colon that starts a block.
bool has_bare_comma(const std::string& line) {
  int depth = 0;
  for (const char c : line) {
    depth += bracket_step(c);
    if (depth == 0 && (c == ',' || c == ':')) return c == ',';
  }
  return false;
}

bool has_python_2_syntax(const std::string& line) {
  const std::string text = trimmed(line);
  const std::string rest = text.starts_with("print ") ? trimmed(text.substr(6)) : "(";
  return !(rest.starts_with('(') || rest.starts_with('=')) ||
         has_any(text, {"print''", ": print ''"}) ||
         ((text.starts_with("except ") || text.starts_with("raise ")) && has_bare_comma(text));
}

}  // namespace

std::vector<std::string> statements_in(std::string_view code) {
  std::vector<std::string> lines(1);
  int depth = 0;
  for (size_t at = code.starts_with("\xef\xbb\xbf") ? 3 : 0; at < code.size(); ++at) {
    const char c = code[at];
    if (c == '#') {
      at = std::min(code.find('\n', at), code.size()) - 1;
    } else if (c == '"' || c == '\'') {
      const std::string quote(code.substr(at).starts_with(std::string(3, c)) ? 3 : 1, c);
      for (at += quote.size(); at < code.size() && !code.substr(at).starts_with(quote); ++at) {
        if (code[at] == '\\') ++at;
      }
      at += quote.size() - 1;
      lines.back() += "''";
    } else if (c == '\\') {
      at = std::min(code.find('\n', at), code.size());
    } else if (c == '\n' && depth <= 0) {
      lines.emplace_back();
    } else {
      depth += bracket_step(c);
      lines.back() += c == '\n' || c == '\r' ? ' ' : c;
    }
  }
  return lines;
}

std::vector<std::string> words_in(std::string_view text) {
  std::vector<std::string> words = split(text, " \t()");
  std::erase(words, "");
  return words;
}

std::vector<std::string> imports_in(const std::string& line) {
  const std::vector<std::string> parts = split(line.substr(0, line.find(';')), ",");
  std::vector<std::string> words = words_in(parts.empty() ? "" : parts.front());
  const bool is_from = words.size() > 3 && words[0] == "from" && words[2] == "import";
  if (!is_from && (words.size() < 2 || words[0] != "import")) return {};
  const std::string start = is_from ? "from " + words[1] + " import " : "import ";
  std::vector<std::string> statements = {start + words[is_from ? 3 : 1]};
  for (const std::string& part : std::span(parts).subspan(1)) {
    if (words = words_in(part); !words.empty()) statements.push_back(start + words.front());
  }
  // The proof runs these, so they may hold nothing but names.
  std::erase_if(statements, [](const std::string& one) {
    return one.find_first_not_of(std::string(kNameLetters) + " *") != std::string::npos;
  });
  return statements;
}

std::string top_module_of(const std::string& statement) { return split(statement, " .").at(1); }

bool has_python_3_syntax(const std::string& line) {
  return has_name(line, "f''") || has_any(line, {"->"});
}

bool needs_python_2(const std::vector<std::string>& lines, const std::set<std::string>& own) {
  const auto is_removed = [&](const std::string& statement) {
    const std::string module = top_module_of(statement);
    return !own.contains(module) &&
           matches_any("cPickle cStringIO StringIO urllib2 urlparse httplib Queue ConfigParser",
                       module);
  };
  bool calls_xrange = false;
  bool may_define_xrange = false;
  for (const std::string& line : lines) {
    // An indented import is often one of two that are tried.
    const bool is_indented = line.starts_with(' ') || line.starts_with('\t');
    if (has_python_2_syntax(line) ||
        (!is_indented && std::ranges::any_of(imports_in(line), is_removed)))
      return true;
    const bool is_call = has_name(line, "xrange(");
    calls_xrange |= is_call;
    may_define_xrange |= (!is_call && has_name(line, "xrange")) ||
                         has_any(line, {"import *", "def xrange", "version_info", "PY2", "PY3"});
  }
  return calls_xrange && !may_define_xrange;
}

}  // namespace tfguard
